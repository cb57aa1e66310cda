"""The estimator that stands in for scikit-learn's SpectralEmbedding."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse

from drkit import numerics
from drkit.core.contract.component import Traits
from drkit.core.contract.kernel_method import KernelMethod
from drkit.core.contract.method import Fit, Method
from drkit.core.contract.task import Task
from drkit.errors import InputError
from drkit.estimators.compatible import (
    CompatibleEstimator,
    get_shape,
)
from drkit.estimators.signature import Keyword, describe_ignored
from drkit.numerics import Array, Matrix

__all__ = ["SpectralEmbedding"]

# At this Gaussian width, every edge has a weight of 1 up to round-off.
_UNIFORM_WIDTH = 1e8


class _AffinityEigenmaps(KernelMethod):
    """Laplacian eigenmaps of a full affinity matrix. It has no mapping, so it is not registered."""

    name = "spectral_embedding"
    traits = Traits(sparse=True, precomputed=True, shift_invariant=True, cost="n^2")

    def fit(self, task: Task) -> Fit:
        n = task.n_rows
        numerics.require_memory(40 * n * n, f"The affinities of {n:,} rows", "Fit fewer rows.")
        affinities = self.compute_kernel_matrix(task)[1]
        if affinities.min() < 0:
            raise task.refusal("needs affinities that are not negative")
        edges = sparse.csr_array(affinities - np.diag(affinities.diagonal()), dtype=np.float64)
        if numerics.label_components(edges).max() > 0:
            raise task.refusal("needs affinities that connect all rows")
        eigenpairs = numerics.compute_laplacian_eigenpairs(edges, task.n_components)
        diagnostics = {"affinity_matrix": affinities, "converged": eigenpairs.converged}
        return Fit(eigenpairs.vectors / np.sqrt(edges.sum()), diagnostics)


class SpectralEmbedding(CompatibleEstimator):
    """Laplacian eigenmaps, as ``sklearn.manifold.SpectralEmbedding``.

    With the default ``affinity``, it also has a ``transform`` for new rows.
    """

    method_names = ("laplacian_eigenmaps",)
    hidden_fields = ("width", "adaptive")
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "n_neighbors": Keyword(
            None, int | None, "The size of a neighborhood, the row included; None is n / 10."
        ),
        "affinity": Keyword(
            "nearest_neighbors",
            Literal["nearest_neighbors", "rbf", "precomputed"],
            "An unweighted neighbor graph, a Gaussian kernel, or X itself.",
            ("nearest_neighbors", "rbf", "precomputed"),
        ),
        "gamma": Keyword(None, float | None, "The coefficient of 'rbf'; None is 1 / n_features."),
        **describe_ignored(eigen_solver=None, eigen_tol="auto"),
    }

    n_neighbors_: int

    def transform(self, X: Any) -> Array:
        """Compute the scores of new rows, of shape (n_samples, n_components)."""
        if self.affinity != "nearest_neighbors":
            raise InputError("SpectralEmbedding.transform needs affinity='nearest_neighbors'.")
        return super().transform(X)

    @property
    def affinity_matrix_(self) -> Matrix:
        """The symmetric affinities with their diagonal, of shape (n_samples, n_samples)."""
        if "affinity_matrix" in self.info_.diagnostics:
            return self.info_.affinity_matrix
        graph = self.info_.graph
        edges = graph.to_sparse(np.full(graph.indices.shape, 0.5))
        affinities = edges + edges.T
        affinities.setdiag(1)
        return affinities

    def _resolve_method(self) -> Method:
        method = super()._resolve_method()
        if self.affinity == "nearest_neighbors":
            return method
        if method.model_fields_set:
            raise InputError("metric needs affinity='nearest_neighbors'.")
        return _AffinityEigenmaps(kernel=self.affinity)

    def _configure_method(self, X: Any, y: Any) -> Method:
        if self.affinity == "precomputed":
            return self._resolve_method()
        if self.affinity == "rbf":
            self.gamma_ = 1 / get_shape(X)[1] if self.gamma is None else self.gamma
            return self._resolve_method().with_params(gamma=self.gamma_)
        size = max(get_shape(X)[0] // 10, 2) if self.n_neighbors is None else self.n_neighbors
        if size < 2:
            raise InputError(f"n_neighbors counts the row itself, and must be at least 2: {size}.")
        return self._resolve_method().with_params(n_neighbors=size - 1, width=_UNIFORM_WIDTH)

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        scale = 1.0
        if self.affinity == "nearest_neighbors":
            self.n_neighbors_ = self.info_.params["n_neighbors"] + 1
            # The original has y' D y = 1 for the degrees D, where the method has their sum.
            scale = (len(scores) * (self.n_neighbors_ - 1)) ** -0.5
        return self._convert_axes(scores, np.diag(scale * numerics.compute_axis_signs(scores)))
