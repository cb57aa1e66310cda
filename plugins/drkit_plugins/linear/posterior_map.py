"""The model of probabilistic PCA, which is also its out-of-sample mapping."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

import drkit
from drkit.numerics import Array, Matrix, split_row_blocks, to_dense

# Values per block of rows, 4 MiB in float64. Heuristic: memory against per-block overhead.
_BLOCK_ENTRIES = 2**19


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorMap(drkit.Map):
    """x -> E[z | the observed entries of x], for x = mean + loadings z + noise."""

    key = "posterior"
    mean: Array
    loadings: Array  #: features x components, with orthogonal columns
    noise_variance: float

    @property
    def kind(self) -> Literal["exact"]:
        return "exact"

    def transform(self, X: Matrix) -> Array:
        weights = self.loadings / (np.sum(self.loadings**2, axis=0) + self.noise_variance)
        scores = drkit.LinearMap.from_mean(self.mean, weights).transform(X)
        incomplete_rows = np.flatnonzero(np.isnan(scores[:, 0]))
        if len(incomplete_rows):
            outer_products = self.pack_outer_products()
            for start, stop in split_row_blocks(len(incomplete_rows), self.block_rows):
                rows = incomplete_rows[start:stop]
                scores[rows] = self.compute_posterior(to_dense(X[rows]), outer_products)[2]
        return scores

    @property
    def block_rows(self) -> int:
        d, k = self.loadings.shape
        return max(64, _BLOCK_ENTRIES // (d + k * k))

    def pack_outer_products(self) -> Array:
        """Return the upper triangle of the outer product of each feature's loadings."""
        rows, columns = np.triu_indices(self.loadings.shape[1])
        return self.loadings[:, rows] * self.loadings[:, columns]

    def compute_posterior(self, X: Array, outer_products: Array) -> tuple[Array, ...]:
        """Return the observed mask, X - mean (0 if missing), and z's means and precisions.

        The precisions are multiplied by the noise variance.
        """
        k, is_observed = self.loadings.shape[1], ~np.isnan(X)
        centered, mask = np.where(is_observed, X - self.mean, 0), is_observed.astype(np.float64)
        precisions = unpack_symmetric(mask @ outer_products, k) + self.noise_variance * np.eye(k)
        means = np.linalg.solve(precisions, (centered @ self.loadings)[..., None])[..., 0]
        return mask, centered, means, precisions


def unpack_symmetric(triangles: Array, k: int) -> Array:
    """Build symmetric k x k matrices from their upper triangles."""
    rows, columns = np.triu_indices(k)
    packed_indices = np.empty((k, k), np.intp)
    packed_indices[rows, columns] = packed_indices[columns, rows] = np.arange(len(rows))
    return triangles.take(packed_indices, axis=1)
