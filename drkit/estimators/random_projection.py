"""The estimators that stand in for the classes of ``sklearn.random_projection``."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.random_projection import johnson_lindenstrauss_min_dim
from sklearn.utils import check_array

from drkit.core.contract.method import Method
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.errors import InputError, Parameter
from drkit.estimators.compatible import CompatibleEstimator, get_shape
from drkit.estimators.signature import Keyword, describe_ignored
from drkit.numerics import Array, is_sparse, to_dense

__all__ = ["GaussianRandomProjection", "SparseRandomProjection"]

_KEYWORDS = {
    "eps": Keyword(0.1, float, "The distortion of squared distances, for n_components='auto'."),
    **describe_ignored(compute_inverse_components=False),
}


class _RandomProjectionEstimator(CompatibleEstimator):
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": "auto"}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = _KEYWORDS

    components_: Any

    @cached_property
    def inverse_components_(self) -> Array:
        """The pseudoinverse of ``components_``, of shape (n_features, n_components)."""
        return np.asarray(np.linalg.pinv(to_dense(self.components_)))

    def inverse_transform(self, X: Any) -> Array:
        """Return the rows of least norm that have these scores.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_components)
            The scores.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        rows = check_array(X, accept_sparse="csr") @ self.inverse_components_.T
        return self.info_.preprocessing.invert(rows)

    def _configure_method(self, X: Any, y: Any) -> Method:
        self.__dict__.pop("inverse_components_", None)
        self._component_request = self.n_components
        if self.n_components == "auto":
            row_count, feature_count = get_shape(X)
            count = int(johnson_lindenstrauss_min_dim(row_count, eps=self.eps))
            if count > feature_count:
                raise InputError(
                    t"{Parameter('eps', self.eps)} needs {count:,} components for {row_count:,} "
                    t"rows, but X has {feature_count:,} features. Set {Parameter('n_components')}, "
                    t"or raise eps."
                )
            self._component_request = max(count, 1)
        return self._resolve_method()

    def _get_component_request(self) -> ComponentRequest:
        return self._component_request


class GaussianRandomProjection(_RandomProjectionEstimator):
    """Gaussian directions, as ``sklearn.random_projection.GaussianRandomProjection``.

    The weights have the original's distribution, but a seed gives other values.
    """

    method_names = ("random_projection",)
    hidden_fields = ("density",)


class SparseRandomProjection(_RandomProjectionEstimator):
    """Sparse directions, as ``sklearn.random_projection.SparseRandomProjection``.

    Each direction has exactly the expected number of non-zero weights. ``density=1`` is Gaussian.
    """

    method_names = ("random_projection",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": "auto", "density": "auto"}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        **_KEYWORDS,
        "dense_output": Keyword(False, bool, "Return an array also for sparse input."),
    }

    density_: float

    def transform(self, X: Any) -> Any:
        """Compute the scores of new rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            New rows. Named columns are matched by name.

        Returns
        -------
        ndarray or CSR matrix of shape (n_samples, n_components)
            It is sparse if ``X`` is, unless ``dense_output`` is set.
        """
        return self._format_scores(X, super().transform(X))

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Any:
        components = sparse.csr_matrix(self.info_.components)
        self._update_model({"components": components, "density": self.info_.params["density"]})
        return self._format_scores(X, scores)

    def _format_scores(self, X: Any, scores: Array) -> Any:
        return sparse.csr_matrix(scores) if is_sparse(X) and not self.dense_output else scores
