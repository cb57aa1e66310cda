"""Find duplicate rows in one pass, by hashing."""

import numpy as np

from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Matrix, is_sparse

# Matrix entries. A heuristic that keeps a block in the L2 cache.
_BLOCK_ENTRIES = 2**16
# A heuristic: a task of this many blocks outweighs its dispatch.
_TASK_BLOCKS = 4
# Columns. A heuristic: this many usually prove wide rows distinct, at a fraction of the cost.
_PREFILTER_COLUMNS = 16
# Rows whose partial hashes collide are copied, up to this fraction. A heuristic: it bounds memory.
_MAX_COLLIDING_FRACTION = 0.25


def find_duplicate_rows(X: Matrix) -> Array:
    """Find the first row that equals each row.

    Parameters
    ----------
    X : ndarray or csr_array, shape (n_samples, n_features)

    Returns
    -------
    ndarray of int, shape (n_samples,)
        The index of the first equal row, which is the row's own unless it repeats an earlier one.
    """
    n, d = X.shape
    if isinstance(X, np.ndarray) and d > 8 * _PREFILTER_COLUMNS:
        partial_hashes = _hash_rows(X[:, :: d // _PREFILTER_COLUMNS])
        _, groups, sizes = np.unique(partial_hashes, return_inverse=True, return_counts=True)
        colliding = np.flatnonzero(sizes[groups] > 1)
        if len(colliding) <= _MAX_COLLIDING_FRACTION * n:
            first_indices = np.arange(n)
            if len(colliding):
                first_indices[colliding] = colliding[_match_rows(X[colliding])]
            return first_indices
    return _match_rows(X)


def _match_rows(X: Matrix) -> Array:
    n = X.shape[0]
    hashes = _hash_rows(X)
    if np.diff(np.sort(hashes)).all():  # Several times faster than the argsort below.
        return np.arange(n)
    _, group_starts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    first_indices: Array = group_starts[groups]
    candidates = np.flatnonzero(first_indices != np.arange(n))
    if len(candidates):
        rows, originals = X[candidates], X[first_indices[candidates]]
        is_different = rows != originals
        if not is_sparse(X):
            is_different &= ~(np.isnan(rows) & np.isnan(originals))
        collisions = candidates[is_different.sum(axis=1) > 0]
        first_indices[collisions] = collisions
    return first_indices


def _hash_rows(X: Matrix) -> Array:
    """Compute sum_j odd_j * mix(x_j) modulo 2^64. An integer sum does not depend on its order."""
    odd_factors = np.random.default_rng(0).integers(2**64, size=int(X.shape[1]), dtype=np.uint64)
    odd_factors |= np.uint64(1)
    if isinstance(X, np.ndarray):
        step = max(1, _BLOCK_ENTRIES // X.shape[1])

        def hash_blocks(start: int, stop: int) -> Array:
            blocks = (X[i : min(i + step, stop)] for i in range(start, stop, step))
            return np.concatenate([_mix_bits(block) @ odd_factors for block in blocks])

        return np.concatenate(run_blocks(hash_blocks, len(X), _TASK_BLOCKS * step))
    terms = _mix_bits(X.data) * odd_factors[X.indices]
    return np.asarray(np.diff(np.cumulative_sum(terms, include_initial=True)[X.indptr]))


def _mix_bits(values: Array) -> Array:
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # This turns -0 into +0.
    return np.asarray(bits ^ (bits >> np.uint64(32)))
