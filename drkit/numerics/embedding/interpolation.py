"""Interpolation of values at training rows, from each new row's neighbors."""

import numpy as np

from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Matrix, is_sparse, to_dense

# The penalty on weighted distances. Heuristic: it trades exactness on linear functions against
# large extrapolating weights.
_RIDGE = 0.03
# Float64 entries per task: 2 MiB. Heuristic: it trades task overhead against cache use.
_BLOCK_ENTRIES = 2**18


def compute_interpolation_weights(
    X: Matrix, rows: Matrix | None, indices: Array, distances: Array
) -> Array:
    """Compute weights on each new row's neighbors.

    With dense coordinates they minimize ``|x - sum w_j x_j|^2 + ridge * sum (w_j d_j)^2``, which is
    nearly exact for a linear function. Otherwise only the second term remains: ``w_j ~ 1 / d_j^2``.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_queries, n_features)
        The new rows.
    rows : ndarray or csr_array of shape (n_samples, n_features), or None
        The training rows; None if only distances are known.
    indices, distances : ndarray of shape (n_queries, n_neighbors)
        The nearest training rows of each new row.

    Returns
    -------
    ndarray of shape (n_queries, n_neighbors)
        Each row sums to 1. A neighbor that equals the new row gets all the weight.
    """
    if rows is None or is_sparse(rows):
        weights = _compute_inverse_distances(distances.astype(np.float64)) ** 2
    else:

        def solve_block(start: int, stop: int) -> Array:
            offsets = rows[indices[start:stop]].astype(np.float64) - X[start:stop, None, :]
            gram = offsets @ offsets.transpose(0, 2, 1)
            norms = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))
            inverses = _compute_inverse_distances(norms)
            # Solving for w_j d_j turns the Gram matrix into cosines, so the system is well scaled.
            norms = np.where(norms > 0, norms, 1.0)
            cosines = gram / norms[:, :, None] / norms[:, None, :] + _RIDGE * np.eye(gram.shape[1])
            return np.linalg.solve(cosines, inverses[:, :, None])[:, :, 0] * inverses

        block_size = _BLOCK_ENTRIES // (indices.shape[1] * max(X.shape[1], indices.shape[1]))
        weights = np.vstack(run_blocks(solve_block, X.shape[0], block_size))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def interpolate_rows(values: Matrix, indices: Array, weights: Array) -> Array:
    """Compute ``sum_j weights[i, j] * values[indices[i, j]]`` for each new row i.

    Parameters
    ----------
    values : ndarray or csr_array of shape (n_samples, n_outputs)
    indices, weights : ndarray of shape (n_queries, n_neighbors)

    Returns
    -------
    ndarray of shape (n_queries, n_outputs)
    """
    from scipy.sparse import csr_array  # Deferred, so that Map classes can import this module.

    m, k = indices.shape
    entries = (weights.astype(values.dtype).ravel(), indices.ravel(), np.arange(0, m * k + 1, k))
    return to_dense(csr_array(entries, shape=(m, values.shape[0])) @ values)


def _compute_inverse_distances(distances: Array) -> Array:
    """Compute ``d_min / d_j`` in each row, with 0 / 0 defined as 1."""
    minimum = distances.min(axis=1, keepdims=True)
    return np.asarray(np.divide(minimum, distances, np.ones_like(distances), where=distances > 0))
