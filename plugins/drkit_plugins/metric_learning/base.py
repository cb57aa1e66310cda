"""The base class of NCA, MCML and LMNN: L-BFGS on a loss of the projected distances."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.metric_learning import solvers

TRAITS = drkit.Traits(
    y="labels", needs_y=True, linear=True, shift_invariant=True, unit_free=True, iterative=True
)

# A heuristic. It is added to the loss per row in the relative stopping rule, so that the optimizer
# stops on separable classes, whose loss tends to 0.
_LOSS_FLOOR = 0.05
# A heuristic: an axis is degenerate below this fraction of the first axis's standard deviation.
_MIN_RELATIVE_STD = 1e-2


class MetricLearner(drkit.Method):
    """Minimize (the sum of the rows' losses + alpha |A|^2) / n over the projection A."""

    #: Whether to penalize the distance from the initial A instead, for a loss that is flat at 0.
    penalize_from_initial: ClassVar[bool] = False

    alpha: pydantic.NonNegativeFloat | Literal["auto"] = pydantic.Field(
        "auto", description="The L2 penalty on the weights, against overfitting; 0 is none."
    )
    max_samples: int = pydantic.Field(
        5000, ge=10, description="Train on at most this many rows. Time grows with its square."
    )
    max_iter: pydantic.PositiveInt = pydantic.Field(500, description="The L-BFGS iteration limit.")
    tol: pydantic.PositiveFloat = pydantic.Field(
        2e-4, description="Stop when an iteration lowers the loss by under this fraction."
    )

    @abstractmethod
    def build_loss(self, task: drkit.Task, training_set: solvers.TrainingSet) -> solvers.LossKernel:
        """Bind the kernel of the published loss to the labels of ``training_set``."""

    @abstractmethod
    def compute_default_alpha(self, n_rows: int, rank: int) -> float:
        """Compute ``alpha="auto"``, for columns that are scaled to a total variance of 1."""

    def fit(self, task: drkit.Task) -> drkit.Fit:
        training_set = solvers.TrainingSet.from_task(task, self.max_samples)
        rows = training_set.rows
        n, rank = rows.shape
        k = task.limit_components(rank)
        alpha = self.compute_default_alpha(n, rank) if self.alpha == "auto" else self.alpha
        task.record(alpha=alpha)
        kernel = self.build_loss(task, training_set)
        penalties = alpha / n * training_set.whitening_scale[:, None] ** 2

        def compute_loss(weights: Array) -> tuple[float, Array]:
            return solvers.compute_mean_loss(kernel, numerics.multiply_thin(rows, weights))

        def compute_objective(weights: Array) -> tuple[float, Array]:
            loss, grad_scores = compute_loss(weights)
            penalized = weights - initial if self.penalize_from_initial else weights
            gradient = numerics.multiply_thin(rows.T, grad_scores) + 2 * penalties * penalized
            return loss + float(np.sum(penalties * penalized**2)), gradient

        with numerics.limit_blas_to_one_thread():
            candidates = training_set.compute_initial_weights(k)
            initial = min(candidates, key=lambda weights: compute_loss(weights)[0])
            steps = task.progress(range(self.max_iter), "steps")
            result = numerics.minimize_lbfgs(
                compute_objective, initial, steps, self.tol, _LOSS_FLOOR
            )
            # Distances are invariant under rotation, so order the axes by variance.
            _, singular_values, rotation = np.linalg.svd(rows @ result.point, full_matrices=False)
            axes = training_set.to_feature_weights(result.point @ rotation.T)
            loss = compute_loss(result.point)[0]
        learned_rank = np.count_nonzero(singular_values > _MIN_RELATIVE_STD * singular_values[0])
        if learned_rank < k:
            message = f"Only {learned_rank} of the {k} components have appreciable variance."
            task.note("flat_axes", message)
        axes *= numerics.compute_axis_signs(axes)
        projection = drkit.LinearMap.from_mean(training_set.mean, axes)
        diagnostics = {"components": axes.T, "cost": loss, **result.diagnostics}
        return drkit.Fit(projection.transform(task.X), diagnostics, map=projection)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"alpha": ["auto", 0.01, 0.1, 1.0, 10.0]}
