"""What all latent models share: they are fitted to the leading principal scores, at unit scale."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array

# The default number of principal axes. Heuristics: more axes retain more variance, but cost time
# and, on few rows, model noise.
_MAX_DEFAULT_AXES = 50
_ROWS_PER_AXIS = 8
_AXES_PER_COMPONENT = 4
# A multiple of the 99th percentile of the distances from the center. A heuristic, set high so that
# only outliers that would dominate the variance are clipped.
_OUTLIER_THRESHOLD = 10

_PRINCIPAL_COUNT = (
    f"The leading principal axes to model; None is one for every {_ROWS_PER_AXIS} rows up to "
    f"{_MAX_DEFAULT_AXES}, and at least {_AXES_PER_COMPONENT} for each component."
)
# Not a `type` alias, from which pydantic reads no description.
PrincipalCount = Annotated[
    pydantic.PositiveInt | None, pydantic.Field(description=_PRINCIPAL_COUNT)
]


@dataclass(frozen=True, eq=False, repr=False)
class Subspace:
    """Principal scores in float64, all divided by ``unit`` so that their mean square is 1."""

    rows: Array  #: the training data; outliers are clipped, so scores must use ``projection``
    unit: float
    projection: drkit.LinearMap
    reconstruction: drkit.LinearMap


def fit_subspace(task: drkit.Task, n_principal: int | None) -> Subspace:
    """Project the rows on their principal axes, and limit ``task.n_components`` to that rank."""
    # With nearly as many axes as rows, the last ones hold noise that does not generalize.
    supported_count = min(task.n_rows // _ROWS_PER_AXIS, _MAX_DEFAULT_AXES)
    default_count = max(supported_count, _AXES_PER_COMPONENT * task.n_components)
    with numerics.limit_blas_to_one_thread():
        X = _clip_outliers(task)
        axes = numerics.compute_principal_axes(X, n_principal or default_count)
        axis_count, unit = len(axes.variances), float(np.sqrt(axes.variances.mean()))
        task.record(n_principal=axis_count)
        cause = "n_principal" if axis_count == n_principal else "the rank of the data"
        task.limit_components(axis_count, cause)
        if (variance_ratio := axes.variances.sum() / axes.total_variance) < 0.99:
            task.note(
                "principal_subspace",
                f"The model is fitted to {axis_count} principal axes, which hold "
                f"{variance_ratio:.0%} of the variance; n_principal sets their number.",
            )
        projection = drkit.LinearMap.from_mean(axes.mean, axes.components.T / unit)
        reconstruction = drkit.LinearMap(axes.components * unit, axes.mean)
        return Subspace(axes.project(X).astype(np.float64) / unit, unit, projection, reconstruction)


def _clip_outliers(task: drkit.Task) -> Array:
    """Clip extreme outliers to the radius of the other rows, which would otherwise collapse."""
    X: Array = task.X
    radii = numerics.compute_outlier_scores(X, quantile=0.99)
    is_outlier = radii > _OUTLIER_THRESHOLD
    if not is_outlier.any():
        return X
    task.note(
        "outliers_drawn_in",
        f"{is_outlier.sum():,} of the rows lie over {_OUTLIER_THRESHOLD} times as far from the "
        "center as the rest. They were clipped for the fit, and then transformed as new rows.",
    )
    X, center = X.copy(), numerics.compute_robust_center(X)
    X[is_outlier] = center + (X[is_outlier] - center) / radii[is_outlier, None]
    return X
