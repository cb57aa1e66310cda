"""Ridge regression with an intercept, and selection of its penalty from one decomposition.

The weights minimize ``|Y - (X - mean) W|^2 + alpha |W|^2``, for targets ``Y`` with zero mean.
"""

import numpy as np
from scipy import linalg

from drkit.numerics.eigen.dense import EPS, MIN_THREADED_SIZE, limit_lapack_threads
from drkit.numerics.pca.dispatch import compute_axes_from_moments
from drkit.numerics.ridge.solution import RidgeSolution, build_alpha_grid
from drkit.numerics.ridge.tridiagonal import Eigenbasis
from drkit.numerics.statistics.moments import Moments
from drkit.numerics.types import Array, Matrix

# Plain generalized cross-validation sometimes nearly interpolates, especially with few rows per
# column. Counting each degree of freedom 1.4 times prevents that (Kim and Gu 2004).
_GCV_INFLATION = 1.4
# Above this ratio of total to smallest column variance, eigh leaves the small columns fewer than
# six of float64's sixteen digits.
_MAX_VARIANCE_RATIO = 1e10
# A penalty this many times the round-off of the products needs no rank determination. Heuristic.
ROUNDOFF_MARGIN = 1e3


def compute_roundoff_fraction(n_features: int, precision: float, dtype: np.dtype) -> float:
    """Compute the fraction of its columns' variance that round-off alone can give a direction.

    Parameters
    ----------
    n_features : int
        The order of the scatter matrix.
    precision : float
        The relative error of the products that formed it.
    dtype : numpy.dtype
        The dtype in which the data was stored.

    Returns
    -------
    float
    """
    storage_error = 1e3 * float(np.finfo(dtype).eps) ** 2
    return float(4 * np.sqrt(n_features) * max(precision, storage_error, 1e2 * EPS))


def compute_invertible_moments(
    X: Matrix, codes: Array | None = None, n_classes: int = 0, weights: Array | None = None
) -> Moments:
    """Compute moments, and repeat that in float64 if float32 round-off masks a direction.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
    codes : ndarray of int of shape (n_samples,), optional
        Class codes, for the class counts and sums.
    n_classes : int, default=0
    weights : ndarray of shape (n_samples,), optional
        How often each row counts.

    Returns
    -------
    Moments
    """
    moments = Moments.from_rows(X, codes, n_classes, weights=weights)
    if moments.precision <= EPS:
        return moments
    diagonal = moments.scatter.diagonal()
    roundoff = 30 * compute_roundoff_fraction(len(diagonal), moments.precision, X.dtype)
    try:
        _factorize_cholesky(moments.scatter, np.where(diagonal > 0, -roundoff * diagonal, 1))
    except np.linalg.LinAlgError:
        return Moments.from_rows(X, codes, n_classes, precise=True)
    return moments


def solve_primal_ridge(
    moments: Moments, products: Array, total_squares: float, alpha: float | None, dtype: np.dtype
) -> RidgeSolution:
    """Solve ridge regression from the (n_features, n_features) scatter matrix.

    Parameters
    ----------
    moments : Moments
        The moments of ``X``.
    products : ndarray of shape (n_features, n_targets)
        ``(X - mean).T @ Y``, for targets ``Y`` with zero column means.
    total_squares : float
        The sum of squares of ``Y``.
    alpha : float or None
        The penalty. If None, generalized cross-validation (Golub, Heath and Wahba 1979) selects it.
    dtype : numpy.dtype
        The dtype in which ``X`` was stored.

    Returns
    -------
    RidgeSolution
    """
    scatter, n = moments.scatter, moments.count
    roundoff = compute_roundoff_fraction(len(scatter), moments.precision, dtype)
    if alpha is not None and alpha > ROUNDOFF_MARGIN * roundoff * scatter.diagonal().max():
        weights = solve_shifted(scatter, alpha, products)
        return RidgeSolution(weights, products.T @ weights, alpha)
    with limit_lapack_threads(len(scatter), MIN_THREADED_SIZE):
        basis = _decompose_scatter(moments, roundoff, dtype)
        values, rotated = basis.values, basis.to_coordinates(products)
    alphas = errors = None
    if alpha is None:
        alphas = build_alpha_grid(values)
        shrinkage = alphas[:, None] / (values + alphas[:, None])
        axis_squares = np.square(rotated).sum(axis=1) / values
        rss = max(total_squares - axis_squares.sum(), 0) + np.square(shrinkage) @ axis_squares
        residual_dof = n - 1 - _GCV_INFLATION * (1 - shrinkage).sum(axis=1)
        keep = residual_dof > 0
        alphas, errors = alphas[keep], rss[keep] / total_squares * (n / residual_dof[keep]) ** 2
        alpha = float(alphas[errors.argmin()])
    with limit_lapack_threads(len(scatter), MIN_THREADED_SIZE):
        weights = basis.combine_vectors(rotated / (values + alpha)[:, None])
    leverage, explained = float(1 + (values / (values + alpha)).sum()) / n, products.T @ weights
    return RidgeSolution(weights, explained, alpha, alphas, errors, mean_leverage=leverage)


def solve_shifted(matrix: Array, alpha: float | Array, rhs: Array) -> Array:
    """Solve ``(matrix + diag(alpha)) x = rhs`` by Cholesky factorization.

    Parameters
    ----------
    matrix : ndarray of shape (n, n)
        A symmetric matrix.
    alpha : float or ndarray of shape (n,)
    rhs : ndarray of shape (n,) or (n, n_targets)

    Returns
    -------
    ndarray
        In the shape of ``rhs``.

    Raises
    ------
    numpy.linalg.LinAlgError
        If the shifted matrix is not positive definite.
    """
    with limit_lapack_threads(len(matrix)):
        factor = _factorize_cholesky(matrix, alpha), True
        return np.asarray(linalg.cho_solve(factor, rhs, check_finite=False))


def _factorize_cholesky(matrix: Array, alpha: float | Array) -> Array:
    """Factorize ``matrix + diag(alpha)``. Only the lower triangle of the result is valid."""
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += alpha
    with limit_lapack_threads(len(matrix)):
        factor = linalg.cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(factor[0])


def _decompose_scatter(moments: Moments, roundoff: float, dtype: np.dtype) -> Eigenbasis:
    """Compute the eigenpairs of the scatter matrix that exceed round-off."""
    diagonal = moments.scatter.diagonal()
    if diagonal.sum() > _MAX_VARIANCE_RATIO * diagonal[diagonal > 0].min():
        axes = compute_axes_from_moments(moments, len(diagonal), dtype)
        return Eigenbasis(axes.variances * (moments.count - 1), axes.components.T)
    basis = Eigenbasis.from_matrix(moments.scatter)
    margins = basis.values - 10 * EPS * basis.values[-1]
    keep = margins > roundoff * diagonal.max()
    # A small eigenvalue is compared with the columns that form its axis, whatever their units.
    small_vectors = basis.select_pairs(~keep).compute_vectors()
    keep[~keep] = margins[~keep] > roundoff * (diagonal @ np.square(small_vectors))
    if isinstance(moments.count, int):  # A sum of weights does not bound the rank.
        keep[: max(0, len(keep) - moments.count + 1)] = False
    return basis.select_pairs(keep)
