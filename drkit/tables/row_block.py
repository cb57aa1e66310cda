"""The common output of all readers: blocks of parsed rows whose columns have no roles yet."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.core.contract.notes import Note
from drkit.numerics import Array, Matrix, to_dense
from drkit.tables.column_statistics import ColumnStatistics
from drkit.tables.numbers import is_missing, may_hold_whitespace, parse_numbers, to_mask
from drkit.tables.options import ReadOptions
from drkit.tables.row_buffer import RowBuffer
from drkit.tables.split_matrix import SplitMatrix

#: The cells of each row, keyed by the row's number in the file.
type Records = dict[int, list[str]]
type ColumnKind = Literal["number", "empty", "counter", "id", "label", "date", "text", "category"]

_MAX_EXACT_DIGITS = 15  # A float64 represents every integer of up to 15 digits.


@dataclass
class RowBlock:
    """Consecutive rows of a table."""

    numbers: Matrix | SplitMatrix  #: all columns; NaN where a cell is missing or not numeric
    #: The original cells of non-numeric, code, label and ID columns. They may be
    #: dictionary-encoded, with entries that are unused or equal.
    text: dict[int, pa.Array]
    row_numbers: Array  #: each row's position in the file, from 1
    notes: list[Note] = field(default_factory=list)
    statistics: ColumnStatistics | None = None  #: those of ``numbers``, if a parser computed them

    @property
    def row_count(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: slice | Array) -> RowBlock:
        """Select rows by a slice or by indices. The notes are kept."""
        text = {
            j: cells[rows] if isinstance(rows, slice) else decode_cells(cells.take(rows))
            for j, cells in self.text.items()
        }
        return RowBlock(self.numbers[rows], text, self.row_numbers[rows], [*self.notes])

    def add_statistics(self) -> Self:
        """Compute ``statistics``, which saves later passes over the concatenated blocks."""
        if self.row_count:
            self.statistics = ColumnStatistics.from_rows(self.numbers[:])
        return self

    def get_values(self, column: int, rows: slice | Array = slice(None)) -> Array:
        """Return a dense copy of a column's numbers."""
        return to_dense(self.numbers[:, column : column + 1][rows]).flatten()

    def get_cells(self, column: int) -> pa.Array:
        """Return a column's original text, or else its formatted numbers."""
        if column in self.text:
            return decode_cells(self.text[column])
        return to_text(self.get_values(column))


@dataclass
class TableSource:
    """An opened file."""

    names: list[str]  #: unique; "column 3" for a column without a name
    has_header: bool
    blocks: Iterator[RowBlock]
    notes: list[Note] = field(default_factory=list)
    #: Vectors that are stored with a matrix and have one entry for each of its rows.
    row_metadata: Mapping[str, pa.Array] = field(default_factory=dict)
    sample_noun: str = "row"  #: a sample's name in messages: "column" if the file is transposed
    is_matrix: bool = False  #: stored as one array, which seldom holds anything but features
    expected_row_count: int = 0  #: an upper estimate, to preallocate for several blocks
    #: An alternative to ``blocks`` that parses the same blocks directly into a buffer.
    fill_buffer: Callable[[RowBuffer], Iterator[RowBlock]] | None = None
    #: The kinds that the format declares for columns or row metadata, which need no inference.
    declared_kinds: Mapping[str, ColumnKind] = field(default_factory=dict)
    #: The options that remain, if the reader has resolved selectors that name the file's columns.
    options: ReadOptions | None = None
    #: The fields of the TableSchema that the reader determines. Reading the blocks may add some.
    schema_fields: dict[str, Any] = field(default_factory=dict)
    file_name: str | None = None
    #: For a format with typed columns, those that store text, which `decimal` may apply to.
    string_columns: Collection[int] | None = None

    def get_column(
        self, block: RowBlock, column: int, rows: slice | Array
    ) -> tuple[pa.Array, Array]:
        """Return the cells and numbers of a column of ``block``, or past those of row metadata.

        ``rows`` are the indices in the table of the rows of ``block``.
        """
        if column < len(self.names):
            return block.get_cells(column), block.get_values(column)
        cells = list(self.row_metadata.values())[column - len(self.names)]
        cells = cells[rows] if isinstance(rows, slice) else cells.take(rows)
        return cells, parse_numbers(cells, ".")


def to_text(values: Any) -> pa.Array:
    """Convert a vector of any type to trimmed text, which is empty for a missing value."""
    column = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    if pa.types.is_floating(column.type):
        floats = column.to_numpy(zero_copy_only=False)
        column = pa.array(floats, from_pandas=True)
        if np.all(np.isnan(floats) | is_exact_integer(floats)):
            column = column.cast(pa.int64())
    cells = column.cast(pa.string())
    cells = cells.fill_null("") if cells.null_count else cells
    return pc.utf8_trim_whitespace(cells) if may_hold_whitespace(cells) else cells


def decode_cells(cells: pa.Array) -> pa.Array:
    """Return the cells without dictionary encoding."""
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def to_strings(cells: pa.Array) -> Array:
    """Return an array of Python strings, in which dictionary-encoded cells share their objects."""
    if pa.types.is_dictionary(cells.type):
        return np.asarray(cells.dictionary).take(np.asarray(cells.indices))
    return np.asarray(cells)


def is_exact_integer(values: Array) -> Array:
    """Return the mask of the floats that are integers within the precision of a float64."""
    is_integer: Array = values == np.round(values)
    return is_integer & (np.abs(values) < 2**53)


def is_digit_code(cells: pa.Array) -> Array:
    """Return the mask of the digit strings that a float would alter: zero-padded or too long."""
    lengths = np.asarray(pc.binary_length(cells))
    is_lossy = (to_mask(pc.starts_with(cells, "0")) & (lengths > 1)) | (lengths > _MAX_EXACT_DIGITS)
    return np.logical_and(to_mask(pc.ascii_is_decimal(cells)), is_lossy)


def parse_records(
    records: Mapping[int, Sequence[str]],
    column_count: int,
    text_columns: Collection[int],
    decimal: str,
    missing_tokens: Collection[str],
) -> RowBlock:
    """Parse rows of ``column_count`` cells, keyed by row number.

    All cells form one Arrow array, so that a wide table costs no more than a tall one.
    """
    cells = pa.array(list(chain.from_iterable(records.values())), pa.large_string())
    cells = pc.utf8_trim_whitespace(cells)
    numbers = parse_numbers(cells, decimal)
    needs_text = is_digit_code(cells) | to_mask(pc.ends_with(cells, "%"))
    unparsed = np.flatnonzero(np.isnan(numbers))
    needs_text[unparsed] = ~is_missing(cells.take(unparsed), missing_tokens)
    detected_columns = np.flatnonzero(needs_text.reshape(-1, column_count).any(axis=0))
    text = {
        j: cells.take(np.arange(j, len(cells), column_count)).cast(pa.string())
        for j in {*text_columns, *detected_columns.tolist()}
    }
    return RowBlock(numbers.reshape(-1, column_count), text, np.array(list(records), np.int64))
