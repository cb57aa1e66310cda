"""The mappings between profiles or level codes and scores."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array, Matrix, Sparse, multiply_thin
from drkit_plugins.correspondence.weighted_svd import invert_nonzero


@dataclass(frozen=True, eq=False, repr=False)
class ProfileMap(drkit.Map):
    """Puts a row at the mean of the columns' standard coordinates, weighted by its counts."""

    key = "profile"
    standard_coordinates: Array  #: (n_features, n_components)

    @property
    def kind(self) -> Literal["exact"]:
        return "exact"

    def transform(self, X: Matrix) -> Array:
        totals = X.sum(axis=1, dtype=np.float64)
        return multiply_thin(X, self.standard_coordinates) * invert_nonzero(totals)[:, None]


@dataclass(frozen=True, eq=False, repr=False)
class IndicatorCoding(drkit.Map):
    """Replaces level codes by scaled indicators, and centers and scales numeric columns."""

    key = "indicator_coding"
    level_counts: Array  #: (n_features,), 0 for a numeric column
    centers: Array  #: (n_features,), 0 for a categorical column
    scales: Array  #: (n_encoded,), the factor of each level and numeric column

    @property
    def layout(self) -> numerics.IndicatorLayout:
        return numerics.IndicatorLayout(self.level_counts)

    def transform(self, X: Matrix) -> Sparse:
        """Return the sparse encoded rows. An unseen level, -1, has no indicator."""
        indices = self.layout.locate_cells(np.asarray(X))
        values = np.where(self.level_counts == 0, X - self.centers, X >= 0)
        values *= self.scales[indices]
        return numerics.build_csr_rows(values, indices, len(self.scales))


@dataclass(frozen=True, eq=False, repr=False)
class IndicatorMap(drkit.Map):
    """Projects encoded rows. The axes are orthogonal to their centroid, so there is no offset."""

    key = "indicator"
    coding: IndicatorCoding
    components: Array  #: (n_components, n_encoded)

    @property
    def kind(self) -> Literal["exact"]:
        return "exact"

    def transform(self, X: Matrix) -> Array:
        return multiply_thin(self.coding.transform(X), self.components.T)


@dataclass(frozen=True, eq=False, repr=False)
class IndicatorInverse(drkit.Map):
    """Reconstructs the numeric columns, and selects the level with the largest indicator."""

    key = "indicator_inverse"
    coding: IndicatorCoding
    reconstruction: drkit.LinearMap  #: from scores to unscaled encoded rows

    def transform(self, X: Matrix) -> Array:
        rows = self.coding.layout.collapse_rows(self.reconstruction.transform(X))
        return np.asarray(rows + self.coding.centers)
