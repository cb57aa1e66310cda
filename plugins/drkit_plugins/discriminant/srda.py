from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pydantic

import drkit
from drkit.errors import Parameter
from drkit_plugins.discriminant import base, regression


class SRDA(drkit.Method):
    """Class-separating axes by ridge regression; for wide or sparse data.

    Spectral regression discriminant analysis regresses c - 1 orthonormal, class-constant responses
    on the centered features. The axes span the subspace of LDA with the same ridge, the most
    discriminating first; `eigenvalues` holds their squared canonical correlations with the classes.
    Each has unit within-class variance, as in `lda`; `whiten=False` gives the fitted responses of
    the paper. The penalty treats all columns alike, so standardize those in different units.

    `alpha="auto"` minimizes the held-out squared error, whose curve is `alphas`, `cv_errors`: by
    generalized cross-validation with at least as many rows as columns, by exact leave-one-out with
    fewer, and on a random fifth of the rows under the approximate solver.

    `solver="auto"` solves exactly, in the smaller of the d x d and n x n forms. It switches to
    conjugate gradients for sparse data above 1,000 rows and 500 columns, and for dense data above
    5,000 of each.
    """

    name = "srda"
    axis_prefix = "LD"
    aliases = ("spectral_regression_discriminant_analysis",)
    traits = replace(
        base.LINEAR_TRAITS, streams=True, weights=True, reference="Cai, He and Han 2008"
    )

    alpha: regression.AlphaField = "auto"
    solver: regression.SolverField = "auto"
    whiten: bool = pydantic.Field(
        True, description="Scale each axis to unit (penalized) within-class variance, as in LDA."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        if task.prefers_moments and regression.resolve_solver(task, self.solver) == "exact":
            moments = base.compute_class_moments(task)
            if self.alpha == "auto" and moments.count < min(task.X.shape):
                raise task.refusal(
                    t"cannot select alpha, because {Parameter('sample_weight')} sums to less than "
                    t"the column count. Divide relative weights by their mean"
                )
            ridge = regression.regress_classes(moments, self.alpha, task.X.dtype)
            mean, within_dof = moments.mean, base.count_within_dof(moments)
        else:
            responses = base.build_class_responses(task.target, task.n_classes, task.weights)
            mean, ridge = regression.regress_responses(task, responses, self.alpha, self.solver)
            row_count = task.n_rows if task.weights is None else task.weights.sum()
            moments, within_dof = None, row_count - task.n_classes
        k = base.resolve_axis_count(task, ridge.explained)
        axes, eigenvalues = base.compute_ranked_axes(ridge.weights, ridge.explained, k)
        if self.whiten:
            axes = base.whiten_axes(axes, eigenvalues, within_dof)
        diagnostics = {"eigenvalues": eigenvalues, **regression.record_ridge(task, ridge)}
        fit = base.build_linear_fit(task, mean, axes, diagnostics, moments)
        if task.weights is not None:  # The closed forms leave out one unit of weight, not a row.
            return fit
        return regression.attach_validation(fit, task.target, ridge)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        # Standardized columns have a scatter of n_rows each, which is the unit of the penalty.
        return {"alpha": ["auto", *(n_rows * 10.0**exponent for exponent in range(-4, 3))]}
