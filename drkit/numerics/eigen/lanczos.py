"""The largest eigenpairs of a positive semidefinite operator, by thick-restart block Lanczos.

Measured in CPU time on one thread, in 13 fits of PCA (sparse and dense; 2 and 30 components) and of
factor analysis: SciPy's ``eigsh`` on the same operator takes 0.4 to 1.4 times as long, but it
omits copies of repeated eigenvalues, such as one of four in a matrix of four equal blocks. With the
second run that detects an omission, it takes 0.7 to 2.3 times as long and is slower in 10 of the 13
fits. On two threads, which only a block can use well, it is again slower in 10.

Davidson iteration also accepts preconditioners and indefinite matrices, but forms every residual at
every step. With dozens of long vectors and cheap products, as in PCA of sparse text, it was
measured to take 1.7 times as long.
"""

import numpy as np

from drkit.numerics.eigen.davidson import Operator
from drkit.numerics.runtime.threads import limit_blas_to_one_thread
from drkit.numerics.types import Array

_EPS = float(np.finfo(np.float64).eps)


def compute_lanczos_eigenpairs(
    operator: Operator,
    size: int,
    k: int,
    tolerance: float,
    block_size: int,
    initial_rows: Array | None = None,
) -> tuple[Array, Array] | None:
    """Compute the largest eigenpairs of a positive semidefinite operator ``A``.

    No bit of the result depends on the thread count, if none of ``operator`` does.

    Parameters
    ----------
    operator : callable
        Takes ``V`` of shape (block_size, size) and returns ``V @ A``.
    size : int
        The order of ``A``, which must hold a basis of several times ``k`` vectors.
    k : int
        The number of eigenpairs.
    tolerance : float
        Each pair ``(t, v)`` has a residual norm of at most ``tolerance * t``, or at the round-off
        level of the largest eigenvalue.
    block_size : int
        The number of vectors per product. All copies of an eigenvalue are guaranteed to be found
        only up to this multiplicity.
    initial_rows : ndarray of shape (block_size, size), optional
        The first block; random by default.

    Returns
    -------
    tuple of ndarray of shapes (k,) and (k, size), or None
        Descending eigenvalues and their vectors as rows; None if they did not converge.
    """
    rng = np.random.default_rng(0)
    capacity = min(size - block_size, max(3 * k + 8 * block_size, 160))
    restart_size = min(k + max(2 * block_size, k // 2), capacity - block_size)
    basis, projected = np.empty((capacity, size)), np.zeros((capacity, capacity))
    block = rng.normal(size=(block_size, size)) if initial_rows is None else initial_rows
    with limit_blas_to_one_thread():
        block, n_used, next_check = _orthonormalize_rows(block), 0, k
        for _ in range(max(50, 2 * size // block_size)):
            added = slice(n_used, n_used + block_size)
            basis[added], n_used = block, added.stop
            image = np.asarray(operator(block), np.float64)
            projected[added, :n_used] = overlaps = image @ basis[:n_used].T
            remainder = image - overlaps @ basis[:n_used]
            block = _compute_next_block(remainder, basis[:n_used], np.abs(overlaps).max(), rng)
            is_full = n_used + block_size > capacity
            if n_used < next_check and not is_full:
                continue
            # Solving the projected problem at every step would cost more than the products.
            next_check = n_used + n_used // 12
            values, weights = np.linalg.eigh(projected[:n_used, :n_used])
            values, weights = values[::-1], np.ascontiguousarray(weights.T[::-1])
            residuals = np.linalg.norm(weights[:k, added] @ (remainder @ block.T), axis=1)
            if (residuals <= tolerance * values[:k] + 100 * _EPS * values[0]).all():
                return values[:k], weights[:k] @ basis[:n_used]
            if is_full:  # Thick restart from the leading Ritz vectors (Wu and Simon 2000).
                basis[:restart_size] = weights[:restart_size] @ basis[:n_used]
                projected[:restart_size, :restart_size] = np.diag(values[:restart_size])
                n_used, next_check = restart_size, restart_size + restart_size // 6
    return None


def _compute_next_block(
    remainder: Array, basis: Array, scale: float, rng: np.random.Generator
) -> Array:
    """Compute orthonormal rows that span ``remainder`` and are orthogonal to ``basis``."""
    gram = remainder @ remainder.T
    values = np.linalg.eigvalsh(gram)
    if values[0] > 1e-10 * max(values[-1], scale**2):
        rows = np.linalg.inv(np.linalg.cholesky(gram)) @ remainder
    else:
        # Breakdown: the Krylov space is invariant. Noise at round-off level adds new directions.
        rows = remainder + (_EPS * scale or 1.0) * rng.normal(size=remainder.shape) / len(basis.T)
        rows = _orthonormalize_rows(rows - (rows @ basis.T) @ basis)
    rows -= (rows @ basis.T) @ basis
    return np.asarray(np.linalg.inv(np.linalg.cholesky(rows @ rows.T)) @ rows)


def _orthonormalize_rows(rows: Array) -> Array:
    return np.ascontiguousarray(np.linalg.qr(rows.T)[0].T)
