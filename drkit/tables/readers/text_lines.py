"""Read the lines of a text format that declares its own layout, in bounded memory."""

import codecs
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.errors import InputError, Parameter
from drkit.numerics import Array
from drkit.tables.numbers import is_missing
from drkit.tables.options import ReadOptions
from drkit.tables.readers.matrix import require_table_memory

#: Lines without their line endings, keyed by their number in the file.
type Lines = dict[int, str]

# Limits on the memory and time that a corrupt or highly compressed file can take.
_MAX_LINE_LENGTH, _MAX_HEADER_LENGTH, _MAX_IGNORED_LINES = 2**25, 2**28, 2**21
# Rough bytes of overhead for a line as a Python object, which count toward its length.
_LINE_OVERHEAD = 150
# Characters in a chunk. Heuristic: amortizes the fixed cost of Arrow's calls.
_CHUNK_LENGTH = 2**21


class LineReader:
    """The non-blank lines of a file: first its header, and then its data rows in chunks.

    Lines that start with ``comment`` are ignored. ``next_line`` is the first line after the
    header so far, and ``line_number`` its number. ``row_count`` counts the data rows so far,
    including those that ``skip_rows`` leaves out.
    """

    def __init__(self, path: Path, options: ReadOptions, comment: str | None = None) -> None:
        self._options, self._header_length, self.row_count = options, 0, 0
        self._lines = _iterate_lines(path, options.encoding or "utf-8", comment)
        self.line_number, self.next_line = next(self._lines, (0, None))
        self._last_header_number = 0

    def read_header_line(self, description: str) -> str:
        """Return the next line, or raise an error that names it by ``description``."""
        if (line := self.next_line) is None:
            raise InputError(f"The file ends before its {description}.")
        self._header_length += len(line) + _LINE_OVERHEAD
        if self._header_length > _MAX_HEADER_LENGTH:
            raise InputError(f"The header is larger than {_MAX_HEADER_LENGTH >> 20} MB.")
        self._last_header_number = self.line_number
        self.line_number, self.next_line = next(self._lines, (0, None))
        return line

    def read_header_lines(self, is_last: Callable[[str], bool], description: str) -> list[str]:
        """Read up to the line that ``is_last`` accepts, and return the lines before it."""
        lines = []
        while not is_last(line := self.read_header_line(description)):
            lines.append(line)
        return lines

    def check_header_option(self) -> None:
        """Raise if ``header`` denies that the line that was just read holds the names."""
        header, number = self._options.header, self._last_header_number
        if header is not None and header is not True and header != number:
            parameter = Parameter("header", header)
            raise InputError(t"{parameter} contradicts the format, whose header is row {number}.")

    def iterate_chunks(self, end_marker: str | None = None) -> Iterator[Lines]:
        """Yield the data rows, up to ``end_marker`` if the format has one."""
        chunk: Lines = {}
        length, number, line = 0, self.line_number, self.next_line
        while line is not None and not (end_marker and line.startswith(end_marker)):
            self.row_count += 1
            if number not in self._options.skipped_rows:
                chunk[number] = line
                length += len(line) + _LINE_OVERHEAD
            if length >= _CHUNK_LENGTH:
                yield chunk
                chunk, length = {}, 0
            number, line = next(self._lines, (0, None))
        if end_marker and line is None:
            raise InputError(f"The file is truncated: it lacks the line {end_marker}.")
        if chunk:
            yield chunk

    def iterate_counted_chunks(self, declared_count: int) -> Iterator[Lines]:
        """Yield the data rows, and raise unless there are ``declared_count`` of them."""
        for chunk in self.iterate_chunks():
            if self.row_count > declared_count:
                raise InputError(f"The header declares {declared_count:,} rows, but more follow.")
            yield chunk
        if self.row_count != declared_count:
            counts = f"{declared_count:,} rows, but the file holds {self.row_count:,}"
            raise InputError(f"The header declares {counts}.")


def _iterate_lines(
    path: Path, encoding: str, comment: str | None
) -> Iterator[tuple[int, str | None]]:
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise InputError(t"{Parameter('encoding', encoding)} is unknown.") from None
    with io.TextIOWrapper(io.BufferedReader(pa.input_stream(path)), encoding) as stream:
        ignored_count = 0
        for number, line in enumerate(iter(lambda: stream.readline(_MAX_LINE_LENGTH), ""), 1):
            if len(line) == _MAX_LINE_LENGTH:
                raise InputError(f"Row {number:,} is longer than {_MAX_LINE_LENGTH >> 20} MB.")
            line = line.removeprefix("\ufeff") if number == 1 else line
            if line and not line.isspace() and not (comment and line.lstrip().startswith(comment)):
                yield number, line.removesuffix("\n")
            elif (ignored_count := ignored_count + 1) > _MAX_IGNORED_LINES:
                raise InputError(f"More than {_MAX_IGNORED_LINES:,} rows are blank or comments.")


@dataclass(frozen=True)
class RowFormat:
    """Rows of ``text_count`` cells of text and then ``number_count`` numbers, without quoting."""

    separator: str
    text_count: int
    number_count: int
    options: ReadOptions

    def parse_rows(self, lines: Lines) -> tuple[list[pa.Array], Array]:
        """Return the text columns, and the numbers with shape (len(lines), number_count)."""
        cell_count, texts = self.text_count + self.number_count, list(lines.values())
        if self.options.fill_short_rows:
            require_table_memory(len(texts), cell_count, 16 * len(texts) * cell_count)
            paddings = (cell_count - 1 - text.count(self.separator) for text in texts)
            texts = [
                text + self.separator * count for text, count in zip(texts, paddings, strict=True)
            ]
        rows = pc.split_pattern(pa.array(texts, pa.string()), self.separator)
        lengths = np.asarray(pc.list_value_length(rows))
        for index in np.flatnonzero(lengths != cell_count)[:1]:
            raise build_row_length_error(list(lines)[index], lengths[index], cell_count)
        text = [pc.list_element(rows, j) for j in range(self.text_count)]
        cells = pc.list_slice(rows, self.text_count).flatten()
        if self.options.decimal == ",":
            cells = pc.replace_substring(cells, ",", ".")
        try:
            numbers = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            numbers = self._parse_with_missing(pc.ascii_trim(cells, ' "'), list(lines))
        return text, numbers.to_numpy(zero_copy_only=False, writable=True).reshape(len(lines), -1)

    def _parse_with_missing(self, cells: pa.Array, row_numbers: list[int]) -> pa.Array:
        cells = pc.if_else(is_missing(cells, self.options.missing_tokens), None, cells)
        try:
            return cells.cast(pa.float64())
        except pa.ArrowInvalid as error:
            # Arrow names the text of the first invalid cell, but not its position.
            index, cell = next(
                (index, cell)
                for index, cell in enumerate(cells.to_pylist())
                if cell is not None and f"'{cell}'" in str(error)
            )
        row, column = divmod(index, self.number_count)
        raise InputError(
            t"Row {row_numbers[row]:,} has {cell[:40]!r} in column {self.text_count + column + 1}, "
            t"which should hold numbers. Correct it or, if it means missing, pass "
            t"{Parameter('missing_codes', cell[:40])}. For a decimal comma, pass "
            t"{Parameter('decimal', ',')}."
        )


def build_row_length_error(row_number: int, actual_count: int, expected_count: int) -> InputError:
    return InputError(
        t"Row {row_number:,} has {actual_count:,} cells where the header declares "
        t"{expected_count:,}. Correct the row, or leave it out with "
        t"{Parameter('skip_rows', row_number)}."
    )
