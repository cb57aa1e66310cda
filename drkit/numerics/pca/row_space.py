"""All principal axes as a coordinate system, for callers that need few products with them."""

from dataclasses import dataclass, replace

import numpy as np

from drkit.numerics.eigen.dense import MAX_SERIAL_SIZE, limit_lapack_threads
from drkit.numerics.linalg.matmul import combine_rows, multiply_thin
from drkit.numerics.pca.dispatch import compute_principal_axes
from drkit.numerics.pca.gram import compute_gram_eigenpairs, compute_scatter_diagonal, solve_by_svd
from drkit.numerics.pca.result import PcaRequest, PrincipalAxes
from drkit.numerics.types import Array


@dataclass(frozen=True, eq=False, repr=False)
class PrimalRowSpace:
    """A row space that is represented by its principal axes."""

    X: Array
    axes: PrincipalAxes

    @property
    def variances(self) -> Array:
        """The variance along each axis, of shape (rank,)."""
        return self.axes.variances

    def compute_scores(self) -> Array:
        """Compute the principal component scores, of shape (n_samples, rank)."""
        return self.axes.project(self.X)

    def compute_products(self, Y: Array) -> Array:
        """Compute ``scores.T @ Y``, where ``X`` or ``Y`` is centered."""
        return np.asarray(self.axes.components @ (self.X.T @ Y))

    def compute_feature_weights(self, score_weights: Array) -> Array:
        """Convert weights on the scores, of shape (rank, k), to weights on the columns of ``X``."""
        return self.axes.components.T @ score_weights


@dataclass(frozen=True, eq=False, repr=False)
class DualRowSpace:
    """The interface of `PrimalRowSpace` for wide ``X``, whose axes are never formed."""

    X: Array
    mean: Array
    variances: Array
    score_matrix: Array

    def compute_scores(self) -> Array:
        return self.score_matrix

    def compute_products(self, Y: Array) -> Array:
        return multiply_thin(self.score_matrix.T, Y)

    def compute_feature_weights(self, score_weights: Array) -> Array:
        values = (len(self.X) - 1) * self.variances[:, None]
        return combine_rows((self.score_matrix @ (score_weights / values)).T, self.X, self.mean).T


#: The result of `compute_row_space`.
type RowSpace = PrimalRowSpace | DualRowSpace


def compute_row_space(
    X: Array, noise_floor: Array | None = None, max_serial_size: int = MAX_SERIAL_SIZE
) -> RowSpace:
    """Compute the span of all principal axes whose variance exceeds round-off.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    noise_floor : ndarray of shape (n_features,), optional
        The variance of round-off from earlier processing, in each column.
    max_serial_size : int, default=2048
        The largest Gram matrix that is decomposed on one thread.

    Returns
    -------
    RowSpace
        ``variances`` has shape (rank,), and ``scores()`` has shape (n_samples, rank).
        ``products(Y)`` is ``scores().T @ Y`` if ``X`` or ``Y`` is centered. ``weights(W)`` converts
        weights on the scores to weights on the columns of ``X``.
    """
    n, d = X.shape
    noise_floor = np.zeros(d) if noise_floor is None else noise_floor
    if n >= d:
        axes = compute_principal_axes(X)
    else:
        request = PcaRequest(n, X.dtype, n - 1)
        mean, diagonal = compute_scatter_diagonal(X, request)
        with limit_lapack_threads(n, max_serial_size):
            values, left_vectors = compute_gram_eigenpairs(X, mean, request)
        storage_noise = request.compute_noise_floor(mean, diagonal).max()
        if values[-1] > max(1e-10 * values[0], storage_noise, n * noise_floor.max()):
            return DualRowSpace(X, mean, values / (n - 1), left_vectors.T * np.sqrt(values))
        with limit_lapack_threads(n):
            axes = solve_by_svd(X, mean, request)
    keep = axes.variances > axes.components**2 @ noise_floor
    axes = replace(axes, components=axes.components[keep], variances=axes.variances[keep])
    return PrimalRowSpace(X, axes)
