"""Load the sheets of a workbook."""

from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum


def list_sheets(path: Path) -> dict[str, bool]:
    """Return whether each sheet is visible, keyed by its name."""
    sheets = _open_workbook(path).sheets_metadata
    return {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}


def load_rows(path: Path, sheet_name: str) -> dict[int, list[Any]]:
    """Return the rows keyed by their number, without the empty top and left margins."""
    sheet = _open_workbook(path).get_sheet_by_name(sheet_name, load_merged_cells=True)
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges or ():
        columns = slice(first_column - left, last_column - left + 1)
        if 0 <= first_row - top < len(rows) and 0 <= columns.start < len(rows[0]):
            _fill_merged_range(rows[first_row - top : last_row - top + 1], columns)
    return dict(enumerate(rows, 1 + top))


def _fill_merged_range(rows: list[list[Any]], columns: slice) -> None:
    """Copy a merged cell's value to all cells that it covers, unless it is a title or a footer."""
    if sum(cell != "" for cell in rows[0]) > 1:
        value = rows[0][columns.start]
        for row in rows:
            row[columns] = [value] * len(row[columns])


def _open_workbook(path: Path) -> CalamineWorkbook:
    with path.open("rb") as stream:  # With a path, calamine would rely on the extension.
        return CalamineWorkbook.from_filelike(stream)
