"""Find identifiers: they must not be features, and rows that share one are not independent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note
from drkit.core.inputs.annotated import get_obs, is_anndata
from drkit.core.inputs.frames import expand_vector_columns, is_frame, is_pandas_frame
from drkit.core.inputs.label_order import REGRESSION_REMEDY, check_class_numbers, check_label_order
from drkit.core.inputs.subjects import encode_repeated_ids
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import Labels, has_categorical_dtype, read_labels
from drkit.errors import Message, Parameter, format_list
from drkit.evaluate.model_selection.dataset import Dataset, select_feature_columns
from drkit.numerics import Array, to_dense
from drkit.tables.columns import is_explicit_id_name, is_id_name

DISABLE_DETECTION = Parameter("detect_ids", False)

# With fewer rows, increasing or distinct integers are too likely to be measurements.
_MIN_COUNTER_ROWS = 20
# A counter is evenly spaced up to this Kolmogorov distance, which admits omitted blocks. Heuristic:
# a table that is sorted by a skewed measurement exceeds it.
_MAX_UNIFORM_DISTANCE = 0.25
# Unordered integers are a counter if none repeats, although independent draws from their range
# would give this many equal pairs. The probability of that is exp(-10).
_MIN_EXPECTED_COLLISIONS = 10
# More columns of unordered distinct integers are ranks.
_MAX_UNORDERED_COUNTERS = 2


def separate_ids(X: Any, notes: list[Note]) -> tuple[Any, dict[str, Array]]:
    """Return X without the columns that are named as IDs, and the codes of each ID that repeats.

    IDs also come from a Table's ``ids`` and ``set_aside``, an AnnData's ``obs``, and a pandas
    index.
    """
    X = expand_vector_columns(X)
    columns: dict[str, Any] = {}
    named: dict[str, Any] = {}
    if isinstance(X, Table):
        columns = _select_id_columns(X.set_aside)
        X = replace(X, categories={k: v for k, v in X.categories.items() if k not in columns})
        if X.ids is not None:
            columns[X.id_name or "ids"] = X.ids
    elif is_anndata(X):
        columns = _select_id_columns(get_obs(X))
    elif is_pandas_frame(X):
        columns = _get_index_ids(X.index)
    if isinstance(X, Table) or is_frame(X):
        names = list(map(str, X.feature_names or () if isinstance(X, Table) else X.columns))
        is_kept = np.ones(len(names), bool)
        for j in (j for j, name in enumerate(names) if is_id_name(name)):
            values = _select_columns(X, j)
            if _holds_ids(names[j], values):
                is_kept[j], named[names[j]] = False, values
        # If most columns have such names, they are samples, as in a matrix of distances.
        if named and len(named) <= max(2, len(names) / 2) and is_kept.any():
            X, columns = _select_columns(X, np.flatnonzero(is_kept).tolist()), columns | named
            notes.append(_build_exclusion_note(f"{format_list(named)}, named as IDs"))
    return X, _encode_repeated_ids(columns)


def drop_counters(data: Dataset, notes: list[Note]) -> Dataset:
    """Remove the columns that number the rows, with or without omissions."""
    features, X = data.features, data.features.X
    if data.pairwise or data.n_rows < _MIN_COUNTER_ROWS:
        return data
    leading = np.sort(to_dense(X[:_MIN_COUNTER_ROWS]), axis=0)
    is_candidate = (leading == np.round(leading)).all(axis=0) & np.diff(leading, axis=0).all(axis=0)
    is_candidate[list(features.levels)] = False
    ordered, unordered = [], []
    for j in np.flatnonzero(is_candidate).tolist():
        column = to_dense(X[:, [j]])[:, 0].astype(np.float64)
        values = np.unique(column)
        if len(values) < len(column) or np.any(values % 1):
            continue
        value_range = values[-1] - values[0]
        distance = np.abs(values - np.linspace(values[0], values[-1], len(values))).max()
        is_sorted = (column == values).all() or (column == values[::-1]).all()
        if is_sorted and distance <= _MAX_UNIFORM_DISTANCE * value_range:
            ordered.append(j)
        elif len(values) ** 2 / (2 * value_range) >= _MIN_EXPECTED_COLLISIONS:
            unordered.append(j)
    counters = sorted(ordered + (unordered if len(unordered) <= _MAX_UNORDERED_COUNTERS else []))
    if not 0 < len(counters) < X.shape[1]:
        return data
    notes.append(_build_exclusion_note(f"{features.format_columns(counters)}, as row counters"))
    is_kept = ~np.isin(np.arange(X.shape[1]), counters)
    return replace(data, features=select_feature_columns(features, is_kept))


def inspect_inferred_labels(
    data: Dataset, y: Any, kind: str, method: Method | None = None
) -> list[Note]:
    """Reject a ``y`` that was inferred to hold classes, but may hold measurements."""
    target = data.target
    if kind != "auto" or target is None or target.classes is None:
        return []
    labels = Labels(target.values, target.classes, has_categorical_dtype(y))
    if method is not None and method.get_active_traits().y == "labels":
        return check_class_numbers(data.features.X, labels, method)
    return check_label_order(data.features.X, labels, REGRESSION_REMEDY)


def _select_id_columns(metadata: Any) -> dict[str, Any]:
    """Return the columns of a mapping or a frame that are named as IDs, and hold IDs."""
    columns = {str(name): metadata[name] for name in metadata if is_id_name(str(name))}
    return {name: values for name, values in columns.items() if _holds_ids(name, values)}


def _holds_ids(name: str, values: Any) -> bool:
    """Reject measurements, flags and word counts with a name such as "index" or "case"."""
    labels = read_labels(values)
    counts = np.bincount(labels.codes[labels.codes >= 0], minlength=1)
    is_varied = 2 * counts.max() < counts.sum()
    return not labels.has_fractions and bool(is_varied or is_explicit_id_name(name))


def _build_exclusion_note(description: str) -> Note:
    message = Message(
        t"Excluded from the features: {description}. Exclude them from the final fit too, or pass "
        t"{DISABLE_DETECTION} if they are measurements."
    )
    return Note("ids_excluded", message, serious=True)


def _get_index_ids(index: Any) -> dict[str, Any]:
    """Return the levels of a pandas index that may identify subjects."""
    if index.nlevels > 1:
        # Later levels, such as a visit number, are usually shared by all subjects.
        levels = [j for j, name in enumerate(index.names) if is_id_name(str(name))] or [0]
    else:
        levels = [0]
    columns = (index.get_level_values(j) for j in levels)
    # Unnamed integers repeat after a concatenation, and times repeat across subjects.
    return {
        str(column.name or "index"): column
        for column in columns
        if column.dtype.kind not in "mMf" and (column.name or column.dtype.kind not in "iu")
    }


def _select_columns(X: Any, indices: int | list[int]) -> Any:
    if not isinstance(X, Table):
        return X.iloc[:, indices] if is_pandas_frame(X) else X[:, indices]
    if isinstance(indices, int):
        return to_dense(X.X[:, [indices]])
    assert X.feature_names is not None
    return replace(X, X=X.X[:, indices], feature_names=tuple(X.feature_names[j] for j in indices))


def _encode_repeated_ids(columns: Mapping[str, Any]) -> dict[str, Array]:
    """Encode each column that has repeats."""
    encoded = {name: encode_repeated_ids(values, name) for name, values in columns.items()}
    return {name: codes for name, codes in encoded.items() if codes is not None}
