"""Convert an Arrow record batch of scalar columns to a block of rows."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from drkit.numerics import Array
from drkit.tables.column_statistics import ColumnStatistics
from drkit.tables.numbers import parse_numbers
from drkit.tables.row_block import RowBlock, to_text
from drkit.tables.split_matrix import SplitMatrix, interleave_columns
from drkit.tables.typed_cells import format_cells

#: Returns the array to fill, given its shape and the least precision.
type Allocator = Callable[[tuple[int, int], np.dtype], Array]

# Cells that are gathered, reduced and transposed while they are in the cache: 1 MB of float64.
# At 1,000,000 x 50, reading took a fifth less CPU time than with tiles of 8 MB.
_TILE_CELLS = 2**17
#: Heuristic: amortizes the fixed cost that Arrow has for each column of a wide batch.
MIN_BATCH_ROWS = 1000
# Heuristic: a column is encoded if its first rows have few distinct cells. With more, joining the
# dictionaries of the blocks would take the time that they save.
_PREFIX_ROWS, _MAX_PREFIX_LEVELS = 1000, 125


def parse_batch(
    batch: pa.RecordBatch,
    text_columns: Mapping[int, pa.Array],
    decimal: str,
    min_dtype: type[np.floating] = np.float32,
    allocate: Allocator | None = None,
) -> RowBlock:
    """Parse one or more rows that are numeric except for ``text_columns``, numbered from 1.

    Without ``allocate``, the numbers stay column-major, for a caller that copies them anyway.
    """
    text, values = {}, {}
    for j, column in sorted(text_columns.items()):
        if pa.types.is_floating(column.type):
            text[j] = to_text(column)
        else:
            text[j], values[j] = _parse_column(column, decimal)
    # A column without numbers must not promote a float32 table to float64.
    if not all(np.isnan(column).all() for column in values.values()):
        min_dtype = np.float64
    is_side = np.zeros(batch.num_columns, bool)
    if len(values) == batch.num_columns:  # Arrow's tensors need a column.
        batch = pa.record_batch({"": values.pop(0).astype(min_dtype)})
    elif values:
        batch = batch.select([j for j in range(batch.num_columns) if j not in values])
    if allocate:
        main, statistics = _convert_tiles(batch, min_dtype, allocate)
    else:
        main, statistics = _convert_numbers(batch, min_dtype)
    block = RowBlock(main, text, np.arange(1, len(main) + 1), statistics=statistics)
    if values:
        is_side[list(values)] = True
        side = np.array(list(values.values()), main.dtype).T
        fields = zip(statistics, ColumnStatistics.from_rows(side), strict=True)
        block.statistics = ColumnStatistics(
            *(interleave_columns(*pair, is_side) for pair in fields)
        )
        block.numbers = SplitMatrix(main, side, is_side)
    return block


def _convert_numbers(
    batch: pa.RecordBatch, min_dtype: type[np.floating]
) -> tuple[Array, ColumnStatistics]:
    """Return the numeric columns as a column-major matrix, and their statistics."""
    numbers = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
    numbers = numbers.astype(np.promote_types(numbers.dtype, min_dtype), copy=False)
    return numbers, ColumnStatistics.from_rows(numbers)


def _convert_tiles(
    batch: pa.RecordBatch, min_dtype: type[np.floating], allocate: Allocator
) -> tuple[Array, ColumnStatistics]:
    """Return the numeric columns as a row-major matrix, and their statistics."""
    step, statistics = max(MIN_BATCH_ROWS, _TILE_CELLS // batch.num_columns), []
    # A tensor tests each cell for null, in twice the time that converting whole columns takes.
    if batch.num_rows > step and any(column.null_count for column in batch.columns):
        columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
        batch = pa.record_batch(columns, names=batch.schema.names)
    for start in range(0, batch.num_rows, step):
        tile, tile_statistics = _convert_numbers(batch.slice(start, step), min_dtype)
        statistics.append(tile_statistics)
        if start == 0:
            numbers = allocate(batch.shape, tile.dtype)
        numbers[start : start + step] = tile
    return numbers, ColumnStatistics.from_parts(statistics)


def encode_repeated_cells(column: pa.Array) -> pa.Array:
    """Dictionary-encode strings or integers that recur, so that each is parsed only once."""
    checks = pa.types.is_string, pa.types.is_large_string, pa.types.is_integer
    if len(column) < _PREFIX_ROWS or not any(check(column.type) for check in checks):
        return column
    is_repeated = len(column[:_PREFIX_ROWS].unique()) <= _MAX_PREFIX_LEVELS
    return column.dictionary_encode() if is_repeated else column


def _parse_column(column: pa.Array, decimal: str) -> tuple[pa.Array, Array]:
    """Return the cells as text and as numbers. A short dictionary is preserved."""
    if pa.types.is_dictionary(column.type) and len(column.dictionary) < len(column):
        entries, indices = column.dictionary, column.indices.cast(pa.int32())
        if indices.null_count:
            indices = indices.fill_null(len(entries))
            entries = pa.concat_arrays([entries, pa.nulls(1, entries.type)])
        levels, values = _parse_column(entries, decimal)
        return pa.DictionaryArray.from_arrays(indices, levels), values.take(np.asarray(indices))
    cells = to_text(format_cells(column))
    if pa.types.is_temporal(column.type):
        return cells, np.full(len(cells), np.nan)
    if pa.types.is_integer(column.type):
        return cells, column.to_numpy(zero_copy_only=False).astype(np.float64)
    # A typed number was formatted with a point just now.
    return cells, parse_numbers(cells, "." if pa.types.is_decimal(column.type) else decimal)
