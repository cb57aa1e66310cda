"""PCA from the (n_features, n_features) scatter matrix, for tall data."""

from dataclasses import replace

import numpy as np

from drkit.numerics.eigen.dense import EPS, compute_dense_eigenpairs
from drkit.numerics.pca.rank_revealing import solve_from_correlations, solve_from_factor
from drkit.numerics.pca.result import PcaRequest, PrincipalAxes, is_resolved
from drkit.numerics.runtime.threads import split_row_blocks
from drkit.numerics.statistics.moments import Moments
from drkit.numerics.types import Matrix, to_dense


def solve_tall(X: Matrix, request: PcaRequest, allow_qr: bool) -> PrincipalAxes:
    """Try the scatter matrix, its float64 form, the correlations and a QR factor, in that order."""
    n_samples, n_features = X.shape

    def compute_moments(precise: bool) -> Moments:
        moments = Moments.from_rows(X, precise=precise, weights=request.weights)
        if request.center:
            return moments
        scatter = moments.scatter + moments.count * np.outer(moments.mean, moments.mean)
        return replace(moments, mean=np.zeros(n_features), scatter=scatter)

    needs_small_axes = request.variance_ratio is None and 2 * request.max_components > n_features
    moments = compute_moments(precise=needs_small_axes)
    axes = solve_from_scatter(moments, request)
    if axes is None and moments.precision > EPS:
        moments = compute_moments(precise=True)
        axes = solve_from_scatter(moments, request)
    if axes:
        return axes
    axes = solve_from_correlations(moments, request)
    n_requested = request.count_axes(axes.variances, axes.total_variance)
    n_varying = int(np.count_nonzero(moments.scatter.diagonal()))
    if not allow_qr or len(axes.variances) >= min(n_requested, n_varying):
        return axes
    # The scatter matrix squares the condition number, so one huge outlier can mask all other
    # axes. QR does not.
    factor = np.empty((0, n_features))
    for start, stop in split_row_blocks(n_samples, max(4096, 4 * n_features)):
        rows = request.scale_rows(to_dense(X[start:stop]) - moments.mean, slice(start, stop))
        factor = np.linalg.qr(np.vstack([factor, rows]), "r")
    return solve_from_factor(factor, moments.mean, request)


def solve_from_scatter(moments: Moments, request: PcaRequest) -> PrincipalAxes | None:
    """Decompose the scatter matrix. Return None if a requested axis is within its round-off."""
    scatter, trace = moments.scatter, float(moments.scatter.trace())
    is_varying = scatter.diagonal() > 0
    if not is_varying.any() or request.max_components < 1:
        return None
    if not is_varying.all():
        scatter = scatter[np.ix_(is_varying, is_varying)]
    values, vectors = compute_dense_eigenpairs(scatter, request.max_components)
    values = values[: request.count_axes(values, trace)]
    axes = np.zeros((len(values), len(is_varying)))
    axes[:, is_varying] = vectors[: len(values)]
    noise_floor = request.compute_noise_floor(moments.mean, moments.scatter.diagonal())
    resolved = is_resolved(values, axes, noise_floor, moments.precision)
    return request.build_result(moments.mean, axes, values, trace) if resolved else None
