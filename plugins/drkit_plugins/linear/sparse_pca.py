from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.linear.base import MaxIterField
from drkit_plugins.linear.rotation import maximize_varimax


class SparsePCA(drkit.Method):
    """Principal components that each use only some of the features.

    Minimizes `|X - U V|^2 / 2 + alpha |V|_1` for centered X and columns of U with norms up to 1, as
    scikit-learn's `SparsePCA` does, by coordinate descent from the varimax rotation of the
    principal axes. Use it when components must be read as short lists of features. Unless `alpha`
    is set, the penalty is `sparsity` times the largest entry of the weakest initial component.
    A penalty of 0 gives the principal axes.

    `components` have unit norm and exact zeros, and are not orthogonal. Scores are the
    least-squares weights that reconstruct a row from them, and `explained_variance` is the variance
    that each component adds to those before it.

    Departures from the paper: the objective is the dictionary-learning form of Mairal et al.,
    minimized in batch. It is not the elastic-net regression of Zou et al., so the components differ
    from those of R's `elasticnet::spca`.
    """

    name = "sparse_pca"
    axis_prefix = "PC"
    aliases = ("spca",)
    traits = drkit.Traits(
        linear=True,
        shift_invariant=True,
        iterative=True,
        reference="Zou, Hastie and Tibshirani 2006; Mairal et al. 2010",
    )

    sparsity: float = pydantic.Field(
        0.3, ge=0, lt=1, description="The penalty on a scale from 0 (no zeros) to 1 (nearly all)."
    )
    alpha: pydantic.NonNegativeFloat | Literal["auto"] = pydantic.Field(
        "auto", description="The penalty in the data's units; 'auto' derives it from sparsity."
    )
    max_iter: MaxIterField = 1000
    tol: pydantic.PositiveFloat = pydantic.Field(
        1e-7, description="Stop when an iteration gains less than this fraction of the total gain."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        n, d = task.X.shape
        axes = numerics.compute_principal_axes(task.X, task.n_components)
        task.limit_components(len(axes.variances))
        if n > 4 * d:  # The objective depends on X only through X'X, so a d x d factor replaces X.
            values, vectors = numerics.compute_dense_eigenpairs(task.moments().scatter, d)
            X = np.sqrt(np.maximum(values, 0))[:, None] * vectors
        else:
            X = numerics.to_dense(task.X) - axes.mean
        norms = np.sqrt(axes.variances * (n - 1))[:, None]
        # Without a penalty every rotation is optimal, and the principal axes are the convention.
        rotation = np.eye(len(norms))
        if (self.sparsity if self.alpha == "auto" else self.alpha) > 0:
            rotation = maximize_varimax((axes.components * norms).T, start_count=2)[0].T
        V, U = rotation @ (axes.components * norms), rotation @ (axes.components / norms) @ X.T
        max_alpha = float(np.abs(V).max(axis=1).min())  # It would zero the weakest component.
        alpha = self.sparsity * max_alpha if self.alpha == "auto" else self.alpha
        task.record(alpha=alpha)

        gain, converged, n_iter = -np.inf, False, 0
        for n_iter in task.progress(range(1, self.max_iter + 1), "sweeps"):  # noqa: B007
            previous, gain = gain, _update_factors(X, U, V, alpha)
            if converged := gain - previous <= self.tol * gain:
                break

        V = V[V.any(axis=1)]
        task.limit_components(len(V), f"a penalty of alpha={alpha:.3g}")
        V = V[np.argsort(-np.linalg.norm(V, axis=1), kind="stable")]
        scales = numerics.compute_axis_signs(V.T) / np.linalg.norm(V, axis=1)
        components = V * scales[:, None] + 0.0  # The addition converts -0.0 to 0.0.
        variances = np.sum((X @ np.linalg.qr(components.T)[0]) ** 2, axis=0) / (n - 1)
        weights = np.linalg.pinv(components @ components.T, hermitian=True) @ components
        projection = drkit.LinearMap.from_mean(axes.mean, weights.T)
        diagnostics = {
            "components": components,
            "n_nonzero": np.count_nonzero(components, axis=1),
            "explained_variance": variances,
            "explained_variance_ratio": variances / axes.total_variance,
            "objective": axes.total_variance * (n - 1) / 2 - gain,
            "n_iter": n_iter,
            "converged": converged,
        }
        inverse = drkit.LinearMap(components, axes.mean)
        return drkit.Fit(projection.transform(task.X), diagnostics, projection, inverse)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"sparsity": [0.1, 0.3, 0.5, 0.7]}


def _update_factors(X: Array, U: Array, V: Array, alpha: float) -> float:
    """Update each row of V, then each unit row of U, in place, for the model X = U'V.

    Returns the decrease of the objective relative to V = 0.
    """
    products, gram = U @ X, U @ U.T
    for j in range(len(V)):
        target = V[j] + products[j] - gram[j] @ V
        V[j] = target - np.clip(target, -alpha, alpha)  # Soft thresholding.
    products, gram = V @ X.T, V @ V.T
    for j in range(len(U)):
        target = gram[j, j] * U[j] + products[j] - gram[j] @ U
        if norm := np.linalg.norm(target):
            U[j] = target / norm
    return float(np.vdot(U, products) - np.vdot(gram, U @ U.T) / 2 - alpha * np.abs(V).sum())
