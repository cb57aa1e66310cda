"""Selection of the PCA solver by the shape of the data."""

import numpy as np

from drkit.numerics.eigen.dense import limit_lapack_threads
from drkit.numerics.pca.covariance import solve_from_scatter, solve_tall
from drkit.numerics.pca.gram import solve_wide
from drkit.numerics.pca.iterative import solve_iteratively
from drkit.numerics.pca.rank_revealing import solve_from_correlations
from drkit.numerics.pca.result import PcaRequest, PrincipalAxes
from drkit.numerics.statistics.moments import Moments
from drkit.numerics.types import Array, Matrix, Solver


def compute_principal_axes(
    X: Matrix,
    max_components: int | None = None,
    *,
    variance_ratio: float | None = None,
    solver: Solver = "auto",
    center: bool = True,
    weights: Array | None = None,
) -> PrincipalAxes:
    """Compute the leading principal axes of a data matrix, up to its numerical rank.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
    max_components : int, optional
        The maximum number of axes; all by default.
    variance_ratio : float, optional
        Keep only the axes that are needed to reach this fraction of the variance.
    solver : {"auto", "exact", "approximate"}, default="auto"
        ``"approximate"`` iterates to convergence. It falls back on ``"exact"`` for small data, and
        if it cannot resolve an axis.
    center : bool, default=True
        If False, compute axes through the origin: the right singular vectors of ``X``.
    weights : ndarray of shape (n_samples,), optional
        How often each row counts. All are positive.

    Returns
    -------
    PrincipalAxes
    """
    n, d = X.shape
    limit = min(n - center, d, max_components or d)
    count = n if weights is None else float(weights.sum())
    request = PcaRequest(count, X.dtype, limit, variance_ratio, center, weights)
    with limit_lapack_threads(min(n, d)):
        if solver != "exact" and (axes := solve_iteratively(X, request, solver)):
            return axes
        allow_qr = max_components is not None
        return solve_tall(X, request, allow_qr) if n >= d else solve_wide(X, request)


def compute_axes_from_moments(
    moments: Moments, max_components: int, dtype: np.dtype, variance_ratio: float | None = None
) -> PrincipalAxes:
    """Compute the leading principal axes from moments, up to the numerical rank.

    Parameters
    ----------
    moments : Moments
        The count, mean and scatter matrix of the rows.
    max_components : int
        The maximum number of axes.
    dtype : numpy.dtype
        The dtype in which the rows were stored, which sets the round-off level.
    variance_ratio : float, optional
        Keep only the axes that are needed to reach this fraction of the variance.

    Returns
    -------
    PrincipalAxes
    """
    limit = min(max_components, len(moments.mean))
    request = PcaRequest(moments.count, np.dtype(dtype), limit, variance_ratio)
    with limit_lapack_threads(len(moments.mean)):
        return solve_from_scatter(moments, request) or solve_from_correlations(moments, request)
