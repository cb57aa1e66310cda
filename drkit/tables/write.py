"""Write columns to a file whose extension selects the format."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from drkit.errors import InputError, format_list
from drkit.tables import writers
from drkit.tables.typed_cells import format_cell, format_cells
from drkit.tables.writers import ColumnBlock
from drkit.utils.files import FilePath, atomic_write, check_output_path

_WRITERS: dict[str, Callable[[Iterable[ColumnBlock], BinaryIO], None]] = {
    ".csv": partial(writers.write_delimited, separator=","),
    ".tsv": partial(writers.write_delimited, separator="\t"),
    ".txt": partial(writers.write_delimited, separator="\t"),
    ".xlsx": writers.write_workbook,
    ".parquet": writers.write_parquet,
    ".mat": writers.write_matlab,
    ".h5ad": writers.write_annotations,
}


def is_anndata_path(path: FilePath | None) -> bool:
    """Return whether ``path`` has the extension of an AnnData file."""
    return path is not None and Path(path).suffix.lower() == ".h5ad"


def check_writable(
    path: FilePath | None, inputs: Iterable[FilePath | None] = (), shape: tuple[int, int] = (0, 0)
) -> None:
    """Check that `write_table` can write to a path, before the table is computed.

    Parameters
    ----------
    path : str, path-like or None
        The output file. None stands for stdout, and always passes.
    inputs : iterable of str, path-like or None, optional
        Files that must not be overwritten.
    shape : tuple of (int, int), default=(0, 0)
        The numbers of rows and columns, which the format must be able to hold.

    Raises
    ------
    InputError
        If the path is not writable, is one of ``inputs``, has an unsupported extension, or names
        a format that is too small for ``shape``.
    """
    if path is None:
        return
    check_output_path(path, inputs)
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        suffixes = format_list(_WRITERS, len(_WRITERS))
        raise InputError(f"Cannot write {path}: its name must end in one of {suffixes}.")
    if suffix == ".xlsx":
        writers.check_sheet_size(*shape)
    if is_anndata_path(path) and not find_spec("anndata"):
        raise InputError(
            f"Cannot write {path}: its format requires the package anndata. Install "
            "'drkit[anndata]', on a Python version for which h5py has a build."
        )


def write_table(columns: Any, path: FilePath | None = None) -> None:
    """Write a table atomically: a failure leaves an existing file unchanged.

    Parameters
    ----------
    columns : mapping, DataFrame, or iterable of these
        A mapping from names to arrays of shape (n_samples,) or (n_samples, n_columns), or a pandas
        or polars frame, whose index is not written. An iterable yields blocks of rows with the
        same names; text and Parquet are written block by block. A matrix named ``dim`` becomes
        the columns ``dim1``, ``dim2`` and so on, but stays one matrix in a .mat file, and in
        the ``obsm`` of an .h5ad file.
    path : str or path-like, optional
        A .csv, .tsv, .txt, .xlsx, .parquet, .mat or .h5ad file. By default, CSV goes to stdout.

    Raises
    ------
    InputError
        If `check_writable` rejects the path, or the columns do not form a table.
    """
    check_writable(path)
    is_single_block = isinstance(columns, Mapping) or hasattr(columns, "columns")
    blocks: Iterator[ColumnBlock] = map(_convert_block, [columns] if is_single_block else columns)
    if not (first_block := next(blocks, None)):
        raise InputError("There are no columns to write.")
    blocks = _check_names(chain([first_block], blocks), list(first_block))
    if path is None:
        sys.stdout.flush()
        writers.write_delimited(blocks, _StandardOutput(), separator=",", encoding="utf-8")
        sys.stdout.flush()
    else:
        with atomic_write(path) as stream:
            _WRITERS[Path(path).suffix.lower()](blocks, stream)


class _StandardOutput:
    """Writes UTF-8 to stdout in any locale, also if stdout accepts only text, as in a notebook."""

    def write(self, data: bytes) -> None:
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(data)
        else:
            sys.stdout.write(data.decode())


def _convert_block(block: Any) -> ColumnBlock:
    names = list(block if isinstance(block, Mapping) else block.columns)
    columns = {str(name): _convert_column(block[name]) for name in names}
    if len(columns) < len(names):
        raise InputError("Cannot write two columns under one name.")
    if len(lengths := {len(values) for values in columns.values()}) > 1:
        raise InputError(f"The columns differ in length: {format_list(sorted(lengths))} rows.")
    return columns


def _convert_column(values: Any) -> Any:
    """Convert to a NumPy matrix, or to an Arrow vector with nulls for missing values."""
    if getattr(values, "ndim", 1) == 2:
        return np.asarray(values)
    values = values.to_arrow() if hasattr(values, "to_arrow") else values  # A polars Series.
    try:
        column = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError:  # The values have mixed types, or no Arrow type.
        column = pa.array(list(map(format_cell, values)), pa.string())
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type) and writers.is_numeric(column.dictionary):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type):
        raise InputError("A cell must hold one value, not a list or a mapping.")
    return column if writers.is_numeric(column) else format_cells(column)


def _check_names(blocks: Iterable[ColumnBlock], names: list[str]) -> Iterator[ColumnBlock]:
    """Yield the blocks, and raise at the first whose column names are not ``names``."""
    for block in blocks:
        if list(block) != names:
            actual, expected = format_list(block), format_list(names)
            raise InputError(f"A block has the columns {actual}, not {expected}.")
        yield block
