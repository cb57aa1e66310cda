"""Copy columns into row-major arrays, in an order that suits the cache."""

from math import ceil

import numpy as np

from drkit.numerics import Array

# Cells of one copy step: 256 KB of float64, which fits a typical L2 cache.
_TILE_CELLS = 2**15
# The most columns of one copy step. 16 took half the time of all 50 of a column-major block.
_TILE_COLUMNS = 16
# Heuristic: fewer rows in a step would use little of each cache line of a column-major block.
_MIN_TILE_ROWS = 64


def select_columns_in_place(numbers: Array, columns: list[int]) -> Array:
    """Return the columns as a C-contiguous array, which may reuse and overwrite ``numbers``."""
    row_count, column_count = numbers.shape
    if not columns:
        return np.empty((row_count, 0), numbers.dtype)
    if numbers.flags.carray and columns == list(range(column_count)):
        return numbers
    if numbers.flags.carray and 2 * len(columns) > column_count:
        # No row moves to a higher address, so none is overwritten before it is read.
        out = numbers.ravel()[: row_count * len(columns)].reshape(row_count, -1)
    else:
        out = np.empty((row_count, len(columns)), numbers.dtype)
    start, stop = columns[0], columns[-1] + 1
    is_contiguous = columns == list(range(start, stop))
    if is_contiguous and numbers.flags.c_contiguous:
        # With each row as one element, NumPy moves them in one call and needs no temporary copy.
        row_type = np.dtype((np.void, out.shape[1] * out.itemsize))
        out.view(row_type)[:, 0] = numbers[:, start:stop].view(row_type)[:, 0]
    else:
        copy_columns(numbers, slice(start, stop) if is_contiguous else np.array(columns), out)
    return out


def copy_columns(numbers: Array, columns: slice | Array, out: Array) -> None:
    """Copy in tiles that fit the cache, because most blocks are column-major."""
    column_count = out.shape[1]
    # The prefetcher follows few streams. A row-major block may be moved in place, by whole rows.
    is_tiled = isinstance(columns, slice) and not numbers.flags.c_contiguous
    is_tiled &= len(out) > _TILE_CELLS // _TILE_COLUMNS
    # Tiles have equal widths: a narrow last one would be slow, with its short inner loop.
    width = ceil(column_count / ceil(column_count / _TILE_COLUMNS)) if is_tiled else column_count
    step = max(_MIN_TILE_ROWS, _TILE_CELLS // width)
    for start in range(0, len(numbers), step):
        source, target = numbers[start : start + step, columns], out[start : start + step]
        for left in range(0, column_count, width):
            target[:, left : left + width] = source[:, left : left + width]
