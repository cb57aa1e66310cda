"""Locate all rows of a header, and build the column names from them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, islice, zip_longest

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.tables.inference.header import (
    MAX_SAMPLED_COLUMNS,
    MAX_SAMPLED_ROWS,
    find_header,
    find_monotonic_rows,
    is_axis,
    parse_floats,
)
from drkit.tables.inference.stored_header import find_stored_header
from drkit.tables.numbers import MISSING_TOKENS, is_number
from drkit.tables.options import ReadOptions, to_list
from drkit.tables.row_block import Records

# Survey exports have three: the code, the question, and an import key.
_MAX_HEADER_ROWS = 4


@dataclass(frozen=True)
class Header:
    rows: list[list[str]]  #: empty for a table without a header
    first_data_row: int
    notes: list[Note] = field(default_factory=list)

    def build_names(self) -> list[str]:
        """Return the first row, joined with the rows below it for as long as names repeat."""
        names = [cell.strip() for cell in self.rows[0]] if self.rows else []
        for row in self.rows[1:]:
            if not _names_column_groups(names, row):
                break
            groups: Iterable[str] = accumulate(names, lambda previous, name: name or previous)
            parts = zip_longest(groups, map(str.strip, row), names, fillvalue="")
            names = [
                " ".join(dict.fromkeys([group, cell])).strip() if cell else name
                for group, cell, name in parts
            ]
        return names


def locate_header(body: Records, records: Records, options: ReadOptions) -> Header:
    """Take the header rows from the options or the schema, or infer them.

    ``body`` holds those of ``records`` that are neither blank nor skipped.
    """
    rows, cells = list(body), list(body.values())
    notes: list[Note] = []
    stored = None
    if options.header is None and options.schema:
        stored = find_stored_header(cells, options.schema)
    if stored is not None:
        stop = stored.stop
        # A row without numbers, such as units that the training file lacks, changes no value.
        if stored and len(cells) > stop + 2 and not any(is_number(c.strip()) for c in cells[stop]):
            stop += _is_header_row(
                cells[stop], cells[stored.start], cells[stop + 1 : MAX_SAMPLED_ROWS]
            )
            notes = [
                _build_header_note(body, rows[i], rows[stored.start], True)
                for i in range(stored.stop, stop)
            ]
        indices = list(range(stored.start, stop))
    elif isinstance(options.header, bool | None):
        span, notes = _infer_header_span(body, records, options)
        indices, stop = list(span), span.stop
    elif absent := [row for row in to_list(options.header) if row not in body]:
        parameter = Parameter("header", absent[0])
        raise InputError(t"{parameter} names a row that is empty or beyond the head of the file.")
    else:
        indices = [rows.index(row) for row in to_list(options.header)]
        stop = indices[-1] + 1
    if stop == len(rows):
        raise InputError(f"The file has no rows of data below {format_list(cells[-1], 3)}.")
    if skipped := sorted(set(range(stop)) - set(indices)):
        first_cells = (next(filter(None, map(str.strip, cells[i]))) for i in skipped)
        title = format_list((cell[:40] for cell in first_cells), 2)
        # Above a table without a header, a row with only a name may be a sample without values.
        may_be_sample = not indices and len(cells[stop - 1]) == len(cells[stop])
        message = f"Skipped the rows above row {rows[skipped[-1] + 1]}: {title}."
        notes.insert(0, Note("title", message, serious=may_be_sample))
    return Header([cells[i] for i in indices], rows[stop], notes)


def _infer_header_span(
    body: Records, records: Records, options: ReadOptions
) -> tuple[range, list[Note]]:
    rows, cells = list(body), list(body.values())
    start, has_header = find_header(cells, options)
    if options.header is not None:
        return range(start, start + has_header), []
    # One name above pairs of numbers may be a single column with decimal commas.
    is_below_one_cell = start and len(records.get(rows[start] - 1, ())) == 1
    if not has_header and is_below_one_cell and len(cells[start]) == 2:
        return range(start - 1, start), []
    if not has_header:
        return range(start, start), []

    notes, stop, leading_cells = [], start + 1, cells[start][:MAX_SAMPLED_COLUMNS]
    if 2 * sum(is_number(cell.strip()) for cell in leading_cells) > len(leading_cells):
        advice = t"{Parameter('header', False)} reads them as data"
        message = Message(t"Took the numbers in row {rows[start]} as column names ({advice}).")
        notes.append(Note("numeric_header", message))
    row_above = cells[start - 1] if start and rows[start - 1] == rows[start] - 1 else []
    if _has_repeats(cells[start]) and sum(bool(cell.strip()) for cell in row_above[1:]) > 1:
        start -= 1  # The row above names groups of columns.
    while stop - start < _MAX_HEADER_ROWS and len(cells) > stop + 2:
        if not _is_header_row(cells[stop], cells[start], cells[stop + 1 : MAX_SAMPLED_ROWS]):
            break
        stop += 1
    if stop - start > 1:
        is_joined = _names_column_groups([cell.strip() for cell in cells[start]], cells[start + 1])
        notes += [
            _build_header_note(body, row, rows[start], not is_joined)
            for row in rows[start + 1 : stop]
        ]
    return range(start, stop), notes


def _build_header_note(body: Records, row: int, first_row: int, serious: bool) -> Note:
    examples = format_list((cell[:40] for cell in body[row] if cell.strip()), 3)
    advice = t"{Parameter('header', first_row)} reads it as data"
    message = Message(t"Took row {row} as a second header ({advice}): {examples}.")
    return Note("second_header", message, serious)


def _has_repeats(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    return len(set(filled)) < len(filled)


def _names_column_groups(names: list[str], row_below: list[str]) -> bool:
    """Return whether a name spans several columns, as a repeat or followed by empty cells."""
    pairs = zip(names[1:], row_below[1:], strict=False)
    return _has_repeats(names) or any(cell.strip() and not name for name, cell in pairs)


def _is_header_row(record: list[str], header: list[str], below: list[list[str]]) -> bool:
    """Return whether a record holds names, units, an axis or a constant instead of a sample."""
    # Further header rows may follow, so the later rows show what data is.
    body = below[min(_MAX_HEADER_ROWS - 2, len(below) - 2) :]
    cells = [cell.strip() for cell in record[:MAX_SAMPLED_COLUMNS]]
    if all(cell == "-" for cell in cells):
        return True  # No column has a unit.
    columns = [*islice(zip_longest(*body, fillvalue=""), len(cells))]
    columns = [tuple(map(str.strip, column)) for column in columns + [()] * len(cells)]
    is_numeric = [any(map(is_number, column)) for column in columns]
    numeric_columns = [j for j in range(1, len(cells)) if is_numeric[j]]
    above_numbers = [cells[j] for j in numeric_columns]
    if len(above_numbers) < 2:
        return False
    is_filled_above_text = any(
        cell and not is_numeric[j] and not MISSING_TOKENS.issuperset(map(str.lower, columns[j]))
        for j, cell in enumerate(cells)
    )
    lacks_row_name = not cells[0] and all(row[0].strip() for row in below)
    if any(map(is_number, above_numbers)):
        if len(set(above_numbers)) > 1:
            return _is_axis_row(record, body, numeric_columns)
        is_unique = all(row[1:] != record[1:] for row in below)
        is_annotation = lacks_row_name and not (is_numeric[0] or is_filled_above_text)
        return len(above_numbers) > 2 and is_unique and is_annotation
    if any(re.match("[<>]? ?[0-9.]+$", cell) for cell in cells):
        return False  # A numbered row, or values below a limit of detection.
    words = [cell for cell in above_numbers if cell.lower() not in MISSING_TOKENS - {"-"}]
    if any(cells[j] in columns[j] and cells[j] in set(words) - {"-"} for j in numeric_columns):
        return False  # A word that recurs in the data, such as "ND", is a value.
    if is_filled_above_text:  # Unlike units, further names fill the row and identify the columns.
        pairs = {(header[j], cells[j]) for j in numeric_columns if j < len(header)}
        are_distinct = len(set(words)) == len(words) or _has_repeats(header)
        return are_distinct and len(words) == len(pairs) == len(above_numbers)
    return 2 * len(words) > len(above_numbers) and (lacks_row_name or len(set(words)) > 1)


def _is_axis_row(record: list[str], body: list[list[str]], columns: list[int]) -> bool:
    """Return whether ``record`` is an axis, such as wavelengths, and no row of ``body`` is one."""
    row = parse_floats([record], columns)
    if not find_monotonic_rows(row)[0]:
        return False
    values = parse_floats(body, columns)
    return is_axis(row[0], values) and not find_monotonic_rows(values).any()
