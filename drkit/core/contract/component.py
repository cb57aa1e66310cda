"""What every plugin class has: a name, validated parameters, and traits."""

import difflib
import inspect
from dataclasses import dataclass
from string.templatelib import Template
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pydantic

from drkit.errors import InputError, Parameter, format_list
from drkit.numerics import Metric

# Keywords of ``reduce`` that an unknown parameter may be a misspelling of.
_COMMON_KEYWORDS = (
    "n_components",
    "standardize",
    "categorical",
    "normalization",
    "random_state",
    "sample_weight",
)
# The similarity from which two words are spellings of one: one wrong letter in five, or two swapped
# letters in four. Checked against the keywords of the transformers of scikit-learn and umap-learn.
_MIN_SIMILARITY = 0.75


@dataclass(frozen=True, kw_only=True)
class Traits:
    """The input that a method accepts and the properties that it guarantees.

    The core and the conformance kit act on traits, never on a method's name.

    Attributes
    ----------
    y : {"none", "labels", "numeric", "view"}, default "none"
        What the method reads from ``y``: nothing, class labels, numeric targets (labels are
        one-hot encoded), or a second table of the same rows.
    needs_y : bool, default False
        ``y`` is required, not optional.
    unlabelled : bool, default False
        The method also learns from unlabeled rows. Otherwise the core excludes them from the fit
        and transforms them afterward.
    discriminant : bool, default False
        ``n_components`` defaults to ``n_classes - 1``.
    linear : bool, default False
        The scores are an affine function of the features. ``task.X`` may then be the user's own
        array, so the mapping must not store it.
    variances : bool, default False
        ``n_components`` may be a variance ratio, which the method reads from
        ``task.variance_ratio``.
    max_components : int or None, default None
        The largest supported ``n_components``.
    overcomplete : bool, default False
        ``n_components`` may exceed the row and column counts, because the axes do not depend on
        the data.
    sparse : bool, default False
        The method accepts a CSR array. Otherwise the core converts sparse input to dense.
    precomputed : bool, default False
        The method can work from precomputed distances or a precomputed kernel.
    missing : bool, default False
        The method models NaN itself.
    non_negative : bool, default False
        The method needs non-negative data. The core rejects negative values and never centers.
    counts : bool, default False
        The method takes raw counts and weights them itself, so the core rejects ``standardize``
        and ``normalization``.
    categorical : {"none", "mixed", "all"}, default "none"
        Which columns the method receives as level codes, which ``task.levels`` names: none, those
        that are not numeric, or every column.
    distinct_rows : bool, default False
        The core removes duplicate rows before the fit, and copies the scores to them afterward.
    graph : bool, default False
        The method works from ``task.knn_graph``, and so accepts ``graph=``.
    needs_connected : bool, default False
        A disconnected neighbor graph is reported in a note.
    shift_invariant : bool, default False
        Translating X does not change the result, so the core may move X near the origin.
    unit_free : bool, default False
        Rescaling individual columns does not change the result.
    iterative : bool, default False
        Round-off can lead to a different result of the same quality.
    streams : bool, default False
        The method can fit from ``task.moments()`` alone, and does so when ``task.streamed``.
    weights : bool, default False
        The method accepts ``sample_weight``, as ``task.weights``. An integer weight equals
        repeating the row.
    view_only : bool, default False
        The embedding is for visualization, and is unsuitable as features for another model.
    cost : {"n", "n log n", "n^2", "n^3"}, default "n"
        How the time grows with the row count, under the default parameters.
    reference : str, default ""
        The publication that defines the method.
    """

    y: Literal["none", "labels", "numeric", "view"] = "none"
    needs_y: bool = False
    unlabelled: bool = False
    discriminant: bool = False

    linear: bool = False
    variances: bool = False
    max_components: int | None = None
    overcomplete: bool = False

    sparse: bool = False
    precomputed: bool = False
    missing: bool = False
    non_negative: bool = False
    counts: bool = False
    categorical: Literal["none", "mixed", "all"] = "none"
    distinct_rows: bool = False

    graph: bool = False
    needs_connected: bool = False

    shift_invariant: bool = False
    unit_free: bool = False
    iterative: bool = False
    streams: bool = False
    weights: bool = False

    view_only: bool = False
    cost: Literal["n", "n log n", "n^2", "n^3"] = "n"
    reference: str = ""


class Component(pydantic.BaseModel):
    """A named, frozen set of parameters: a method, a dimension estimator or a measure.

    Each pydantic field is a parameter. An unknown name or an invalid value raises `InputError`.

    Attributes
    ----------
    name : str
        The registered name.
    aliases : tuple of str
        Other names that select the class.
    traits : Traits
        The traits under the default parameters.
    """

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    traits: ClassVar[Traits] = Traits()

    def __init__(self, /, **params: Any) -> None:
        values = {key: v.item() if isinstance(v, np.generic) else v for key, v in params.items()}
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise InputError(_format_validation_error(type(self), error)) from None

    @classmethod
    def get_summary(cls) -> str:
        """Return the first line of the class's docstring."""
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    def get_active_traits(self) -> Traits:
        """Return the traits under these parameters. Override it if a parameter changes a trait.

        Returns
        -------
        Traits
        """
        return self.traits

    @property
    def pairwise(self) -> Literal["distances", "kernel"] | None:
        """What a precomputed X holds: ``"distances"`` or ``"kernel"``; None for features."""
        return None

    @property
    def row_metric(self) -> Metric:
        """The metric of neighbor searches among the rows of X."""
        return "euclidean"

    @property
    def needs_exact_neighbors(self) -> bool:
        """Whether ``task.knn_graph`` must be exact at every size."""
        return False

    @property
    def requested_neighbor_count(self) -> int | None:
        """The largest k passed to ``task.knn_graph``, if the parameters determine it.

        ``compare`` sizes the one search that all methods of a fold share by it.
        """
        return None

    def with_params(self, **params: Any) -> Self:
        """Return a copy with some parameters changed.

        Parameters
        ----------
        **params
            The new values. Parameters that were never set remain defaults, which `Task.limit`
            may adapt to the data.

        Returns
        -------
        Self
        """
        if not params:
            return self
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | params)


def _is_misspelling(keyword: str, name: str) -> bool:
    """Whether ``keyword`` has the words of ``name``, up to typing errors, case and underscores.

    Another word changes the meaning: ``n_init`` is not ``init``, nor ``l1_ratio`` ``mn_ratio``.
    """
    keyword = keyword.lower()
    if keyword.replace("_", "") == name.replace("_", ""):
        return True
    if name.startswith("n_") and name.endswith("s") and not keyword.startswith("n_"):
        keyword = "n_" + keyword.removeprefix("num_")  # A plural alone is a count too.
    words, expected = keyword.split("_"), name.split("_")
    return len(words) == len(expected) and all(map(_is_same_word, words, expected, strict=True))


def _is_same_word(keyword: str, word: str) -> bool:
    # Another first letter makes another word, as in "rtol" and "tol".
    is_comparable = keyword[:1] == word[:1] and abs(len(keyword) - len(word)) <= 1
    return is_comparable and difflib.SequenceMatcher(None, keyword, word).ratio() >= _MIN_SIMILARITY


def _format_validation_error(
    component: type[Component], error: pydantic.ValidationError
) -> str | Template:
    first = error.errors()[0]
    field = str(first["loc"][0]) if first["loc"] else ""
    if first["type"] == "extra_forbidden":
        valid = list(component.model_fields)
        hint: str | Template = f"It takes {format_list(valid, 20) or 'none'}."
        matches = [name for name in (*valid, *_COMMON_KEYWORDS) if _is_misspelling(field, name)]
        for name in difflib.get_close_matches(field.lower(), matches, n=1, cutoff=0):
            hint = t"Did you mean '{name if name in valid else Parameter(name)}'?"
        return t"{component.name} has no parameter {field!r}. {hint}"
    if first["type"] == "missing":
        return f"{component.name} needs the parameter {field!r}."
    # A union reports one failure for each of its members.
    reasons = dict.fromkeys(
        problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        for problem in error.errors()
        if problem["loc"][:1] == first["loc"][:1]
    )
    subject = f"{field}={first['input']!r} is" if field else "These parameters are"
    return f"{subject} not valid for {component.name}: {', or '.join(reasons).rstrip('.')}."
