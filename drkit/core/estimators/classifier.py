"""The scikit-learn classifier."""

from collections.abc import Callable
from typing import Any, Literal, Self

from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if

from drkit.core.contract.method import Method
from drkit.core.estimators.base import Y_REQUIRED, MethodEstimator, check_partial_fit
from drkit.core.estimators.weighted_fit import hide_unsupported_weights
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing import Missing
from drkit.core.inputs.preprocessing_options import Categorical
from drkit.core.inputs.targets import TargetKind, read_labels, resolve_y
from drkit.core.model.info import Info
from drkit.core.model.rules import Rule, check_rule
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.streaming.dispatch import is_blockwise
from drkit.errors import InputError, Parameter
from drkit.numerics import Array, limit_threads


class Classifier(ClassifierMixin, MethodEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that reduces with any method and classifies the scores.

    Parameters
    ----------
    method : str or Method, default "srda"
        A name from `methods`, or a configured method.
    n_components : int, float, str or DimensionEstimator, optional
        As for `reduce`.
    rule : {"auto", "gaussian", "vote", "nearest", "centroid"}, default "auto"
        How the scores are classified, as for `Info.predict`.
    standardize, missing, categorical, normalization, random_state, n_jobs, progress
        As for `reduce`.
    **params
        The method's own parameters, which ``get_params`` and ``set_params`` treat as the
        estimator's; also ``graph`` and ``sample_rows``.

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

    def __init__(
        self,
        method: str | Method = "srda",
        n_components: ComponentRequest = None,
        *,
        rule: Rule = "auto",
        standardize: bool = False,
        missing: Missing = "error",
        categorical: Categorical = "error",
        normalization: NormalizationName | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
        **params: Any,
    ) -> None:
        super().__init__(
            method,
            n_components,
            standardize=standardize,
            missing=missing,
            categorical=categorical,
            normalization=normalization,
            random_state=random_state,
            n_jobs=n_jobs,
            progress=progress,
            **params,
        )
        self.rule = rule

    @hide_unsupported_weights
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the method, and store the training scores with their labels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, in any format that `reduce` accepts.
        y : array-like of shape (n_samples,)
            The labels. None and NaN are unlabeled.
        sample_weight : array-like of shape (n_samples,), optional
            How often each row counts, for a method with the trait ``weights``.

        Returns
        -------
        self
        """
        self._fit_transform(X, self._check_labels(X, y), sample_weight)
        return self

    @available_if(check_partial_fit)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add a batch of rows. The result is that of one fit to all batches so far.

        It exists only for a method with the trait ``streams``, and not after `fit`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The batch.
        y : array-like of shape (n_samples,)
            The labels. None and NaN are unlabeled.
        classes : array-like, optional
            Unused, as any batch may introduce new classes.

        Returns
        -------
        self
        """
        self._add_batch(X, self._check_labels(X, y))
        return self

    @property
    def classes_(self) -> Array | None:
        """The sorted labels, of shape (n_classes,)."""
        return self.info_.classes

    def _get_target_kind(self) -> TargetKind:
        return "labels"

    def _check_labels(self, X: Any, y: Any) -> Any:
        check_rule(self.rule)
        if is_blockwise(X):
            return y
        y = resolve_y(X, y)  # Before column_or_1d, which drops the index of a frame.
        if y is None:
            raise InputError(t"{type(self).__name__} {Y_REQUIRED}")
        if getattr(y, "ndim", 1) == 2:
            y = column_or_1d(y, warn=True)
        labels = read_labels(y)
        if labels.is_continuous or not len(labels.classes):
            raise InputError(t"Unknown label type: {Parameter('y')} is continuous or empty.")
        return y

    def predict(self, X: Any) -> Array:
        """Predict the class of new rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New rows. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._classify_rows(Info.predict, X)

    def predict_proba(self, X: Any) -> Array:
        """Estimate the probability of each class, calibrated on held-out scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New rows. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``.
        """
        return self._classify_rows(Info.predict_proba, X)

    def decision_function(self, X: Any) -> Array:
        """Compute class scores that keep their ranking where probabilities round to 0 or 1.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New rows. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the log odds of ``classes_[1]``. Otherwise, the log probabilities.
        """
        return self._classify_rows(Info.decision_function, X)

    def _classify_rows(self, function: Callable[[Info, Any, Rule], Array], X: Any) -> Array:
        rows = self._check_new_rows(X)
        with limit_threads(self.n_jobs):
            return function(self.info_, rows, self.rule)
