"""The scatter matrix as a matrix-free operator, for iterative eigensolvers."""

import math

import numpy as np

from drkit.numerics.eigen.davidson import Operator
from drkit.numerics.runtime.threads import count_available_cores, run_blocks, split_row_blocks
from drkit.numerics.types import Array, Matrix, Sparse

# Bytes of X per tile. Heuristic: a tile should stay in cache between its two products.
_TILE_BYTES = 2**21
# Entries of X per pair of tasks, at least. Heuristic: it trades task overhead against parallelism.
_MIN_TASK_ENTRIES = 2**17


def build_dense_scatter_operator(
    X: Array, mean: Array, dtype: np.dtype, weights: Array | None = None
) -> Operator:
    """Build the operator ``V -> V @ C.T @ C`` for ``C = X - mean``, which reads ``X`` once.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    mean : ndarray of shape (n_features,)
    dtype : numpy.dtype
        The precision of the products.
    weights : ndarray of shape (n_samples,), optional
        Each row of ``C`` is multiplied by the square root of its weight.

    Returns
    -------
    callable
        Takes vectors as rows, of shape (n_vectors, n_features), and returns their float64 images.
    """
    tile_rows = max(32, _TILE_BYTES // (X.shape[1] * dtype.itemsize))

    def apply_scatter(V: Array) -> Array:
        columns, shift = V.T.astype(dtype), (V @ mean).astype(dtype)

        def multiply_block(start: int, stop: int) -> Array:
            image, score_sums = np.zeros(V.shape), np.zeros(len(V))
            for tile_start in range(start, stop, tile_rows):
                rows = X[tile_start : min(tile_start + tile_rows, stop)].astype(dtype, copy=False)
                scores = rows @ columns - shift
                if weights is not None:
                    scores *= weights[tile_start : tile_start + len(rows), None]
                image += scores.T @ rows
                score_sums += scores.sum(axis=0)
            return image - score_sums[:, None] * mean

        return np.asarray(sum(run_blocks(multiply_block, len(X), _choose_block_size(X, 4))))

    return apply_scatter


def build_sparse_scatter_operator(X: Sparse, mean: Array, weights: Array | None = None) -> Operator:
    """Build the same operator in float64; for wide ``X``, the smaller ``U -> U @ C @ C.T``."""
    n, d = X.shape
    roots = np.ones(n) if weights is None else np.sqrt(weights)
    if weights is not None:
        X = X.multiply(roots[:, None]).tocsr()
    tall = (X if n >= d else X.T.tocsr()).astype(np.float64, copy=False)
    block_size = _choose_block_size(tall, 2)
    blocks = {start: tall[start:stop] for start, stop in split_row_blocks(max(n, d), block_size)}
    # The tall orientation of C is tall - outer(left, right).
    left, right = (roots, mean) if n >= d else (mean, roots)

    def apply_scatter(V: Array) -> Array:
        columns, shift = np.ascontiguousarray(V.T), V @ right

        def multiply_block(start: int, stop: int) -> Array:
            scores = blocks[start] @ columns
            scores -= left[start:stop, None] * shift
            image: Array = blocks[start].T @ scores
            image -= right[:, None] * (left[start:stop] @ scores)
            return image

        images = run_blocks(multiply_block, max(n, d), block_size)
        return np.ascontiguousarray(np.transpose(sum(images)))

    return apply_scatter


def _choose_block_size(X: Matrix, min_blocks: int) -> int:
    max_blocks: int = 2 * max(1, X.size // _MIN_TASK_ENTRIES)
    return math.ceil(int(X.shape[0]) / min(max(min_blocks, count_available_cores()), max_blocks))
