"""The singular value decomposition of a table with weighted rows and columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array, Matrix

# Up to this many columns, the covariance matrix is formed once, for the axes and for FAMD's squared
# cosines, which it makes 3 times as fast at 100,000 x 100. PCA's own limit for sparse rows is 300.
_MAX_COVARIANCE_COLUMNS = 300


@dataclass(frozen=True, eq=False, repr=False)
class WeightedSvd:
    """The principal axes of rows with given masses, whose columns carry their weights."""

    Z: Matrix
    axes: numerics.PrincipalAxes
    scores: Array  #: (n_rows, n_components), the principal coordinates of the rows
    inertia: Array  #: (n_components,), the mass-weighted mean square of the scores
    row_masses: Array  #: (n_rows,), with a sum of 1
    row_squared_norms: Array  #: (n_rows,), the squared distances from the centroid
    column_inertia: Array  #: (n_columns,)
    covariance: Array | None  #: (n_columns, n_columns), if the solver formed it

    @classmethod
    def from_rows(cls, task: drkit.Task, Z: Matrix, row_weights: Array | None) -> Self:
        """Decompose ``Z``, whose columns are multiplied by the square roots of their weights."""
        n = Z.shape[0]
        masses = np.full(n, 1 / n) if row_weights is None else row_weights / row_weights.sum()
        weights, covariance = None if row_weights is None else n * masses, None
        k, ratio = task.n_components, task.variance_ratio
        if Z.shape[1] <= min(n, _MAX_COVARIANCE_COLUMNS):
            moments = numerics.Moments.from_rows(Z, weights=weights)
            axes = numerics.compute_axes_from_moments(moments, k, Z.dtype, ratio)
            covariance = moments.scatter / n
        else:
            axes = numerics.compute_principal_axes(Z, k, variance_ratio=ratio, weights=weights)
        task.limit_components(len(axes.variances))
        squares, mean = Z**2, axes.mean
        row_squared_norms = squares.sum(axis=1) - 2 * (Z @ mean) + mean @ mean
        column_inertia = masses @ squares - mean**2
        inertia = axes.variances * (n - 1) / n
        return cls(
            Z, axes, axes.project(Z), inertia, masses, row_squared_norms, column_inertia, covariance
        )

    @property
    def loadings(self) -> Array:
        """The covariance of each column with each standardized score, as (n_columns, n_axes)."""
        return np.asarray(self.axes.components.T * np.sqrt(self.inertia))

    @property
    def column_squared_cosines(self) -> Array:
        """The share of each column's inertia that each axis holds, as (n_columns, n_axes)."""
        return compute_shares(self.loadings**2, self.column_inertia)

    def compute_covariance_norms(self) -> Array:
        """Compute the squared norm of each column of the covariance matrix."""
        if self.covariance is not None:
            return np.asarray((self.covariance**2).sum(axis=0))
        gram, mean = self.Z.T @ (self.Z * self.row_masses[:, None]), self.axes.mean
        return np.asarray(
            (gram**2).sum(axis=0) - 2 * mean * (gram @ mean) + mean**2 * (mean @ mean)
        )

    def build_fit(
        self,
        column_names: Sequence[str],
        column_coordinates: Array,
        column_squared_cosines: Array,
        mapping: drkit.Map,
        inverse: drkit.Map,
        **extras: Any,
    ) -> drkit.Fit:
        """Add the inertia, the contributions, and the squared cosines of the rows."""
        squared_scores, total_inertia = self.scores**2, float(self.column_inertia.sum())
        diagnostics = {
            "inertia": self.inertia,
            "total_inertia": total_inertia,
            "explained_variance_ratio": self.inertia / total_inertia,
            "column_names": tuple(column_names),
            "column_coordinates": column_coordinates,
            "column_contributions": self.axes.components.T**2,
            "column_squared_cosines": column_squared_cosines,
        }
        row_diagnostics = {
            "row_contributions": squared_scores * self.row_masses[:, None] / self.inertia,
            "row_squared_cosines": compute_shares(squared_scores, self.row_squared_norms),
        }
        return drkit.Fit(self.scores, diagnostics | extras, mapping, inverse, row_diagnostics)


def invert_nonzero(values: Array) -> Array:
    """Return 1 / values, with 0 for an empty row or column."""
    return np.asarray(np.divide(1, values, out=np.zeros(values.shape), where=values > 0))


def compute_shares(squares: Array, totals: Array) -> Array:
    """Divide each row of ``squares`` by its total."""
    # Round-off can leave the total of a point near the centroid below the sum of its parts.
    return np.asarray(squares * invert_nonzero(np.maximum(totals, squares.sum(axis=1)))[:, None])
