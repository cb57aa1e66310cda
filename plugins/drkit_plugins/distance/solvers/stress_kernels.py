"""Kernels of the stress sum w (d - t)^2, for embedded distances d and target distances t.

``axes`` is an embedding of shape (n_components, n_rows) in float32, so that the loops over rows
vectorize. The weight w is 1, or 1 / t with ``inverse_weights``. A target above its column's entry
of ``cutoffs`` is only a lower bound: w is 0 while d exceeds it. With ``upper_targets``, t is the
value nearest to d between both bounds; pass ``targets`` again for a single value.
"""

import numpy as np

from drkit.numerics import Array, jit_inline, jit_kernel

#: The t below which 1 / t is capped, for targets with a mean of 1. A heuristic: a lower value
#: follows Sammon's weights further, and lets near-duplicates worsen the conditioning.
MIN_TARGET = np.float32(1e-4)

# Of the sum of two squared norms, the fraction below which a squared distance is not taken from the
# inner product. Above it, float32 gives the distance to about four digits.
_MIN_SQUARED_FRACTION = np.float32(1e-3)

_ZERO, _ONE = np.float32(0), np.float32(1)
_TINY = np.float32(1e-30)  # Keeps divisors above zero.


@jit_inline
def _fill_squared_distances(point: Array, axes: Array, out: Array) -> None:
    for j in range(len(out)):
        out[j] = _TINY
    for axis in range(len(point)):
        value, values = point[axis], axes[axis]
        for j in range(len(out)):
            out[j] += (value - values[j]) * (value - values[j])


@jit_inline
def _convert_products(
    products: Array, point: Array, axes: Array, squared_norms: Array, nearest: int
) -> bool:
    """Convert inner products to squared distances in place. Return whether all are accurate."""
    squared_norm, nearest_square, canceled_count = _ZERO, _TINY, 0
    for axis in range(len(point)):
        squared_norm += point[axis] * point[axis]
        nearest_square += (point[axis] - axes[axis, nearest]) ** 2
    products[nearest] = -np.inf
    for j in range(len(products)):
        total = squared_norm + squared_norms[j]
        products[j] = total - products[j] - products[j]
        canceled_count += products[j] <= _MIN_SQUARED_FRACTION * total
    products[nearest] = nearest_square
    return canceled_count == 0


@jit_kernel
def sum_stress(
    points: Array,
    axes: Array,
    bounds: tuple[Array, Array, Array],
    inverse_weights: bool,
    products: Array,
    squared_norms: Array,
    nearest: Array,
    half_gradient: Array,
    total_weights: Array,
) -> float:
    """Return the stress between ``points`` and ``axes``, and fill the last two arguments.

    ``bounds`` holds ``targets``, ``upper_targets`` and ``cutoffs``. ``products`` has no rows, or is
    ``points @ axes``, whose columns have the ``squared_norms``. It is then overwritten, and the
    caller subtracts ``products @ axes.T`` from ``half_gradient``. Differences are used for each
    point's column in ``nearest``, and for all columns if its products cancel in another one.
    """
    stress, scratch, cutoffs = 0.0, np.empty(axes.shape[1], np.float32), bounds[2]
    for i in range(len(points)):
        point, targets, upper_targets = points[i], bounds[0][i], bounds[1][i]
        row = products[i] if len(products) else scratch
        uses_products = len(products) > 0 and _convert_products(
            row, point, axes, squared_norms, nearest[i]
        )
        if not uses_products:
            _fill_squared_distances(point, axes, row)
        point_stress, total_weight, total_coefficient = _ZERO, _ZERO, _ZERO
        for j in range(len(row)):
            distance = np.sqrt(row[j])
            target = upper_targets[j] if distance > upper_targets[j] else distance
            residual = distance - (targets[j] if target < targets[j] else target)
            weight = _ONE / max(targets[j], MIN_TARGET) if inverse_weights else _ONE
            weight = _ZERO if (targets[j] > cutoffs[j]) & (residual > _ZERO) else weight
            point_stress += weight * residual * residual
            total_weight += weight
            row[j] = weight * residual / distance
        stress, total_weights[i] = stress + float(point_stress), total_weight
        if uses_products:
            nearest_coefficient, row[nearest[i]] = row[nearest[i]], _ZERO
            for j in range(len(row)):
                total_coefficient += row[j]
            for axis in range(len(point)):
                difference = point[axis] - axes[axis, nearest[i]]
                half_gradient[i, axis] = total_coefficient * point[axis]
                half_gradient[i, axis] += nearest_coefficient * difference
            continue
        for axis in range(len(point)):
            value, values, total = point[axis], axes[axis], _ZERO
            for j in range(len(row)):
                total += row[j] * (value - values[j])
            half_gradient[i, axis] = total
        for j in range(len(row) if len(products) else 0):
            row[j] = _ZERO
    return stress


@jit_kernel
def sum_distances_by_rank(points: Array, axes: Array, ranks: Array, start: int, out: Array) -> None:
    """Add each distance from ``points[i]``, row ``start + i``, to an earlier row to out[rank]."""
    scratch = np.empty(axes.shape[1], np.float32)
    for i in range(len(points)):
        distances, row_ranks = scratch[: start + i], ranks[i]
        _fill_squared_distances(points[i], axes, distances)
        for j in range(len(distances)):
            distances[j] = np.sqrt(distances[j])
        for j in range(len(distances)):
            out[row_ranks[j]] += distances[j]


@jit_kernel
def sum_distances_by_bin(
    points: Array, axes: Array, ranks: Array, start: int, offsets: Array, scale: float, out: Array
) -> None:
    """Like `sum_distances_by_rank`, for a histogram of ``scale * distance`` within each rank.

    Rank r divides [0, 1) into the bins ``offsets[r]`` to ``offsets[r + 1]``. Each row of ``out``
    accumulates the sum and the count of one bin's distances.
    """
    scratch = np.empty(axes.shape[1], np.float32)
    for i in range(len(points)):
        distances, row_ranks = scratch[: start + i], ranks[i]
        _fill_squared_distances(points[i], axes, distances)
        for j in range(len(distances)):
            distances[j] = np.sqrt(distances[j])
        for j in range(len(distances)):
            first, stop = offsets[row_ranks[j]], offsets[row_ranks[j] + 1]
            index = max(first, min(first + int(distances[j] * scale * (stop - first)), stop - 1))
            out[index, 0] += distances[j]
            out[index, 1] += 1


@jit_kernel
def gather_disparities(disparities: Array, ranks: Array, out: Array) -> None:
    """Set ``out = disparities[ranks]``, without the conversion to int64 that NumPy makes."""
    for i in range(ranks.shape[0]):
        for j in range(ranks.shape[1]):
            out[i, j] = disparities[ranks[i, j]]


@jit_kernel
def run_pivot_updates(
    axes: Array, targets: Array, cutoffs: Array, pivots: Array, rates: Array
) -> None:
    """For each pivot, move every row by the fraction ``rates[step]`` toward its target distance."""
    scratch, point = np.empty(axes.shape[1], np.float32), np.empty(len(axes), np.float32)
    for step in range(len(pivots)):
        pivot, rate = pivots[step], rates[step]
        row, pivot_cutoff = targets[pivot], cutoffs[pivot]
        for axis in range(len(point)):
            point[axis] = axes[axis, pivot]
        _fill_squared_distances(point, axes, scratch)
        for j in range(len(scratch)):
            distance = np.sqrt(scratch[j])
            is_satisfied = (row[j] > pivot_cutoff) & (row[j] > cutoffs[j]) & (distance > row[j])
            scratch[j] = _ZERO if is_satisfied else rate * (row[j] - distance) / distance
        for axis in range(len(point)):
            value, values = point[axis], axes[axis]
            for j in range(len(scratch)):
                values[j] += scratch[j] * (values[j] - value)
