"""Infer the layout of a text file or sheet, and convert its records to blocks of rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import mode
from typing import Any

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Parameter, format_list
from drkit.tables.columns import find_text_columns, make_unique_names
from drkit.tables.inference.decimal_mark import DecimalMark
from drkit.tables.inference.header import MAX_SAMPLED_ROWS
from drkit.tables.inference.header_rows import Header, locate_header
from drkit.tables.inference.transposition import transpose_records
from drkit.tables.numbers import is_number
from drkit.tables.options import ReadOptions
from drkit.tables.row_block import Records, RowBlock, TableSource, parse_records


@dataclass
class TableLayout:
    """The properties that are inferred from the head of a file and hold for all of its rows."""

    header: Header
    names: list[str]
    min_cell_count: int  #: a row may omit the trailing columns that have no name
    decimal: DecimalMark
    notes: list[Note]
    options: ReadOptions
    schema_fields: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def text_columns(self) -> set[int]:
        return find_text_columns(self.names, self.options)

    def select_body(self, records: Records, is_last: bool) -> tuple[Records, list[Note]]:
        """Return the data rows among ``records``. Only the last block may have a footer."""
        first_row = self.header.first_data_row
        records = {row: cells for row, cells in records.items() if row >= first_row}
        body = _filter_records(records, self.options)
        notes = _drop_footer(body, records) if is_last and len(self.names) > 2 else []
        if any(len(cells) > 1 and _is_blank(cells) for cells in records.values()):
            notes.append(Note("empty_rows", "Left out the rows in which every cell is empty."))
        return {row: self.resize_record(row, cells) for row, cells in body.items()}, notes

    def parse_block(self, records: Records, is_last: bool) -> RowBlock:
        """Parse the data rows among ``records``."""
        body, notes = self.select_body(records, is_last)
        notes += self.decimal.update_from_rows(body.values(), self.names)
        self.schema_fields["decimal"] = self.decimal.mark
        text_columns, mark = self.text_columns, self.decimal.mark or "."
        block = parse_records(
            body, len(self.names), text_columns, mark, self.options.missing_tokens
        )
        return replace(block, notes=notes)

    def open_source(self, blocks: Iterator[RowBlock]) -> TableSource:
        has_header = bool(self.header.rows)
        self.schema_fields["header_rows"] = self.header.rows
        return TableSource(
            self.names, has_header, blocks, self.notes, schema_fields=self.schema_fields
        )

    def resize_record(self, row: int, cells: list[str]) -> list[str]:
        """Pad or trim a record to one cell for each column, or raise if that is unsafe."""
        column_count = len(self.names)
        if len(cells) == column_count:
            return cells
        is_short = len(cells) < self.min_cell_count and not self.options.fill_short_rows
        if is_short or not _is_blank(cells[column_count:]):
            advice = (
                t"If only its last cells are absent, pass {Parameter('fill_short_rows', True)}"
                if is_short
                else t"Put quotes around a cell that holds the separator"
            )
            raise InputError(
                t"Row {row:,} has {len(cells):,} cells where the table has {column_count:,} "
                t"columns; it starts with {format_list(cells, 3)}. {advice}; otherwise correct the "
                t"row, leave it out with {Parameter('skip_rows', row)}, or set "
                t"{Parameter('separator', ...)} or {Parameter('header', ...)}."
            )
        return cells[:column_count] + [""] * (column_count - len(cells))


def infer_layout(records: Records, options: ReadOptions, separator: str | None) -> TableLayout:
    """Locate the header among the leading records, and name the columns."""
    if not (body := _filter_records(records, options)):
        raise InputError("The file is empty.")
    header = locate_header(body, records, options)
    data = [cells for row, cells in body.items() if row >= header.first_data_row]
    modal_length = mode(map(len, data[:MAX_SAMPLED_ROWS]))
    header = replace(header, rows=[_align_header(row, data, modal_length) for row in header.rows])
    return _build_layout(header, modal_length, options, separator)


def open_records(
    records: Records, options: ReadOptions, separator: str | None = None
) -> TableSource:
    """Open a table whose records are all in memory. A sheet has no ``separator``."""
    if not options.transpose:
        layout = infer_layout(records, options, separator)
        return layout.open_source(iter([layout.parse_block(records, is_last=True)]))
    # True and False say whether the features have names, which are in a column of the file.
    header_option = None if isinstance(options.header, bool) else options.header
    file_layout = infer_layout(records, replace(options, header=header_option), separator)
    body, notes = file_layout.select_body(records, is_last=True)
    transposed = transpose_records(file_layout.header, file_layout.names, body, options)
    header = Header([transposed.names] if transposed.has_names else [], first_data_row=1)
    layout = _build_layout(
        header, len(transposed.names), replace(options, skip_rows=None), separator
    )
    source = layout.open_source(iter([layout.parse_block(transposed.records, is_last=False)]))
    source.schema_fields |= transposed.schema_fields
    return replace(
        source,
        notes=[*file_layout.header.notes, *notes, *transposed.notes, *source.notes],
        sample_noun="column",
        declared_kinds={source.names[0]: "id"} if file_layout.header.rows else {},
        options=transposed.options,
    )


def _build_layout(
    header: Header, modal_length: int, options: ReadOptions, separator: str | None
) -> TableLayout:
    cells = header.build_names() or [""] * modal_length
    names, name_notes = make_unique_names(cells)
    last_named = max((j for j, cell in enumerate(cells, 1) if cell.strip()), default=modal_length)
    decimal = DecimalMark(options, separator)
    return TableLayout(header, names, last_named, decimal, header.notes + name_notes, options)


def _align_header(cells: list[str], data: list[list[str]], column_count: int) -> list[str]:
    if len(cells) == column_count + 1 and cells[0] == "#" and cells[-1]:
        return cells[1:]  # NumPy writes the header as a comment.
    if len(cells) == column_count - 1 > 1 and _has_row_names(data):
        return ["", *cells]  # R writes no name above its row names.
    return cells


def _is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _filter_records(records: Records, options: ReadOptions) -> Records:
    """Return the records that are neither blank nor listed in ``skip_rows``."""
    skipped = options.skipped_rows
    return {
        row: cells for row, cells in records.items() if row not in skipped and not _is_blank(cells)
    }


def _has_row_names(data: list[list[str]]) -> bool:
    """Return whether the last column has values, and the first holds unique text or integers."""
    first_cells = [cells[0].strip() for cells in data]
    return (
        any(cells[-1].strip() for cells in data)
        and len(set(first_cells)) == len(first_cells)
        and (all(map(str.isdecimal, first_cells)) or not all(map(is_number, first_cells)))
    )


def _drop_footer(body: Records, records: Records) -> list[Note]:
    """Remove the footer from ``body``: single cells after a blank row, or unseparated phrases."""
    single_cell_rows = []  # From the last row upward.
    for row in reversed(body):
        if not _is_blank(body[row][1:]) or is_number(body[row][0].strip()):
            break
        single_cell_rows.append(row)
    else:
        return []
    possible_starts = (
        row
        for row in single_cell_rows
        if _is_blank(records.get(row - 1, ["?"]))
        or (len(body[row]) == 1 and re.search(r"[^\w.-]", body[row][0].strip()))
    )
    if not (start := min(possible_starts, default=0)):
        return []
    footer = [body.pop(row)[0][:40] for row in reversed(single_cell_rows) if row >= start]
    return [Note("footer", f"Skipped the footer from row {start:,} on: {format_list(footer, 2)}.")]
