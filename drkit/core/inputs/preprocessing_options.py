"""The keywords that select the preprocessing, as one group."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal, get_args

from drkit.core.contract.component import Component
from drkit.core.inputs.categorical import CategoricalColumns
from drkit.core.inputs.imputation import Missing
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.validation import check_choice
from drkit.errors import InputError, Parameter

type Categorical = Literal["error", "one_hot"]

_CHOICES: dict[str, tuple[Any, ...]] = {
    "standardize": (True, False),
    "missing": get_args(Missing.__value__),
    "categorical": get_args(Categorical.__value__),
    "normalization": (*get_args(NormalizationName.__value__), None),
}


@dataclass(frozen=True)
class PreprocessingOptions:
    """The preprocessing keywords of ``reduce``. They hold nothing that is learned from data."""

    standardize: bool = False
    missing: Missing = "error"
    _: KW_ONLY
    categorical: Categorical = "error"
    normalization: NormalizationName | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                check_choice(Parameter(name), value, choices)

    @property
    def keywords(self) -> dict[str, Any]:
        """The options that differ from their defaults, for ``reduce`` or ``FitOptions``."""
        defaults = {field.name: field.default for field in fields(PreprocessingOptions)}
        return {name: v for name in defaults if (v := getattr(self, name)) != defaults[name]}

    def check_method(self, method: Component) -> None:
        """Raise an InputError for an option that ``method`` cannot honor."""
        if not (method.pairwise or method.get_active_traits().counts):
            return
        for name, value in self.keywords.items():
            option = Parameter(name, value)
            if method.pairwise:
                raise InputError(t"Precomputed input cannot be used with {option}.")
            if name in ("standardize", "normalization"):
                raise InputError(t"{method.name} weights raw counts itself; omit {option}.")

    def resolve_categorical_columns(self, method: Component) -> CategoricalColumns:
        """Return which columns to read as categorical for ``method``."""
        if method.pairwise:
            return ()
        if method.get_active_traits().categorical == "all":
            return "all"
        return "detect" if self.categorical == "one_hot" or takes_level_codes(method) else ()


def takes_level_codes(method: Component) -> bool:
    """Return whether ``method`` receives a column of codes for each categorical column."""
    return method.get_active_traits().categorical != "none" or uses_gower(method)


def uses_gower(method: Component) -> bool:
    """Return whether ``method`` needs numeric columns in units of their range, with NaN kept."""
    return method.row_metric == "gower"
