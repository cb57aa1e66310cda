"""The statistics from which a schema is inferred.

They do not depend on how the rows are divided into blocks, so a file has the same schema whether
it is streamed or read at once.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.numerics import Array, is_sparse
from drkit.tables.column_statistics import compute_extremes
from drkit.tables.concatenation import join_blocks
from drkit.tables.inference.sentinels import SentinelCounts, find_columns_with_codes
from drkit.tables.numbers import is_missing
from drkit.tables.options import ReadOptions
from drkit.tables.row_block import RowBlock, TableSource, decode_cells
from drkit.tables.split_matrix import SplitMatrix

# The size of the row sample. Heuristic: it bounds the memory, and the time of matching patterns.
_SAMPLE_CELLS, _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS = 2**20, 200, 10_000
# Distinct cells that are kept of each text column, so that rare labels are known.
_MAX_LEVELS = 1000
# Cells of one update step: 2 MB of float64, so that its passes stay in the cache.
_TILE_CELLS = 2**18
# Heuristic: searching this fraction of the columns for codes takes as long as finding the extremes
# of each tile, which exempt most tiles from the search.
_MAX_SEARCHED_FRACTION = 1 / 16
# Random integers rarely increase for this many rows, so few columns need more to be examined.
_PREFIX_ROWS = 16
# Multiples of the golden ratio, modulo 1, spread evenly and resonate with no period of the rows.
# It is in 32-bit fixed point, whose overflow is the modulo.
_GOLDEN_RATIO = np.uint32(2**32 * (5**0.5 - 1) / 2)


class TableProfile:
    """Exact statistics of the numbers and levels of each column, and a sample of the rows."""

    sample: RowBlock

    def __init__(self, source: TableSource, options: ReadOptions) -> None:
        column_count = len(source.names)
        self.source, self.options = source, options
        self.row_count = 0
        self.minima, self.maxima = np.full((2, column_count), np.nan)
        self.sentinels = SentinelCounts(column_count)
        self.increasing_columns = np.arange(column_count)  #: those of strictly increasing integers
        self._levels: dict[int, dict[str, float]] = {}  #: distinct cells, with their numbers
        self._sample_indices = np.empty(0, np.intp)
        sample_size = _SAMPLE_CELLS // max(1, column_count)
        self._sample_size = min(max(_MIN_SAMPLE_ROWS, sample_size), _MAX_SAMPLE_ROWS)
        self.single_block: RowBlock | None = None  #: the table, if it arrived as one block

    def add_block(self, block: RowBlock, is_last: bool) -> None:
        """Add the next rows. Only the last block may be referenced afterward."""
        self.single_block = block if is_last and not self.row_count else None
        if is_sparse(block.numbers):
            self.increasing_columns = self.increasing_columns[:0]
        else:
            self._update_increasing_columns(block.numbers[:_PREFIX_ROWS], self.maxima)
            self._update_increasing_columns(block.numbers, self.maxima)
            for numbers, minima, maxima in _iterate_tiles(block):
                self.sentinels.add_rows(numbers, minima, maxima)
                self.minima = np.fmin(self.minima, minima)
                self.maxima = np.fmax(self.maxima, maxima)
        for j in block.text:
            self._update_levels(j, block)
        self._update_sample(block)
        self.row_count += block.row_count

    def find_empty_columns(self) -> list[int]:
        """Return the columns in which every cell is missing."""
        if is_sparse(self.sample.numbers):
            return []
        without_numbers = np.flatnonzero(np.isnan(self.minima)).tolist()
        tokens = self.options.missing_tokens
        return [j for j in without_numbers if is_missing(self._get_levels(j)[0], tokens).all()]

    def get_sampled_column(self, j: int) -> tuple[pa.Array, Array]:
        """Return the sampled cells and numbers of a column, or its levels if those are empty."""
        cells, values = self.source.get_column(self.sample, j, self._sample_indices)
        if j in self._levels and is_missing(cells, self.options.missing_tokens).all():
            return self.get_levels(j)
        return cells, values

    def get_levels(self, j: int) -> tuple[pa.Array, Array]:
        """Return cells and numbers of a column, among them its first distinct ones."""
        rows = self._sample_indices if j < len(self.source.names) else slice(None)
        cells, values = self.source.get_column(self.sample, j, rows)
        level_cells, level_values = self._get_levels(j)
        return pa.concat_arrays([level_cells, cells]), np.concatenate([level_values, values])

    def _get_levels(self, j: int) -> tuple[pa.Array, Array]:
        levels = self._levels.get(j, {})
        return pa.array(list(levels), pa.string()), np.array(list(levels.values()), np.float64)

    def _update_increasing_columns(self, numbers: Array | SplitMatrix, previous_row: Array) -> None:
        columns = self.increasing_columns
        values = numbers[:, columns]
        is_increasing = (values[1:] > values[:-1]).all(axis=0) & ~(
            values[0] <= previous_row[columns]
        )
        self.increasing_columns = columns[is_increasing & (values == np.round(values)).all(axis=0)]

    def _update_levels(self, j: int, block: RowBlock) -> None:
        """Record the first distinct cells, and beyond those the first that is not a number."""
        levels, cells = self._levels.setdefault(j, {}), block.text[j]
        start, step = 0, 2 * _MAX_LEVELS
        while start < len(cells) and len(levels) < _MAX_LEVELS and _may_have_others(cells, levels):
            offset, part = start, cells[start : start + step]
            distinct = decode_cells(pc.unique(part)[:_MAX_LEVELS])
            start, step = start + step, 8 * step
            if levels.keys() >= set(distinct.to_pylist()):
                continue
            rows = offset + np.asarray(pc.index_in(distinct, decode_cells(part)))
            numbers = block.get_values(j, rows)
            for cell, number in zip(distinct.to_pylist(), numbers.tolist(), strict=True):
                if len(levels) < _MAX_LEVELS:
                    levels.setdefault(cell, number)
        if len(levels) == _MAX_LEVELS and not np.isnan(list(levels.values())).all():
            words = decode_cells(cells.filter(np.isnan(block.get_values(j))))
            words = words.filter(~is_missing(words, self.options.missing_tokens))
            levels |= dict.fromkeys(words[:1].to_pylist(), np.nan)

    def _update_sample(self, block: RowBlock) -> None:
        """Keep the rows with the lowest priorities, which depend only on the row's index."""
        kept_count, row_count = len(self._sample_indices), self.row_count + block.row_count
        if row_count <= self._sample_size and self.single_block:
            self.sample, self._sample_indices = block.take(slice(None)), np.arange(row_count)
            return
        # The priorities are so even that this keeps about twice the size of the sample.
        threshold = 2**33 * self._sample_size // max(1, row_count)
        priorities = _compute_priorities(np.arange(self.row_count, row_count))
        candidates = self.row_count + np.flatnonzero(priorities < threshold)
        indices = np.append(self._sample_indices, candidates)
        selected = np.sort(np.argsort(_compute_priorities(indices))[: self._sample_size])
        parts = [block.take(indices[selected[selected >= kept_count]] - self.row_count)]
        if kept_count:
            parts.insert(0, self.sample.take(selected[selected < kept_count]))
        self.sample = join_blocks(parts)
        self.sample.notes.clear()
        self._sample_indices = indices[selected]


def _may_have_others(cells: pa.Array, levels: dict[str, float]) -> bool:
    """Return False if the cells have a dictionary whose entries are all among the levels."""
    if not pa.types.is_dictionary(cells.type) or len(cells.dictionary) > _MAX_LEVELS:
        return True
    return not levels.keys() >= set(cells.dictionary.to_pylist())


def _compute_priorities(indices: Array) -> Array:
    return indices.astype(np.uint32, copy=False) * _GOLDEN_RATIO


def _iterate_tiles(block: RowBlock) -> Iterator[tuple[Array, Array, Array]]:
    """Yield groups of rows with their extremes: one group if few columns need a further pass."""
    numbers: Any = block.numbers
    if known := block.statistics:
        searched_count = len(find_columns_with_codes(known.minima, known.maxima))
        if searched_count <= _MAX_SEARCHED_FRACTION * numbers.shape[1]:
            yield numbers, known.minima, known.maxima
            return
    is_row_major = isinstance(numbers, SplitMatrix) or numbers.flags.c_contiguous
    step = max(1, _TILE_CELLS // numbers.shape[1]) if is_row_major else len(numbers)
    for start in range(0, len(numbers), step):
        yield (tile := numbers[start : start + step]), *compute_extremes(tile)
