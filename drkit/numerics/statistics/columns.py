"""Per-column statistics and evenly spaced row samples, for dense and sparse data."""

import numpy as np

from drkit.numerics.runtime.threads import run_blocks, split_row_blocks
from drkit.numerics.types import Array, Matrix, Sparse

# Matrix entries. Heuristics: a block stays in the L2 cache, and a task outweighs its dispatch.
_BLOCK_ENTRIES = 2**16
_TASK_ENTRIES = 2**21
# Entries. OpenBLAS runs a longer dot product on several threads.
_MAX_UNTHREADED_DOT = 10_000


def select_spaced_indices(row_count: int, max_count: int) -> Array:
    """Select evenly spaced indices from 0 to ``row_count - 1``, both included.

    Returns
    -------
    ndarray of int, shape (min(row_count, max_count),)
        Distinct and ascending.
    """
    index_count = min(row_count, max_count)
    spacing = (row_count - 1) / max(1, index_count - 1)
    return np.rint(np.arange(index_count) * spacing).astype(np.intp)


def compute_upper_median(rows: Array) -> Array:
    """Compute each column's upper median, which is one of its values and robust to outliers.

    Parameters
    ----------
    rows : ndarray, shape (n_samples, n_features)

    Returns
    -------
    ndarray, shape (n_features,)
    """
    median: Array = np.sort(rows, axis=0)[len(rows) // 2]
    return median


def compute_weighted_median(values: Array, weights: Array) -> float:
    """Compute the median of values that each occur as often as their weight says.

    Parameters
    ----------
    values : ndarray, shape (n_samples,)
        NaN is ignored.
    weights : ndarray, shape (n_samples,)
        Non-negative.

    Returns
    -------
    float
        The midpoint if two values split the weight in half; 0 if no value has weight.
    """
    order = np.argsort(values)[: np.count_nonzero(values == values)]
    totals = np.cumsum(weights[order])
    if not totals.any():
        return 0.0
    # The tolerance covers the round-off of fractional weights, which depends on their order.
    lower, upper = np.searchsorted(totals, totals[-1] * np.array([0.5 - 1e-12, 0.5 + 1e-12]))
    return float(values[order[[lower, upper]]].mean(dtype=np.float64))


def compute_sum_of_squares(values: Array) -> float:
    """Sum the squares of all entries of an array.

    This avoids BLAS's own threads, which spin for a tenth of a second after they wake.
    """
    flat = values.reshape(-1)

    def sum_block(start: int, stop: int) -> float:
        return float(np.vdot(flat[start:stop], flat[start:stop]))

    if len(flat) <= _TASK_ENTRIES:
        return sum(sum_block(*block) for block in split_row_blocks(len(flat), _MAX_UNTHREADED_DOT))
    return sum(run_blocks(sum_block, len(flat), _TASK_ENTRIES))


def compute_mean_and_variance(X: Matrix, weights: Array | None = None) -> tuple[Array, Array]:
    """Compute each column's mean and variance. Both are exact for a constant column.

    Parameters
    ----------
    X : ndarray or csr_array, shape (n_samples, n_features)
    weights : ndarray, shape (n_samples,), optional
        How often each row counts. They are non-negative, with a positive sum.

    Returns
    -------
    mean, variance : ndarray of float64, shape (n_features,)
        The variance has the denominator ``n_samples``, or the sum of the weights.
    """
    if weights is not None and not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    if not isinstance(X, np.ndarray):
        return _compute_sparse_mean_and_variance(X, weights)
    n, d = X.shape
    # Sums about a central point, here the median of three rows, need only one pass.
    low, high = np.minimum(X[0], X[-1]), np.maximum(X[0], X[-1])
    origin = np.minimum(np.maximum(X[n // 2], low), high).astype(np.float64)
    block_size = max(4, _BLOCK_ENTRIES // d)

    def sum_rows(start: int, stop: int) -> Array:
        sums = np.zeros((2, d))
        for block_start in range(start, stop, block_size):
            rows = slice(block_start, min(block_start + block_size, stop))
            offsets = X[rows] - origin
            weighted = offsets if weights is None else offsets * weights[rows, None]
            sums[0] += np.einsum("ij->j", weighted)
            sums[1] += np.einsum("ij,ij->j", weighted, offsets)
        return sums

    task_size = max(32, _TASK_ENTRIES // 4 // d)
    sums = sum_rows(0, n) if n <= task_size else np.sum(run_blocks(sum_rows, n, task_size), axis=0)
    shift, mean_square = sums / (n if weights is None else weights.sum())
    return origin + shift, np.maximum(mean_square - shift**2, 0)


def _compute_sparse_mean_and_variance(X: Sparse, weights: Array | None) -> tuple[Array, Array]:
    (n, d), columns = X.shape, X.indices.astype(np.intp)
    total = n if weights is None else weights.sum()
    entry_weights = None if weights is None else np.repeat(weights, np.diff(X.indptr))

    def sum_columns(values: Array) -> Array:
        return np.bincount(columns, values if entry_weights is None else values * entry_weights, d)

    mean = sum_columns(X.data) / total
    zero_weights: Array = n - np.bincount(columns, minlength=d)
    if entry_weights is not None:
        zero_weights = np.where(zero_weights, total - np.bincount(columns, entry_weights, d), 0)
    offsets = X.data - mean[columns]
    mean_error = (sum_columns(offsets) - zero_weights * mean) / total
    scatter = sum_columns(np.square(offsets, out=offsets)) + zero_weights * mean**2
    noise_floor = total * (n * np.finfo(np.float64).eps * mean) ** 2
    return mean + mean_error, np.where(scatter > noise_floor, scatter / total, 0.0)


def compute_noise_floor(mean_squares: Array, dtype: np.dtype) -> Array:
    """Compute the largest variance that rounding each column to ``dtype`` can explain.

    Parameters
    ----------
    mean_squares : ndarray, shape (n_features,)
        The mean of each column's squared, uncentered values.
    dtype : dtype
        The precision in which the values are stored.

    Returns
    -------
    ndarray, shape (n_features,)
        Along a unit vector ``v``, the floor is ``v**2 @ result``.
    """
    return (4 * float(np.finfo(dtype).eps)) ** 2 * mean_squares
