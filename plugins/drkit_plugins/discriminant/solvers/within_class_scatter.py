"""The within-class scatter, in the smaller of the d x d and n x n forms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkit.numerics import (
    Array,
    Moments,
    compute_roundoff_fraction,
    multiply_thin,
    require_memory,
    solve_shifted,
)
from drkit_plugins.discriminant.base import compute_class_products, count_within_dof

# The ridge, relative to a unit diagonal, that keeps a singular R solvable. Heuristic: near the
# square root of float64's epsilon, it balances bias against round-off.
MIN_SHRINKAGE = 1e-8


@dataclass(frozen=True, eq=False, repr=False)
class WithinClassScatter:
    """The scatter R of the columns times ``scales``, which is nearly a correlation matrix."""

    mean: Array
    scales: Array
    between: Array  #: B, features x responses: the between-class scatter is B B'
    class_means: Array  #: classes x features, scaled and centered
    class_counts: Array
    diagonal: Array  #: of R
    gram: Array  #: R itself or, in the n x n form, the Gram matrix of the residuals
    residuals: Array | None  #: in the n x n form, the rows minus their class means
    dof: float  #: degrees of freedom
    roundoff: float = 0.0  #: as a fraction of each column's total scatter

    @classmethod
    def from_moments(cls, moments: Moments, dtype: np.dtype) -> Self:
        """Build the d x d form, from the moments of rows stored in dtype."""
        B = compute_class_products(moments)
        R = moments.scatter - B @ B.T
        diagonal = np.maximum(R.diagonal(), 0)
        scales = _compute_scales(diagonal, B, moments.count)
        R *= scales
        R *= scales[:, None]
        B, diagonal, dof = B * scales[:, None], diagonal * scales**2, count_within_dof(moments)
        roundoff = compute_roundoff_fraction(len(R), moments.precision, dtype)
        counts = moments.class_counts
        class_means = moments.class_sums * scales / np.where(counts > 0, counts, 1)[:, None]
        return cls(moments.mean, scales, B, class_means, counts, diagonal, R, None, dof, roundoff)

    @classmethod
    def from_rows(
        cls, X: Array, codes: Array, n_classes: int, weights: Array | None = None
    ) -> Self:
        """Build the n x n form."""
        n, d = X.shape
        require_memory(8 * n * (d + 3 * n), f"LDA of {n:,} x {d:,} data", "Use srda.")
        counts = np.bincount(codes, weights, n_classes)
        count = n if weights is None else float(weights.sum())
        residuals = np.subtract(X, X[0], dtype=np.float64)  # A constant column becomes exactly 0.
        memberships = (codes == np.arange(n_classes)[:, None]) / counts[:, None]
        class_means = (memberships if weights is None else memberships * weights) @ residuals
        for row, code in zip(residuals, codes, strict=True):
            row -= class_means[code]
        if weights is not None:
            residuals *= np.sqrt(weights[:, None])
        grand_mean = counts @ class_means / count
        B = ((class_means - grand_mean) * np.sqrt(counts)[:, None]).T
        diagonal = np.einsum("ij,ij->j", residuals, residuals)
        scales = _compute_scales(diagonal, B, count)
        residuals *= scales
        B, diagonal, dof = B * scales[:, None], diagonal * scales**2, max(count - n_classes, 1)
        class_means, gram = B.T / np.sqrt(counts)[:, None], residuals @ residuals.T
        mean = X[0] + grand_mean
        return cls(mean, scales, B, class_means, counts, diagonal, gram, residuals, dof)

    @property
    def total_diagonal(self) -> Array:
        """Each column's total scatter, which is 0 if the column is constant."""
        return np.asarray(self.diagonal + np.einsum("ij,ij->i", self.between, self.between))

    def estimate_shrinkage(self) -> float:
        """Compute the fraction of the squared correlations that independent normal columns give."""
        squared_diagonal = float(self.diagonal @ self.diagonal)
        observed = float(np.vdot(self.gram, self.gram)) - squared_diagonal
        expected = (float(self.diagonal.sum()) ** 2 - squared_diagonal) / self.dof
        return expected / observed if observed > expected > 0 else 1.0

    def compute_axis_scatters(self, axes: Array, residual_scores: Array | None) -> Array:
        """Compute the unshrunk scatter w' R w of each column w, given any ``residuals @ axes``."""
        if residual_scores is None:
            return np.asarray((axes * multiply_thin(self.gram, axes)).sum(axis=0))
        return np.asarray(np.square(residual_scores).sum(axis=0))

    def solve_shrunk(self, shrinkage: float, B: Array) -> tuple[Array, Array | None]:
        """Compute W = ((1 - shrinkage) R + shrinkage I)^-1 B, and any ``residuals @ W``."""
        shrinkage = max(shrinkage, MIN_SHRINKAGE)
        shrunk = (1 - shrinkage) * self.gram
        if self.residuals is None:
            # R is a difference of two scatters, so its round-off scales with the total scatter.
            return solve_shifted(shrunk, shrinkage + self.roundoff * self.total_diagonal, B), None
        products = solve_shifted(shrunk, shrinkage, self.residuals @ B)
        correction = ((1 - shrinkage) * products.T @ self.residuals).T  # Woodbury
        return (B - correction) / shrinkage, products


def _compute_scales(within_diagonal: Array, B: Array, n_rows: float) -> Array:
    """Compute 1 / sqrt(within-class scatter) of each column, or 0 for a constant column.

    1 / n_rows of the total scatter is added, for columns that vary only between classes.
    """
    scatter = within_diagonal + (within_diagonal + np.einsum("ij,ij->i", B, B)) / n_rows
    return 1 / np.sqrt(np.where(scatter > 0, scatter, np.inf))
