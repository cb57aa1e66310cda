"""Read the categorical columns of X as level codes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from drkit.core.inputs.features import (
    Features,
    convert_features,
    format_columns,
    read_features,
    select_columns,
)
from drkit.core.inputs.frames import is_frame, is_pandas_frame
from drkit.core.inputs.table import Table
from drkit.errors import InputError, Parameter
from drkit.numerics import Array, Matrix, is_sparse, require_memory, to_dense

#: The columns to read as categorical: those that are not numeric, all, or those at given indices.
type CategoricalColumns = Literal["detect", "all"] | tuple[int, ...]

# Distinct values up to which numbers may be level codes. A heuristic that covers rating scales.
_MAX_NUMERIC_LEVELS = 20
_NUMBER_PATTERN = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def read_mixed_features(
    X: Any, categorical: CategoricalColumns, expected_names: Sequence[str] | None = None
) -> Features:
    """Run `read_features`, with level codes in the ``categorical`` columns.

    The codes index ``Features.levels``, which holds the levels that occur in these rows. The
    categorical columns of a Table follow its numeric columns.
    """
    if isinstance(X, Features):
        if not categorical or categorical == "detect" or categorical == tuple(X.levels):
            return X if categorical else read_features(X)
        X = decode_levels(X)
    if not categorical:
        return read_features(X, expected_names)
    if isinstance(X, Table):
        X = _append_categories(X, expected_names)
    X, names = select_columns(X, expected_names)
    frame = _convert_to_frame(X, categorical)
    if frame is None:
        return convert_features(X, names)
    indices = _find_categorical_columns(frame, categorical, names)
    if not indices:
        return convert_features(X, names)
    matrix = _allocate_matrix(frame, indices, names)
    levels = {}
    for j in indices:
        matrix[:, j], levels[j] = _factorize_column(frame, j, names)
    if categorical == "all":
        _reject_measurements(frame, levels, names)
    return replace(convert_features(matrix, names), levels=levels)


def decode_levels(features: Features) -> Any:
    """Return a pandas frame with a categorical column for each column of codes."""
    import pandas as pd

    frame = pd.DataFrame(densify_rows(features.X))
    for j, levels in features.levels.items():
        codes = np.nan_to_num(features.X[:, j], nan=-1).astype(np.intp)
        frame[j] = pd.Categorical.from_codes(codes, list(levels))
    return frame.set_axis(features.names, axis=1) if features.names else frame


def sort_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """Sort distinct levels: numbers by value, and then text by code point."""

    def build_key(level: str) -> tuple[float, str]:
        return float(level) if _NUMBER_PATTERN.fullmatch(level) else np.inf, level

    return tuple(sorted(set(levels), key=build_key))


def densify_rows(X: Matrix) -> Array:
    """Convert ``X`` to the dense format that level codes need, if it fits in memory."""
    if is_sparse(X):
        byte_count = 3 * X.shape[0] * X.shape[1] * X.dtype.itemsize
        require_memory(byte_count, "Making X dense", "Encode the categorical columns beforehand.")
    return to_dense(X)


def _append_categories(table: Table, expected_names: Sequence[str] | None) -> Any:
    """Return a frame of the features and categories, or ``table`` if it has no categories."""
    import pandas as pd

    names = table.feature_names or table.feature_columns or range(table.X.shape[1])
    columns = dict(table.categories)
    if expected_names:
        absent, available = set(expected_names) - set(names), {**table.set_aside, **columns}
        columns = {name: values for name, values in available.items() if name in absent}
    if not columns:
        return table
    numbers = pd.DataFrame(densify_rows(table.X), columns=list(names), copy=False)
    categories = pd.DataFrame({name: pd.Categorical(values) for name, values in columns.items()})
    return pd.concat([numbers, categories], axis=1)


def _convert_to_frame(X: Any, categorical: CategoricalColumns) -> Any:
    """Return ``X`` as a pandas frame; None to leave it to `convert_features`."""
    if is_frame(X):
        frame = X if is_pandas_frame(X) else X.to_pandas()
        if not len(frame):
            raise InputError("X has no rows.")
        return frame if frame.size else None
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)
    if not (isinstance(X, np.ndarray) and X.dtype.kind in "OSUT"):
        if categorical == "detect":
            return None
        X = densify_rows(convert_features(X, None).X)
    import pandas as pd

    return pd.DataFrame(X, copy=False) if X.ndim == 2 and X.size else None


def _find_categorical_columns(
    frame: Any, categorical: CategoricalColumns, names: Sequence[str] | None
) -> list[int]:
    import pandas as pd

    if categorical == "all":
        return list(range(frame.shape[1]))
    if categorical != "detect":
        return [j for j in categorical if j < frame.shape[1]]
    indices = []
    for j in (j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "iufcmM"):
        column = frame.iloc[:, j]
        kind = pd.api.types.infer_dtype(column, skipna=True)
        if kind in ("mixed", "mixed-integer") and str in set(map(type, column)):
            raise InputError(
                f"X has both text and other values in {format_columns(names, [j])}. Convert them "
                "to numbers, with NaN for missing values, or to a categorical dtype."
            )
        if kind in ("string", "bytes", "boolean", "categorical") or str(column.dtype).startswith(
            "dictionary"
        ):
            indices.append(j)
    return indices


def _reject_measurements(
    frame: Any, levels: Mapping[int, tuple[str, ...]], names: Sequence[str] | None
) -> None:
    indices = [
        j
        for j, column_levels in levels.items()
        if len(column_levels) > _MAX_NUMERIC_LEVELS
        and frame.iloc[:, j].infer_objects().dtype.kind in "iuf"
    ]
    if indices:
        raise InputError(
            t"X has more than {_MAX_NUMERIC_LEVELS} distinct numbers in "
            t"{format_columns(names, indices)}, and this method takes only categories. For "
            t"measurements, use the method famd. For level codes, use a categorical dtype, or "
            t"read the table with {Parameter('categories', ...)}."
        )


def _allocate_matrix(frame: Any, indices: list[int], names: Sequence[str] | None) -> Array:
    """Return ``frame`` in column-major order, with arbitrary values at the column ``indices``."""
    numeric = np.setdiff1d(np.arange(frame.shape[1]), indices)
    if not len(numeric):
        dtype = np.float32 if all(frame.dtypes == "float32") else np.float64
        return np.empty(frame.shape, dtype, order="F")
    numeric_names = tuple(names[j] if names else str(j) for j in numeric)
    numbers = convert_features(frame.iloc[:, numeric], numeric_names).X
    matrix = np.empty(frame.shape, numbers.dtype, order="F")
    matrix[:, numeric] = numbers
    return matrix


def _factorize_column(
    frame: Any, index: int, names: Sequence[str] | None
) -> tuple[Array, tuple[str, ...]]:
    """Return the code of each cell, with NaN for a missing one, and the sorted levels."""
    try:
        codes, values = frame.iloc[:, index].factorize()
    except TypeError as error:
        column = format_columns(names, [index])
        raise InputError(f"X has values that cannot be categories in {column}: {error}.") from error
    # NumPy scalars print a float32 in its own precision, but a date in the unit of its array.
    array = np.asarray(values)
    texts = [_format_level(value) for value in (values if array.dtype.kind in "mM" else array)]
    levels = sort_levels(texts)
    ranks = {level: rank for rank, level in enumerate(levels)}
    return np.array([*(ranks[text] for text in texts), np.nan])[codes], levels


def _format_level(value: Any) -> str:
    """Convert a cell to text, so that 2, 2.0 and "2" are one level in any container."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer():
        return str(int(float(value)))
    return str(value)
