"""Parse the record batches of a table with typed columns, on several threads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from drkit.core.inputs import arrow
from drkit.errors import InputError, Parameter
from drkit.tables.concatenation import parse_in_threads
from drkit.tables.readers.batch_conversion import Allocator, encode_repeated_cells, parse_batch
from drkit.tables.readers.matrix import require_table_memory
from drkit.tables.row_block import RowBlock
from drkit.tables.row_buffer import RowBuffer


@dataclass(frozen=True)
class BatchParser:
    """Converts a batch to a block. The fields refer to columns by their index in the batch."""

    positions: dict[int, int]  #: the index in the block of each column of scalars
    lengths: dict[int, int]  #: the length of the lists in each column of vectors
    text_columns: set[int]
    cast_columns: set[int]  #: those that need a cast to float64
    min_dtype: type[np.floating]
    decimal: str

    def parse_batches(
        self, batches: Iterable[pa.RecordBatch], buffer: RowBuffer | None
    ) -> Iterator[RowBlock]:
        """Yield the blocks in order. Their numbers are views of ``buffer``, if it is passed."""

        def parse_rows(located_batch: tuple[int, pa.RecordBatch]) -> RowBlock:
            start, batch = located_batch
            allocate: Allocator = partial(buffer.reserve_rows, start) if buffer else np.empty
            block = self._parse_batch(batch, allocate)
            block.row_numbers += start
            return block

        return parse_in_threads(parse_rows, _locate_batches(batches))

    def _parse_batch(self, batch: pa.RecordBatch, allocate: Allocator) -> RowBlock:
        if not self.lengths:
            return self._parse_scalars(batch, allocate)
        matrices = {j: self._stack_vectors(batch, j) for j in self.lengths}
        text = {}
        if self.positions:
            block, positions = self._parse_scalars(batch, None), list(self.positions.values())
            matrices |= {j: block.numbers[:, k : k + 1] for k, j in enumerate(self.positions)}
            text = {positions[k]: cells for k, cells in block.text.items()}
        parts = [matrices[j] for j in sorted(matrices)]
        shape = batch.num_rows, sum(part.shape[1] for part in parts)
        numbers = np.concatenate(parts, axis=1, out=allocate(shape, np.result_type(*parts)))
        return RowBlock(numbers, text, np.arange(1, batch.num_rows + 1)).add_statistics()

    def _parse_scalars(self, batch: pa.RecordBatch, allocate: Allocator | None) -> RowBlock:
        if len(self.positions) < batch.num_columns:
            batch = batch.select(list(self.positions))
        if self.cast_columns:
            columns = [
                column.cast(pa.float64()) if j in self.cast_columns else column
                for j, column in zip(self.positions, batch.columns, strict=True)
            ]
            batch = pa.RecordBatch.from_arrays(columns, names=batch.schema.names)
        indices = [k for k, j in enumerate(self.positions) if j in self.text_columns]
        text_columns = {k: encode_repeated_cells(batch.column(k)) for k in indices}
        return parse_batch(batch, text_columns, self.decimal, self.min_dtype, allocate)

    def _stack_vectors(self, batch: pa.RecordBatch, j: int) -> np.ndarray:
        length, name = self.lengths[j], batch.schema.names[j]
        if other_lengths := set(arrow.find_vector_lengths(batch.column(j))) - {length}:
            raise InputError(
                t"The lists in {name!r} differ in length: {min(other_lengths):,} and {length:,}. "
                t"Correct them, or leave out the column with {Parameter('exclude', name)}."
            )
        require_table_memory(batch.num_rows, length, 16 * batch.num_rows * length)
        return arrow.stack_vectors(batch.column(j), length)


def _locate_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Yield each batch that has rows, after the index of its first row in the table."""
    start = 0
    for batch in filter(len, batches):
        yield start, batch
        start += batch.num_rows
