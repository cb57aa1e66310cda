"""Squared Euclidean distances from matrix products, with the canceled entries recomputed."""

from collections.abc import Callable

import numpy as np

from drkit.numerics.runtime.threads import split_row_blocks
from drkit.numerics.statistics.columns import compute_upper_median, select_spaced_indices
from drkit.numerics.statistics.moments import compute_row_gram
from drkit.numerics.types import Array, Matrix

# Matrix entries per block. A heuristic that trades cache misses against the overhead of a call.
_BLOCK_ENTRIES = 2**16
# |a|^2 + |b|^2 - 2 a.b loses as many digits as it is smaller than |a|^2 + |b|^2. Below this
# fraction it is recomputed from the differences, so at most 6 or 14 bits are lost.
_CANCELLATION_THRESHOLDS = {"float32": 2.0**-6, "float64": 2.0**-14}
# Squared norms that leave a margin to the range of float32, which is 1e-38 to 3e38.
_MIN_SQUARED_NORM, _MAX_SQUARED_NORM = 1e-20, 1e30

#: ``(rows, offset)`` -> the distances from these rows to ``B[offset:]``, for a fixed matrix B.
type BlockFunction = Callable[[Matrix, int], Array]


def build_gram_function(X: Array) -> BlockFunction | None:
    """Take squared distances from the Gram matrix, which is cheapest for wide rows.

    Return None if the squared norms are out of range.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        gram = compute_row_gram(X, compute_upper_median(X[select_spaced_indices(len(X), 7)]))
    squared_norms = gram.diagonal()
    if not _MIN_SQUARED_NORM < squared_norms.max() < _MAX_SQUARED_NORM:
        return None

    def compute_block(rows: Matrix, offset: int) -> Array:
        span = slice(offset, offset + len(rows))
        block = squared_norms[span, None] + squared_norms[offset:] - 2 * gram[span, offset:]
        np.fill_diagonal(block, np.inf)  # It is known to be 0, so exclude it from recomputation.
        thresholds = _CANCELLATION_THRESHOLDS[X.dtype.name] * squared_norms[span]
        block = _recompute_canceled_entries(block, thresholds, rows, X[offset:])
        np.fill_diagonal(block, 0)
        return block

    return compute_block


def build_product_function(B: Array, center: Array, dtype: np.dtype) -> BlockFunction:
    """Take squared distances from one matrix product per block, as |a|^2 + |b|^2 - 2 a.b."""

    def augment_rows(rows: Array, precision: np.dtype) -> Array:
        """Return (x, |x|^2, 1) for each centered row x."""
        augmented = np.ones((len(rows), rows.shape[1] + 2), precision)
        centered = augmented[:, :-2]
        np.subtract(rows, center, out=centered, dtype=np.result_type(rows, center, precision))
        augmented[:, -2] = np.einsum("ij,ij->i", centered, centered)
        return augmented

    with np.errstate(over="ignore"):
        right = augment_rows(B, dtype)
    if not _MIN_SQUARED_NORM < right[:, -2].max() < _MAX_SQUARED_NORM:
        right = augment_rows(B, np.dtype(np.float64))
    # The right factor is (-2 b, 1, |b|^2).
    right[:, :-2] *= -2
    right[:, -2:] = right[:, :-3:-1].copy()

    def compute_block(rows: Matrix, offset: int) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            left = augment_rows(rows, right.dtype)
            block = left @ right[offset:].T
        if not left[:, -2].max() < np.finfo(left.dtype).max / 8:
            return compute_directly(rows, B[offset:], "sqeuclidean")
        thresholds = _CANCELLATION_THRESHOLDS[left.dtype.name] * left[:, -2]
        return _recompute_canceled_entries(block, thresholds, rows, B[offset:])

    return compute_block


def _recompute_canceled_entries(block: Array, thresholds: Array, A: Array, B: Array) -> Array:
    """Recompute the squared distances from A to B whose terms canceled.

    There |a| is close to |b|, so twice the threshold of a's row stands for the sum of both.
    """
    canceled = np.flatnonzero(block <= 2 * thresholds[:, None])
    if len(canceled) > block.size // 4:
        return compute_directly(A, B, "sqeuclidean")
    for start, stop in split_row_blocks(len(canceled), _BLOCK_ENTRIES // A.shape[1]):
        i, j = np.divmod(canceled[start:stop], len(B))
        differences = np.subtract(A[i], B[j], dtype=np.float64)
        block[i, j] = np.einsum("ij,ij->i", differences, differences)
    return block


def compute_directly(A: Array, B: Array, scipy_metric: str) -> Array:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(A, B, scipy_metric))
