"""Conversion of y to class codes or numeric targets."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from drkit.core.contract.component import Component
from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.inputs.annotated import convert_anndata, is_anndata, resolve_obs_column
from drkit.core.inputs.features import read_features
from drkit.core.inputs.table import Table
from drkit.errors import InputError, Parameter
from drkit.numerics import Array, is_sparse, to_dense

type ColumnKind = Literal["labels", "numeric"]
type TargetKind = Literal["auto", "labels", "numeric"]

# Distinct non-integer values above which y is continuous at any row count. A heuristic that
# still admits labels such as doses of 0.5 and 1.5.
MAX_FLOAT_CLASSES = 20
# Heuristic: up to this many ordered levels, such as doses or ratings, are commonly used as classes.
MAX_ORDINAL_CLASSES = 10
# Heuristic counts of distinct integers. A rating scale has up to 7; counts from 0 have 5 or more.
_MAX_RATING_LEVELS, _MIN_COUNT_LEVELS = 7, 5
# Up to the first, integers are never conclusively measurements. Above the second, class numbers
# of unequal frequency cannot be told from a score such as a percentage.
_MAX_PLAIN_CLASSES, _MAX_ENUMERATED_CLASSES = 20, 70
# Heuristic: measurements have a larger fraction of distinct values that occur once.
_MAX_SINGLETON_FRACTION = 0.2
# Frequencies were sorted on purpose if sampling noise is less likely than this to keep their order.
# Chosen by simulation: no sample of geometric, Poisson or Zipf counts fell below it.
_MAX_SORTED_PROBABILITY = 1e-3

# Counts rise to their mode if its root exceeds the first one's by this much: three standard errors.
_MIN_ROOT_RISE = 3 * math.sqrt(0.5)
# Heuristic: beside a value with this many rows, a measurement rarely skips one by chance.
_MIN_POPULATED_ROWS = 5
# The lowest of a random selection of class numbers exceeds this many mean steps in under 1%.
_MAX_LEADING_STEPS = 5

_Y = Parameter("y")
_Y_DESCRIPTIONS = {
    "labels": "class labels",
    "numeric": "numeric targets or class labels",
    "view": "a second table that describes the same rows",
}


@dataclass(frozen=True, eq=False)
class Labels:
    """Integer-encoded labels."""

    codes: Array  #: each row's index in ``classes``, or -1 if it is unlabeled
    classes: Array  #: sorted
    is_categorical: bool = False  #: whether the input's dtype or ``target`` declared them as labels

    def decode_values(self) -> Array:
        """Return each row's label, or None if it is unlabeled."""
        classes = self.classes
        if (self.codes < 0).any():
            classes = np.append(classes.astype(object), np.array([None]))
        return classes.take(self.codes)

    @property
    def has_fractions(self) -> bool:
        return self.classes.dtype.kind == "f" and bool(np.any(self.classes % 1))

    @property
    def is_continuous(self) -> bool:
        """Whether the values are measurements and not all integers, so no classifier takes them."""
        return self.has_fractions and infer_column_kind(self, "labels") == "numeric"


def infer_column_kind(labels: Labels, fallback: ColumnKind | None = None) -> ColumnKind:
    """Decide whether a column holds class labels or numbers.

    Where both readings are plausible, return ``fallback``, or raise an InputError without one.
    """
    values = labels.classes
    if labels.is_categorical or values.dtype.kind not in "iuf" or not len(values):
        return "labels"
    counts = np.bincount(labels.codes[labels.codes >= 0], minlength=len(values))
    classify = _classify_fractions if labels.has_fractions else _classify_integers
    if kind := classify(values.astype(np.float64), counts) or fallback:
        return kind
    raise InputError(
        t"{_Y} has {len(values):,} distinct values from {values[0]:g} to {values[-1]:g}, which may "
        t"be class labels or measurements. Pass {Parameter('target', 'labels')} to classify, or "
        t"{Parameter('target', 'numeric')} to regress."
    )


def _classify_fractions(values: Array, counts: Array) -> ColumnKind | None:
    if len(values) > min(MAX_FLOAT_CLASSES, counts.sum() / 2):
        return "numeric"
    return "labels" if len(values) <= 2 or np.ptp(counts) == 0 else None


def _classify_integers(values: Array, counts: Array) -> ColumnKind | None:
    """Classify by the histogram: that of measurements is smooth, and thins out at its ends."""
    level_count = len(values)
    if level_count < (_MIN_COUNT_LEVELS if values[0] == 0 else _MAX_RATING_LEVELS + 1):
        return "labels"
    if is_balanced(counts):
        return "labels"
    value_range = values[-1] - values[0] + 1
    is_enumeration = values[0] in (-1, 0, 1) and value_range < 2 * level_count
    if is_enumeration and value_range == level_count and _is_sorted_by_frequency(counts):
        return "labels"
    is_smooth, has_lower_tail, has_upper_tail = _describe_histogram(counts)
    if values[0] == 0 and level_count > _MAX_RATING_LEVELS and counts[0] > 2 * counts[1]:
        is_smooth |= _describe_histogram(counts[1:])[0]  # Counts often have an excess of zeros.
    if level_count <= _MAX_PLAIN_CLASSES:
        is_plausible_measurement = is_smooth and (has_upper_tail or not is_enumeration)
        return None if is_plausible_measurement else "labels"
    has_singletons = np.mean(counts == 1) > _MAX_SINGLETON_FRACTION
    if is_smooth and has_lower_tail and has_upper_tail:
        return "numeric"
    # A small sample of class numbers has singletons and gaps too.
    is_short_enumeration = is_enumeration and value_range <= _MAX_ENUMERATED_CLASSES
    if has_singletons and value_range > level_count and not is_short_enumeration:
        return "numeric"
    if not is_enumeration:
        # Subjects are often numbered from 101 or 1001.
        return "numeric" if is_smooth and values[0] % 100 != 1 else None
    is_skewed = is_smooth and (has_lower_tail or has_upper_tail)
    is_ambiguous = is_skewed or has_singletons or level_count > _MAX_ENUMERATED_CLASSES
    return None if is_ambiguous else "labels"


def _is_sorted_by_frequency(counts: Array) -> bool:
    """Return whether the counts fall more regularly than those of a falling distribution would.

    Corpora and clusterings number their classes by size. In a sample of measurements, neighboring
    values of similar probability are often out of order.
    """
    decrements = -np.diff(counts)
    if decrements.min() < 0:
        return False
    # The difference of two Poisson counts is about normal, with their sum as its variance.
    z_scores = (decrements + 0.5) / np.sqrt(counts[:-1] + counts[1:])
    return math.prod(math.erfc(-z / math.sqrt(2)) / 2 for z in z_scores) < _MAX_SORTED_PROBABILITY


def _describe_histogram(counts: Array) -> tuple[bool, bool, bool]:
    """Return whether it is unimodal up to sampling noise, and whether each end is a thin tail."""
    # The root of a Poisson count has a standard deviation of 0.5, so noise adds 0.56 to the total
    # variation for each step.
    roots = np.sqrt(counts)
    excess_variation = np.abs(np.diff(roots)).sum() - (2 * roots.max() - roots[0] - roots[-1])
    # A tail is a fifth of the values with under half the root (a quarter of the frequency) of
    # the most frequent fifth, and three standard errors below it.
    fifths = np.sqrt([part.mean() for part in np.array_split(counts, 5)])
    standard_error = np.sqrt(0.5 / (len(counts) // 5))
    is_tail = fifths.max() - fifths > max(fifths.max() / 2, 3 * standard_error)
    return bool(excess_variation <= 0.8 * len(counts)), bool(is_tail[0]), bool(is_tail[-1])


def may_be_class_numbers(labels: Labels) -> bool:
    """Return whether a method that takes only labels accepts these values without a declaration.

    Choosing such a method resolves one ambiguity: a sample of small class numbers has the histogram
    of a count whose frequencies fall from 0. It resolves no other.
    """
    if infer_column_kind(labels, "numeric") == "labels":
        return True
    values = labels.classes.astype(np.float64)
    if labels.has_fractions or values[0] < -1 or values[-1] > _MAX_ENUMERATED_CLASSES:
        return False
    counts = np.bincount(labels.codes[labels.codes >= 0])
    steps = np.diff(values)
    if np.ptp(steps) and counts.min() >= _MIN_POPULATED_ROWS:
        return True  # A selection of classes: measurements leave gaps only where they are rare.
    if values[0] > 1 + _MAX_LEADING_STEPS * steps.mean():
        return False
    has_rise = np.sqrt(counts.max()) - np.sqrt(counts[0]) > _MIN_ROOT_RISE
    return not (has_rise and counts.max() > 2 * counts[0] and _describe_histogram(counts)[0])


def is_balanced(counts: Array) -> bool:
    """Return whether the class sizes are those of a balanced design, up to one row."""
    return bool(counts.min() > 1 and np.ptp(counts) <= (counts.min() > 4))


def resolve_y(X: Any, y: Any) -> Any:
    """Return ``y``, the column of an AnnData's ``obs`` that it names, or a Table's labels.

    Rejects a reordered index.
    """
    check_row_alignment(X, y)
    return X.y if y is None and isinstance(X, Table) else resolve_obs_column(X, y)


def has_categorical_dtype(column: Any) -> bool:
    """Return whether ``column`` is a pandas or polars categorical."""
    return "categor" in type(getattr(column, "dtype", None)).__name__.lower()


def read_labels(y: Any, n_rows: int | None = None, name: str = "y") -> Labels:
    """Encode labels of any type. None and NaN are unlabeled; -1 is a label.

    Errors refer to the parameter ``name``.
    """
    values, parameter = _convert_to_array(y), Parameter(name)
    if values.ndim != 1:
        raise InputError(t"{parameter} must hold one label per row; got shape {values.shape}.")
    check_length(len(values), n_rows or len(values), name)
    is_categorical = has_categorical_dtype(y)
    if values.dtype != object:
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise InputError(t"{parameter} has infinite values (inf).")
        codes, is_labeled = np.full(len(values), -1, np.intp), values == values
        classes, codes[is_labeled] = np.unique(values[is_labeled], return_inverse=True)
        return Labels(codes, classes, is_categorical)
    try:
        distinct = [label for label in dict.fromkeys(values) if not _is_missing(label)]
    except TypeError as error:
        raise InputError(t"{parameter} must hold one hashable label per row: {error}.") from error
    classes = _sort_classes(distinct)
    codes_by_label = {label: code for code, label in enumerate(classes.tolist())}
    codes = np.array([codes_by_label.get(label, -1) for label in values], np.intp)
    return Labels(codes, classes, is_categorical)


def resolve_target_kind(target: TargetKind, y: Any) -> TargetKind:
    """Validate ``target``. A categorical ``y`` implies labels, also after a split into blocks."""
    if target not in ("auto", "labels", "numeric"):
        options = "'auto', 'labels' or 'numeric'"
        raise InputError(t"{Parameter('target')} must be {options}; got {target!r}.")
    return "labels" if target == "auto" and has_categorical_dtype(y) else target


def read_targets(
    y: Any, n_rows: int, method: Component, target: TargetKind = "auto"
) -> tuple[Labels | None, Array | None]:
    """Return ``y`` as labels if it holds classes, and as numbers if the method takes numbers."""
    traits = method.get_active_traits()
    if y is None:
        if traits.needs_y:
            raise InputError(t"{method.name} needs {_Y}: {_Y_DESCRIPTIONS[traits.y]}.")
        return None, None
    if traits.y == "labels":
        if target == "numeric":
            option = Parameter("target", target)
            raise InputError(t"{method.name} takes only class labels, so it cannot use {option}.")
        labels = read_labels(y, n_rows)
        _check_classes(labels, method)
        return replace(labels, is_categorical=labels.is_categorical or target == "labels"), None
    if target != "labels" and (_is_table(y) or _convert_to_array(y).ndim > 1):
        if traits.y == "none":
            return None, None
        targets = to_dense(read_features(y, name="y").X).astype(np.float64)
        check_length(len(targets), n_rows)
        return None, targets
    labels = read_labels(y, n_rows)
    if target == "numeric" and labels.classes.dtype.kind not in "biuf":
        raise InputError(t"A numeric target is requested, but {_Y} is not numeric.")
    if target != "auto":
        labels = replace(labels, is_categorical=target == "labels")
    # Only `Info.predict` uses these labels, and calling it resolves an ambiguous column.
    has_classes = (
        target != "numeric"
        and len(labels.classes)
        and infer_column_kind(labels, "labels") == "labels"
    )
    class_labels = labels if has_classes else None
    if traits.y == "none":
        return class_labels, None
    if labels.classes.dtype.kind in "biuf" and not labels.is_categorical:
        targets = np.append(labels.classes.astype(np.float64), np.nan)[labels.codes, None]
    elif traits.y == "numeric":
        targets = (labels.codes[:, None] == np.arange(len(labels.classes))).astype(np.float64)
        targets[labels.codes < 0] = np.nan
    else:
        raise InputError(t"{method.name} needs {_Y} to be {_Y_DESCRIPTIONS['view']}, not labels.")
    return class_labels, targets


def read_y_array(y: Any, n_rows: int | None) -> Array:
    """Return ``y`` as an array that can be sliced by row."""
    y = convert_anndata(y) if is_anndata(y) else y
    values = _convert_to_array(to_dense(y.X if isinstance(y, Table) else y))
    if not values.ndim:
        raise InputError(t"{_Y} must hold one value per row; got {y!r}.")
    check_length(len(values), n_rows or len(values))
    return values


def is_second_view(y: Any) -> bool:
    """Return whether ``y`` is a numeric table or a continuous column, and not labels."""
    if _is_table(y):
        return True
    if hasattr(type(y), "__dask_graph__"):
        return bool(y.ndim > 1)
    if y is None or isinstance(y, str):
        return False
    return _convert_to_array(y).ndim > 1 or read_labels(y).is_continuous


def check_length(length: int, n_rows: int, name: str = "y") -> None:
    """Raise an InputError unless the parameter ``name`` has as many rows as X."""
    if length != n_rows:
        raise InputError(t"{Parameter(name)} has {length:,} rows, but X has {n_rows:,}.")


def _is_table(y: Any) -> bool:
    return isinstance(y, Table) or is_sparse(y) or is_anndata(y)


def _convert_to_array(y: Any) -> Array:
    """Return an array with None for masked entries, and one dimension for a single column."""
    # NumPy would turn the list [1, "a", nan] into three strings.
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if hasattr(y, "filled"):
        values = np.where(y.mask, np.array(None), values.astype(object))
    return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values


def _is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves; pandas' NA compares to itself as NA.
    return label is None or (label == label) not in {True}


def _sort_classes(labels: list[Any]) -> Array:
    labels = [x.item() if isinstance(x, np.number | np.str_ | np.bool_) else x for x in labels]
    try:
        labels.sort()
    except TypeError:
        labels.sort(key=lambda label: (type(label).__name__, str(label)))
    if set(map(type, labels)) in ({bool}, {int}, {float}, {int, float}):
        return np.array(labels)
    return np.fromiter(labels, object, len(labels))


def _check_classes(labels: Labels, method: Component) -> None:
    n_classes = len(labels.classes)
    if n_classes < 2 and method.get_active_traits().needs_y:
        content = "only one class" if n_classes else "no labels"
        raise InputError(t"{method.name} needs two classes or more, but {_Y} has {content}.")
    if labels.is_continuous:
        raise InputError(
            t"{method.name} needs class labels, but {_Y} is continuous, with {n_classes:,} "
            t"distinct values. Bin them into classes, or use a method that takes numeric targets."
        )
