"""Infer the separator and the quoting of delimited text, and split it into records."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from statistics import mode

import pyarrow as pa

from drkit.core.inputs.schema import TableSchema
from drkit.errors import InputError, Parameter
from drkit.tables.formula_escaping import unescape_formulas
from drkit.tables.inference.stored_header import fits_schema
from drkit.tables.numbers import is_number
from drkit.tables.options import ReadOptions
from drkit.tables.row_block import Records

# The sample from which the separator is inferred. It bounds the time of Python loops over cells.
_MAX_SAMPLED_LINES, _MAX_SAMPLED_LINE_LENGTH = 60, 2000
SEPARATOR_ALIASES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_QUOTING_ADVICE = t"If quotes are ordinary characters, pass {Parameter('quoting', False)}."


@dataclass
class Dialect:
    """How text splits into cells."""

    separator: str
    quoting: bool | None  #: None until the first quote, before which both values read alike

    def __post_init__(self) -> None:
        self.separator = separator = SEPARATOR_ALIASES.get(self.separator.lower(), self.separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
            choices = "one character, 'tab' or 'space'"
            raise InputError(t"{Parameter('separator')} must be {choices}, not {separator!r}.")

    def split_records(self, text: str, first_row: int) -> Records:
        """Split text into records that are numbered from ``first_row``, and check its quoting."""
        if self.quoting is None and '"' in text:
            self.quoting = _infer_quoting(text, self.separator)
        records: Records = {}
        try:
            # The appended marker becomes a record of its own only if every quote was closed.
            marked_text = text.removesuffix("\n") + "\n."
            rows = _tokenize_text(marked_text, self.separator, bool(self.quoting))
            records.update(enumerate(rows, first_row))
            if records.popitem()[1] == ["."]:
                if self.quoting and '"' in text:
                    _check_multiline_cells(records, self.separator)
                if "'" in text:
                    _unescape_records(records)
                return records
            cause = "a quote is never closed"
        except csv.Error as error:
            cause = f"{error}; a quote may never be closed"
        row = first_row + len(records)
        raise InputError(t"Cannot split row {row:,} into cells: {cause}. {_QUOTING_ADVICE}")


def resolve_dialect(text: str, options: ReadOptions, declared_separator: str | None) -> Dialect:
    """Take the dialect from the options, the file's declaration or the schema, or infer it."""
    separator, schema = options.separator or declared_separator, options.schema
    head = text[: 2**21].splitlines()
    lines = [line for line in head if line.strip()][:_MAX_SAMPLED_LINES]
    if schema and schema.separator and separator in (None, schema.separator):
        # Quoting that was on is inferred again, since the training file may have had few quotes.
        quoting = False if schema.quoting is False else None
        stored = Dialect(schema.separator, quoting if options.quoting is None else options.quoting)
        if _fits_dialect(lines, stored, schema):
            return stored
    return Dialect(separator or _infer_separator(lines), options.quoting)


def _fits_dialect(lines: list[str], dialect: Dialect, schema: TableSchema) -> bool:
    quoting = dialect.quoting is not False
    rows = [cells for line in lines for cells in _tokenize_text(line, dialect.separator, quoting)]
    return fits_schema(rows, schema)


def _tokenize_text(text: str, separator: str, quoting: bool = True) -> Iterator[list[str]]:
    lines: Iterator[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    quote_character = '"' if quoting else None
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, quotechar=quote_character)


def _infer_quoting(text: str, separator: str) -> bool:
    """Return False if every line with an unpaired quote is a complete row as it stands.

    Programs that separate by commas or semicolons always quote, so there it is an error instead.
    """
    if separator not in " \t":
        return True
    rows = [cells for cells in _tokenize_text(text, separator, quoting=False) if cells]
    lengths = {len(cells) for cells in rows if "".join(cells).count('"') % 2}
    return lengths != {mode(map(len, rows))}


def _unescape_records(records: Records) -> None:
    escaped = [
        (row, j) for row in records.values() for j, cell in enumerate(row) if cell[:1] == "'"
    ]
    cells = unescape_formulas(pa.array([row[j] for row, j in escaped], pa.string()))
    for (row, j), cell in zip(escaped, cells.to_pylist(), strict=True):
        row[j] = cell


def _check_multiline_cells(records: Records, separator: str) -> None:
    """Raise if two unrelated quotes have merged the data rows between them into one cell."""
    for row, cells in records.items():
        for cell in cells:
            if "\n" in cell and cell.count(separator) >= len(cells) - 1 > 0:
                parts = re.split(f"[\n{re.escape(separator)}]", cell)
                if 2 * sum(is_number(part.strip()) for part in parts) >= len(cells):
                    raise InputError(
                        t"A quote in row {row:,} merges the following rows into one cell: "
                        t"{cell[:40]!r}. Remove the quote or close it. {_QUOTING_ADVICE}"
                    )


def _infer_separator(lines: list[str]) -> str:
    """Return the separator that puts the most characters into numeric cells."""
    lines = [line[:_MAX_SAMPLED_LINE_LENGTH] for line in lines]

    def compute_score(separator: str) -> tuple[int, int]:
        """Count the characters in numeric cells, and the rows that the separator splits."""
        rows = [cells for line in lines for cells in _tokenize_text(line, separator)]
        if not rows or mode(map(len, reversed(rows))) < 2:
            return 0, 0
        split_rows = [row for row in rows if len(row) > 1]
        cells = map(str.strip, chain.from_iterable(split_rows))
        return sum(len(cell) for cell in cells if is_number(cell)), len(split_rows)

    scores = {separator: compute_score(separator) for separator in "\t;|,"}
    best = max(scores, key=scores.__getitem__) if any(map(any, scores.values())) else ","
    # Spaces also occur inside names and numbers. They rank below a tab or a semicolon, and below
    # a comma if only the comma splits the header into as many cells as the data rows.
    if (best == "," or not scores[best][0]) and compute_score(" ")[0] > 1.5 * scores[best][0]:
        comma_counts = [line.count(",") for line in lines]
        word_counts = [len(line.split()) for line in lines]
        first = comma_counts.index(mode(comma_counts))
        is_header = comma_counts[first] and not any(map(is_number, re.split("[, ]", lines[first])))
        if not is_header or word_counts[first] == mode(reversed(word_counts)):
            return " "
    return best
