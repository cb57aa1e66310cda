"""The estimators that stand in for scikit-learn's PCA, IncrementalPCA and TruncatedSVD."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import sklearn.decomposition

from drkit.core.contract.maps import LinearMap
from drkit.core.estimators import Reducer
from drkit.core.inputs.validation import check_integer
from drkit.core.pipeline.n_components import AtMost, ComponentRequest
from drkit.errors import InputError, Parameter
from drkit.estimators.compatible import CompatibleEstimator
from drkit.estimators.signature import Keyword, describe_ignored
from drkit.numerics import Array, compute_axis_signs, to_dense

__all__ = ["PCA", "IncrementalPCA", "TruncatedSVD"]

_RANDOMIZED_SVD_KEYWORDS = describe_ignored(
    tol=0.0, n_oversamples=10, power_iteration_normalizer="auto"
)


class FullRankEstimator(CompatibleEstimator):
    """A decomposition whose ``n_components`` may exceed the rank, and is all of them if None."""

    def _get_component_request(self) -> ComponentRequest | AtMost:
        if self.n_components is None:
            return AtMost()
        if isinstance(self.n_components, Integral):
            return AtMost(check_integer(Parameter("n_components"), self.n_components, 1))
        return self.n_components

    def _resolve_output_count(self, max_count: int) -> int:
        """Return the number of columns that the original gives, if it allows ``max_count``."""
        if not isinstance(self.n_components, Integral):
            return max_count if self.n_components is None else self.info_.n_components
        if int(self.n_components) > max_count:
            raise InputError(
                t"{type(self).__name__} cannot give {Parameter('n_components', self.n_components)}"
                t": the shape of X allows at most {max_count}."
            )
        return int(self.n_components)


class _SingularVectorEstimator(FullRankEstimator):
    has_encoding_keywords = True

    components_: Array
    explained_variance_: Array
    explained_variance_ratio_: Array

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        """Complete the components with an orthonormal basis of the null space."""
        info = self.info_
        row_count = max(round(self._get_total_weight()), info.n_components)
        count = self._resolve_output_count(min(row_count, info.preprocessing.encoded_width))
        if count == info.n_components or info.params.get("rotation"):
            return scores
        mapping, inverse = info.map, self._get_linear_inverse()
        assert isinstance(mapping, LinearMap)
        padding = (0, count - info.n_components)
        basis = _complete_basis(info.components, padding[1])
        # Whitening cannot scale a direction without variance, so its scores are 0.
        extra_weights = 0 * basis if info.params.get("whiten") else basis
        weights = np.hstack([mapping.weights, extra_weights.T])
        names = {"explained_variance", "explained_variance_ratio", "singular_values"}
        diagnostics = {
            name: np.pad(info.diagnostics[name], padding) for name in names & set(info.diagnostics)
        }
        mean = inverse.offset
        self._update_model(
            {**diagnostics, "components": np.vstack([info.components, basis])},
            n_components=count,
            map=LinearMap(weights) if mean is None else LinearMap.from_mean(mean, weights),
            inverse=LinearMap(np.vstack([inverse.weights, extra_weights]), mean),
        )
        return np.pad(scores, ((0, 0), padding))


class GaussianModelMixin(CompatibleEstimator):
    """The density of a low-rank Gaussian model, as scikit-learn's class of the same name gives it.

    Under ``standardize=True`` it is that of the standardized rows.
    """

    #: scikit-learn's class, which evaluates the density from the fitted attributes.
    original_class: ClassVar[Any]

    @property
    def mean_(self) -> Array:
        """The column means, of shape (n_features,)."""
        return self._get_mean()

    def get_covariance(self) -> Array:
        """Compute the covariance of the model, of shape (n_features, n_features)."""
        return np.asarray(self._build_original().get_covariance())

    def get_precision(self) -> Array:
        """Compute the inverse of `get_covariance`, of shape (n_features, n_features)."""
        return np.asarray(self._build_original().get_precision())

    def score_samples(self, X: Any) -> Array:
        """Compute the log-likelihood of each row of ``X``, of shape (n_samples,)."""
        rows = to_dense(self._preprocess_rows(self._check_new_rows(X)))
        return np.asarray(self._build_original().score_samples(rows))

    def score(self, X: Any, y: Any = None) -> float:
        """Compute the mean log-likelihood of the rows of ``X``. ``y`` is unused."""
        return float(self.score_samples(X).mean())

    def _build_original(self) -> Any:
        original = self.original_class()
        original.whiten = self.info_.params.get("whiten", False)
        original.mean_ = self._get_linear_inverse().offset
        if self.info_.params["rotation"]:
            name = type(self).__name__
            raise InputError(f"{name} has no density after rotation={self.rotation!r}.")
        for name in ("components_", "explained_variance_", "noise_variance_", "n_components_"):
            setattr(original, name, getattr(self, name))
        return original


class PCA(_SingularVectorEstimator, GaussianModelMixin):
    """Principal component analysis, as ``sklearn.decomposition.PCA``.

    ``n_components=None`` keeps all components, and ``"mle"`` is Minka's estimate.
    """

    method_names = ("pca",)
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        **describe_ignored(copy=True, svd_solver="auto", iterated_power="auto"),
        **_RANDOMIZED_SVD_KEYWORDS,
    }
    original_class = sklearn.decomposition.PCA

    @property
    def n_samples_(self) -> int:
        """The number of training rows."""
        return self.info_.n_samples

    @property
    def singular_values_(self) -> Array:
        """The singular values of the centered rows, of shape (n_components,)."""
        return np.sqrt(self.explained_variance_ * (self._get_total_weight() - 1))

    @property
    def noise_variance_(self) -> float:
        """The mean variance of the discarded components."""
        variances = self.explained_variance_
        discarded_count = min(self._get_total_weight(), self.components_.shape[1]) - len(variances)
        total = variances[0] / self.explained_variance_ratio_[0]
        return max(float(total - variances.sum()), 0) / discarded_count if discarded_count else 0.0


class IncrementalPCA(PCA):
    """PCA from batches, as ``sklearn.decomposition.IncrementalPCA``.

    The result is exactly that of `PCA` on all rows, whatever the batches.
    """

    method_names = ("pca",)
    extra_keywords: ClassVar[Mapping[str, Keyword]] = describe_ignored(copy=True, batch_size=None)

    partial_fit = vars(Reducer)["partial_fit"]

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows in all batches."""
        return self.n_samples_


class TruncatedSVD(_SingularVectorEstimator):
    """The SVD of the uncentered rows, as ``sklearn.decomposition.TruncatedSVD``."""

    method_names = ("truncated_svd",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        **describe_ignored(algorithm="randomized", n_iter=5),
        **_RANDOMIZED_SVD_KEYWORDS,
    }

    singular_values_: Array

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        scores = super()._convert_fit(X, y, scores)
        # The original's variances have the denominator n, where those of its PCA have n - 1.
        variances = self.explained_variance_ * (1 - 1 / self._get_total_weight())
        self._update_model({"explained_variance": variances})
        return scores


def _complete_basis(components: Array, count: int) -> Array:
    """Compute ``count`` orthonormal rows that are orthogonal to the rows of ``components``."""
    basis = np.random.default_rng(0).standard_normal((components.shape[1], count))
    for _ in range(2):  # The second pass removes the round-off of the first.
        basis = np.linalg.qr(basis - components.T @ (components @ basis))[0]
    return np.asarray((basis * compute_axis_signs(basis)).T, components.dtype)
