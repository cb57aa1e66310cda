"""Conversion of any supported X to a float matrix."""

import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drkit.core.inputs.annotated import convert_anndata, is_anndata
from drkit.core.inputs.frames import expand_vector_columns, is_pandas_frame
from drkit.core.inputs.frames import is_frame as is_frame
from drkit.core.inputs.records import convert_record, is_record
from drkit.core.inputs.table import Table
from drkit.errors import InputError, Parameter, format_list
from drkit.numerics import Array, Matrix, compute_sum_of_squares, is_sparse, require_memory

#: How error messages refer to the argument that is being read.
type _Subject = str | Parameter
# These define __float__, or have NumPy subclasses that do.
_NON_NUMBER_TYPES = (str, bytes, np.ndarray, np.datetime64, np.timedelta64)


@dataclass(frozen=True, eq=False)
class Features:
    """A float32 or float64 matrix that may share the user's memory, with its column names."""

    X: Matrix
    names: tuple[str, ...] | None
    has_missing: bool
    sum_of_squares: float
    #: The levels of each categorical column, in which ``X`` holds their indices or NaN.
    levels: Mapping[int, tuple[str, ...]] = field(default_factory=dict)

    def take_rows(self, rows: Array | slice) -> Features:
        """Select rows by index, mask or slice. The levels stay those of all rows."""
        return replace(convert_features(self.X[rows], self.names), levels=self.levels)

    def format_columns(self, indices: Iterable[int]) -> str:
        """Format the columns at ``indices`` for a message: ``columns 'a', 'b'``."""
        return format_columns(self.names, indices)

    def format_missing_columns(self) -> str:
        """Format the columns that have missing values for a message."""
        return self.format_columns(np.flatnonzero(self.count_missing()))

    def count_missing(self) -> Array:
        """Count the missing values of each column."""
        if not self.has_missing:
            return np.zeros(self.X.shape[1], np.intp)
        return np.asarray((self.X != self.X).sum(axis=0))


def read_features(X: Any, expected_names: Sequence[str] | None = None, name: str = "X") -> Features:
    """Convert ``X`` to a float matrix, or raise an InputError that refers to it as ``name``.

    If ``X`` has column names, the columns in ``expected_names`` are selected, in that order.
    An empty sequence stands for pandas' default names 0, 1, 2, ... With ``expected_names``, a
    mapping or a pandas Series is one row.
    """
    subject = Parameter(name) if name == "y" else name
    if not isinstance(X, Features):
        return convert_features(*select_columns(X, expected_names, subject), subject)
    if X.levels:
        raise _build_non_numeric_error(subject, X.format_columns(X.levels))
    return X


def select_columns(
    X: Any, expected_names: Sequence[str] | None, subject: _Subject = "X"
) -> tuple[Any, tuple[str, ...] | None]:
    """Return the frame or matrix of the columns that `read_features` reads, and their names."""
    X = X if isinstance(X, np.ndarray) else _convert_container(X, expected_names)
    names = _get_column_names(X)
    if expected_names is not None and is_pandas_frame(X) and bool(names) != bool(expected_names):
        default_names = tuple(map(str, range(X.shape[1])))
        if set(names or expected_names) == set(default_names):
            names, expected_names = names or default_names, expected_names or default_names
    if isinstance(X, Table):
        if X.categories and not X.X.shape[1]:
            raise InputError(
                t"{subject} has only categorical columns. Use the method mca, or pass "
                t"{Parameter('categorical', 'one_hot')}."
            )
        X = X.X
    if names and expected_names and names != tuple(expected_names):
        indices = _match_columns(names, expected_names, subject)
        X = X.iloc[:, indices] if is_pandas_frame(X) else X[:, indices]
        names = tuple(expected_names)
    return X, names


def convert_features(X: Any, names: tuple[str, ...] | None, subject: _Subject = "X") -> Features:
    """Convert a frame or a matrix of numbers, whose columns have ``names``."""
    if is_frame(X):
        X = _convert_frame(X, names, subject)
    matrix = _convert_sparse(X, subject) if is_sparse(X) else _convert_array(X, names, subject)
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    # One pass validates nearly all inputs: any NaN or infinity makes this sum non-finite.
    sum_of_squares = compute_sum_of_squares(values)
    if math.isfinite(sum_of_squares):
        return Features(matrix, names, False, sum_of_squares)
    if (is_infinite := np.isinf(values)).any():
        if isinstance(matrix, np.ndarray):
            columns = format_columns(names, np.flatnonzero(is_infinite.any(axis=0)))
        else:
            columns = format_columns(names, np.unique(matrix.indices[is_infinite]))
        raise InputError(t"{subject} has infinite values (inf) in {columns}.")
    return Features(matrix, names, bool(np.isnan(values).any()), sum_of_squares)


def has_named_columns(X: Any) -> bool:
    """Return whether `read_features` matches the columns of ``X`` to a model's by name."""
    return is_frame(X) or isinstance(X, Table) or is_anndata(X) or is_record(X)


def _convert_container(X: Any, expected_names: Sequence[str] | None) -> Any:
    """Convert an AnnData to a Table, and a record or a container of list columns to a frame."""
    if is_anndata(X):
        return convert_anndata(X)
    X = expand_vector_columns(X, expected_names or ())
    if expected_names is not None and is_record(X):
        return expand_vector_columns(convert_record(X, expected_names), expected_names)
    return X


def _get_column_names(X: Any) -> tuple[str, ...] | None:
    """Return the column names; None if there are none, or only pandas' 0, 1, 2, ..."""
    if isinstance(X, Table):
        return None if X.feature_names is None else tuple(X.feature_names)
    if not is_frame(X) or list(X.columns) == list(range(X.shape[1])):
        return None
    return tuple(map(str, list(X.columns)))


def format_columns(names: Sequence[str] | None, indices: Iterable[int]) -> str:
    """Format the columns at ``indices`` for a message, by name if they have one."""
    columns = [names[j] if names else int(j) for j in indices]
    return f"column{'s' if len(columns) > 1 else ''} {format_list(columns)}"


def _match_columns(names: Sequence[str], expected: Sequence[str], subject: _Subject) -> list[int]:
    """Return the index in ``names`` of each expected column."""
    indices = {name: j for j, name in enumerate(names)}
    if absent := format_list(name for name in expected if name not in indices):
        raise InputError(t"{subject} lacks columns that the model was fitted on: {absent}.")
    repeated = {name for j, name in enumerate(names) if indices[name] != j} & set(expected)
    if repeated or len(set(expected)) < len(expected):
        raise InputError(
            f"Columns cannot be matched by name, because names repeat: "
            f"{format_list(sorted(repeated) or expected)}. Pass the same columns in the same order."
        )
    return [indices[name] for name in expected]


def _convert_frame(frame: Any, names: Sequence[str] | None, subject: _Subject) -> Any:
    column_dtypes = list(frame.dtypes)
    dtypes = set(column_dtypes)
    if is_pandas_frame(frame):
        # Object columns may hold numbers; _convert_array checks their cells.
        invalid = {t for t in dtypes if t.kind not in "biuf" and t != np.dtype(object)}
    else:
        invalid = {t for t in dtypes if not t.is_numeric() and str(t) not in ("Boolean", "Null")}
    if invalid:
        indices = [j for j, dtype in enumerate(column_dtypes) if dtype in invalid]
        raise _build_non_numeric_error(subject, format_columns(names, indices))
    is_float32 = all(str(dtype).lower() == "float32" for dtype in dtypes)
    if not is_pandas_frame(frame):
        polars = sys.modules["polars"]
        return frame.cast(polars.Float32 if is_float32 else polars.Float64).to_numpy(order="c")
    if np.dtype(object) in dtypes:
        return frame.astype(object).to_numpy(na_value=None)
    return frame.to_numpy(np.float32 if is_float32 else np.float64, na_value=np.nan)


def _convert_array(X: Any, names: Sequence[str] | None, subject: _Subject) -> Array:
    if hasattr(X, "chunks") and hasattr(X, "nbytes"):
        require_memory(X.nbytes, t"Loading {subject}", "Pass a sample; only reduce reads blocks.")
    try:
        if isinstance(X, list | tuple) and any(hasattr(row, "filled") for row in X):
            X = np.ma.array(X)  # np.asarray would discard the masks of the rows.
        values = np.asarray(X)
    except ValueError as error:
        raise InputError(t"The rows of {subject} differ in length.") from error
    if values.ndim == 0:
        hint = " Read a file with drkit.read_table." if isinstance(X, str | os.PathLike) else ""
        raise InputError(t"{subject} must be a table of numbers, not a {type(X).__name__}.{hint}")
    _check_matrix(values, subject)
    if values.dtype.kind in "OSU":
        cells = values if values.dtype.kind == "O" else np.asarray(X, dtype=object)
        if indices := [j for j, column in enumerate(cells.T) if not _is_numeric(column)]:
            raise _build_non_numeric_error(
                subject, format_columns(names, indices), cells[0, indices[0]]
            )
    elif values.dtype.kind not in "biuf":
        raise InputError(t"{subject} holds values of type {values.dtype}, not real numbers.")
    values = np.ascontiguousarray(values, _select_dtype(values))
    return np.where(X.mask, np.nan, values) if hasattr(X, "filled") else values


def _convert_sparse(X: Any, subject: _Subject) -> Matrix:
    from scipy.sparse import csr_array

    _check_matrix(X, subject)
    matrix = csr_array(X, dtype=_select_dtype(X))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _check_matrix(X: Any, subject: _Subject) -> None:
    """Raise an InputError unless ``X`` is two-dimensional, non-empty and not complex."""
    if X.ndim != 2:
        hint = " Use X[None] for one sample, or X[:, None] for one feature." if X.ndim == 1 else ""
        hint = hint if X.shape[0] else " It has no rows."
        raise InputError(t"{subject} must be samples x features; got shape {X.shape}.{hint}")
    if 0 in X.shape:
        raise InputError(t"{subject} has no {'columns' if X.shape[0] else 'rows'}.")
    if X.dtype.kind == "c":
        raise InputError(t"{subject} is complex; pass the real and imaginary parts as columns.")


def _select_dtype(X: Any) -> type[np.floating[Any]]:
    return np.float32 if X.dtype.type is np.float32 else np.float64


def _is_numeric(cells: Array) -> bool:
    return all(
        kind is type(None)
        or (hasattr(kind, "__float__") and not issubclass(kind, _NON_NUMBER_TYPES))
        for kind in set(map(type, cells))
    )


def _build_non_numeric_error(subject: _Subject, columns: str, cell: Any = None) -> InputError:
    if isinstance(cell, list | tuple | np.ndarray):
        return InputError(
            t"{subject} has lists in {columns}. They must hold numbers, and have one length."
        )
    advice = (
        t" For categories, fit with {Parameter('categorical', 'one_hot')}, or use the method famd."
    )
    return InputError(
        t"{subject} holds text or other values that are not numbers in {columns}. "
        t"Exclude such columns, or pass labels as {Parameter('y')}."
        t"{advice if subject == 'X' else ''}"
    )
