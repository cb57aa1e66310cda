"""PCA from the (n_samples, n_samples) Gram matrix, for wide data."""

import numpy as np

from drkit.numerics.eigen.dense import EPS, compute_dense_eigenpairs
from drkit.numerics.linalg.matmul import combine_rows
from drkit.numerics.pca.rank_revealing import solve_from_factor
from drkit.numerics.pca.result import MEMORY_ADVICE, PcaRequest, PrincipalAxes, is_resolved
from drkit.numerics.runtime.memory import require_memory
from drkit.numerics.statistics.columns import compute_mean_and_variance
from drkit.numerics.statistics.moments import compute_row_gram
from drkit.numerics.types import Array, Matrix, to_dense


def solve_wide(X: Matrix, request: PcaRequest) -> PrincipalAxes:
    """Decompose the Gram matrix, or ``X`` itself if a requested axis is within round-off."""
    mean, diagonal = compute_scatter_diagonal(X, request)
    values, vectors = compute_gram_eigenpairs(X, mean, request)
    values = values[: request.count_axes(values, diagonal.sum())]
    if len(values) and values[-1] > 1e-10 * values[0]:
        axes = compute_right_vectors(X, mean, diagonal, values, vectors[: len(values)], request)
        if is_resolved(values, axes, request.compute_noise_floor(mean, diagonal), EPS):
            return request.build_result(mean, axes, values, diagonal.sum())
    return solve_by_svd(X, mean, request)


def compute_gram_eigenpairs(X: Matrix, mean: Array, request: PcaRequest) -> tuple[Array, Array]:
    """Compute the largest eigenvalues of the Gram matrix of ``X - mean``, and their vectors."""
    n = X.shape[0]
    require_memory(40 * n * n, f"A {n:,} x {n:,} Gram matrix", MEMORY_ADVICE)
    gram = request.scale_rows(request.scale_rows(compute_row_gram(X, mean)).T).T
    return compute_dense_eigenpairs(gram, request.max_components)


def solve_by_svd(X: Matrix, mean: Array, request: PcaRequest) -> PrincipalAxes:
    """Run the rank-revealing solver on a dense, centered copy of ``X``."""
    require_memory(48 * X.shape[0] * len(mean), "Finding the rank of X", MEMORY_ADVICE)
    return solve_from_factor(request.scale_rows(to_dense(X) - mean), mean, request)


def compute_scatter_diagonal(X: Matrix, request: PcaRequest) -> tuple[Array, Array]:
    """Return the mean (zeros if uncentered), and each column's sum of squares about it."""
    n, (mean, variance) = request.n_samples, compute_mean_and_variance(X, request.weights)
    return (
        (mean, n * variance) if request.center else (np.zeros(len(mean)), n * (variance + mean**2))
    )


def compute_right_vectors(
    X: Matrix, mean: Array, diagonal: Array, values: Array, left_vectors: Array, request: PcaRequest
) -> Array:
    """Compute right singular vectors of ``X - mean`` from the left ones, both as rows."""
    k = len(values)
    require_memory(24 * len(mean) * k, f"A set of {k:,} components", MEMORY_ADVICE)
    axes = combine_rows(request.scale_rows(left_vectors.T).T / np.sqrt(values[:, None]), X, mean)
    axes[:, diagonal == 0] = 0
    return axes
