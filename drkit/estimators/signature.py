"""Derive the constructor and the docstring of an estimator class from the fields of methods."""

import inspect
import operator
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

import numpy as np

from drkit.core.contract.method import Method
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing import Missing
from drkit.core.inputs.preprocessing_options import Categorical
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.errors import InputError


@dataclass(frozen=True)
class Keyword:
    """A parameter of an estimator class."""

    default: Any
    annotation: Any
    description: str
    choices: tuple[Any, ...] | None = None  #: the only supported values
    has_effect: bool = True

    @classmethod
    def from_ignored(cls, default: Any) -> Keyword:
        """Describe a keyword that steers only the original's solver, memory use or logging."""
        return cls(default, Any, "Accepted for compatibility; it has no effect.", None, False)

    @classmethod
    def from_supported(cls, *choices: Any) -> Keyword:
        """Describe a keyword of which only ``choices`` are supported. The first is the default."""
        description = f"Accepted for compatibility, as {_format_choices(choices)}."
        return cls(choices[0], Any, description, choices, False)

    def check_value(self, class_name: str, name: str, value: Any) -> None:
        """Raise an InputError if ``value`` is not among the choices."""
        if self.choices and not any(is_same_value(value, choice) for choice in self.choices):
            raise InputError(
                f"drkit's {class_name} does not implement {name}="
                f"{textwrap.shorten(repr(value), 60)}; it supports {_format_choices(self.choices)}."
            )


COMMON_KEYWORDS = {
    "n_components": Keyword(
        None, ComponentRequest, "A count, a variance ratio, or the name of a dimension estimator."
    ),
    "standardize": Keyword(False, bool, "Scale each column to mean 0 and variance 1."),
    "missing": Keyword("error", Missing, "Reject missing values, or fill them by column."),
    "categorical": Keyword("error", Categorical, "Reject categorical columns, or encode them."),
    "normalization": Keyword(None, NormalizationName | None, "Normalize each row of counts."),
    "random_state": Keyword(0, Any, "The seed: an int, a Generator, a RandomState or None."),
    "n_jobs": Keyword(None, int | None, "The number of threads. None or -1 uses every core."),
    "progress": Keyword("auto", bool | Literal["auto"], "Show progress bars on stderr."),
}


def describe_ignored(**defaults: Any) -> dict[str, Keyword]:
    """Describe keywords that have no effect, given their defaults."""
    return {name: Keyword.from_ignored(default) for name, default in defaults.items()}


def describe_fixed(**defaults: Any) -> dict[str, Keyword]:
    """Describe keywords of which only the default is supported."""
    return {name: Keyword.from_supported(default) for name, default in defaults.items()}


def describe_fields(methods: Sequence[type[Method]]) -> dict[str, Keyword]:
    """Describe the fields of the methods. Of two with one name, the first is used."""
    keywords: dict[str, Keyword] = {}
    for method in methods:
        for name, field in method.model_fields.items():
            default = field.get_default(call_default_factory=True, validated_data={})
            default = inspect.Parameter.empty if field.is_required() else default
            keywords.setdefault(name, Keyword(default, field.annotation, field.description or ""))
    return keywords


def is_same_value(value: Any, reference: Any) -> bool:
    """Return whether a parameter, which may be an array, equals a scalar or a tuple."""
    if isinstance(value, tuple) and isinstance(reference, tuple):
        return len(value) == len(reference) and all(
            map(is_same_value, value, reference, strict=True)
        )
    return value is reference or (np.isscalar(value) and bool(value == reference))


def build_constructor(
    class_name: str, keywords: Mapping[str, Keyword], positional: Sequence[str]
) -> Callable[..., None]:
    """Build an ``__init__`` that stores each keyword unchanged, as scikit-learn requires."""
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD
            if name in positional
            else inspect.Parameter.KEYWORD_ONLY,
            default=keywords[name].default,
            annotation=_simplify_annotation(keywords[name].annotation),
        )
        for name in dict.fromkeys([*positional, *keywords])
    ]
    signature = inspect.Signature(
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD), *parameters]
    )
    defaults = {name: keyword.default for name, keyword in keywords.items()}

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            arguments = signature.bind(self, *args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{class_name}(): {error}") from None
        del arguments["self"]
        vars(self).update(defaults | arguments)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    __init__.__qualname__ = f"{class_name}.__init__"
    return __init__


def build_docstring(introduction: str, constructor: Any, keywords: Mapping[str, Keyword]) -> str:
    """Append a numpydoc section on the parameters of ``constructor`` to ``introduction``."""
    lines = [inspect.cleandoc(introduction), "", "Parameters", "----------"]
    for name, parameter in list(inspect.signature(constructor).parameters.items())[1:]:
        is_required = parameter.default is parameter.empty
        default = "" if is_required else f", default {parameter.default!r}"
        lines.append(f"{name} : {inspect.formatannotation(parameter.annotation)}{default}")
        lines += [f"    {line}" for line in textwrap.wrap(keywords[name].description, 92)]
    return "\n".join(lines)


def _simplify_annotation(annotation: Any) -> Any:
    """Expand the aliases in a type, and remove pydantic's constraints."""
    if isinstance(annotation, TypeAliasType):
        return _simplify_annotation(annotation.__value__)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _simplify_annotation(arguments[0])
    if origin is Union:
        return reduce(operator.or_, map(_simplify_annotation, arguments))
    if origin is Literal:  # It may hold the alias of another Literal.
        return Literal[*map(_simplify_annotation, arguments)]
    if origin is tuple:
        return origin[*map(_simplify_annotation, arguments)]
    return np.ndarray if origin in (np.ndarray, np.typing.NDArray) else annotation


def _format_choices(choices: Sequence[Any]) -> str:
    return " or ".join(map(repr, choices))
