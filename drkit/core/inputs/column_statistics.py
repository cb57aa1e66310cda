"""The count, mean and variance of each column, in a form that merges across blocks of rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkit.core.inputs.features import Features
from drkit.numerics import Array, compute_mean_and_variance, to_dense


@dataclass(frozen=True, eq=False)
class ColumnStatistics:
    """Statistics of each column's observed values: the diagonal of `Moments`, with NaN allowed."""

    n_rows: int
    missing_counts: Array
    total_weight: float  #: of all rows; ``n_rows`` without sample weights
    weights: Array  #: of each column's observed values
    mean: Array
    sum_of_squares: Array  #: about the mean

    @classmethod
    def from_complete_rows(
        cls, n_rows: int, total_weight: float, mean: Array, sum_of_squares: Array
    ) -> Self:
        """Build the statistics of rows without missing values."""
        missing_counts, weights = np.zeros(len(mean), np.intp), np.full(len(mean), total_weight)
        return cls(n_rows, missing_counts, total_weight, weights, mean, sum_of_squares)

    @classmethod
    def from_features(cls, features: Features, weights: Array | None = None) -> Self:
        X, (n, d) = features.X, features.X.shape
        total = n if weights is None else float(weights.sum())
        if not total:
            return cls(n, features.count_missing(), total, *np.zeros((3, d)))
        if not features.has_missing:
            mean, variance = compute_mean_and_variance(X, weights)
            return cls.from_complete_rows(n, total, mean, variance * total)
        X = to_dense(X)
        is_observed = ~np.isnan(X)
        missing_counts = n - is_observed.sum(axis=0)
        observed_weights = n - missing_counts
        if weights is not None:
            is_observed &= weights[:, None] > 0
            observed_weights = weights @ is_observed
        # Summed about one of its own values, a constant column has a variance of exactly 0.
        origin = X[is_observed.argmax(axis=0), np.arange(d)].astype(np.float64)
        origin[observed_weights == 0] = 0
        offsets = np.where(is_observed, X - origin, 0)
        weighted = offsets if weights is None else offsets * weights[:, None]
        shift = weighted.sum(axis=0) / np.where(observed_weights > 0, observed_weights, 1)
        squares = np.einsum("ij,ij->j", weighted, offsets) - observed_weights * shift**2
        mean = origin + shift
        return cls(n, missing_counts, total, observed_weights, mean, np.maximum(squares, 0))

    @property
    def variance(self) -> Array:
        """The sample variance, with the denominator count - 1 as in R and Matlab."""
        return np.asarray(self.sum_of_squares / np.maximum(self.weights - 1, 1))

    def merge(self, other: ColumnStatistics) -> ColumnStatistics:
        """Return the statistics of both sets of rows (Chan, Golub and LeVeque 1979)."""
        weights, delta = self.weights + other.weights, other.mean - self.mean
        fraction = other.weights / np.where(weights > 0, weights, 1)
        return ColumnStatistics(
            self.n_rows + other.n_rows,
            self.missing_counts + other.missing_counts,
            self.total_weight + other.total_weight,
            weights,
            self.mean + delta * fraction,
            self.sum_of_squares + other.sum_of_squares + delta**2 * self.weights * fraction,
        )

    def fill_missing(self, fill: Array) -> ColumnStatistics:
        """Return the statistics after each column's missing values are set to its ``fill``."""
        weights = np.where(self.missing_counts > 0, self.total_weight - self.weights, 0)
        filled = ColumnStatistics(0, -self.missing_counts, 0, weights, fill, np.zeros(len(fill)))
        return self.merge(filled)
