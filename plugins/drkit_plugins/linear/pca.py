from typing import Any

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.linear.base import KaiserField, RotationField, SolverField, check_rotation
from drkit_plugins.linear.rotation import rotate_loadings

_BLOCK_ENTRIES = 2**17  # Scores per task: 1 MiB of float64, so that their squares stay in cache.


class PCA(drkit.Method):
    """The directions of greatest variance.

    The first method to try: fast, exact and invertible. It takes tall, wide and sparse data, and
    centers sparse data without making it dense. Columns in large units dominate, so pass
    `standardize=True` if units differ. A few outliers can rotate the axes; see `robust_pca`.

    With s the shorter side of the table and k components, `solver="auto"` iterates when s > 300
    and s >= 10 k; for a dense table ten times longer than s, when s > 1,000 and s >= 40 k; and for
    a variance ratio only when s > 2,048. The iteration (block Lanczos) runs to a relative residual
    of 1e-6, or 1e-5 in float32, so both solvers give the same axes.

    `loadings` are the covariances of the features with the standardized scores; after an oblique
    rotation they are the pattern, and come with `factor_correlations`. Rotated scores have unit
    variance. `hotelling_t2` is each row's squared Mahalanobis distance in the retained subspace.

    Departures from the paper: none. The iterative solver finds the same axes as the exact one.
    """

    name = "pca"
    axis_prefix = "PC"
    aliases = ("principal_component_analysis", "KLM")
    traits = drkit.Traits(
        linear=True,
        variances=True,
        sparse=True,
        shift_invariant=True,
        streams=True,
        weights=True,
        reference="Pearson 1901; Hotelling 1933",
    )

    whiten: bool = pydantic.Field(False, description="Scale each score to unit variance.")
    rotation: RotationField = None
    kaiser_normalization: KaiserField = True
    solver: SolverField = "auto"

    def fit(self, task: drkit.Task) -> drkit.Fit:
        check_rotation(self.rotation, self.kaiser_normalization)
        X, k, ratio = task.X, task.n_components, task.variance_ratio
        if task.streamed:
            axes = numerics.compute_axes_from_moments(task.moments(), k, X.dtype, ratio)
        else:
            axes = numerics.compute_principal_axes(
                X, k, variance_ratio=ratio, solver=self.solver, weights=task.weights
            )
        task.limit_components(len(axes.variances))
        task.record(solver=axes.solver)

        components, variances, scores = axes.components, axes.variances, axes.project(X)
        std = np.sqrt(variances)
        loadings, weights, inverse = components.T * std, components.T, components
        hotelling_t2 = _compute_hotelling_t2(scores, variances)
        extras: dict[str, Any] = {}
        if self.rotation:
            rotation = rotate_loadings(loadings, self.rotation, self.kaiser_normalization)
            transform = rotation.matrix / std[:, None]
            scores, weights = scores @ transform.astype(scores.dtype), weights @ transform
            loadings, variances = rotation.pattern, rotation.variances
            components, inverse = weights.T, loadings.T
            extras = {"factor_correlations": rotation.correlations, "converged": rotation.converged}
            task.record(whiten=True)
        elif self.whiten:
            scores /= std.astype(scores.dtype)
            weights, inverse = weights / std, loadings.T
        return drkit.Fit(
            scores,
            {
                "components": components,
                "loadings": loadings,
                "explained_variance": variances,
                "explained_variance_ratio": variances / axes.total_variance,
                **extras,
            },
            map=drkit.LinearMap.from_mean(axes.mean, weights),
            inverse=drkit.LinearMap(inverse, axes.mean),
            row_diagnostics={"hotelling_t2": hotelling_t2},
        )


def _compute_hotelling_t2(scores: Array, variances: Array) -> Array:
    weights = (1 / variances).astype(scores.dtype)

    def sum_block(start: int, stop: int) -> Array:
        return np.asarray(np.square(scores[start:stop]) @ weights)

    block_rows = _BLOCK_ENTRIES // len(variances)
    return np.concatenate(numerics.run_blocks(sum_block, len(scores), block_rows))
