"""The estimators that stand in for scikit-learn's SparsePCA and NCA."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from drkit.core.contract.maps import LinearMap
from drkit.core.contract.notes import Note, emit_warnings
from drkit.core.pipeline.n_components import AtMost, ComponentRequest
from drkit.errors import InputError, Message, Parameter
from drkit.estimators.pca import FullRankEstimator
from drkit.estimators.signature import Keyword, describe_fixed, describe_ignored
from drkit.numerics import Array

__all__ = ["NeighborhoodComponentsAnalysis", "SparsePCA"]


class SparsePCA(FullRankEstimator):
    """Sparse components, as ``sklearn.decomposition.SparsePCA``.

    The objective is the original's. Its local optimum, signs and order may differ.
    """

    method_names = ("sparse_pca",)
    hidden_fields = ("sparsity",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"alpha": 1}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "ridge_alpha": Keyword(0.01, float, "The ridge penalty on the scores."),
        **describe_fixed(U_init=None, V_init=None),
        **describe_ignored(method="lars", verbose=False),
    }

    components_: Array

    @property
    def mean_(self) -> Array:
        """The column means, of shape (n_features,)."""
        return self._get_mean()

    def _call_reduce(self, X: Any, y: Any, method: Any, sample_weight: Any) -> Array:
        """Fit the method. As in the original, a penalty that zeroes every component is no error."""
        try:
            return super()._call_reduce(X, y, method, sample_weight)
        except InputError:
            # This fit raises the same error, unless the penalty caused it.
            scores = super()._call_reduce(X, y, method.with_params(alpha=0), sample_weight)
        weights = np.zeros_like(self.info_.components)
        message = Message(t"{Parameter('alpha', self.alpha)} sets every component to zero.")
        note = Note("zero_components", message, serious=True)
        self.info_ = replace(
            self.info_,
            params={**self.info_.params, "alpha": self.alpha},
            diagnostics={"components": weights},
            notes=(*self.info_.notes, note),
            map=LinearMap(weights.T),
            inverse=LinearMap(weights, self._get_linear_inverse().offset),
            outlier_statistics=None,
        )
        emit_warnings([note])
        return np.zeros_like(scores)

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        count = self._resolve_output_count(self.info_.n_features)
        padding = np.eye(scores.shape[1], count)
        components, gram = padding.T @ self.components_, self.components_ @ self.components_.T
        # The method's scores are the least-squares weights, which the ridge penalty shrinks.
        matrix = np.linalg.lstsq(gram + self.ridge_alpha * np.eye(len(gram)), gram)[0] @ padding
        scores = self._convert_axes(scores, matrix, components=components)
        self._update_model({}, inverse=LinearMap(components, self._get_linear_inverse().offset))
        return scores


class NeighborhoodComponentsAnalysis(FullRankEstimator):
    """NCA without a penalty, as ``sklearn.neighbors.NeighborhoodComponentsAnalysis``.

    Every ``init`` starts from a regularized discriminant. The class `NCA` adds a penalty where the
    rows are few, which predicts better.
    """

    method_names = ("nca",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"alpha": 0}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "init": Keyword.from_supported("auto", "pca", "lda", "identity", "random"),
        **describe_fixed(warm_start=False, callback=None),
        **describe_ignored(verbose=0),
    }

    components_: Array

    def _get_component_request(self) -> ComponentRequest | AtMost:
        return AtMost() if self.n_components is None else self.n_components

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        """Remove the centering, so that the scores are ``X @ components_.T``."""
        center = self.info_.preprocessing.center
        origin = np.zeros(self.n_features_in_) if center is None or self.standardize else -center
        mapping = LinearMap.from_mean(origin, self.components_.T)
        rows = self._preprocess_rows(X)
        scores = mapping.transform(rows)
        self._update_model({}, map=mapping, inverse=LinearMap.from_least_squares(scores, rows))
        return scores
