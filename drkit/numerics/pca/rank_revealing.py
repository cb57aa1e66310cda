"""Rank-revealing PCA: determine the rank on columns of unit norm, then restore their units."""

import numpy as np
from scipy import linalg

from drkit.numerics.eigen.dense import EPS, compute_dense_eigenpairs
from drkit.numerics.pca.result import PcaRequest, PrincipalAxes
from drkit.numerics.statistics.moments import Moments
from drkit.numerics.types import Array


def solve_from_correlations(moments: Moments, request: PcaRequest) -> PrincipalAxes:
    """Determine the rank from the eigenvalues of the correlation matrix."""
    mean, diagonal = moments.mean, np.maximum(moments.scatter.diagonal(), 0)
    scales = _compute_column_scales(mean, diagonal, request)
    correlations = moments.scatter * np.outer(scales, scales)
    values, vectors = compute_dense_eigenpairs(correlations, len(scales))
    keep = values > 20 * moments.precision * (values[0] + np.sqrt(len(values)))
    return _restore_units(values[keep], vectors[keep], mean, diagonal, request)


def solve_from_factor(factor: Array, mean: Array, request: PcaRequest) -> PrincipalAxes:
    """Determine the rank from the SVD of any matrix with ``factor.T @ factor == scatter``."""
    diagonal = np.einsum("ij,ij->j", factor, factor)
    scales = _compute_column_scales(mean, diagonal, request)
    vectors, sigma, _ = np.linalg.svd((factor * scales).T, full_matrices=False)
    keep = sigma > 10 * np.sqrt(max(request.n_samples, len(mean))) * EPS * sigma[0]
    return _restore_units(sigma[keep] ** 2, vectors.T[keep], mean, diagonal, request)


def _compute_column_scales(mean: Array, diagonal: Array, request: PcaRequest) -> Array:
    """Compute factors that give each column norm 1, or 0 if it is constant up to round-off."""
    is_varying = diagonal > request.compute_noise_floor(mean, diagonal)
    return 1 / np.sqrt(np.where(is_varying, diagonal, np.inf))


def _restore_units(
    values: Array, vectors: Array, mean: Array, diagonal: Array, request: PcaRequest
) -> PrincipalAxes:
    """Compute the axes from the eigenpairs of the scatter matrix of the scaled columns."""
    scales = _compute_column_scales(mean, diagonal, request)
    keep = values > vectors**2 @ (request.compute_noise_floor(mean, diagonal) * scales**2)
    # With the largest columns first, Householder QR preserves the digits of the small ones.
    order = np.argsort(-diagonal, kind="stable")
    order = order[scales[order] > 0]
    factor = (vectors[keep] * np.sqrt(values[keep, None]))[:, order] / scales[order]
    Q, R, _ = linalg.qr(factor.T, mode="economic", pivoting=True)
    rotation, sigma, _ = np.linalg.svd(R)
    axes = np.zeros((len(sigma), len(mean)))
    axes[:, order] = (Q @ rotation).T
    return request.build_result(mean, axes, sigma**2, diagonal.sum())
