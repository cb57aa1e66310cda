"""Recognize pandas and polars frames without importing either, and expand their list columns."""

import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from drkit.errors import InputError
from drkit.numerics import Array


def is_frame(X: Any) -> bool:
    """Return whether ``X`` is a pandas or polars frame."""
    return is_pandas_frame(X) or _is_instance(X, "polars", "DataFrame")


def is_pandas_frame(X: Any) -> bool:
    return _is_instance(X, "pandas", "DataFrame")


def expand_vector_columns(X: Any, expected_names: Collection[str] = ()) -> Any:
    """Replace each column of equal-length lists of numbers by one column for each element.

    A Series of such lists and an Arrow table become frames. Any other ``X`` is returned as it is.
    Raises if ``expected_names``, a model's features, has only the first elements of such a column.
    """
    if _is_instance(X, "pyarrow", "Table") or _is_instance(X, "pyarrow", "RecordBatch"):
        X = X.to_pandas()
    if _is_instance(X, "pandas", "Series") or _is_instance(X, "polars", "Series"):
        matrix = _stack_column(X) if _may_hold_lists(X.dtype) else None
        if matrix is None:
            return X
        return expand_vector_columns(X.to_frame(), expected_names) if X.name else matrix
    if not is_frame(X):
        return X
    dtypes = list(X.dtypes)
    if not (list_dtypes := set(filter(_may_hold_lists, set(dtypes)))):
        return X
    table = X.iloc if is_pandas_frame(X) else X
    parts, start = [], 0
    for j in (j for j, dtype in enumerate(dtypes) if dtype in list_dtypes):
        if (matrix := _stack_column(table[:, j])) is not None:
            check_vector_length(str(X.columns[j]), matrix.shape[1], expected_names)
            parts += [table[:, start:j], _build_frame(X, matrix, str(X.columns[j]))]
            start = j + 1
    if not parts:
        return X
    parts = [part for part in (*parts, table[:, start:]) if part.shape[1]]
    if is_pandas_frame(X):
        return sys.modules["pandas"].concat(parts, axis=1)
    return sys.modules["polars"].DataFrame([column for part in parts for column in part])


def check_vector_length(name: str, length: int, expected_names: Collection[str]) -> None:
    """Raise if lists are longer than expected, which matching by name would truncate silently."""
    if f"{name}[1]" in expected_names and f"{name}[{length}]" not in expected_names:
        expected_length = sum(other.startswith(f"{name}[") for other in expected_names)
        raise InputError(
            f"The lists in {name!r} have {length:,} elements, but the model was fitted on "
            f"{expected_length:,}."
        )


def _is_instance(value: Any, module_name: str, class_name: str) -> bool:
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, getattr(module, class_name))


def _may_hold_lists(dtype: Any) -> bool:
    if hasattr(dtype, "is_nested"):
        return bool(dtype.is_nested())
    return dtype.kind == "O" and (isinstance(dtype, np.dtype) or hasattr(dtype, "pyarrow_dtype"))


def _stack_column(column: Any) -> Array | None:
    """Return a column as a matrix, or None unless it holds lists of numbers of one length."""
    if isinstance(column.dtype, np.dtype):
        first_cell = column.iloc[column.notna().argmax()] if len(column) else None
        if not isinstance(first_cell, list | tuple | np.ndarray):
            return None
    import pyarrow as pa

    from drkit.core.inputs import arrow

    try:
        cells = column.to_arrow() if hasattr(column, "to_arrow") else pa.array(column)
    except pa.ArrowException:  # The cells have mixed types.
        return None
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    lengths = arrow.find_vector_lengths(cells) if arrow.is_vector_type(cells.type) else []
    return arrow.stack_vectors(cells, lengths[0]) if len(lengths) == 1 and lengths[0] else None


def _build_frame(original: Any, matrix: Array, name: str) -> Any:
    from drkit.core.inputs.arrow import build_element_names

    names = build_element_names(name, matrix.shape[1])
    if is_pandas_frame(original):
        return sys.modules["pandas"].DataFrame(matrix, original.index, names, copy=False)
    return sys.modules["polars"].DataFrame(matrix, names, orient="row")
