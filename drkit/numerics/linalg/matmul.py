"""Products with a thin matrix on the thread pool, and small least-squares systems.

With BLAS's own threads the last bits would depend on the thread count, and those threads would
busy-wait after the product and slow down the next operation.
"""

import numpy as np

from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Matrix, to_dense

# Entries per task. Heuristics: large enough to amortize a task, small enough to stay in cache.
_ROW_BLOCK_ENTRIES, _COLUMN_BLOCK_ENTRIES = 2**18, 2**17
# Multiplications up to which BLAS uses one thread of its own accord.
_MAX_SERIAL_WORK = 2**17


def multiply_thin(
    X: Matrix, weights: Matrix, offset: Array | None = None, origin: Array | None = None
) -> Array:
    """Compute ``(X - origin) @ weights + offset``, with the same bits on any thread count.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
    weights : ndarray or csr_array of shape (n_features, n_outputs)
    offset : ndarray of shape (n_outputs,), optional
    origin : ndarray of shape (n_features,), optional
        Supported only for dense ``X``.

    Returns
    -------
    ndarray of shape (n_samples, n_outputs)
        In the dtype of ``X``.
    """
    (n_samples, n_features), n_outputs = X.shape, weights.shape[1]
    weights = weights.astype(X.dtype, copy=False)

    def multiply_rows(rows: Matrix, out: Array | None = None) -> Array:
        rows = rows if origin is None else rows - origin
        product = to_dense(rows @ weights) if out is None else np.matmul(rows, weights, out=out)
        if offset is not None:
            product += offset.astype(X.dtype, copy=False)
        return product

    if n_samples * n_features * n_outputs <= _MAX_SERIAL_WORK or not isinstance(X, np.ndarray):
        return multiply_rows(X)
    result = np.empty((n_samples, n_outputs), X.dtype)

    def fill_block(start: int, stop: int) -> None:
        if isinstance(weights, np.ndarray):
            multiply_rows(X[start:stop], result[start:stop])
        else:
            result[start:stop] = multiply_rows(X[start:stop])

    run_blocks(fill_block, n_samples, max(256, _ROW_BLOCK_ENTRIES // (n_features + n_outputs)))
    return result


def combine_rows(weights: Array, X: Matrix, origin: Array) -> Array:
    """Compute ``weights @ (X - origin)`` in float64."""
    if not isinstance(X, np.ndarray):
        return np.asarray(weights @ X - np.outer(weights.sum(axis=1), origin))
    result = np.empty((len(weights), X.shape[1]))

    def fill_block(start: int, stop: int) -> None:
        result[:, start:stop] = weights @ (X[:, start:stop] - origin[start:stop])

    run_blocks(fill_block, X.shape[1], max(256, _COLUMN_BLOCK_ENTRIES // len(X)))
    return result


def solve_gram(gram: Array, rhs: Array, cutoff: float) -> Array:
    """Solve normal equations by a pseudoinverse that is invariant to the units of the unknowns.

    Parameters
    ----------
    gram : ndarray of shape (n_unknowns, n_unknowns)
        A positive semidefinite matrix. It is scaled to a unit diagonal before it is inverted.
    rhs : ndarray of shape (n_unknowns, n_targets)
        The right-hand sides.
    cutoff : float
        Eigenvalues of the scaled matrix up to this fraction of the largest count as zero.

    Returns
    -------
    ndarray of shape (n_unknowns, n_targets)
    """
    norms = np.sqrt(np.maximum(gram.diagonal(), np.finfo(np.float64).tiny))[:, None]
    values, vectors = np.linalg.eigh(gram / norms / norms.T)
    inverse = (vectors / np.where(values > cutoff * values[-1], values, np.inf)) @ vectors.T
    return inverse @ (rhs / norms) / norms
