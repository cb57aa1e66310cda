"""Workbooks."""

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from drkit import InputError, read_table
from tests.tables.sample_data import FRAME, X


def test_first_data_sheet_is_default_and_sheet_selects_another(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["text"]}).to_excel(book, sheet_name="Cover", index=False)
        FRAME.to_excel(book, sheet_name="Data", startrow=3, startcol=2)
        FRAME[:2].to_excel(book, sheet_name="Few")
    assert_array_equal(read_table(path).X, X)
    assert_array_equal(read_table(path, sheet="few").X, X[:2])
    with pytest.raises(InputError, match=r"no sheet 'x'.*'Cover'"):
        read_table(path, sheet="x")


def test_workbook_is_read_despite_printing_sitecustomize(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('banner', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    FRAME.to_excel(tmp_path / "t.xlsx")
    assert_array_equal(read_table(tmp_path / "t.xlsx").X, X)


def test_merged_cells_hold_their_value_throughout(tmp_path):
    book = openpyxl.Workbook()
    header = [
        ["Census"],
        ["site", "oak", None, "ash", None],
        [None, "young", "old", "young", "old"],
    ]
    body = [["north", 5, 1, 7, 2], [None, 2, 9, 1, 4], ["south", 3, 3, 8, 1], [None, 1, 4, 2, 2]]
    for row in header + body:
        book.active.append(row)
    for cells in ("A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A5", "A6:A7"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert table.feature_names == ("oak young", "oak old", "ash young", "ash old")
    assert table.y.tolist() == ["north", "north", "south", "south"]
