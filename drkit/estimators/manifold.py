"""The estimators that stand in for Isomap, LLE and MDS of ``sklearn.manifold``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from drkit import numerics
from drkit.estimators.compatible import (
    METRIC_KEYWORD,
    METRIC_KEYWORDS,
    CompatibleEstimator,
    resolve_metric,
)
from drkit.estimators.signature import Keyword, describe_fixed, describe_ignored
from drkit.numerics import Array

__all__ = ["MDS", "ClassicalMDS", "Isomap", "LocallyLinearEmbedding"]

_MINKOWSKI_METRICS = {1: "manhattan", 2: "euclidean"}
_LLE_METHODS = {"standard": "lle", "modified": "lle", "hessian": "hessian_lle", "ltsa": "ltsa"}


class Isomap(CompatibleEstimator):
    """Isomap, as ``sklearn.manifold.Isomap``. It is exact at any size with ``solver="exact"``."""

    method_names = ("isomap",)
    has_encoding_keywords = True
    positional_names = ()
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2, "n_neighbors": 5}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "metric": replace(METRIC_KEYWORD, default="minkowski"),
        "p": Keyword(2, float, "The order of the Minkowski metric: 1 or 2.", (2, 1)),
        **describe_fixed(radius=None, metric_params=None),
        **describe_ignored(
            eigen_solver="auto",
            tol=0,
            max_iter=None,
            path_method="auto",
            neighbors_algorithm="auto",
        ),
    }

    @property
    def dist_matrix_(self) -> Array:
        """The geodesic distances, of shape (n_samples, n_samples), computed at each access."""
        mapping: Any = self.info_.map
        row_count = self.info_.n_samples
        numerics.require_memory(16 * row_count**2, "dist_matrix_", "Fit fewer rows.")
        distances = numerics.compute_shortest_paths(mapping.edges)
        if len(distances) == row_count:
            return distances
        return distances[np.ix_(self._distinct_indices, self._distinct_indices)]

    def reconstruction_error(self) -> float:
        """Compute the Frobenius norm of the geodesic kernel's residual, divided by n_samples."""
        kernel = np.square(self.dist_matrix_, dtype=np.float64) / -2
        numerics.center_kernel(kernel)
        kernel -= self.embedding_ @ self.embedding_.T
        return float(np.linalg.norm(kernel)) / len(kernel)

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        is_minkowski = self.metric == "minkowski"
        metric = _MINKOWSKI_METRICS[self.p] if is_minkowski else resolve_metric(self.metric)
        return "isomap", {**params, "metric": metric}

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        if any(note.code == "duplicate_rows" for note in self.info_.notes):
            first_indices = numerics.find_duplicate_rows(self._preprocess_rows(X))
            self._distinct_indices = np.unique(first_indices, return_inverse=True)[1]
        return scores


class LocallyLinearEmbedding(CompatibleEstimator):
    """LLE and its variants, as ``sklearn.manifold.LocallyLinearEmbedding``.

    Each column of ``embedding_`` has unit norm. The original's signs are arbitrary.
    """

    method_names = ("lle",)
    positional_names = ()
    hidden_fields = ("variant",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2, "n_neighbors": 5}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "method": Keyword(
            "standard",
            Literal["standard", "modified", "hessian", "ltsa"],
            "The variant: the method lle, its modified form, hessian_lle or ltsa.",
            tuple(_LLE_METHODS),
        ),
        **describe_ignored(
            eigen_solver="auto",
            tol=1e-6,
            max_iter=100,
            hessian_tol=1e-4,
            modified_tol=1e-12,
            neighbors_algorithm="auto",
        ),
    }

    reconstruction_error_: float

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        method_name = _LLE_METHODS[str(self.method)]
        if method_name == "lle":
            return method_name, {**params, "variant": self.method}
        params.pop("reg", None)  # The original does not use it in these fits either.
        return method_name, params

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        return self._convert_axes(scores, np.diag(1 / np.linalg.norm(scores, axis=0)))


class ClassicalMDS(CompatibleEstimator):
    """Principal coordinates analysis, as ``sklearn.manifold.ClassicalMDS``."""

    method_names = ("mds",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = METRIC_KEYWORDS

    eigenvalues_: Array

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return "mds", {**params, "metric": resolve_metric(self.metric)}


class MDS(CompatibleEstimator):
    """Metric or nonmetric multidimensional scaling, as ``sklearn.manifold.MDS``.

    Every ``init`` starts from classical MDS, and the result is rotated to its principal axes.
    """

    method_names = ("metric_mds", "nonmetric_mds")
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        **METRIC_KEYWORDS,
        "metric_mds": Keyword(True, bool, "Match the distances, or else only their rank order."),
        "normalized_stress": Keyword(
            "auto",
            bool | Literal["auto"],
            "Report Kruskal's stress-1 instead of the raw stress; 'auto' does for nonmetric MDS.",
            ("auto", True, False),
        ),
        "init": Keyword.from_supported("classical_mds", "random"),
        **describe_ignored(n_init=1, eps=1e-6, verbose=0),
    }

    stress_: float

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        method_name = "metric_mds" if self.metric_mds else "nonmetric_mds"
        return method_name, {**params, "metric": resolve_metric(self.metric)}

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        # At an optimum, the residuals t - d are orthogonal to the embedded distances d, so the
        # method's stress s gives sum d^2 = (1 - s^2) sum t^2, without a pass over the pairs.
        n, squared_stress = len(scores), self.info_.stress**2
        sum_of_squares = n * n * float(scores.var(axis=0, dtype=np.float64).sum())
        if not self.metric_mds:  # The original's disparities have a mean square of 1.
            original_sum = (1 - squared_stress) * n * (n - 1) / 2
            scale, sum_of_squares = np.sqrt(original_sum / sum_of_squares), original_sum
            scores = self._convert_axes(scores, scale * np.eye(scores.shape[1]))
        ratio = squared_stress / (1 - squared_stress)
        is_auto = self.normalized_stress == "auto"
        is_normalized = not self.metric_mds if is_auto else self.normalized_stress
        self._update_model({"stress": ratio**0.5 if is_normalized else ratio * sum_of_squares})
        return scores
