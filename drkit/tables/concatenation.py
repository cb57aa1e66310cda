"""Parse blocks of rows on several threads, and concatenate them without a second copy."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from drkit.errors import InputError
from drkit.numerics import Array, get_thread_count
from drkit.tables.column_statistics import ColumnStatistics
from drkit.tables.row_block import RowBlock, decode_cells, to_text
from drkit.tables.row_buffer import RowBuffer
from drkit.tables.split_matrix import SplitMatrix

# Heuristic: each thread holds a block in memory, and a single thread reads the file for all.
_MAX_THREADS = 8


def parse_in_threads[Raw, Parsed](
    parse_block: Callable[[Raw], Parsed], raw_blocks: Iterable[Raw]
) -> Iterator[Parsed]:
    """Yield the parsed blocks in order, and prefetch one block for each thread."""
    thread_count = min(get_thread_count(), _MAX_THREADS)
    with ThreadPoolExecutor(thread_count) as executor:
        yield from executor.map(parse_block, raw_blocks, buffersize=thread_count)


def concatenate_blocks(blocks: Iterable[RowBlock], buffer: RowBuffer) -> RowBlock:
    """Join the blocks, whose numbers are appended to the empty ``buffer`` as they arrive."""
    texts, statistics, row_numbers, notes, splits = [], [], [], [], []
    for block in blocks:
        notes += block.notes
        rows = slice(buffer.row_count, buffer.row_count + block.row_count)
        texts.append((rows, block.text))
        row_numbers.append(block.row_numbers)
        if block.row_count:
            if isinstance(part := block.numbers, SplitMatrix):
                splits.append((part.side, part.is_side))
                part = part.main
            buffer.append_rows(part)
            statistics.append((rows, block.statistics))
    if buffer.row_count == 0:
        raise InputError("The file has no rows of data.")
    numbers: Array | SplitMatrix = buffer.get_numbers()
    if splits:  # A reader splits either no block, or all blocks in the same way.
        sides, masks = zip(*splits, strict=True)
        numbers = SplitMatrix(buffer.get_numbers(), np.concatenate(sides), masks[0])
    joined_text = {}
    for j in {j for _, text in texts for j in text}:
        chunks = [text[j] if j in text else to_text(numbers[rows, j]) for rows, text in texts]
        if len({chunk.type for chunk in chunks}) > 1:
            chunks = list(map(decode_cells, chunks))
        joined_text[j] = pa.concat_arrays(chunks)
    joined = RowBlock(numbers, joined_text, np.concatenate(row_numbers), notes)
    if any(part for _, part in statistics):
        parts = [part or ColumnStatistics.from_rows(numbers[rows]) for rows, part in statistics]
        joined.statistics = ColumnStatistics.from_parts(parts)
    return joined


def merge_small_blocks(blocks: Iterable[RowBlock], min_row_count: int) -> Iterator[RowBlock]:
    """Join consecutive blocks, so that each has ``min_row_count`` rows if the table has as many."""
    full_group: list[RowBlock] = []
    group: list[RowBlock] = []
    for block in blocks:
        group.append(block)
        if sum(member.row_count for member in group) >= min_row_count:
            if full_group:
                yield join_blocks(full_group)
            full_group, group = group, []
    yield join_blocks(full_group + group)


def mark_last[Item](items: Iterable[Item]) -> Iterator[tuple[Item, bool]]:
    """Yield each item, and whether it is the last one."""
    pending: list[Item] = []
    for item in items:
        if pending:
            yield pending.pop(), False
        pending.append(item)
    if pending:
        yield pending.pop(), True


def join_blocks(blocks: list[RowBlock]) -> RowBlock:
    """Concatenate blocks that are in memory."""
    return concatenate_blocks(blocks, RowBuffer(sum(block.row_count for block in blocks)))
