from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array


class SimplePCA(drkit.Method):
    """Approximate principal axes from a Hebbian rule, with no covariance matrix.

    Each axis is repeatedly replaced by the sum of the rows that fire on it, and is then deflated
    from the data. Under `firing="threshold"` a row fires if its score is positive. That maximizes
    the sum of absolute scores, so the axes are close to PCA's and less sensitive to outliers. Under
    `"linear"` a row fires in proportion to its score, which converges to PCA's axes. `pca` is exact
    and faster; use this method to compare with work that used it.

    Departures from the paper: rows are summed in one batch for each iteration, each axis starts
    from a random combination of rows, and the axes are sorted by variance.
    """

    name = "simple_pca"
    axis_prefix = "PC"
    aliases = ("spca",)
    traits = drkit.Traits(
        linear=True, shift_invariant=True, iterative=True, reference="Partridge and Calvo 1998"
    )

    firing: Literal["threshold", "linear"] = pydantic.Field(
        "threshold", description="The weight of a row in the update, as a function of its score."
    )
    max_iter: int = pydantic.Field(500, gt=0, description="The maximum iterations per axis.")
    tol: pydantic.PositiveFloat = pydantic.Field(
        1e-6, description="Stop when 1 - cos of the axis's last update angle is this small."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        n, d = task.X.shape
        mean, variance = numerics.compute_mean_and_variance(task.X)
        noise_floor = numerics.compute_noise_floor(variance + mean**2, task.X.dtype)
        noise_floor = noise_floor + 1e-26 * variance.sum()
        centered = numerics.to_dense(task.X) - mean
        axes, n_iter = np.empty((0, d)), 0
        for _ in task.progress(range(task.n_components), "axes"):
            # A random combination of rows is biased toward the directions of greatest variance.
            axis, iterations = self._learn_axis(centered, task.rng.normal(size=n) @ centered, axes)
            if not np.var(centered @ axis) > axis**2 @ noise_floor:
                break
            axes, n_iter = np.vstack([axes, axis]), max(n_iter, iterations)
        task.limit_components(len(axes))

        axes *= numerics.compute_axis_signs(axes.T)[:, None]
        scores = centered @ axes.T
        variances = scores.var(axis=0)
        order = np.argsort(-variances, kind="stable")
        return drkit.Fit(
            scores[:, order],
            {
                "components": axes[order],
                "explained_variance": variances[order] * n / (n - 1),
                "explained_variance_ratio": variances[order] / variance.sum(),
                "n_iter": n_iter,
                "converged": n_iter < self.max_iter,
            },
            map=drkit.LinearMap.from_mean(mean, axes[order].T),
            inverse=drkit.LinearMap(axes[order], mean),
        )

    def _learn_axis(self, centered: Array, initial: Array, basis: Array) -> tuple[Array, int]:
        """Return the next axis, orthogonal to the rows of basis, and its iteration count."""
        axis = _orthonormalize_vector(initial, basis)
        for iteration in range(1, self.max_iter + 1):
            scores = centered @ axis
            firing = scores if self.firing == "linear" else (scores >= 0).astype(np.float64)
            axis, previous = _orthonormalize_vector(firing @ centered, basis), axis
            if 1 - axis @ previous <= self.tol or not axis.any():
                return axis, iteration
        return axis, self.max_iter

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"firing": ["threshold", "linear"]}


def _orthonormalize_vector(vector: Array, basis: Array) -> Array:
    """Apply Gram-Schmidt twice against the rows of basis. Return 0 if only round-off remains.

    Deflating each sum of rows is equivalent to deflating the rows, and needs no copy of them.
    """
    first_pass = vector - (basis @ vector) @ basis
    residual = first_pass - (basis @ first_pass) @ basis
    norm = np.linalg.norm(residual)
    return np.asarray(residual / norm if norm > 0.5 * np.linalg.norm(first_pass) else 0 * residual)
