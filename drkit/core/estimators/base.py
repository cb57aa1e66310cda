"""What the scikit-learn estimators share: parameters, fitting and input checks."""

from contextlib import suppress
from functools import cache, cached_property
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from drkit.core.contract.component import Traits
from drkit.core.contract.method import Method
from drkit.core.contract.notes import emit_warnings
from drkit.core.inputs.features import has_named_columns
from drkit.core.inputs.frames import expand_vector_columns
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing import Missing
from drkit.core.inputs.preprocessing_options import Categorical, takes_level_codes
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import TargetKind, resolve_target_kind
from drkit.core.model.info import Info
from drkit.core.pipeline.fit_streaming import build_stream_config, extend_summary, fit_summary
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.pipeline.prepare import FitOptions
from drkit.core.pipeline.reduce import reduce
from drkit.core.registry.discovery import get_registry, resolve_method
from drkit.core.streaming.dispatch import is_blockwise
from drkit.errors import InputError, Parameter
from drkit.numerics import Array, limit_threads

# scikit-learn's estimator checks require this wording.
Y_REQUIRED = t"requires {Parameter('y')} to be passed, but the target y is None."
# The keywords in ``**params`` that belong to `reduce`, and not to the method.
_REDUCE_KEYWORDS = ("graph", "sample_rows", "target")


def check_partial_fit(estimator: MethodEstimator) -> bool:
    """Return True if ``partial_fit`` is available, and otherwise raise an AttributeError."""
    if not estimator._resolve_traits().streams:
        names = ", ".join(name for name, m in get_registry().methods.items() if m.traits.streams)
        name = estimator._get_display_name()
        raise AttributeError(f"{name} cannot be fitted in batches; these can: {names}.")
    if "info_" in vars(estimator) and "_summary" not in vars(estimator):
        raise AttributeError("partial_fit cannot continue fit. Pass every batch to partial_fit.")
    return True


class MethodEstimator(BaseEstimator):  # type: ignore[misc]
    """The keywords of `reduce` as estimator parameters, along with those of the method."""

    # The values for a subclass that does not have these parameters.
    categorical: Categorical = "error"
    normalization: NormalizationName | None = None

    def __init__(
        self,
        method: str | Method = "pca",
        n_components: ComponentRequest = None,
        *,
        standardize: bool = False,
        missing: Missing = "error",
        categorical: Categorical = "error",
        normalization: NormalizationName | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
        **params: Any,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.standardize = standardize
        self.missing = missing
        self.categorical = categorical
        self.normalization = normalization
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
        self._params = params

    @classmethod
    @cache
    def _get_param_names(cls) -> Any:
        return super()._get_param_names()  # Reading the signature takes a tenth of a small fit.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep=False), **self._params}

    def set_params(self, **params: Any) -> Self:
        names = self._get_param_names()
        self._params = self._params | {key: v for key, v in params.items() if key not in names}
        super().set_params(**{key: value for key, value in params.items() if key in names})
        return self

    def _fit_transform(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        X = self._check_input(X)
        if isinstance(X, np.ndarray) and X.shape[1] == 1 and self._resolve_traits().counts:
            # scikit-learn's estimator checks require the last words.
            raise InputError(f"{self._get_display_name()} needs 2 columns; got n_features=1.")
        return self._fit_validated_input(X, y, sample_weight)

    def _fit_validated_input(self, X: Any, y: Any, sample_weight: Any) -> Array:
        """Fit to validated input, and return the scores."""
        if y is None:
            self._check_y_is_optional(X, self._resolve_traits())
        return self._call_reduce(X, y, self.method, sample_weight)

    def _takes_weights(self) -> bool:
        return self._resolve_traits().weights

    def _reads_categories(self) -> bool:
        method = self._try_resolve_method()
        return self.categorical == "one_hot" or (method is not None and takes_level_codes(method))

    def _check_y_is_optional(self, X: Any, traits: Traits) -> None:
        if traits.needs_y and not isinstance(X, Table):
            raise InputError(t"{self._get_display_name()} {Y_REQUIRED}")

    def _call_reduce(self, X: Any, y: Any, method: str | Method, sample_weight: Any) -> Array:
        options = self._build_options()
        params: dict[str, Any] = {**self._params, "target": options.target}
        scores, self.info_ = reduce(
            X,
            method,
            self._get_component_request(),
            y=y,
            standardize=options.standardize,
            missing=self.missing,
            categorical=self.categorical,
            normalization=self.normalization,
            sample_weight=sample_weight,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            progress=self.progress,
            **params,
        )
        self.__dict__.pop("_summary", None)
        self._record_features(self.info_.n_features, self.info_.feature_names)
        return scores

    def _get_component_request(self) -> Any:
        """Return the ``n_components`` to pass to `reduce`."""
        return self.n_components

    def _get_model(self) -> Info:
        """Return the model that computes the estimator's scores."""
        return self.info_

    def _get_display_name(self) -> str:
        return str(self.method)

    def _add_batch(self, X: Any, y: Any) -> None:
        summary = vars(self).get("_summary")
        rows = self._check_input(X) if summary is None else self._check_new_rows(X)
        method, options = self._resolve_method(), self._build_options()
        config = build_stream_config(method, options, self._params.get("sample_rows"))
        with limit_threads(self.n_jobs):
            self._summary = extend_summary(summary, config, rows, y)
        self.__dict__.pop("info_", None)
        self._record_features(len(self._summary.statistics.mean), self._summary.feature_names)

    @cached_property
    def info_(self) -> Info:
        """The fitted model. After ``partial_fit`` it is solved at first use, not at each batch."""
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            method, options = self._resolve_method(), self._build_options()
            info = fit_summary(self._summary, method, self._get_component_request(), options)[1]
        emit_warnings(info.notes)
        return info

    @property
    def n_components_(self) -> int:
        return self._get_model().n_components

    def _record_features(self, n_features: int, names: tuple[str, ...] | None) -> None:
        self.n_features_in_ = n_features
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, object)

    def _build_options(self) -> FitOptions:
        target = resolve_target_kind(self._get_target_kind(), None)
        return FitOptions(
            self.standardize,
            self.missing,
            self.random_state,
            self.progress,
            target=target,
            categorical=self.categorical,
            normalization=self.normalization,
        )

    def _get_target_kind(self) -> TargetKind:
        """Return the ``target`` to pass to `reduce`."""
        target: TargetKind = self._params.get("target", "auto")
        return target

    def _check_new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        rows = self._check_input(X)
        has_names = has_named_columns(rows) or is_blockwise(rows)
        if not has_names and rows.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return rows

    def _resolve_method(self) -> Method:
        params = {k: v for k, v in self._params.items() if k not in _REDUCE_KEYWORDS}
        return resolve_method(self.method, params, second_view=True)

    def _try_resolve_method(self) -> Method | None:
        """Return the configured method, or None if it is invalid, which ``fit`` will report."""
        with suppress(InputError):
            return self._resolve_method()
        return None

    def _resolve_traits(self) -> Traits:
        method = self._try_resolve_method()
        return method.get_active_traits() if method else Traits()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        method, traits = self._try_resolve_method(), self._resolve_traits()
        pairwise = method.pairwise if method else None
        tags.input_tags.pairwise = pairwise is not None
        tags.input_tags.sparse = pairwise is None
        has_only_levels = traits.categorical == "all"
        tags.input_tags.allow_nan = traits.missing or has_only_levels or self.missing != "error"
        tags.input_tags.categorical = has_only_levels
        tags.input_tags.string = self._reads_categories()
        needs_counts = self.normalization not in (None, "l2")
        tags.input_tags.positive_only = (
            traits.non_negative or needs_counts or pairwise == "distances"
        )
        tags.target_tags.required |= traits.needs_y
        return tags

    def _check_input(self, X: Any) -> Any:
        """Validate arrays with scikit-learn's check, whose messages its users and tools expect."""
        X = expand_vector_columns(X)
        if has_named_columns(X) or is_blockwise(X):
            return X
        if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
            return X  # The check would pass, at a tenth of a small fit's time.
        dtype: Any = "numeric"
        if self._reads_categories():  # NumPy would convert the numbers of a mixed list to text.
            dtype = object if isinstance(X, list | tuple) else None
        try:
            return check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite=False)
        except ValueError as error:
            raise InputError(str(error)) from error
