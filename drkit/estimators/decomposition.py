"""The estimators that stand in for the other classes of ``sklearn.decomposition``."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
import scipy.linalg
import sklearn.decomposition

from drkit.core.contract.maps import KernelMap
from drkit.core.contract.method import Method
from drkit.core.pipeline.n_components import AtMost, ComponentRequest
from drkit.errors import InputError
from drkit.estimators.compatible import get_shape
from drkit.estimators.pca import FullRankEstimator, GaussianModelMixin
from drkit.estimators.signature import Keyword, describe_fixed, describe_ignored
from drkit.numerics import Array, Kernel, compute_axis_signs, require_memory, to_dense

__all__ = ["NMF", "FactorAnalysis", "FastICA", "KernelPCA"]

# The weight of the column term in the orthomax criterion (Harman 1976).
_ORTHOMAX_WEIGHTS = {"varimax": 1.0, "quartimax": 0.0}
# The iteration stops where scikit-learn's does, so that rotated loadings agree to its precision.
_MAX_ROTATION_ITERATIONS, _ROTATION_TOLERANCE = 100, 1e-6


class KernelPCA(FullRankEstimator):
    """Kernel PCA, as ``sklearn.decomposition.KernelPCA``.

    ``gamma=None`` is ``1 / n_features``, and ``n_components=None`` keeps all nonzero components.
    """

    method_names = ("kernel_pca",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"kernel": "linear"}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "gamma": Keyword(None, float | None, "The kernel coefficient; None is 1 / n_features."),
        "fit_inverse_transform": Keyword(
            False, bool, "Reconstruct rows by kernel ridge regression, instead of interpolation."
        ),
        "alpha": Keyword(1.0, float, "The ridge penalty of fit_inverse_transform."),
        "remove_zero_eig": Keyword(False, bool, "Omit the components beyond the kernel's rank."),
        **describe_fixed(kernel_params=None),
        **describe_ignored(
            eigen_solver="auto", tol=0, max_iter=None, iterated_power="auto", copy_X=True
        ),
    }

    eigenvalues_: Array
    gamma_: float

    @property
    def eigenvectors_(self) -> Array:
        """The unit eigenvectors of the centered kernel, of shape (n_samples, n_components)."""
        values = self.eigenvalues_
        return np.asarray(self.embedding_ / np.sqrt(np.where(values > 0, values, 1)))

    def _configure_method(self, X: Any, y: Any) -> Method:
        method = self._resolve_method()
        if self.fit_inverse_transform and method.pairwise:
            raise InputError("fit_inverse_transform needs features, not a precomputed kernel.")
        if self.kernel in ("linear", "precomputed"):
            return method
        return method.with_params(gamma=self._resolve_gamma(get_shape(X)[1]))

    def _resolve_gamma(self, feature_count: int) -> float:
        return 1 / feature_count if self.gamma is None else float(self.gamma)

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        rank = count = scores.shape[1]
        if isinstance(self.n_components, Integral) and not self.remove_zero_eig:
            count = min(int(self.n_components), len(scores))
        if count > rank:
            eigenvalues = np.pad(self.eigenvalues_, (0, count - rank))
            scores = self._convert_axes(scores, np.eye(rank, count), eigenvalues=eigenvalues)
        self.gamma_ = self._resolve_gamma(self.info_.n_features)
        if self.fit_inverse_transform:
            inverse = self._fit_preimage_map(X, scores)
            diagnostics = {"dual_coef": inverse.weights, "X_transformed_fit": inverse.rows}
            self._update_model(diagnostics, inverse=inverse)
        return scores

    def _fit_preimage_map(self, X: Any, scores: Array) -> KernelMap:
        """Regress the rows on their scores, under the same kernel (Bakir et al. 2004)."""
        name: Any = "polynomial" if self.kernel == "poly" else self.kernel
        kernel, row_count = Kernel(name, self.gamma_, self.degree, self.coef0), len(scores)
        advice = "Use fit_inverse_transform=False."
        require_memory(8 * row_count**2, f"The kernel matrix of {row_count:,} scores", advice)
        matrix = kernel.evaluate(scores)
        matrix[np.diag_indices(row_count)] += self.alpha
        rows = to_dense(self._preprocess_rows(X))
        weights = scipy.linalg.solve(matrix, rows, assume_a="pos", overwrite_a=True)
        return KernelMap(kernel, scores.copy(), weights)


class FactorAnalysis(FullRankEstimator, GaussianModelMixin):
    """Maximum-likelihood factor analysis, as ``sklearn.decomposition.FactorAnalysis``.

    The fit always runs to convergence, so its likelihood is at least that of the original.
    """

    method_names = ("factor_analysis",)
    hidden_fields = ("kaiser_normalization",)
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "rotation": Keyword(
            None,
            Literal["varimax", "quartimax", "promax", "oblimin"] | None,
            "'varimax' and 'quartimax' rotate components_ in the units of the data. 'promax' and "
            "'oblimin' rotate the standardized loadings, as the method factor_analysis does.",
        ),
        **describe_ignored(
            tol=1e-2, copy=True, noise_variance_init=None, svd_method="randomized", iterated_power=3
        ),
    }
    original_class = sklearn.decomposition.FactorAnalysis

    components_: Array
    noise_variance_: Array

    @property
    def loglike_(self) -> list[float]:
        """The log-likelihood of the training rows, as a list with the final value alone."""
        return [self.log_likelihood_ * self._get_total_weight()]

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        rotation = None if self.rotation in tuple(_ORTHOMAX_WEIGHTS) else self.rotation
        return "factor_analysis", {**params, "rotation": rotation}

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        info, rank = self.info_, scores.shape[1]
        count = self._resolve_output_count(info.n_features)
        matrix = np.eye(rank) if info.params["rotation"] else np.diag(compute_axis_signs(scores))
        if self.rotation in _ORTHOMAX_WEIGHTS:
            weight = _ORTHOMAX_WEIGHTS[self.rotation]
            matrix = matrix @ _compute_orthomax_rotation(info.components.T @ matrix, weight)
        matrix = np.pad(matrix, ((0, 0), (0, count - rank)))
        loadings = info.loadings @ matrix
        variances = np.square(loadings).sum(axis=0)
        if info.params["rotation"]:  # Oblique loadings do not determine the variances.
            variances = np.pad(info.explained_variance, (0, count - rank))
        ratios = variances * info.explained_variance_ratio[0] / info.explained_variance[0]
        return self._convert_axes(
            scores,
            matrix,
            components=matrix.T @ info.components,
            loadings=loadings,
            explained_variance=variances,
            explained_variance_ratio=ratios,
        )


class FastICA(FullRankEstimator):
    """Independent component analysis, as ``sklearn.decomposition.FastICA``.

    The sources are ordered by the variance that they explain; the original's order is arbitrary.
    """

    method_names = ("ica",)
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "whiten": Keyword(
            "unit-variance",
            Literal["unit-variance", "arbitrary-variance"],
            "Give each source unit variance, or unit norm.",
            ("unit-variance", "arbitrary-variance"),
        ),
        **describe_fixed(fun_args=None, w_init=None),
        **describe_ignored(whiten_solver="svd"),
    }
    diagnostic_aliases: ClassVar[Mapping[str, str]] = {"mixing_": "loadings"}

    components_: Array
    mixing_: Array

    @property
    def mean_(self) -> Array:
        """The column means, of shape (n_features,)."""
        return self._get_mean()

    def _get_component_request(self) -> ComponentRequest | AtMost:
        return super()._get_component_request() if self.n_components is None else self.n_components

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        if self.whiten == "unit-variance":
            return scores
        scale, info = len(scores) ** -0.5, self.info_
        rescaled = {"components": info.components * scale, "loadings": info.loadings / scale}
        return self._convert_axes(scores, scale * np.eye(scores.shape[1]), **rescaled)


class NMF(FullRankEstimator):
    """Non-negative matrix factorization, as ``sklearn.decomposition.NMF``.

    Every ``init`` starts from NNDSVD. The rows of ``components_`` have unit norm and are ordered by
    their contribution; the original's scale and order are arbitrary.
    """

    method_names = ("nmf",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": "auto"}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "init": Keyword.from_supported(None, "nndsvd", "nndsvda", "nndsvdar", "random"),
        "beta_loss": Keyword.from_supported("frobenius", 2),
        "alpha_W": Keyword.from_supported(0.0),
        "alpha_H": Keyword.from_supported("same", 0.0),
        **describe_ignored(solver="cd", l1_ratio=0.0, verbose=0, shuffle=False),
    }
    diagnostic_aliases: ClassVar[Mapping[str, str]] = {
        "reconstruction_err_": "reconstruction_error"
    }

    components_: Array
    reconstruction_err_: float

    def _get_component_request(self) -> ComponentRequest | AtMost:
        return AtMost() if self.n_components == "auto" else super()._get_component_request()

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        rank, count = scores.shape[1], self.n_components
        count = self.info_.n_features if count in (None, "auto") else count
        if not isinstance(count, Integral) or count == rank:
            return scores
        matrix = np.eye(rank, int(count))
        return self._convert_axes(scores, matrix, components=matrix.T @ self.components_)


def _compute_orthomax_rotation(loadings: Array, weight: float) -> Array:
    """Maximize the orthomax criterion from the identity, by Jennrich's (2001) SVD iteration."""
    rotation, previous = np.eye(loadings.shape[1]), 0.0
    for _ in range(_MAX_ROTATION_ITERATIONS):
        rotated = loadings @ rotation
        gradient = loadings.T @ (rotated * (rotated**2 - weight * np.mean(rotated**2, axis=0)))
        left, values, right = np.linalg.svd(gradient)
        rotation = left @ right
        if values.sum() < previous * (1 + _ROTATION_TOLERANCE):
            break
        previous = values.sum()
    return rotation
