"""The scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from drkit.core.estimators.base import MethodEstimator, check_partial_fit
from drkit.core.estimators.weighted_fit import hide_unsupported_weights
from drkit.numerics import Array, limit_threads


class Reducer(TransformerMixin, MethodEstimator):  # type: ignore[misc]
    """A scikit-learn transformer for any method: ``Reducer("isomap", 2, n_neighbors=20)``.

    Parameters
    ----------
    method : str or Method, default "pca"
        A name from `methods`, or a configured method.
    n_components : int, float, str or DimensionEstimator, optional
        As for `reduce`.
    standardize, missing, categorical, normalization, random_state, n_jobs, progress
        As for `reduce`.
    **params
        The method's own parameters, which ``get_params`` and ``set_params`` treat as the
        estimator's; also ``graph``, ``sample_rows`` and ``target``.

    Attributes
    ----------
    info_ : Info
        The fitted model.
    n_components_ : int
        The number of columns of the scores.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the input columns, if they had any.
    """

    @hide_unsupported_weights
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the method.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, in any format that `reduce` accepts.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
            Labels, numeric targets or a second table.
        sample_weight : array-like of shape (n_samples,), optional
            How often each row counts, for a method with the trait ``weights``.

        Returns
        -------
        self
        """
        self._fit_transform(X, y, sample_weight)
        return self

    @available_if(check_partial_fit)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add a batch of rows. The result is that of one fit to all batches so far.

        It exists only for a method with the trait ``streams``, and not after `fit`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The batch.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
            Labels, numeric targets or a second table.

        Returns
        -------
        self
        """
        self._add_batch(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit the method, and return the scores of the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, in any format that `reduce` accepts.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
            Labels, numeric targets or a second table.
        sample_weight : array-like of shape (n_samples,), optional
            How often each row counts, for a method with the trait ``weights``.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self._fit_transform(X, y, sample_weight)

    def transform(self, X: Any) -> Array:
        """Compute the scores of new rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New rows. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        rows = self._check_new_rows(X)
        with limit_threads(self.n_jobs):
            return self._get_model().transform(rows)

    def inverse_transform(self, X: Any) -> Array:
        """Reconstruct rows, in the original units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            The scores.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            return self._get_model().inverse_transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the score columns: ``dim1``, ``dim2`` and so on.

        Parameters
        ----------
        input_features : array-like of str, optional
            The input names, which must match those of the fit.

        Returns
        -------
        ndarray of object, shape (n_components,)
        """
        # The mixin validates input_features.
        names = ClassNamePrefixFeaturesOutMixin.get_feature_names_out(self, input_features)
        return np.array([f"dim{j + 1}" for j in range(len(names))], object)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
