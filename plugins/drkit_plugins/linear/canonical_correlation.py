from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.errors import Message, Parameter
from drkit.numerics import Array

type _RowSpace = numerics.RowSpace  # The alias keeps a dataclass field from importing SciPy.

# shrinkage="auto" is 0 from this many rows per column of both views. It covers textbook tables
# such as Linnerud's (20 rows, 6 columns). Below it, the first correlation of noise can exceed 0.75.
_MIN_UNSHRUNK_ROWS_PER_COLUMN = 3
_RANK_OF_Y = Message(t"the rank of {Parameter('y')}")


class CanonicalCorrelation(drkit.Method):
    """The directions that correlate most with a second table.

    Pass the second view of the same rows as `y`. Both are standardized, and each correlation
    matrix R is shrunk to (1 - shrinkage) R + shrinkage I. At 0 this is the classical method, and
    equals R's `cancor`. There are at most as many components as the narrower table has columns.

    Scores have unit variance. `y_scores` are the paired variates, `(y - y_mean) @ y_components.T`.
    `correlations` are those of the pairs on the training rows, and are optimistic on few rows.

    Departures from the paper: `shrinkage="auto"` is 0 with three or more rows for each column of
    the two tables. With fewer, classical correlations are large even on noise, so each table gets
    its own oracle approximating shrinkage (Chen et al. 2010), and a note says so.
    """

    name = "canonical_correlation"
    axis_prefix = "CV"
    aliases = ("cca",)
    traits = drkit.Traits(
        y="view",
        needs_y=True,
        linear=True,
        shift_invariant=True,
        unit_free=True,
        reference="Hotelling 1936; Vinod 1976",
    )

    shrinkage: Annotated[float, pydantic.Field(ge=0, le=1)] | Literal["auto"] = pydantic.Field(
        "auto", description="How far each table's correlations are shrunk to zero, from 0 to 1."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        n = task.n_rows
        x, y = _View.from_rows(numerics.to_dense(task.X)), _View.from_rows(task.target)
        task.limit_components(x.rank)
        task.limit_components(y.rank, _RANK_OF_Y)
        if self.shrinkage != "auto":
            x_shrinkage = y_shrinkage = self.shrinkage
        elif n >= _MIN_UNSHRUNK_ROWS_PER_COLUMN * (x.nonconstant_count + y.nonconstant_count):
            x_shrinkage = y_shrinkage = 0.0
        else:
            x_shrinkage, y_shrinkage = x.estimate_shrinkage(), y.estimate_shrinkage()
            task.note(
                "shrunk_covariance",
                t"With only {n:,} rows, the correlations within X and y were shrunk by "
                t"{x_shrinkage:.2g} and {y_shrinkage:.2g}. "
                t"{Parameter('shrinkage', 0)} gives the classical result.",
            )
        task.record(shrinkage=x_shrinkage, y_shrinkage=y_shrinkage)
        if x_shrinkage == y_shrinkage == 0 and x.rank + y.rank >= n:
            message = f"With {n:,} rows and shrinkage=0, correlations reach 1 even on noise."
            task.note("overfitted", message, serious=True)

        # After whitening both views, the SVD of their cross-covariance pairs their directions.
        x_scales, y_scales = x.compute_whitening(x_shrinkage), y.compute_whitening(y_shrinkage)
        if y.rank <= x.rank:
            products = x.row_space.compute_products(y.row_space.compute_scores())
        else:
            products = y.row_space.compute_products(x.row_space.compute_scores()).T
        cross_covariance = x_scales * products * y_scales.T / (n - 1)
        left, singular_values, right = np.linalg.svd(cross_covariance, full_matrices=False)
        rank = int(np.sum(singular_values > 1e-9))
        k = task.limit_components(rank, "the rank of the cross-covariance")
        x_weights = x.row_space.compute_feature_weights(x_scales * left[:, :k])
        y_weights = y.row_space.compute_feature_weights(y_scales * right[:k].T)
        signs = numerics.compute_axis_signs(x_weights)
        scores, components = x.compute_variates(x_weights * signs)
        y_scores, y_components = y.compute_variates(y_weights * signs)
        diagnostics = {
            "correlations": np.einsum("ij,ij->j", scores, y_scores) / (n - 1),
            "components": components,
            "y_components": y_components,
            "y_mean": y.mean,
        }
        projection = drkit.LinearMap.from_mean(x.mean, components.T)
        return drkit.Fit(scores, diagnostics, projection, row_diagnostics={"y_scores": y_scores})

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"shrinkage": ["auto", 0.01, 0.1, 0.5, 0.9]}


@dataclass(frozen=True, eq=False)
class _View:
    """A standardized table, with its principal axes."""

    mean: Array
    std: Array  #: infinite for a constant column
    row_space: _RowSpace

    @classmethod
    def from_rows(cls, X: Array) -> Self:
        n = len(X)
        mean, variance = numerics.compute_mean_and_variance(X)
        noise_floor = numerics.compute_noise_floor(variance + mean**2, X.dtype)
        std = np.sqrt(np.where(variance > noise_floor, variance * n / (n - 1), np.inf))
        Z = X - mean
        Z /= std
        # The standardized copy is float64, but its values were rounded to X's precision.
        row_space = numerics.compute_row_space(Z, noise_floor / std**2, numerics.MIN_THREADED_SIZE)
        return cls(mean, std, row_space)

    @property
    def rank(self) -> int:
        return len(self.row_space.variances)

    @property
    def nonconstant_count(self) -> int:
        return int(np.isfinite(self.std).sum())

    def estimate_shrinkage(self) -> float:
        """Compute the oracle approximating shrinkage (Chen et al. 2010) of the correlations."""
        n, d = len(self.row_space.X), self.nonconstant_count
        squared_norm = float(np.sum(self.row_space.variances**2))
        numerator = (1 - 2 / d) * squared_norm + d * d
        denominator = (n + 1 - 2 / d) * (squared_norm - d)
        return numerator / denominator if denominator > numerator > 1e-9 else 1.0

    def compute_whitening(self, shrinkage: float) -> Array:
        """Compute the factors that whiten the principal scores, as a column."""
        return 1 / np.sqrt((1 - shrinkage) * self.row_space.variances[:, None] + shrinkage)

    def compute_variates(self, weights: Array) -> tuple[Array, Array]:
        """Compute scores of unit variance, and the components that give them from raw columns."""
        scores = self.row_space.X @ weights
        score_std = scores.std(axis=0, ddof=1)
        return scores / score_std, (weights / score_std).T / self.std
