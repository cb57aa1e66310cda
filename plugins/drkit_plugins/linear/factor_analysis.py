from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.errors import format_count, format_list
from drkit.numerics import Array, Matrix
from drkit_plugins.linear import solvers
from drkit_plugins.linear.base import KaiserField, MaxIterField, RotationField, check_rotation
from drkit_plugins.linear.rotation import rotate_loadings

# A uniqueness (fraction of a column's variance) below this is reported as a Heywood case.
# Heuristic: it is well above the solver's lower bound, which a slow fit may not reach.
_HEYWOOD_UNIQUENESS = 1e-3
# Rows count toward the round-off with at most this multiple of the median norm. Heuristic.
_MAX_RELATIVE_NORM = 100


class FactorAnalysis(drkit.Method):
    """A few latent factors, plus separate noise in each feature.

    Maximum-likelihood factor analysis, for questionnaires and other tables whose columns are noisy
    measures of a few traits. Unlike PCA it models only the common variance, and the units of the
    columns do not matter. Scores are the factors' expected values (the regression method).

    `loadings` (the pattern, after an oblique rotation), `communalities`, `uniquenesses` and
    `explained_variance` refer to standardized features; `components` and `noise_variance` are in
    the data's units. `factor_correlations` belongs to the rotation. `log_likelihood` is the mean
    over rows. Constant columns are excluded.

    `discrepancy`, `chi_square`, `degrees_of_freedom` and `p_value` are those of R's `factanal`.
    `rmsea`, `tli`, `bic`, `kmo`, `bartlett_chi_square` and `bartlett_p_value` are those of its
    psych package. A statistic is NaN if the correlation matrix is singular, or if it tests a model
    without degrees of freedom.

    Departures from the paper: the likelihood has local maxima, so the fit keeps the best of two
    initializations, Joreskog's and the residuals of PCA. If they disagree or end in a Heywood case
    (a uniqueness under 0.001, which gets a note), up to 20 random ones with a fixed seed follow.
    Where columns^2 x factors exceeds a million, only a Heywood case triggers a second run.
    Newton's method, or L-BFGS above 64 columns, replaces the Fletcher-Powell method. Uniquenesses
    may fall to 1e-6, and further if the factors leave almost no variance; `min_uniqueness=0.005` is
    the bound of `factanal`. If a huge outlier hides directions in the moments of a streamed table,
    they are estimated from the sampled rows, with a note.
    """

    name = "factor_analysis"
    axis_prefix = "Factor "
    aliases = ("fa", "efa")
    traits = drkit.Traits(
        linear=True,
        shift_invariant=True,
        unit_free=True,
        streams=True,
        weights=True,
        reference="Lawley 1940; Joreskog 1967",
    )

    rotation: RotationField = None
    kaiser_normalization: KaiserField = True
    min_uniqueness: Annotated[float, pydantic.Field(ge=1e-8, lt=1)] | Literal["auto"] = (
        pydantic.Field("auto", description="The lower bound of the uniquenesses.")
    )
    max_iter: MaxIterField = 1000
    tol: pydantic.PositiveFloat = pydantic.Field(
        1e-5, description="Stop when the gradient in every log uniqueness is this small."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        check_rotation(self.rotation, self.kaiser_normalization)
        table, correlations = _compute_correlations(task)
        mean, std, columns = table.mean, table.std, table.columns
        bound = None if self.min_uniqueness == "auto" else self.min_uniqueness
        k = task.limit_components(len(columns), "the number of non-constant columns")
        with numerics.limit_blas_to_one_thread():
            model = solvers.fit_factor_model(
                correlations,
                lambda: _compute_spectrum(task, table, correlations),
                k,
                bound,
                self.max_iter,
                self.tol,
            )
            k = task.limit_components(len(model.eigenvalues), "the rank of the common variance")
            rotation = rotate_loadings(model.loadings, self.rotation, self.kaiser_normalization)
            statistics = solvers.compute_fit_statistics(model, correlations.matrix, table.row_count)
        is_heywood = model.uniquenesses < max(_HEYWOOD_UNIQUENESS, 1.001 * (bound or 0))
        _note_degeneracies(task, k, len(columns), columns[is_heywood])

        # E[z | x] = (I + L' psi^-1 L)^-1 L' psi^-1 x, and that inverse is diagonal before rotation.
        posterior = model.loadings / np.outer(model.uniquenesses * std[columns], model.eigenvalues)
        weights, loadings = np.zeros((2, task.n_features, k))
        weights[columns], loadings[columns] = posterior @ rotation.matrix, rotation.pattern
        communalities, uniquenesses = np.zeros(task.n_features), np.ones(task.n_features)
        communalities[columns] = np.sum(model.loadings**2, axis=1)
        uniquenesses[columns] = model.uniquenesses
        log_normalizer = np.log(2 * np.pi * std[columns] ** 2).sum()
        projection, components = drkit.LinearMap.from_mean(mean, weights), loadings.T * std
        diagnostics = {
            "components": components,
            "loadings": loadings,
            "communalities": communalities,
            "uniquenesses": uniquenesses,
            "noise_variance": uniquenesses * std**2,
            "factor_correlations": rotation.correlations,
            "explained_variance": rotation.variances,
            "explained_variance_ratio": rotation.variances / len(columns),
            "log_likelihood": -(model.discrepancy + log_normalizer) / 2,
            **statistics,
            "n_iter": model.n_iter,
            "converged": model.converged and rotation.converged,
        }
        inverse = drkit.LinearMap(components, mean)
        return drkit.Fit(projection.transform(task.X), diagnostics, projection, inverse)


@dataclass(frozen=True, eq=False)
class _ColumnSummary:
    row_count: float  #: or the sum of the weights
    mean: Array
    std: Array
    columns: Array  #: the indices of the non-constant columns

    @classmethod
    def from_moments(cls, row_count: float, mean: Array, variance: Array, dtype: np.dtype) -> Self:
        columns = np.flatnonzero(variance > numerics.compute_noise_floor(mean**2, dtype))
        return cls(row_count, mean, np.sqrt(variance), columns)

    def factor_correlations(self, X: Matrix, weights: Array | None) -> solvers.Correlations:
        """Represent the correlations by the centered columns of X, scaled to unit norm."""
        matrix = numerics.to_dense(X).take(self.columns, axis=1).astype(np.float64, copy=False)
        matrix -= self.mean[self.columns]
        matrix /= self.std[self.columns] * np.sqrt(self.row_count)
        if weights is not None:
            matrix *= np.sqrt(weights[:, None])
        return solvers.Correlations(matrix, is_factor=True)


def _compute_correlations(task: drkit.Task) -> tuple[_ColumnSummary, solvers.Correlations]:
    """Summarize the columns, and compute the correlations of the non-constant ones."""
    X, weights = task.X, task.weights
    if not task.prefers_moments:
        mean, variance = numerics.compute_mean_and_variance(X, weights)
        row_count = task.n_rows if weights is None else float(weights.sum())
        table = _ColumnSummary.from_moments(row_count, mean, variance, X.dtype)
        return table, table.factor_correlations(X, weights)
    # Small uniquenesses amplify round-off, so float32 products are not precise enough.
    moments = (
        task.moments()
        if task.streamed
        else numerics.Moments.from_rows(X, precise=True, weights=weights)
    )
    variance = np.maximum(moments.scatter.diagonal(), 0) / moments.count
    table = _ColumnSummary.from_moments(moments.count, moments.mean, variance, X.dtype)
    norms = table.std[table.columns] * np.sqrt(moments.count)
    matrix = moments.scatter[np.ix_(table.columns, table.columns)] / np.outer(norms, norms)
    return table, solvers.Correlations(matrix, is_factor=False)


def _compute_spectrum(
    task: drkit.Task, table: _ColumnSummary, correlations: solvers.Correlations
) -> solvers.CorrelationSpectrum:
    """Decompose the correlations; from the rows if all are in memory, for twice the digits."""
    X = numerics.to_dense(task.X)
    noise_floor = _estimate_noise_floor(X, table)
    is_sample = task.streamed and task.n_rows != table.row_count
    if not (is_sample or correlations.is_factor):
        correlations = table.factor_correlations(X, task.weights)
    spectrum = solvers.CorrelationSpectrum.from_correlations(correlations, noise_floor)
    if is_sample and (resolved_count := spectrum.count_resolved()) < len(table.columns):
        rows = table.factor_correlations(X, task.weights).matrix * np.sqrt(table.row_count)
        completed = spectrum.complete_from_sample(rows, noise_floor)
        if len(completed.values) > resolved_count:
            directions = format_count(resolved_count, "direction")
            task.note(
                "variant_changed",
                f"The moments of all rows resolve only {directions}, "
                f"so the others are estimated from a sample of {task.n_rows:,} rows. "
                "Look for huge outliers.",
            )
            return completed
    return spectrum


def _estimate_noise_floor(X: Array, table: _ColumnSummary) -> float:
    """Estimate the largest variance of the round-off in a standardized column of X.

    The round-off in a huge row only turns that row's own direction, so such rows are clipped.
    """
    squares = (X.take(table.columns, axis=1) / table.std[table.columns]) ** 2
    totals = squares.sum(axis=1)
    limit = _MAX_RELATIVE_NORM**2 * np.median(totals[totals > 0]) if totals.any() else 1.0
    mean_squares = limit / np.maximum(totals, limit) @ squares / len(X)
    return float(numerics.compute_noise_floor(mean_squares, X.dtype).max())


def _note_degeneracies(task: drkit.Task, k: int, d: int, heywood_columns: Array) -> None:
    """Note if k factors of d columns are not identified, and name any Heywood cases."""
    if (d - k) ** 2 < d + k:  # Ledermann's bound: more unknowns than correlations.
        message = f"{format_count(d, 'column')} cannot identify {format_count(k, 'factor')}"
        task.note("not_identified", f"{message}: other loadings fit equally well.")
    if len(heywood_columns):
        names = [task.feature_names[j] if task.feature_names else int(j) for j in heywood_columns]
        task.note(
            "heywood_case",
            f"The uniqueness of column{'s' * (len(names) > 1)} {format_list(names)} is almost 0 "
            "(a Heywood case). Look for duplicate columns or outliers, or try fewer factors.",
        )
