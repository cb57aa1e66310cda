"""write_table and check_writable."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

from drkit import InputError, read_table
from drkit.tables.write import check_writable, write_table

SCORES = np.random.default_rng(0).normal(size=(3, 2))
SCORES[1, 1] = np.nan


COLUMNS = {"id": ["007", '北京, "x"', "a\nb"], "class": np.array(["u", None, "v"]), "dim": SCORES}


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "{=1}", "<r>x</r>"]


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.xlsx", "t.parquet"])
def test_write_table_round_trips(tmp_path, name):
    write_table(COLUMNS, tmp_path / name)
    table = read_table(tmp_path / name, label="class")
    assert_allclose(table.X, SCORES, rtol=1e-15 if name == "t.xlsx" else 0)
    assert table.feature_names == ("dim1", "dim2")
    assert (table.ids.tolist(), table.y.tolist()) == (COLUMNS["id"], ["u", None, "v"])


def test_matlab_output_has_valid_names_and_keeps_matrix(tmp_path):
    write_table({**COLUMNS, "2 θ": [1, 2, 3], "2": [4, 5, 6]}, tmp_path / "t.mat")
    variables = scipy.io.loadmat(tmp_path / "t.mat")
    assert_array_equal(variables["dim"], SCORES)
    assert [text.strip() for text in variables["id"]] == COLUMNS["id"]
    assert (variables["x2"].tolist(), variables["x2_5"].tolist()) == (
        [[1], [2], [3]],
        [[4], [5], [6]],
    )


def test_byte_order_mark_is_written_to_file_but_not_stdout(tmp_path, capsys):
    frame = pd.DataFrame({"é": ["a", "b"], "x": [-1.5, np.nan]})
    write_table(frame, tmp_path / "t.csv")
    write_table(frame)
    assert (tmp_path / "t.csv").read_bytes() == "é,x\na,-1.5\nb,\n".encode("utf-8-sig")
    assert capsys.readouterr().out == "é,x\na,-1.5\nb,\n"


def test_formula_like_text_is_escaped(tmp_path):
    cells = [*FORMULAS, "-1", "+1", "-1.5e-3", "-"]
    write_table({"=name": cells}, tmp_path / "t.csv")
    actual = pd.read_csv(tmp_path / "t.csv", dtype=str)["'=name"].tolist()
    assert actual == ["'" + cell for cell in cells[:6]] + cells[6:]
    write_table({"=name": cells}, tmp_path / "t.xlsx")
    column = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in column] == [(c, "s") for c in ["=name", *cells]]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_blocks_with_missing_values_round_trip(tmp_path, name):
    blocks = [{"y": [None], "n": [1], "x": [0.5]}, {"y": ["u"], "n": [np.nan], "x": [1.5]}]
    write_table(iter(blocks), tmp_path / name)
    table = read_table(tmp_path / name, label="y")
    assert_array_equal(table.X, [[1, 0.5], [np.nan, 1.5]])
    assert table.y.tolist() == [None, "u"]


@pytest.mark.parametrize(
    ("columns", "name", "message"),
    [
        ({"x": np.zeros(2**20)}, "t.xlsx", "at most 1,048,575 rows"),
        ({"x": ["a" * 40_000]}, "t.xlsx", "32,767 characters"),
        ({"x": [1], "y": [1, 2]}, "t.csv", "differ in length"),
        ([{"x": [1]}, {"y": [1]}], "t.csv", "A block has"),
    ],
)
def test_failed_write_keeps_existing_file(write_file, columns, name, message):
    path = write_file("old", name)
    with pytest.raises(InputError, match=message):
        write_table(columns, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_check_writable_rejects_invalid_paths(write_file, tmp_path):
    source = write_file("a\n1\n")
    for path, message in [
        (tmp_path / "t.doc", "must end in"),
        (tmp_path / "absent" / "t.csv", "no directory"),
        (tmp_path, "is a directory"),
        (source, "also an input"),
    ]:
        with pytest.raises(InputError, match=message):
            check_writable(path, inputs=[source])


BINS = pd.cut(pd.Series([1, np.nan, 7]), [0, 5, 10])
TYPED_LABELS = {
    "categorical_interval": (BINS, ["(0, 5]", None, "(5, 10]"]),
    "interval_objects": (
        np.array([pd.Interval(0, 5), None, pd.Interval(5, 10)]),
        ["(0, 5]", None, "(5, 10]"],
    ),
    "interval": (pd.arrays.IntervalArray.from_breaks([0, 1, 2, 3]), ["(0, 1]", "(1, 2]", "(2, 3]"]),
    "period": (pd.PeriodIndex(["2020Q1", None, "2020Q3"], freq="Q"), ["2020Q1", None, "2020Q3"]),
    "duration": (np.array([60, "NaT", 3600], "m8[s]"), ["0:01:00", None, "1:00:00"]),
    "bytes": ([b"\xff\0", None, "é".encode()], [r"\xff\x00", None, "é"]),
    "mixed": (np.array(["u", pd.NA, 1], object), ["u", None, "1"]),
    "polars": (pl.Series(["u", None, "v"], dtype=pl.Categorical), ["u", None, "v"]),
}


@pytest.mark.parametrize("kind", TYPED_LABELS)
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_labels_of_any_type_are_written_as_text(tmp_path, name, kind):
    labels, expected = TYPED_LABELS[kind]
    write_table({"class": labels, "dim": SCORES}, tmp_path / name)
    assert read_table(tmp_path / name, label="class").y.tolist() == expected


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx", "t.parquet"])
def test_formula_like_labels_and_names_round_trip(tmp_path, name):
    labels = ["+/+", "-/-", "'=1"]
    write_table({"class": labels, "=dim": SCORES}, tmp_path / name)
    table = read_table(tmp_path / name, label="class")
    assert (table.y.tolist(), table.feature_names) == (labels, ("=dim1", "=dim2"))
