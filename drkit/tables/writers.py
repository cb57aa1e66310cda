"""One writer for each output format."""

import csv
import io
import re
import traceback
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from drkit.errors import InputError
from drkit.tables.formula_escaping import escape_formulas
from drkit.tables.numbers import match_cells

#: Arrow vectors of numbers or text, and NumPy matrices, keyed by name.
type ColumnBlock = dict[str, Any]

# Excel's limits: rows including the header, columns, characters in a cell, significant digits.
_MAX_SHEET_ROWS, _MAX_SHEET_COLUMNS, _MAX_CELL_LENGTH, _MAX_DIGITS = 2**20, 2**14, 2**15 - 1, 15
# Heuristics that bound the memory of one batch as CSV text, and as Python objects for a sheet.
_CSV_BATCH_CELLS, _SHEET_BATCH_ROWS = 2**21, 10_000
# Matlab allows names of 63 characters. This leaves space for a prefix and a numeric suffix.
_MAX_MATLAB_NAME_LENGTH = 55


def is_numeric(column: pa.Array) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _flatten_block(block: ColumnBlock) -> pa.Table:
    """Convert to an Arrow table, in which each matrix becomes numbered columns."""
    names, columns = [], []
    for name, values in block.items():
        if isinstance(values, np.ndarray):
            names += [f"{name}{j + 1}" for j in range(values.shape[1])]
            columns += [pa.array(column, from_pandas=True) for column in values.T]
        else:
            names.append(name)
            columns.append(values)
    if len(set(names)) < len(names):
        raise InputError("Cannot write two columns under one name.")
    return pa.table(columns, names=names)


def write_delimited(
    blocks: Iterable[ColumnBlock], stream: Any, separator: str, encoding: str = "utf-8-sig"
) -> None:
    """Write UTF-8 text. The default ``encoding`` adds the byte order mark that Excel needs."""
    for index, table in enumerate(map(_flatten_block, blocks)):
        if index == 0:
            header = io.StringIO()
            names = escape_formulas(pa.array(table.column_names)).to_pylist()
            csv.writer(header, delimiter=separator).writerow(names)
            stream.write((header.getvalue().removesuffix("\r\n") + "\n").encode(encoding))
        columns = [c if is_numeric(c) else escape_formulas(c.fill_null("")) for c in table.columns]
        if len(columns) == 1 and columns[0].null_count:  # An empty line would not count as a row.
            columns = [columns[0].cast(pa.string()).fill_null("")]
        pattern = '[,;\t"\r\n]' if len(columns) > 1 else '[,;\t"\r\n]|^$'
        text_columns = filterfalse(is_numeric, columns)
        quoting = "needed" if any(match_cells(c, pattern).any() for c in text_columns) else "none"
        write_options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style=quoting
        )
        escaped_table = pa.table(columns, names=table.column_names)
        for batch in escaped_table.to_batches(1 + _CSV_BATCH_CELLS // len(columns)):
            buffer = pa.BufferOutputStream()
            pyarrow.csv.write_csv(batch, buffer, write_options)
            stream.write(buffer.getvalue().to_pybytes())


def write_parquet(blocks: Iterable[ColumnBlock], stream: BinaryIO) -> None:
    """Write with page checksums. The first block determines the column types."""
    tables: Iterator[pa.Table] = map(_flatten_block, blocks)
    first_table = next(tables)
    schema = first_table.schema
    text_names = [field.name for field in schema if pa.types.is_string(field.type)]
    with pyarrow.parquet.ParquetWriter(
        stream, schema, use_dictionary=text_names, write_page_checksum=True
    ) as writer:
        for table in chain([first_table], tables):
            try:
                writer.write_table(table.cast(schema))
            except pa.ArrowInvalid as error:
                raise InputError(f"A column changes its type between blocks: {error}") from error


def check_sheet_size(row_count: int, column_count: int) -> None:
    if row_count >= _MAX_SHEET_ROWS or column_count > _MAX_SHEET_COLUMNS:
        raise InputError(
            f"An Excel sheet holds at most {_MAX_SHEET_ROWS - 1:,} rows of {_MAX_SHEET_COLUMNS:,} "
            f"columns, not {row_count:,} of {column_count:,}. Write .csv or .parquet instead."
        )


def write_workbook(blocks: Iterable[ColumnBlock], stream: BinaryIO) -> None:
    """Write one sheet, after checking all blocks against Excel's limits."""
    import xlsxwriter.exceptions

    tables: list[pa.Table] = []
    for table in map(_flatten_block, blocks):
        tables.append(table)
        check_sheet_size(sum(map(len, tables)), table.num_columns)
        for cells in filterfalse(is_numeric, (pa.array(table.column_names), *table.columns)):
            if (pc.max(pc.utf8_length(cells)).as_py() or 0) > _MAX_CELL_LENGTH:
                raise InputError(
                    f"An Excel cell holds at most {_MAX_CELL_LENGTH:,} characters. "
                    "Write .csv or .parquet instead."
                )
    batches = (batch for table in tables for batch in table.to_batches(_SHEET_BATCH_ROWS))
    rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
    # On a full disk, XlsxWriter would leave its temporary files behind, and its archive open.
    archive = io.BytesIO()
    try:
        with (
            TemporaryDirectory() as directory,
            xlsxwriter.Workbook(archive, {"constant_memory": True, "tmpdir": directory}) as book,
        ):
            _write_sheet(book.add_worksheet(), chain([tables[0].column_names], rows))
    except xlsxwriter.exceptions.FileCreateError as error:
        cause: OSError = error.args[0]
        traceback.clear_frames(cause.__traceback__)  # Releasing the frames closes the archive.
        raise cause from None
    stream.write(archive.getvalue())


def _write_sheet(sheet: Any, rows: Iterable[Iterable[Any]]) -> None:
    sheet.freeze_panes(1, 0)
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            is_too_long = isinstance(value, int) and abs(value) >= 10**_MAX_DIGITS
            if isinstance(value, str) and value.startswith("<r>"):
                # XlsxWriter treats a string in <r> tags as its own rich-text markup.
                sheet.write_rich_string(i, j, value[:1], value[1:2], value[2:])
            elif isinstance(value, str) or value in (np.inf, -np.inf) or is_too_long:
                sheet.write_string(i, j, str(value))
            elif value is not None:
                sheet.write_number(i, j, value)


def write_matlab(blocks: Iterable[ColumnBlock], stream: BinaryIO) -> None:
    """Write each column as a v5 variable. Text becomes a character matrix; see ``cellstr``."""
    import scipy.io

    blocks = list(blocks)
    variables: dict[str, Any] = {}
    for name in blocks[0]:
        stem = re.sub("[^A-Za-z0-9]+", "_", name).strip("_")[:_MAX_MATLAB_NAME_LENGTH]
        variable = stem = stem if stem[:1].isalpha() else f"x{stem}"
        if variable in variables:
            variable = f"{stem}_{len(variables) + 1}"
        while variable in variables:
            variable += "_"
        variables[variable] = np.concatenate([_to_numpy(block[name]) for block in blocks])
        if variables[variable].nbytes >= 2**31:
            raise InputError(f"{name!r} exceeds the 2 GB limit of a .mat variable. Write .parquet.")
    scipy.io.savemat(stream, variables, oned_as="column")


def write_annotations(blocks: Iterable[ColumnBlock], stream: BinaryIO) -> None:
    """Write an AnnData without X: the vectors in ``obs``, and the matrices in ``obsm``."""
    from drkit.tables.anndata_writer import write_anndata

    blocks = list(blocks)
    columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    write_anndata(columns, stream)


def _to_numpy(values: Any) -> Any:
    if isinstance(values, np.ndarray) or is_numeric(values):
        return np.asarray(values)
    return np.array(values.fill_null("").to_pylist(), dtype=str)
