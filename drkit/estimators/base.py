"""The base classes of the estimators whose parameters are derived from the fields of a method."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from drkit.core.contract.method import Method
from drkit.core.estimators import Classifier, Reducer
from drkit.core.inputs.targets import TargetKind
from drkit.core.model.rules import Rule
from drkit.core.registry.discovery import get_registry
from drkit.estimators import signature
from drkit.estimators.signature import COMMON_KEYWORDS, Keyword
from drkit.numerics import Array


class DerivedEstimator(Reducer):
    """A `Reducer` for one method, with a named parameter for each of the method's fields.

    A subclass that sets ``method_names`` gets a constructor and the parameter section of its
    docstring. Each diagnostic of the fit is an attribute, with an underscore appended.
    """

    #: The registered methods whose fields are parameters. The first one is fitted by default.
    method_names: ClassVar[tuple[str, ...]]
    #: The parameters that may be passed by position.
    positional_names: ClassVar[tuple[str, ...]] = ("n_components",)
    #: The defaults that differ from those of the fields and of `reduce`.
    default_overrides: ClassVar[Mapping[str, Any]] = {}
    #: The parameters that are not fields. One replaces a field of the same name.
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {}
    #: The fields that are not parameters, because `_translate_keywords` sets them.
    hidden_fields: ClassVar[tuple[str, ...]] = ()
    #: Whether ``categorical`` and ``normalization`` are parameters.
    has_encoding_keywords: ClassVar[bool] = True

    embedding_: Array  #: the training scores, unless the method is linear

    _field_defaults: ClassVar[Mapping[str, Any]]
    _params: Mapping[str, Any] = {}  # type: ignore[assignment]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "method_names" not in vars(cls):
            return
        methods = [get_registry().methods[name] for name in cls.method_names]
        fields = {
            name: keyword
            for name, keyword in signature.describe_fields(methods).items()
            if name not in cls.hidden_fields and name not in cls.extra_keywords
        }
        cls._field_defaults = {name: keyword.default for name, keyword in fields.items()}
        keywords = {**fields, **COMMON_KEYWORDS, **cls.extra_keywords}
        if not cls.has_encoding_keywords:
            del keywords["categorical"], keywords["normalization"]
        for name, default in cls.default_overrides.items():
            keywords[name] = replace(keywords[name], default=default)
        constructor = signature.build_constructor(cls.__name__, keywords, cls.positional_names)
        cls.__init__ = constructor  # type: ignore[method-assign]
        introduction = cls.__doc__ or methods[0].__doc__ or ""
        cls.__doc__ = signature.build_docstring(introduction, constructor, keywords)

    @property
    def n_iter_(self) -> int:
        """The iterations of an iterative method. A closed form counts as 1, as in scikit-learn."""
        return max(int(self.info_.n_iter), 1)

    def set_params(self, **params: Any) -> Self:
        BaseEstimator.set_params(self, **params)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the score columns: ``pca0``, ``pca1`` and so on, for `PCA`.

        Parameters
        ----------
        input_features : array-like of str, optional
            The input names, which must match those of the fit.

        Returns
        -------
        ndarray of object, shape (n_components,)
        """
        names: Array = ClassNamePrefixFeaturesOutMixin.get_feature_names_out(self, input_features)
        return names

    def _resolve_method(self) -> Method:
        for name, keyword in self.extra_keywords.items():
            keyword.check_value(type(self).__name__, name, getattr(self, name))
        # A default is not passed, so that the method may adapt it to the data.
        params = {
            name: getattr(self, name)
            for name, default in self._field_defaults.items()
            if not signature.is_same_value(getattr(self, name), default)
        }
        method_name, params = self._translate_keywords(params)
        return get_registry().methods[method_name](**params)

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """Return the method's name and parameters, given the fields that are not at a default."""
        return self.method_names[0], params

    def _get_target_kind(self) -> TargetKind:
        """As in scikit-learn, a class that takes labels never questions them."""
        return "labels" if self._resolve_traits().y == "labels" else "auto"

    def _get_display_name(self) -> str:
        return type(self).__name__

    def _fit_validated_input(self, X: Any, y: Any, sample_weight: Any) -> Array:
        method = self._configure_method(X, y)
        traits = method.get_active_traits()
        if y is None:
            self._check_y_is_optional(X, traits)
        scores = self._call_reduce(X, None if traits.y == "none" else y, method, sample_weight)
        if not traits.linear:
            self.__dict__["embedding_"] = scores
        return scores

    def _configure_method(self, X: Any, y: Any) -> Method:
        """Return the method to fit, with any parameter that depends on the data."""
        return self._resolve_method()

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            check_is_fitted(self)
            if not hasattr(type(self), name) and name != "feature_names_in_":
                diagnostics = self._get_model().diagnostics
                if name[:-1] in diagnostics:
                    return diagnostics[name[:-1]]
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if (
            name.endswith("_")
            and "info_" in vars(self)
            and name[:-1] in self._get_model().diagnostics
        ):
            raise AttributeError(f"{name} is read-only, because transform would not follow it.")
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        diagnostics = self._get_model().diagnostics if "info_" in vars(self) else ()
        return sorted({*super().__dir__(), *(f"{name}_" for name in diagnostics)})


class DerivedClassifier(DerivedEstimator, Classifier):
    """The estimator of a discriminant, which is both a transformer and a classifier."""

    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "rule": Keyword("auto", Rule, "How the scores are classified, as for `Info.predict`.")
    }

    partial_fit = vars(Classifier)["partial_fit"]

    def _fit_transform(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        return super()._fit_transform(X, self._check_labels(X, y), sample_weight)
