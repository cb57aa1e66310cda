"""The text format of word2vec and fastText: a count line, and then a word and its vector a line."""

from pathlib import Path

import numpy as np

from drkit.core.contract.notes import Note
from drkit.tables.concatenation import parse_in_threads
from drkit.tables.options import ReadOptions
from drkit.tables.readers.text_lines import LineReader, Lines, RowFormat
from drkit.tables.row_block import ColumnKind, RowBlock, TableSource


def open_word_vectors(path: Path, options: ReadOptions) -> TableSource:
    reader = LineReader(path, options)
    word_count, dimension = map(int, reader.read_header_line("count line").split())
    row_format = RowFormat(" ", 1, dimension, options)

    def parse_block(lines: Lines) -> RowBlock:
        text, vectors = row_format.parse_rows(
            {row: line.rstrip(" ") for row, line in lines.items()}
        )
        numbers = np.column_stack([np.full(len(lines), np.nan), vectors])
        return RowBlock(numbers, {0: text[0]}, np.array(list(lines)))

    names = [f"column {position}" for position in range(1, dimension + 2)]
    kinds: dict[str, ColumnKind] = dict.fromkeys(names, "number")
    message = f"Took the first line as the counts: {word_count:,} words, {dimension:,} dimensions."
    return TableSource(
        names,
        has_header=False,
        blocks=parse_in_threads(parse_block, reader.iterate_counted_chunks(word_count)),
        notes=[Note("count_line", message)],
        # A number takes at least two bytes, which bounds a corrupt count.
        expected_row_count=min(word_count, path.stat().st_size // (2 * dimension)),
        declared_kinds=kinds | {names[0]: "id"},
    )


def is_word_vectors(head: bytes) -> bool:
    """Return whether the first line holds two counts, of which the second fits the next line."""
    first_line, *lines = (line.split() for line in head.split(b"\n", 2)[:2])
    if len(first_line) != 2 or not lines or not all(map(bytes.isdigit, first_line)):
        return False
    # With one dimension, the file would also be a table of two columns.
    return len(lines[0]) > 2 and first_line[1] == b"%d" % (len(lines[0]) - 1)
