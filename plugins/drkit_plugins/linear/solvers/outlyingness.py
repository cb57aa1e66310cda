"""Projection outlyingness, and the cutoffs of ROBPCA (Hubert et al. 2005)."""

import numpy as np
from scipy.special import chdtri, ndtri

from drkit.numerics import Array, jit_inline, jit_kernel, multiply_thin, run_blocks
from drkit_plugins.linear.solvers.concentration import mark_smallest
from drkit_plugins.linear.solvers.mcd import REWEIGHTING_TAIL

_DIRECTION_COUNT = 250  # As in the paper.
# Rows that estimate the location and scale along each direction. Heuristic: the error is about 2%.
_MAX_SCALE_ROWS = 2000
# Rows per block. Heuristic: their projections stay in the L2 cache.
_BLOCK_ROWS = 512


def find_least_outlying(X: Array, origin: Array, h: int, rng: np.random.Generator) -> Array:
    """Mark the h rows whose largest robust z-score along lines through two rows is least.

    That is the Stahel-Donoho outlyingness. ``origin`` is a central row. Lines along which h rows
    coincide are skipped.
    """
    n = len(X)
    if n * (n - 1) // 2 <= _DIRECTION_COUNT:
        first, second = np.triu_indices(n, 1)
    else:
        first = rng.integers(n, size=_DIRECTION_COUNT)
        second = (first + rng.integers(1, n, _DIRECTION_COUNT)) % n
    directions = X[first]
    directions -= X[second]
    # Unit entries keep the projections within the range of float32.
    directions /= np.maximum(np.abs(directions).max(axis=1), np.finfo(X.dtype).tiny)[:, None]
    is_sampled = n > _MAX_SCALE_ROWS
    sample = X[rng.choice(n, _MAX_SCALE_ROWS, replace=False)] if is_sampled else X
    projections = multiply_thin(sample, directions.T, origin=origin)
    location, scale = estimate_univariate_mcd(projections.T, -(-h * len(sample) // n))
    is_resolved = scale > 100 * np.finfo(X.dtype).eps * np.abs(location)
    weights = np.divide(1, scale, out=np.zeros(len(scale)), where=is_resolved)
    outlyingness, is_selected = np.empty(n), np.empty(n, bool)

    def measure_block(start: int, stop: int) -> None:
        rows = slice(start, stop)
        block = (X[rows] - origin) @ directions.T if is_sampled else projections[rows]
        _compute_max_scores(block, location, weights, outlyingness[rows])

    run_blocks(measure_block, n, _BLOCK_ROWS)
    mark_smallest(outlyingness, h, is_selected)
    return is_selected


@jit_kernel
def _compute_max_scores(values: Array, location: Array, weights: Array, maxima: Array) -> None:
    """Write each row's largest ``abs(values - location) * weights`` to ``maxima``."""
    scores = np.empty(len(weights))
    # The maximum of the bits is the same, and vectorizes without an assumption about NaN.
    keys, max_keys = scores.view(np.int64), maxima.view(np.int64)
    for i in range(len(values)):
        for j in range(len(weights)):
            scores[j] = abs((values[i, j] - location[j]) * weights[j])
        max_key = 0
        for j in range(len(weights)):
            max_key = max(max_key, keys[j])
        max_keys[i] = max_key


def estimate_univariate_mcd(values: Array, h: int) -> tuple[Array, Array]:
    """Compute the reweighted MCD location and scale of each row, from h > half of its values."""
    n = values.shape[1]
    if h >= n:
        return values.mean(axis=1), values.std(axis=1, ddof=1)
    ordered = np.array(values, np.float64, order="C")
    ordered.sort()
    inflation = max(1.0, chdtri(1, REWEIGHTING_TAIL) / chdtri(1, 1 - h / n))
    return _estimate_sorted_mcd(ordered, h, inflation)


@jit_kernel
def _estimate_sorted_mcd(ordered: Array, h: int, inflation: float) -> tuple[Array, Array]:
    """Inliers lie within ``inflation`` times the squared radius of the best window of h values."""
    count, n = ordered.shape
    location, scale = np.empty(count), np.empty(count)
    centered, sums, squares = np.empty(n), np.empty(n - h + 1), np.empty(n - h + 1)
    for row in range(count):
        median = ordered[row, n // 2]
        for i in range(n):
            centered[i] = ordered[row, i] - median
        # All windows of h values share a core. Summed outward from it, outliers cancel no digits.
        sums[n - h], squares[n - h] = _sum_powers(centered[n - h : h])
        for first in range(n - h - 1, -1, -1):
            sums[first] = sums[first + 1] + centered[first]
            squares[first] = squares[first + 1] + centered[first] ** 2
        best, least_scatter, center, upper_sum, upper_square = 0, np.inf, 0.0, 0.0, 0.0
        for first in range(n - h + 1):
            if first:
                upper_sum += centered[first + h - 1]
                upper_square += centered[first + h - 1] ** 2
            mean = (sums[first] + upper_sum) / h
            scatter = squares[first] + upper_square - h * mean**2
            if scatter < least_scatter:
                best, least_scatter, center = first, scatter, mean
        start, stop = best, best + h
        radius = np.sqrt(inflation) * max(center - centered[start], centered[stop - 1] - center)
        while start > 0 and center - centered[start - 1] <= radius:
            start -= 1
        while stop < n and centered[stop] - center <= radius:
            stop += 1
        total, square = _sum_powers(centered[start:stop])
        location[row] = median + total / (stop - start)
        scale[row] = np.sqrt(max(square - total**2 / (stop - start), 0.0) / (stop - start - 1))
    return location, scale


@jit_inline
def _sum_powers(values: Array) -> tuple[float, float]:
    """Return the sum and the sum of squares."""
    total = square = 0.0
    for i in range(len(values)):
        total += values[i]
        square += values[i] ** 2
    return total, square


def compute_subspace_cutoff(distances: Array, h: int) -> float:
    """Compute the orthogonal distance within which rows refine the subspace."""
    # A distance to the power 2/3 is nearly normal (Wilson and Hilferty 1931).
    location, scale = estimate_univariate_mcd(distances[None] ** (2 / 3), h)
    return _invert_normal_cutoff(location[0], scale[0], 1 - REWEIGHTING_TAIL)


def compute_outlier_cutoffs(distances: Array, k: int, quantile: float) -> tuple[float, float]:
    """Compute the cutoffs of the score distance in k dimensions, and of the orthogonal distance."""
    powers = distances ** (2 / 3)
    median = np.median(powers)
    scale = np.median(np.abs(powers - median)) / ndtri(0.75)
    return float(np.sqrt(chdtri(k, 1 - quantile))), _invert_normal_cutoff(median, scale, quantile)


def _invert_normal_cutoff(location: float, scale: float, quantile: float) -> float:
    # The margin keeps equal distances, whose scale is 0, within the cutoff despite round-off.
    return float((location + ndtri(quantile) * scale) ** 1.5 * (1 + 1e-12))
