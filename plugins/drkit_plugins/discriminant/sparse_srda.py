from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array, Matrix
from drkit_plugins.discriminant import base, solvers

# All folds are used up to this many rows, and one above. Heuristic: the variance of the validation
# error against the time of four more paths.
_FOLD_COUNT, _MAX_ROWS_FOR_ALL_FOLDS = 5, 500
# Z'Z is precomputed up to this many columns, where it takes 32 MB per fold. Heuristic: memory
# against repeated passes over Z.
_MAX_GRAM_COLUMNS = 2000


class SparseSRDA(drkit.Method):
    """Class-separating axes made of a few features, which it names.

    SRDA with an elastic-net penalty instead of the ridge. A feature is selected for all axes or for
    none: `selected` holds the selected columns, the most important first, and `selected_names`
    their names, if X has any. Columns are scaled to unit variance internally, so their units do not
    matter; the responses have unit variance too, and the penalty is that of scikit-learn's
    `MultiTaskElasticNet`.

    `alpha="auto"` decreases the penalty until the held-out squared error stops improving or more
    than `max_features` are selected, and takes the largest penalty within 1% of the best error. It
    uses five folds up to 500 rows, and one of them above. The curve is `alphas`, `cv_errors`,
    `n_selected`.
    """

    name = "sparse_srda"
    axis_prefix = "LD"
    aliases = ("sparse_lda",)
    traits = replace(
        base.LINEAR_TRAITS, unit_free=True, reference="Cai, He and Han 2007; Clemmensen et al. 2011"
    )

    alpha: pydantic.PositiveFloat | Literal["auto"] = pydantic.Field(
        "auto", description="The penalty: more selects fewer features. 'auto' cross-validates."
    )
    l1_ratio: float = pydantic.Field(
        0.5, gt=0, le=1, description="The lasso's fraction of the penalty; the rest is a ridge."
    )
    max_features: pydantic.PositiveInt = pydantic.Field(
        500, description="The maximum number of features that alpha='auto' selects."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        if self.alpha != "auto" and "max_features" in self.model_fields_set:
            raise task.refusal(f"takes max_features only with alpha='auto', not {self.alpha:g}")
        base.limit_components_to_classes(task)
        n, d = task.X.shape
        Z, mean, scales = _standardize_columns(task.X)
        Y = base.build_class_responses(task.target, task.n_classes) * np.sqrt(n)
        gram = numerics.to_dense(Z.T @ Z) if d <= min(n, _MAX_GRAM_COLUMNS) else None
        build_model = partial(solvers.GroupLasso, Z, Y, gram=gram, l1_ratio=self.l1_ratio)
        model = build_model(validation_rows=np.empty(0, np.intp))
        base.resolve_axis_count(task, model.products.T @ model.products)
        if self.alpha == "auto":
            splits = np.array_split(task.rng.permutation(n), min(_FOLD_COUNT, n))
            splits = splits if n <= _MAX_ROWS_FOR_ALL_FOLDS else splits[:1]
            folds = [build_model(validation_rows=np.sort(rows)) for rows in splits]
            alpha, model, converged, curve = solvers.cross_validate_alpha(
                task, model, folds, self.max_features
            )
        else:
            alpha, curve = self.alpha, {}
            converged = solvers.solve_along_path(task, model, alpha)
        task.record(alpha=alpha)

        columns, explained = model.active_set, model.explained
        cause = f"a selection of {len(columns)} features"
        k = task.limit_components(base.compute_rank(explained), cause)
        active_axes, eigenvalues = base.compute_ranked_axes(model.weights, explained, k)
        axes = np.zeros((d, k))
        axes[columns] = active_axes * scales[columns, None]
        selected = columns[np.argsort(-np.linalg.norm(active_axes, axis=1), kind="stable")]
        diagnostics = {"eigenvalues": eigenvalues, "selected": selected, "converged": converged}
        if task.feature_names:
            diagnostics["selected_names"] = tuple(task.feature_names[j] for j in selected)
        return base.build_linear_fit(task, mean, axes, diagnostics | curve)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"l1_ratio": [0.5, 0.9, 0.2]}


def _standardize_columns(X: Matrix) -> tuple[Matrix, Array, Array]:
    """Return X in float64 with unit-variance columns, centered if dense, and means and scales."""
    mean, variance = numerics.compute_mean_and_variance(X)
    scales = 1 / np.sqrt(np.where(variance > 0, variance, np.inf))
    if isinstance(X, np.ndarray):
        numerics.require_memory(10 * X.size, "A standardized copy of X", "Use srda.")
        # Wide data is read a column at a time.
        Z = np.subtract(X, mean, order="F" if len(X) < len(mean) else "C")
        Z *= scales
        return Z, mean, scales
    S = numerics.center_dense_columns(X, mean)
    S.data *= scales[S.indices]
    return S.tocsc(), mean, scales
