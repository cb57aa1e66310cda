"""Kernels of the MCD search. The data has one row per dimension, so that the loops vectorize."""

import numpy as np

from drkit.numerics import Array, jit_inline, jit_kernel

# Added to variances, in robust units: it gives rows on a hyperplane a finite determinant.
_RIDGE = 1e-12
# The decrease of the log determinant below which concentration stops. Heuristic.
_MIN_DECREASE = 1e-6
# Samples per block. Heuristic: a block of 10 dimensions stays in the L1 cache.
_BLOCK_SAMPLES = 320


@jit_kernel
def draw_subsets(uniforms: Array, n: int) -> Array:
    """Turn each row of ``uniforms`` into a mask of as many of n samples (Floyd's algorithm)."""
    count, size = uniforms.shape
    subsets = np.zeros((count, n), np.bool_)
    for s in range(count):
        for m in range(size):
            last = n - size + m
            index = int(uniforms[s, m] * (last + 1))
            subsets[s, last if subsets[s, index] else index] = True
    return subsets


@jit_kernel
def mark_smallest(values: Array, count: int, mask: Array) -> None:
    """Set ``mask`` at the ``count`` smallest non-negative float64 values; the first, among ties."""
    # Such floats sort as their bits do. A bisection only counts, so it vectorizes.
    keys = values.view(np.int64)
    lower, upper, lower_count = -1, 2**63 - 2**51, 0
    while upper - lower > 1 and lower_count < count:
        middle, middle_count = lower + (upper - lower) // 2, 0
        for i in range(len(keys)):
            middle_count += keys[i] <= middle
        if middle_count <= count:
            lower, lower_count = middle, middle_count
        else:
            upper = middle
    for i in range(len(keys)):
        mask[i] = keys[i] <= lower
    for i in range(len(keys)):
        if lower_count == count:
            break
        if keys[i] == upper:
            mask[i] = True
            lower_count += 1


@jit_kernel
def concentrate_subsets(Zt: Array, subsets: Array, h: int, max_steps: int) -> tuple[Array, Array]:
    """Replace each mask in ``subsets`` by the h samples nearest to it, up to ``max_steps`` times.

    Returns each subset's log determinant, and all squared distances from the last subset.
    """
    p, n = Zt.shape
    objectives, distances = np.empty(len(subsets)), np.empty(n)
    mean, factor, block = np.empty(p), np.empty((p, p)), np.empty((p, _BLOCK_SAMPLES))
    for s in range(len(subsets)):
        subset, previous = subsets[s], np.inf
        for step in range(max_steps + 1):
            _compute_covariance(Zt, subset, mean, factor, block)
            objectives[s] = _factorize_covariance(factor)
            is_final = step == max_steps or objectives[s] > previous - _MIN_DECREASE
            if not is_final or s == len(subsets) - 1:
                _compute_distances(Zt, mean, factor, distances, block)
            if is_final:
                break
            mark_smallest(distances, h, subset)
            previous = objectives[s] if step else np.inf  # The initial subset has another size.
    return objectives, distances


@jit_inline
def _compute_covariance(
    Zt: Array, subset: Array, mean: Array, covariance: Array, block: Array
) -> None:
    """Write the subset's ``mean``, and the lower triangle of its ``covariance``."""
    p, n = Zt.shape
    size = 0
    for i in range(n):
        size += subset[i]
    for a in range(p):
        total = 0.0
        for i in range(n):
            total += Zt[a, i] * subset[i]
        mean[a] = total / size
        for b in range(a + 1):
            covariance[a, b] = 0
    for start in range(0, n, _BLOCK_SAMPLES):
        is_member = subset[start : start + _BLOCK_SAMPLES]
        for a in range(p):
            values, center = Zt[a, start : start + _BLOCK_SAMPLES], mean[a]
            for i in range(len(values)):
                block[a, i] = (values[i] - center) * is_member[i]
            for b in range(a + 1):
                total = 0.0
                for i in range(len(values)):
                    total += block[a, i] * block[b, i]
                covariance[a, b] += total / (size - 1)


@jit_inline
def _factorize_covariance(matrix: Array) -> float:
    """Overwrite the lower triangle with its Cholesky factor, and return the log determinant."""
    log_determinant = 0.0
    for a in range(len(matrix)):
        ridge = _RIDGE * (1 + matrix[a, a])
        for b in range(a + 1):
            total = matrix[a, b]
            for m in range(b):
                total -= matrix[a, m] * matrix[b, m]
            matrix[a, b] = total / matrix[b, b] if b < a else np.sqrt(max(total, 0.0) + ridge)
        log_determinant += 2 * np.log(matrix[a, a])
    return log_determinant


@jit_inline
def _compute_distances(
    Zt: Array, mean: Array, factor: Array, distances: Array, block: Array
) -> None:
    """Write the squared Mahalanobis ``distances``, by forward substitution."""
    for start in range(0, len(distances), _BLOCK_SAMPLES):
        totals = distances[start : start + _BLOCK_SAMPLES]
        for i in range(len(totals)):
            totals[i] = 0
        for a in range(len(Zt)):
            values, center = Zt[a, start : start + _BLOCK_SAMPLES], mean[a]
            for i in range(len(totals)):
                block[a, i] = values[i] - center
            for b in range(a):
                weight = factor[a, b]
                for i in range(len(totals)):
                    block[a, i] -= weight * block[b, i]
            weight = 1 / factor[a, a]
            for i in range(len(totals)):
                block[a, i] *= weight
                totals[i] += block[a, i] ** 2
