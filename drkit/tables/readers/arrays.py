"""Files of named arrays: NumPy, Matlab and AnnData."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from drkit.core.contract.notes import Note
from drkit.core.inputs.schema import TableSchema
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.numerics import require_memory, to_dense
from drkit.tables.columns import NameResolver
from drkit.tables.inference.layout import open_records
from drkit.tables.isolated import read_in_subprocess
from drkit.tables.options import ReadOptions
from drkit.tables.readers.matrix import SIZE_ADVICE, open_annotated_matrix, open_matrix
from drkit.tables.readers.record_batches import open_batches
from drkit.tables.row_block import TableSource, to_text

_HEADER_VARIABLES = ("feature_names", "features", "columns", "names")
_SUPPORTED_DTYPE_KINDS = "biufUS"
# Rough bytes of overhead for a cell of text as a Python object.
_BYTES_PER_TEXT_CELL = 150
# The signature starts an HDF5 file, or follows the 512-byte user block that Matlab writes.
_HDF5_SIGNATURE, _MATLAB_HEADER_BYTES = b"\x89HDF\r\n\x1a\n", 512


def open_numpy(path: Path, options: ReadOptions) -> TableSource:
    with path.open("rb") as stream:
        content = np.load(stream, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return _open_variables({path.stem: content}, options)
        members = content.zip.infolist()
        # With any other method, zipfile decompresses beyond the declared size.
        methods = {member.compress_type for member in members}
        if methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise ValueError("it uses a compression method that NumPy does not write")
        require_memory(sum(member.file_size for member in members), "Unpacking it", SIZE_ADVICE)
        if {"format", "shape", "data"} <= set(content):
            from scipy import sparse

            return _open_variables({path.stem: sparse.load_npz(path)}, options)
        return _open_variables(dict(content), options)


def open_matlab(path: Path, options: ReadOptions) -> TableSource:
    with path.open("rb") as stream:
        head = stream.read(_MATLAB_HEADER_BYTES + len(_HDF5_SIGNATURE))
    is_hdf5 = head.startswith(_HDF5_SIGNATURE) or head[_MATLAB_HEADER_BYTES:] == _HDF5_SIGNATURE
    reader = "matlab_hdf5:load_variables" if is_hdf5 else "matlab:load_variables"
    return _open_variables(read_in_subprocess(reader, path), options)


def open_anndata(path: Path, options: ReadOptions) -> TableSource:
    variable = options.variable or (options.schema and options.schema.variable) or "X"
    arguments = (path, variable, bool(options.transpose))
    X, header, metadata, text_names = read_in_subprocess("h5ad:load_matrix", *arguments)
    source = open_annotated_matrix(X, header, metadata)
    if options.label in text_names and options.schema is None and options.labels_file is None:
        # Clusters named "0", "1", ... would otherwise be read as numbers.
        source.options = replace(options, schema=TableSchema(label_type="text"))
    return replace(source, schema_fields={"variable": None if variable == "X" else variable})


def _open_variables(variables: Mapping[str, Any], options: ReadOptions) -> TableSource:
    """Open one variable as the table, with vectors of matching length as header and metadata."""
    name, notes = _select_variable(variables, options)
    X = variables[name]
    if 0 in X.shape or X.dtype.itemsize == 0:
        raise InputError(f"{name!r} is empty: it has dtype {X.dtype} and shape {X.shape}.")
    if X.dtype.names:
        table = pa.table({field: X[field].ravel() for field in X.dtype.names})
        return open_batches(table.schema, table.num_rows, table.to_batches, options)
    if X.ndim not in (1, 2) or X.dtype.kind not in _SUPPORTED_DTYPE_KINDS:
        raise InputError(
            f"{name!r} has dtype {X.dtype} and shape {X.shape}; a table needs real numbers in "
            "rows and columns."
        )
    X = X.reshape(-1, 1) if X.ndim == 1 else X
    if X.dtype.kind in "US":
        byte_count = X.size * _BYTES_PER_TEXT_CELL
        require_memory(byte_count, f"The text in {name!r}", "Save it as numbers.")
        return open_records(dict(enumerate(X.astype(str).tolist(), 1)), options)
    X = X.T if options.transpose else X
    row_count, column_count = X.shape
    vectors = {
        key: to_dense(value).ravel()
        for key, value in variables.items()
        if key != name and _is_vector(value) and value.dtype.kind in _SUPPORTED_DTYPE_KINDS
    }
    header = None
    for key, vector in vectors.items():
        is_unambiguous = column_count != row_count or key.lower() in _HEADER_VARIABLES
        if vector.dtype.kind in "US" and len(vector) == column_count and is_unambiguous:
            header = vectors.pop(key).astype(str).tolist()
            break
    metadata = {key: to_text(vector) for key, vector in vectors.items() if len(vector) == row_count}
    if options.label in vectors.keys() - metadata.keys():
        label_count = len(vectors[str(options.label)])
        hint = t" If samples are in columns, pass {Parameter('transpose', True)}."
        raise InputError(
            t"{options.label!r} has {label_count:,} values, but {name!r} has {row_count:,} rows."
            t"{hint if label_count == column_count else ''}"
        )
    source = open_matrix(X, header, metadata)
    source.notes += notes
    return source


def _is_vector(array: Any) -> bool:
    return array.ndim == 1 or (array.ndim == 2 and 1 in array.shape)


def _select_variable(variables: Mapping[str, Any], options: ReadOptions) -> tuple[str, list[Note]]:
    """Return the name of the requested variable, or else of the only matrix, or else ``X``."""
    names, parameter = list(variables), Parameter("variable", ...)
    if not names:
        raise InputError("The file holds no array. Save a Matlab table with writetable instead.")
    if options.variable is not None:
        index = NameResolver(names, "variable").resolve_index(options.variable, "variable")
        return names[index], []
    matrices = [name for name, X in variables.items() if X.ndim == 2 and not _is_vector(X)]
    if len(candidates := matrices or names) == 1:
        return candidates[0], []
    if "X" in candidates:
        message = Message(t"Read 'X'; {parameter} selects among {format_list(candidates)}.")
        return "X", [Note("variable", message)]
    shapes = ", ".join(f"{name!r} {variables[name].shape}" for name in candidates[:12])
    raise InputError(t"The file holds several arrays: {shapes}. Select one with {parameter}.")
