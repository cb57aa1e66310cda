from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

import drkit
from drkit.numerics import Array, compute_axis_signs, to_dense
from drkit_plugins.discriminant import base, solvers

# shrinkage="auto" is 0 from d / 2 within-class degrees of freedom per column, for d non-constant
# columns, within these bounds. Heuristic: few columns have few correlations to estimate badly.
_UNSHRUNK_DOF_PER_COLUMN = (5, 30)
# A within-class scatter below this fraction of the axis's between-class scatter is round-off.
_MIN_WITHIN_FRACTION = 1e-12
# Priors that were rounded to two decimals still sum to 1 within this tolerance.
_PRIOR_SUM_TOLERANCE = 0.011


class LDA(drkit.Method):
    """Fisher's axes: most between-class variance per within-class variance.

    Linear discriminant analysis maximizes between-class over within-class variance. `eigenvalues`
    holds that ratio of scatters for each column of the training scores, and `proportion_of_trace`
    its share of the sum over all axes. The units of the columns do not matter.

    `shrinkage="auto"` gives classical LDA, as R's `MASS::lda`, where the rows determine it well:
    with at least 5 rows per column up to 10 columns, rising to 30 from 60 columns. Otherwise, with
    a note, the within-class correlations are shrunk toward zero by the fraction of their squares
    that sampling noise explains (Schäfer and Strimmer 2005). It then works with far more columns
    than rows, in the n x n form. For sparse data use `srda`.

    Each axis has unit within-class variance. With more columns than rows the training scores
    collapse onto their class means, so the axes have unit *shrunk* variance instead, which predicts
    better. `within_class_variance` holds the values of the training scores.

    `priors` replaces the class frequencies in the between-class scatter and the center of the
    scores, as in `MASS::lda`, and in the predicted classes and probabilities.
    """

    name = "lda"
    axis_prefix = "LD"
    aliases = ("fda", "fisher", "linear_discriminant_analysis")
    traits = replace(
        base.LINEAR_TRAITS,
        sparse=False,
        unit_free=True,
        streams=True,
        weights=True,
        reference="Fisher 1936; Rao 1948",
    )

    shrinkage: Annotated[float, pydantic.Field(ge=0, le=1)] | Literal["auto"] = pydantic.Field(
        "auto", description="From 0 (classical LDA) to 1 (columns are treated as uncorrelated)."
    )
    priors: tuple[pydantic.PositiveFloat, ...] | None = pydantic.Field(
        None, description="Class probabilities, in sorted label order; None is their frequencies."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        X, moments = task.X, base.compute_class_moments(task) if task.prefers_moments else None
        if moments:
            within = solvers.WithinClassScatter.from_moments(moments, X.dtype)
        else:
            within = solvers.WithinClassScatter.from_rows(
                to_dense(X), task.target, task.n_classes, task.weights
            )
        B, shift, diagnostics = within.between, None, {}
        class_weights = within.class_counts
        if self.priors is not None:
            diagnostics["priors"] = priors = _normalize_priors(task, self.priors)
            shift, class_weights = priors @ within.class_means, within.class_counts.sum() * priors
            deviations = within.class_means - shift
            B = np.linalg.qr(deviations * np.sqrt(class_weights)[:, None], mode="r").T
        # The axes are R^-1 B v, for the eigenvectors v of B' R^-1 B.
        shrinkage = self._resolve_shrinkage(task, within)
        weights, residual_products = within.solve_shrunk(shrinkage, B)
        separation = B.T @ (B / np.maximum(within.total_diagonal, 1)[:, None])
        rank = base.compute_rank(separation)
        base.limit_components_to_classes(task)
        k = task.limit_components(rank, "the rank of the class means")
        shrunk_scatters, rotation = base.compute_ranked_rotation(B.T @ weights, rank)
        scaled_axes = weights @ rotation
        residual_scores = None if residual_products is None else residual_products @ rotation
        between_scatters = np.square(shrunk_scatters)
        scatters = within.compute_axis_scatters(scaled_axes, residual_scores)
        floors = _MIN_WITHIN_FRACTION * between_scatters
        ratios = between_scatters / np.maximum(scatters, floors)
        is_tall = within.dof >= np.count_nonzero(within.scales)
        units = np.where(is_tall & (scatters > floors), scatters, shrunk_scatters)[:k]
        axes = scaled_axes[:, :k] * within.scales[:, None]
        factors = np.sqrt(within.dof / units) * compute_axis_signs(axes)
        diagnostics |= {
            "eigenvalues": ratios[:k],
            "proportion_of_trace": ratios[:k] / ratios.sum(),
            "within_class_variance": np.maximum(scatters[:k], 0) / units,
        }
        fit = base.build_linear_fit(task, within.mean, axes * factors, diagnostics, moments)
        origin = np.zeros(k) if shift is None else shift @ scaled_axes[:, :k] * factors
        # The selection of fewer axes depends on each row, which only refits can undo.
        if k == rank and task.weights is None and solvers.has_stable_leverage(within, shrinkage):
            solution = solvers.DiscriminantSolution(
                scaled_axes, shrunk_scatters, factors, origin, class_weights, shrinkage
            )
            codes, scores = task.target, fit.scores
            compute = solvers.defer_loo_scores(within, solution, codes, scores, residual_scores)
            fit = replace(fit, held_out_scores=compute)
        return fit if shift is None else _move_origin(fit, origin)

    def _resolve_shrinkage(self, task: drkit.Task, within: solvers.WithinClassScatter) -> float:
        if self.shrinkage != "auto":
            return self.shrinkage
        column_count, (lower, upper) = np.count_nonzero(within.scales), _UNSHRUNK_DOF_PER_COLUMN
        shrinkage = 0.0
        if within.dof < column_count * min(max(column_count / 2, lower), upper):
            shrinkage = within.estimate_shrinkage()
            task.note(
                "shrunk_covariance",
                f"{within.dof:,.0f} within-class degrees of freedom are few for {column_count:,} "
                f"columns, so their correlations were shrunk by {shrinkage:.2g}. shrinkage=0 is "
                "classical LDA.",
            )
        task.record(shrinkage=shrinkage)
        return shrinkage

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"shrinkage": ["auto", 0.01, 0.1, 0.3, 0.6, 0.9]}


def _normalize_priors(task: drkit.Task, priors: Sequence[float]) -> Array:
    if len(priors) != task.n_classes:
        raise task.refusal(
            f"needs one of priors for each of {task.n_classes} classes; got {len(priors)}"
        )
    if abs(sum(priors) - 1) > _PRIOR_SUM_TOLERANCE:
        raise task.refusal(f"needs priors that sum to 1; their sum is {sum(priors):g}")
    return np.array([prior / sum(priors) for prior in priors])


def _move_origin(fit: drkit.Fit, origin: Array) -> drkit.Fit:
    """Subtract ``origin`` from the scores of a linear fit."""
    mapping, inverse = fit.map, fit.inverse
    assert isinstance(mapping, drkit.LinearMap)
    assert mapping.offset is not None
    if isinstance(inverse, drkit.LinearMap):
        inverse = replace(inverse, offset=inverse.transform(origin[None])[0])
    mapping = replace(mapping, offset=mapping.offset - origin)
    return replace(fit, scores=fit.scores - origin, map=mapping, inverse=inverse)
