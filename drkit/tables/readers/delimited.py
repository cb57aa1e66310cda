"""CSV, TSV and whitespace-separated text.

The csv module splits the head of the file, from which the layout is inferred. Each following
chunk goes to the fastest parser that accepts it: a compiled one for plain cells in a large file,
then Arrow, then the csv module.
"""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.tables.concatenation import parse_in_threads
from drkit.tables.formula_escaping import unescape_formulas
from drkit.tables.inference.decimal_mark import select_marked_numbers
from drkit.tables.inference.dialect import Dialect, resolve_dialect
from drkit.tables.inference.layout import TableLayout, infer_layout, open_records
from drkit.tables.numbers import match_cells
from drkit.tables.options import ReadOptions
from drkit.tables.readers.batch_conversion import parse_batch
from drkit.tables.readers.text_chunks import BINARY_MESSAGE, Chunk, read_chunks, resolve_encoding
from drkit.tables.row_block import Records, RowBlock, TableSource

# Twice the rows of an Excel sheet, all of which an export may contain as empty rows.
_MAX_EMPTY_ROWS = 2**21
# The characters that are searched for an example of decoded text.
_MAX_SEARCHED_CHARACTERS = 2**18
# From about this file size, the compiled parser saves the time that loading numba takes.
_MIN_COMPILED_BYTES = 2**26
# As the decimal mark, this makes a parser reject every number that has a point or a comma.
_NO_DECIMAL_MARK = "\x01"


def open_delimited(path: Path, options: ReadOptions) -> TableSource:
    encoding = resolve_encoding(path, options)
    chunks = read_chunks(path, encoding)
    head, is_last = next(chunks)
    if options.transpose:
        head, is_last = b"".join([head, *(chunk for chunk, _ in chunks)]), True
    text = head.decode().lstrip("\ufeff")
    if "\0" in text:
        raise InputError(BINARY_MESSAGE)
    directive = re.match(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', text, re.IGNORECASE)  # Excel's.
    if directive:
        text = text[directive.end() :]
    dialect = resolve_dialect(text, options, directive[1] if directive else None)

    records = dialect.split_records(text, first_row=1)
    if is_last:
        source = open_records(records, options, dialect.separator)
    else:
        layout = infer_layout(records, options, dialect.separator)
        is_large = path.stat().st_size >= _MIN_COMPILED_BYTES
        source = layout.open_source(_parse_chunks(records, chunks, dialect, layout, is_large))
        # The margin of 20% avoids a reallocation if later rows are shorter.
        source.expected_row_count = int(1.2 * len(records) * path.stat().st_size / len(head))
    source.schema_fields |= {"encoding": encoding, **vars(dialect)}
    if not options.encoding and not encoding.startswith("utf"):
        words = re.findall(r"\w{0,9}[^\0-\x7f]\w{0,9}", text[:_MAX_SEARCHED_CHARACTERS])
        advice = t"if that looks wrong, pass {Parameter('encoding', ...)}"
        message = Message(t"Read the text as {encoding} ({format_list(words[:2])}); {advice}.")
        source.notes.append(Note("encoding", message))
    return source


def read_text(path: Path, options: ReadOptions) -> str:
    """Return the whole file as text, decompressed and decoded."""
    chunks = read_chunks(path, resolve_encoding(path, options))
    return b"".join(chunk for chunk, _ in chunks).decode().lstrip("\ufeff")


def _parse_chunks(
    head: Records, chunks: Iterator[Chunk], dialect: Dialect, layout: TableLayout, is_large: bool
) -> Iterator[RowBlock]:
    parser = _ChunkParser(dialect, layout, is_large)
    block = layout.parse_block(head, is_last=False)
    parser.update_hints(head, block)
    row_offset, empty_row_count = len(head), 0
    yield block
    results = parse_in_threads(lambda chunk: (*chunk, parser.parse_chunk(chunk[0])), chunks)
    for content, is_last, parsed in results:
        if parsed is not None and not any(
            0 < row - row_offset <= parsed.row_count for row in layout.options.skipped_rows
        ):
            parsed.row_numbers += row_offset
            row_offset += parsed.row_count
            yield parsed
        else:
            records = dialect.split_records(content.decode(), row_offset + 1)
            layout.schema_fields["quoting"] = dialect.quoting
            row_offset += len(records)
            block = layout.parse_block(records, is_last)
            parser.update_hints(records, block)
            empty_row_count += len(records) - block.row_count
            if empty_row_count > _MAX_EMPTY_ROWS:
                raise InputError(f"More than {_MAX_EMPTY_ROWS:,} rows are empty. Remove them.")
            yield block


def _may_have_blank_row(block: RowBlock) -> bool:
    """Return whether a row has no number and no text after its first cell, as in a footer."""
    rows = np.flatnonzero(np.isnan(block.numbers[:, -1]))
    rows = rows[np.isnan(block.numbers[rows]).all(axis=1)]
    for j in block.text.keys() - {0}:
        if len(rows):
            rows = rows[np.asarray(pc.binary_length(block.text[j]))[rows] == 0]
    return len(rows) > 0


class _ChunkParser:
    """The fast parsers, configured with the text columns and null tokens seen so far.

    Arrow builds a lookup table of the null tokens for every column, so unused tokens cost time.
    """

    def __init__(self, dialect: Dialect, layout: TableLayout, is_large: bool) -> None:
        self.is_large = is_large
        self.names = [str(j) for j in range(len(layout.names))]
        self.dialect, self.decimal = dialect, layout.decimal
        self.read_options = pyarrow.csv.ReadOptions(
            column_names=self.names, use_threads=False, block_size=2**30
        )
        tokens = layout.options.missing_tokens - ({""} if dialect.separator == " " else set())
        self.known_tokens = {*tokens, *map(str.upper, tokens), *map(str.title, tokens)}
        self.text_columns: frozenset[int] = frozenset()
        self.null_tokens = frozenset(self.known_tokens & {""})

    def update_hints(self, records: Records, block: RowBlock) -> None:
        """Add the text columns and null tokens of a chunk that the csv module has split."""
        self.text_columns |= frozenset(block.text)
        self.null_tokens |= self.known_tokens.intersection(chain.from_iterable(records.values()))

    def parse_chunk(self, chunk: bytes) -> RowBlock | None:
        """Return the parsed chunk, or None if it is irregular or needs an undetermined setting."""
        # Another thread may replace these attributes.
        text_columns, quoting, mark = self.text_columns, self.dialect.quoting, self.decimal.mark
        has_quotes = quoting is not False and b'"' in chunk
        if has_quotes and quoting is None:
            return None
        decimal = mark or (_NO_DECIMAL_MARK if b"." in chunk else ".")
        block = None
        if self.is_large:
            from drkit.tables.readers.plain_chunks import parse_plain_chunk  # It imports numba.

            symbols = self.dialect.separator, has_quotes, decimal, self.null_tokens
            block = parse_plain_chunk(chunk, len(self.names), text_columns, *symbols)
        if not (block := block or self._parse_with_arrow(chunk, text_columns, has_quotes, decimal)):
            return None
        texts = block.text.values()
        if mark is None and any(len(select_marked_numbers(cells)) for cells in texts):
            return None
        # A quote may be unpaired or follow a space.
        if _may_have_blank_row(block) or (
            has_quotes and any(match_cells(cells, '^"|\n').any() for cells in texts)
        ):
            return None
        block.text = {j: unescape_formulas(cells) for j, cells in block.text.items()}
        return block

    def _parse_with_arrow(
        self, chunk: bytes, text_columns: frozenset[int], quoting: bool, decimal: str
    ) -> RowBlock | None:
        types = dict.fromkeys(self.names, pa.float64())
        parse_options = pyarrow.csv.ParseOptions(
            delimiter=self.dialect.separator, quote_char=quoting and '"', ignore_empty_lines=False
        )
        convert_options = pyarrow.csv.ConvertOptions(
            column_types=types | {self.names[j]: pa.string() for j in text_columns},
            null_values=sorted(self.null_tokens),
            decimal_point=decimal,
        )
        arrow_options = self.read_options, parse_options, convert_options
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(chunk), *arrow_options)
        except pa.ArrowInvalid:
            return None
        batches = table.to_batches()
        batch = batches[0] if len(batches) == 1 else table.combine_chunks().to_batches()[0]
        columns = {j: batch.column(j) for j in text_columns}
        block = parse_batch(batch, columns, "," if decimal == "," else ".")
        block.numbers = block.numbers[:]  # One array, as later chunks may have other text columns.
        return block
