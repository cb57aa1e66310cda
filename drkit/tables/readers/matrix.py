"""Open a matrix that is already in memory, with the annotations of its rows and columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from drkit.errors import InputError, Parameter, format_list
from drkit.numerics import is_sparse, require_memory
from drkit.tables.columns import make_unique_names
from drkit.tables.inference.transposition import FileColumnSelector
from drkit.tables.options import ReadOptions
from drkit.tables.row_block import ColumnKind, RowBlock, TableSource

#: Text vectors with one entry for each row or column of a matrix. The first holds the names.
type Annotations = Mapping[str, pa.Array]

SIZE_ADVICE = "If that size is correct, pass drkit.reduce the array itself, or a memory map."
# Rough bytes of overhead for a column's name and a row's number.
_BYTES_PER_COLUMN, _BYTES_PER_ROW = 300, 24


def require_table_memory(row_count: int, column_count: int, value_bytes: int = 0) -> None:
    """Raise unless the names, the row numbers and ``value_bytes`` of a table fit in memory."""
    require_memory(
        row_count * _BYTES_PER_ROW + column_count * _BYTES_PER_COLUMN + value_bytes,
        f"A table of {row_count:,} rows and {column_count:,} columns",
        SIZE_ADVICE,
    )


def open_matrix(X: Any, header: list[str] | None, metadata: Annotations) -> TableSource:
    """Open a dense or sparse matrix that has samples in rows."""
    X = X if is_sparse(X) else np.asarray(X)
    if X.dtype.kind == "c":
        raise InputError("The matrix is complex; save its real and imaginary parts as columns.")
    dtype = np.dtype(np.float32 if X.dtype.kind == "f" and X.dtype.itemsize == 4 else np.float64)
    row_count, column_count = X.shape
    if not row_count or not column_count:
        raise InputError(f"The matrix is empty: it has shape {X.shape}.")
    conversion_bytes = 0 if X.dtype == dtype else X.size * dtype.itemsize
    require_table_memory(row_count, column_count, conversion_bytes)
    if is_sparse(X):
        from scipy import sparse

        if hasattr(X, "check_format"):
            X.check_format(full_check=True)  # A corrupt index would crash the conversion.
        X = sparse.csr_array(X, dtype=dtype)
        X.sum_duplicates()
    else:
        X = np.asarray(X, dtype=dtype)
    names, notes = make_unique_names(header or [""] * column_count)
    blocks = iter([RowBlock(X, {}, np.arange(1, row_count + 1))])
    return TableSource(
        names, header is not None, blocks, notes, metadata, is_matrix=True, string_columns=()
    )


def open_annotated_matrix(X: Any, header: list[str] | None, rows: Annotations) -> TableSource:
    """Open a matrix whose columns are all features, and whose first annotation holds the IDs."""
    source = open_matrix(X, header, {})
    metadata_names = make_unique_names([*source.names, *rows])[0][len(source.names) :]
    is_empty = np.zeros(X.shape[1], bool) if is_sparse(X) else np.isnan(np.asarray(X)).all(axis=0)
    kinds: dict[str, ColumnKind] = {
        name: "number" for name, empty in zip(source.names, is_empty, strict=True) if not empty
    }
    return replace(
        source,
        row_metadata=dict(zip(metadata_names, rows.values(), strict=True)),
        declared_kinds=kinds | {metadata_names[0]: "id"},
    )


def open_expression_matrix(
    X: Any, rows: Annotations, columns: Annotations, options: ReadOptions
) -> TableSource:
    """Open a matrix whose format puts samples in columns, unless ``options.transpose`` is False."""
    is_transposed = options.transpose is not False
    name_column = next(iter(rows if is_transposed else columns))
    if is_transposed:
        name_column, samples, options = _select_file_columns(rows, columns, options)
        X, rows, columns = X.T, columns, rows
        if len(samples) < X.shape[0] or samples != sorted(samples):
            X = (X.tocsr() if is_sparse(X) else X)[samples]
            rows = {name: cells.take(samples) for name, cells in rows.items()}
    return replace(
        open_annotated_matrix(X, columns[name_column].to_pylist(), rows),
        sample_noun="column" if is_transposed else "row",
        options=options,
        schema_fields={"name_column": name_column} if is_transposed else {},
    )


def _select_file_columns(
    rows: Annotations, columns: Annotations, options: ReadOptions
) -> tuple[str, list[int], ReadOptions]:
    """Resolve the selectors that name the file's columns: the annotations and then the samples.

    Returns the annotation that names the features, the samples' indices and the other options.
    """
    annotation_names, sample_names = list(rows), next(iter(columns.values())).to_pylist()
    stored_name = options.schema.name_column if options.schema else None
    name_column = stored_name if stored_name in annotation_names else annotation_names[0]

    def build_selector(options: ReadOptions) -> FileColumnSelector:
        transposed_names = [*rows[name_column].to_pylist(), *columns]
        return FileColumnSelector([*annotation_names, *sample_names], transposed_names, options)

    selector, offset = build_selector(options), len(annotation_names)
    for j in selector.select_columns("id"):
        if j >= offset:
            choices = format_list(annotation_names)
            raise InputError(t"{Parameter('id')} names a sample. The annotations are {choices}.")
        name_column = annotation_names[j]
        selector = build_selector(selector.options)
    excluded = {*range(offset), *selector.select_columns("exclude")}
    requested = selector.select_columns("features") or range(offset + len(sample_names))
    if not (samples := [j - offset for j in requested if j not in excluded]):
        raise InputError(f"No sample is left among {format_list(sample_names)}.")
    return name_column, samples, selector.options
