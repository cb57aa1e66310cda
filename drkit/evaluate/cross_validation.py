"""The cross-validated dimension estimator.

This module is a plugin entry point. Listing the methods imports it, so it must stay light.
"""

from typing import Literal

import numpy as np
import pydantic

from drkit.core.contract.component import Traits
from drkit.core.contract.dimension_estimator import Dimension, DimensionEstimator
from drkit.core.contract.hooks import hookimpl
from drkit.core.contract.method import Method
from drkit.core.contract.task import Task

# Heuristic: a roughly geometric grid above 10 trades resolution against the number of fits.
_DIMENSION_GRID = (*range(1, 11), 12, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000)


class CrossValidation(DimensionEstimator):
    """The smallest number of components that predicts y as well as any other.

    The method (PCA by default) is fitted in each fold at each dimension, and a downstream model
    predicts y for the test rows from its scores. The estimate is the smallest dimension whose score
    is within one standard error of the best. Above 10, only some dimensions are tried.
    """

    name = "cross_validation"
    aliases = ("cv",)
    traits = Traits(y="numeric", needs_y=True, sparse=True, missing=True)

    cv: int = pydantic.Field(5, ge=2, description="The number of folds.")
    model: Literal["knn", "svm"] = pydantic.Field("knn", description="The model that predicts y.")
    scoring: str | None = pydantic.Field(
        None, description="A scikit-learn scorer; None is accuracy, or R^2 for a numeric y."
    )
    target: Literal["auto", "labels", "numeric"] = pydantic.Field(
        "auto", description="Whether the numbers of y are class labels or measurements."
    )
    max_components: pydantic.PositiveInt = pydantic.Field(50, description="The largest to try.")

    def estimate(self, task: Task, method: Method | None) -> Dimension:
        # It imports SciPy and numba.
        from drkit.evaluate.model_selection.dimension_curve import score_dimensions

        max_dimension = min(self.max_components, task.n_features)
        dimensions = [*(k for k in _DIMENSION_GRID if k < max_dimension), max_dimension]
        scores = score_dimensions(
            task, method, dimensions, self.cv, self.model, self.scoring, self.target
        )
        mean, std = scores.mean(axis=0), scores.std(axis=0)
        standard_error = std[mean.argmax()] / np.sqrt(max(1, len(scores) - 1))
        is_near_best = mean >= mean.max() - standard_error - 1e-12
        curve = {"n_components": np.array(dimensions[: len(mean)]), "cv_score": mean, "cv_std": std}
        return Dimension(dimensions[int(is_near_best.argmax())], curve)


@hookimpl
def drkit_dimension_estimators() -> list[type[DimensionEstimator]]:
    return [CrossValidation]
