"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.tables.columns import NameResolver
from drkit.tables.inference.decimal_mark import DecimalMark
from drkit.tables.inference.header import MAX_SAMPLED_ROWS
from drkit.tables.inference.layout import open_records
from drkit.tables.isolated import read_in_subprocess
from drkit.tables.numbers import is_number
from drkit.tables.options import ReadOptions, reject_decimal_comma
from drkit.tables.row_block import TableSource


def open_workbook(path: Path, options: ReadOptions) -> TableSource:
    is_visible = read_in_subprocess("workbook:list_sheets", path)
    names = list(is_visible)
    if options.sheet is None:
        names = [name for name in names if is_visible[name]]
    else:
        names = [names[NameResolver(names, "sheet").resolve_index(options.sheet, "sheet")]]
    name, rows = _load_first_data_sheet(path, names)
    text_cells = [cell for row in rows.values() for cell in row if isinstance(cell, str)]
    if options.decimal and not any(is_number(cell.strip()) for cell in text_cells):
        reject_decimal_comma(options, f"sheet {name!r}, which stores no number as text")
    text_decimal = DecimalMark(options, separator=None)
    text_decimal.update_from_cells(text_cells)
    decimal = text_decimal.mark or "."
    records = {row: [_format_cell(cell, decimal) for cell in cells] for row, cells in rows.items()}
    choice = t"sheet {name!r}; {Parameter('sheet', ...)} selects among {format_list(names)}."
    try:
        source = open_records(records, replace(options, decimal=decimal))
    except InputError as error:
        if len(names) == 1:
            raise
        raise InputError(t"{error.message} This is {choice}") from None
    source.schema_fields["decimal"] = text_decimal.mark  # Numeric cells have no decimal mark.
    if len(names) > 1:
        source.notes.append(Note("sheet", Message(t"Read {choice}")))
    return source


def _load_first_data_sheet(path: Path, names: list[str]) -> tuple[str, dict[int, list[Any]]]:
    """Load the first sheet with a number in half of its rows, which skips cover sheets."""
    for name in names:
        rows = read_in_subprocess("workbook:load_rows", path, name)
        leading_rows = islice(rows.values(), MAX_SAMPLED_ROWS)
        sample = [row for row in leading_rows if any(cell != "" for cell in row)]
        if 2 * sum(any(is_number(str(cell)) for cell in row) for row in sample) >= len(sample) > 0:
            return name, rows
    return names[0], read_in_subprocess("workbook:load_rows", path, names[0])


def _format_cell(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)  # repr round-trips exactly.
    return str(cell)
