"""The losses of NCA, MCML and LMNN and their gradients, without an n x n array.

Each ``sum_*_loss`` kernel takes the float32 scores Y of shape (n_components, n_rows), sorted by
class. It returns the loss of the rows from ``start`` to ``stop``, and adds half of its gradient to
G. Row i's class is the range ``bounds[i]``. A panel holds the squared distances d_ij from four rows
to all rows, which are then overwritten with the loss's derivatives with respect to them.
"""

import math
from collections.abc import Callable

import numpy as np

from drkit.numerics import Array, jit_inline, jit_kernel, run_blocks

#: A ``sum_*_loss`` kernel with its label arguments bound: ``kernel(Y, G, start, stop)``.
type LossKernel = Callable[[Array, Array, int, int], float]

# Heuristics. Each block has its own copy of the gradient, so there are few, and none is small.
_MIN_BLOCK_ROWS, _MAX_BLOCKS = 400, 8
_PANEL_ROWS = 4  # The kernels are unrolled by hand for this count.
_ZERO, _ONE = np.float32(0), np.float32(1)
# exp(-30) is lost in any sum that includes 1, and its square is not yet a slow subnormal float32.
_MAX_EXPONENT = np.float32(30)
# The Taylor coefficients of exp(-x / 32).
_SERIES = tuple(np.float32((-1 / 32) ** power / math.factorial(power)) for power in range(6))


def compute_mean_loss(kernel: LossKernel, scores: Array) -> tuple[float, Array]:
    """Compute the loss per row, and its gradient with respect to ``scores``."""
    n, Y = len(scores), np.ascontiguousarray(scores.T, np.float32)

    def sum_block(start: int, stop: int) -> tuple[float, Array]:
        G = np.zeros_like(Y)
        return kernel(Y, G, start, stop), G

    results = run_blocks(sum_block, n, max(_MIN_BLOCK_ROWS, math.ceil(n / _MAX_BLOCKS)))
    losses, half_gradients = zip(*results, strict=True)
    return sum(losses) / n, np.array(half_gradients).sum(axis=0, dtype=np.float64).T * (2 / n)


def find_class_bounds(codes: Array) -> Array:
    """Find the start and stop index of each row's class, for sorted ``codes``."""
    return np.searchsorted(codes, np.column_stack([codes, codes + 1]))


@jit_kernel
def sum_nca_loss(Y: Array, G: Array, start: int, stop: int, bounds: Array) -> float:
    """Sum 1 - p_i, where p_i is the sum of p_ij over the rows j of i's class.

    The derivative with respect to d_ij is p_ij ([j is in i's class] - p_i).
    """
    panel, loss = np.empty((_PANEL_ROWS, Y.shape[1]), np.float32), 0.0
    for first in range(start, stop, _PANEL_ROWS):
        _fill_squared_distances(Y, first, panel)
        for i in range(first, min(first + _PANEL_ROWS, stop)):
            row, low, high = panel[i - first], bounds[i, 0], bounds[i, 1]
            total, _ = _exponentiate_row(row, i)
            p_correct = _sum_values(row[low:high]) / total
            _apply_affine(row[:low], -p_correct / total, _ZERO)
            _apply_affine(row[low:high], (_ONE - p_correct) / total, _ZERO)
            _apply_affine(row[high:], -p_correct / total, _ZERO)
            loss += 1.0 - float(p_correct)
        _add_gradient(Y, G, first, stop, panel)
    return loss


@jit_kernel
def sum_mcml_loss(Y: Array, G: Array, start: int, stop: int, bounds: Array) -> float:
    """Sum q_ij log(q_ij / p_ij), where q_i is uniform on the other rows of i's class, if any.

    The derivative with respect to d_ij is q_ij - p_ij.
    """
    panel, loss = np.empty((_PANEL_ROWS, Y.shape[1]), np.float32), 0.0
    for first in range(start, stop, _PANEL_ROWS):
        _fill_squared_distances(Y, first, panel)
        for i in range(first, min(first + _PANEL_ROWS, stop)):
            row, low, high = panel[i - first], bounds[i, 0], bounds[i, 1]
            if high - low == 1:
                _apply_affine(row, _ZERO, _ZERO)
                continue
            q = np.float32(1 / (high - low - 1))
            mean_within_class = _sum_values(row[low:high]) * q
            total, minimum = _exponentiate_row(row, i)
            _apply_affine(row, -_ONE / total, _ZERO)
            _apply_affine(row[low:high], _ONE, q)
            loss += mean_within_class - minimum + np.log(total * q)
        _add_gradient(Y, G, first, stop, panel)
    return loss


@jit_kernel
def sum_lmnn_loss(
    Y: Array, G: Array, start: int, stop: int, bounds: Array, targets: Array, mu: float
) -> float:
    """Sum (1 - mu) d_ij + mu max(0, 1 + d_ij - d_il) over targets j and rows l of other classes.

    ``targets`` is padded with -1.
    """
    n, margin_weight = Y.shape[1], np.float32(mu)
    panel, d, loss = np.empty((_PANEL_ROWS, n), np.float32), np.empty(n, np.float32), 0.0
    for first in range(start, stop, _PANEL_ROWS):
        _fill_squared_distances(Y, first, panel)
        for i in range(first, min(first + _PANEL_ROWS, stop)):
            row, low, high = panel[i - first], bounds[i, 0], bounds[i, 1]
            for other in range(n):
                d[other], row[other] = row[other], 0
            for target in targets[i]:
                if target < 0:
                    break
                perimeter, hinge_loss, total_weight = d[target] + _ONE, _ZERO, _ZERO
                for other in range(n):
                    violation = perimeter - d[other]
                    is_impostor = (violation > _ZERO) & ((other < low) | (other >= high))
                    weight = margin_weight if is_impostor else _ZERO
                    hinge_loss += weight * violation
                    total_weight += weight
                    row[other] -= weight
                row[target] = 1 - mu + total_weight
                loss += (1 - mu) * d[target] + hinge_loss
        _add_gradient(Y, G, first, stop, panel)
    return loss


@jit_inline
def _load_panel_values(values: Array, first: int) -> tuple[float, float, float, float]:
    """Load one coordinate of a panel's rows. Beyond the end, the last row is repeated."""
    last = len(values) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return values[first], values[second], values[third], values[fourth]


@jit_inline
def _fill_squared_distances(Y: Array, first: int, panel: Array) -> None:
    """Fill the panel with the squared distances from its rows to all rows."""
    row_a, row_b, row_c, row_d = panel[0], panel[1], panel[2], panel[3]
    for j in range(len(row_a)):
        row_a[j] = row_b[j] = row_c[j] = row_d[j] = 0
    for axis in range(len(Y)):
        values = Y[axis]
        a, b, c, d = _load_panel_values(values, first)
        for j in range(len(values)):
            value = values[j]
            row_a[j] += (a - value) * (a - value)
            row_b[j] += (b - value) * (b - value)
            row_c[j] += (c - value) * (c - value)
            row_d[j] += (d - value) * (d - value)


@jit_inline
def _add_gradient(Y: Array, G: Array, first: int, stop: int, panel: Array) -> None:
    """For each derivative w_ij in the panel, add w_ij (y_i - y_j) at row i and subtract it at j."""
    row_count = min(_PANEL_ROWS, stop - first)
    for unused in range(row_count, _PANEL_ROWS):
        _apply_affine(panel[unused], _ZERO, _ZERO)
    for axis in range(len(Y)):
        values, gradient = Y[axis], G[axis]
        a, b, c, d = _load_panel_values(values, first)
        sum_a = sum_b = sum_c = sum_d = _ZERO
        for j in range(len(values)):
            value = values[j]
            g_a, g_b = panel[0, j] * (a - value), panel[1, j] * (b - value)
            g_c, g_d = panel[2, j] * (c - value), panel[3, j] * (d - value)
            sum_a, sum_b, sum_c, sum_d = sum_a + g_a, sum_b + g_b, sum_c + g_c, sum_d + g_d
            gradient[j] -= g_a + g_b + g_c + g_d
        sums = (sum_a, sum_b, sum_c, sum_d)
        for index in range(row_count):
            gradient[first + index] += sums[index]


@jit_inline
def _exponentiate_row(row: Array, i: int) -> tuple[np.float32, np.float32]:
    """Overwrite each d_ij with exp(m - d_ij), and d_ii with 0. Return their sum and m.

    m is the minimum of d_ij over j other than i, which keeps the softmax from underflowing.
    """
    row[i] = np.inf
    # Non-negative floats are ordered as their bits are, and only an integer minimum vectorizes.
    bits = row.view(np.int32)
    min_bits = bits[i]
    for j in range(len(bits)):
        min_bits = min(min_bits, bits[j])
    bits[i] = min_bits
    minimum, total = row[i], _ZERO
    row[i] = np.inf
    for j in range(len(row)):
        row[j] = weight = _compute_negative_exp(row[j] - minimum)
        total += weight
    row[i] = 0
    return total, minimum


@jit_inline
def _compute_negative_exp(x: np.float32) -> np.float32:
    """Compute exp(-x) for x >= 0, within 1e-5, as exp(-x / 32)^32. np.exp does not vectorize."""
    x = x if x < _MAX_EXPONENT else _MAX_EXPONENT
    s = _SERIES
    value = s[0] + x * (s[1] + x * (s[2] + x * (s[3] + x * (s[4] + x * s[5]))))
    for _ in range(5):
        value *= value
    return value


@jit_inline
def _sum_values(values: Array) -> np.float32:
    total = _ZERO
    for j in range(len(values)):
        total += values[j]
    return total


@jit_inline
def _apply_affine(values: Array, factor: np.float32, offset: np.float32) -> None:
    for j in range(len(values)):
        values[j] = values[j] * factor + offset
