"""Arrow's list columns and Parquet data sets, for frames, lazy input and files alike."""

import importlib
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.errors import InputError, format_list
from drkit.numerics import Array


def is_vector_type(column_type: pa.DataType) -> bool:
    """Return whether each cell of this type is a list of numbers or booleans."""
    column_type = getattr(column_type, "storage_type", column_type)  # Such as a tensor type.
    if not isinstance(column_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return False
    checks = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean
    return any(check(column_type.value_type) for check in checks)


def find_vector_lengths(column: pa.Array) -> list[int]:
    """Return the distinct lengths of the lists in a column, in ascending order."""
    lengths = pc.list_value_length(getattr(column, "storage", column))
    return sorted(pc.unique(lengths).drop_null().to_pylist())


def stack_vectors(column: pa.Array, length: int) -> Array:
    """Return lists of one ``length`` as the rows of a float matrix; a null list becomes NaNs."""
    values = getattr(column, "storage", column).flatten()
    values = values if pa.types.is_float32(values.type) else values.cast(pa.float64(), safe=False)
    rows: Array = values.to_numpy(zero_copy_only=False).reshape(-1, length)
    if not column.null_count:
        return rows
    matrix = np.full((len(column), length), np.nan, rows.dtype)
    matrix[column.is_valid().to_numpy(zero_copy_only=False)] = rows
    return matrix


def build_element_names(name: str, length: int) -> list[str]:
    """Name the columns of the matrix that a list column holds: ``name[1]``, ``name[2]``, ..."""
    return [f"{name}[{position}]" for position in range(1, length + 1)]


def find_categorical_names(schema: pa.Schema) -> set[str]:
    """Find the categorical columns. Parquet stores those of numbers only in pandas' metadata."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    names = {column["field_name"] for column in columns if column["pandas_type"] == "categorical"}
    return {f.name for f in schema if f.name in names or pa.types.is_dictionary(f.type)}


def register_pandas_types(schema: pa.Schema) -> bool:
    """Register the types of periods and intervals if ``schema`` has any; return whether it has.

    Until then, Arrow reads them as their integer or struct storage.
    """
    if not re.search(rb'"(period|interval)\[', (schema.metadata or {}).get(b"pandas", b"")):
        return False
    importlib.import_module("pandas.core.arrays.arrow.extension_types")
    return True


def open_parquet_dataset(path: Path) -> Any:
    """Open a file, or a directory with its ``key=value`` partitions as columns.

    The files are in natural order, so that ``part.10`` follows ``part.9``.
    """
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    files = ds.dataset(path, schema=pa.schema([])).files
    if not files:
        raise InputError("The directory is empty.")
    files.sort(key=lambda file: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), file))
    register_pandas_types(pq.read_schema(files[0]))
    # Arrow would take the first file's schema, and drop or fill the columns that differ.
    schemas = list(map(pq.read_schema, files))
    for file, schema in zip(files, schemas, strict=True):
        if differences := format_list(sorted(set(schema.names) ^ set(schemas[0].names))):
            raise InputError(f"{files[0]} and {file} differ in the columns {differences}.")
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    keys = _find_partition_fields([file.removeprefix(path.as_posix()) for file in files], schema)
    return ds.dataset(
        files,
        pa.unify_schemas([schema, keys]),
        format=ds.ParquetFileFormat(page_checksum_verification=True),
        partitioning=ds.HivePartitioning(keys),
        partition_base_dir=path.as_posix(),
    )


def _find_partition_fields(relative_paths: list[str], file_schema: pa.Schema) -> pa.Schema:
    """Type each key as the files do, or else as an integer if that alters none of its values."""
    types: dict[str, pa.DataType] = {}
    for name, value in re.findall(r"/([^/=\n]+)=([^/\n]*)(?=/)", "\n".join(relative_paths)):
        name = unquote(name)
        if name in file_schema.names:
            types[name] = file_schema.field(name).type
        elif re.fullmatch("0|-?[1-9][0-9]{0,17}|__HIVE_DEFAULT_PARTITION__", value):
            types.setdefault(name, pa.int64())
        else:
            types[name] = pa.string()
    return pa.schema(types)
