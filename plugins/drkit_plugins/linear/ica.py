from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit_plugins.linear import solvers
from drkit_plugins.linear.base import MaxIterField


class ICA(drkit.Method):
    """Independent sources that were mixed linearly.

    FastICA rotates the leading principal components to maximize their non-Gaussianity. Use it to
    unmix signals; it cannot separate two Gaussian sources. Sources have unit variance, and are
    ordered by the variance that they explain. `components` is the unmixing matrix, and `loadings`
    (features x sources) the mixing matrix.

    Departures from the paper: the step is halved whenever it reverses, because full steps can
    oscillate on nearly Gaussian signals. The fixed points are the same.
    """

    name = "ica"
    axis_prefix = "IC"
    aliases = ("FastICA",)
    traits = drkit.Traits(
        linear=True,
        variances=True,
        sparse=True,
        shift_invariant=True,
        iterative=True,
        reference="Hyvarinen 1999",
    )

    fun: Literal["logcosh", "exp", "cube"] = pydantic.Field(
        "logcosh", description="The contrast function; 'exp' is the most robust to outliers."
    )
    algorithm: Literal["parallel", "deflation"] = pydantic.Field(
        "parallel", description="Estimate the sources jointly, or one after another."
    )
    max_iter: MaxIterField = 500
    tol: pydantic.PositiveFloat = pydantic.Field(
        1e-5, description="Stop when 1 - cos of every axis's last update angle is this small."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        X, ratio = task.X, task.variance_ratio
        axes = numerics.compute_principal_axes(X, task.n_components, variance_ratio=ratio)
        k = task.limit_components(len(axes.variances))
        std = np.sqrt(axes.variances * (1 - 1 / task.n_rows))
        whitened = np.divide(axes.project(X).T, std[:, None], order="C", dtype=X.dtype)
        initial, symmetric = task.rng.normal(size=(k, k)), self.algorithm == "parallel"
        with numerics.limit_blas_to_one_thread():
            W, n_iter, converged = solvers.run_fastica(
                whitened, initial, self.fun, symmetric, self.max_iter, self.tol
            )
        rotation = W[np.argsort(-(W**2) @ axes.variances, kind="stable")].T
        rotation *= numerics.compute_axis_signs((axes.components.T * std) @ rotation)
        unmixing = (axes.components.T / std) @ rotation
        mixing = (axes.components.T * std) @ rotation
        variances = axes.variances @ rotation**2
        return drkit.Fit(
            numerics.multiply_thin(whitened.T, rotation),
            {
                "components": unmixing.T,
                "loadings": mixing,
                "explained_variance": variances,
                "explained_variance_ratio": variances / axes.total_variance,
                "n_iter": n_iter,
                "converged": converged,
            },
            map=drkit.LinearMap.from_mean(axes.mean, unmixing),
            inverse=drkit.LinearMap(mixing.T, axes.mean),
        )

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"fun": ["logcosh", "exp", "cube"]}
