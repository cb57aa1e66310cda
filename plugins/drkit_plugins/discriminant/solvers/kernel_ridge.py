"""Kernel ridge regression at one penalty, with leave-one-out errors from a Cholesky factor."""

import numpy as np
from scipy.linalg import lapack

from drkit.numerics import Array, RidgeSolution, limit_blas_to_one_thread, solve_gram_ridge

# Relative to the trace, the least penalty that a Cholesky factor solves to about six digits.
_MIN_RELATIVE_ALPHA = 1e-10


def solve_validated_ridge(K: Array, Y: Array, alpha: float, roundoff: float) -> RidgeSolution:
    """Compute `solve_gram_ridge` with ``validate=True``, in a tenth of the time.

    A row's leave-one-out residual is its dual weights over its entry of diag(inv(K + alpha I)).
    """
    n, trace = len(K), float(np.abs(K.diagonal()).sum())
    if alpha <= max(_MIN_RELATIVE_ALPHA * trace, 10 * roundoff):
        return solve_gram_ridge(K, Y, alpha, roundoff, validate=True)
    # The constant vector, which belongs to the intercept, gets the eigenvalue trace + alpha.
    shifted = K + trace / n
    shifted.flat[:: n + 1] += alpha
    with limit_blas_to_one_thread():
        factor, status = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)
        if status:  # An indefinite kernel needs its spectrum.
            return solve_gram_ridge(K, Y, alpha, roundoff, validate=True)
        weights = lapack.dpotrs(factor, Y, lower=True)[0]
        inverse_factor = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    diagonal = np.einsum("ij,ij->j", inverse_factor, inverse_factor) - 1 / (n * (trace + alpha))
    residuals = weights / diagonal[:, None]
    errors = np.array([np.square(residuals).sum() / np.square(Y).sum()])
    explained = Y.T @ (Y - alpha * weights)
    return RidgeSolution(
        weights, explained, alpha, np.array([alpha]), errors, held_out=Y - residuals
    )
