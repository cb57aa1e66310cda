"""The compiled parser, against Python's float and the other parsers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from drkit import read_table
from drkit.tables.readers import delimited
from drkit.tables.readers.plain_chunks import parse_plain_chunk


def parse_text(text, column_count=1, text_columns=()):
    return parse_plain_chunk(text.encode(), column_count, text_columns, ",", True, ".", {"", "NA"})


@pytest.mark.parametrize("style", ["{!r}", "{:.18e}", "{:.3E}", "{:.15g}"])
def test_numbers_are_correctly_rounded(style):
    rng = np.random.default_rng(0)
    exponents = np.concatenate([rng.integers(-250, 250, 5000), rng.integers(-5, 5, 5000)])
    # Few digits times a large power of ten can be an exact tie, which is declined.
    exponents[(exponents > 13) & (exponents < 26)] = 0
    cells = list(map(style.format, (rng.normal(size=10_000) * 10.0**exponents).tolist()))
    cells += ["-0", "0e99", ".5", "5.", "9999999999999999999", "0.00000000000000000000012"]
    actual = parse_text("\n".join(cells)).numbers.ravel()
    assert actual.tobytes() == np.array(list(map(float, cells))).tobytes()


@pytest.mark.parametrize(
    "row",
    [
        *("9007199254740993,x", "12345678901234567890,x", "1e400,x", "1e-320,x", "1e,x", "-,x"),
        *("1.2.3,x", "1 ,x", "NAN,x", "1", "1,x,y", '1,"x', '1,"x""y"', '1,"x\ny"', "1,x\ry", ""),
    ],
)
def test_chunk_with_irregular_row_is_declined(row):
    assert parse_text(f"1,x\n{row}\n2,y", 2, [1]) is None


def test_separator_is_no_decimal_mark_outside_quotes():
    assert parse_plain_chunk(b'"1,5",2', 2, [], ",", True, ",", []).numbers.tolist() == [[1.5, 2]]
    assert parse_plain_chunk(b"1,5,2", 2, [], ",", True, ",", []) is None


def test_accepted_random_bytes_parse_like_float():
    rng, accepted_count = np.random.default_rng(0), 0
    for _ in range(3000):
        cell = "".join(rng.choice(list('0123456789..--+eE"\r'), rng.integers(1, 7)))
        if (block := parse_text(cell)) is not None and cell.strip('"\r'):
            assert block.numbers.tolist() == [[float(cell.strip('"\r'))]]
            accepted_count += 1
    assert accepted_count > 500


def test_quoted_and_missing_cells_are_parsed():
    block = parse_text('"1.5","é, b",NA\r\n,07,-2\r\n', 3, [1])
    assert_array_equal(block.numbers, [[1.5, np.nan, np.nan], [np.nan, 7, -2]])
    assert block.text[1].to_pylist() == ["é, b", "07"]


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), (",", ",")])
def test_large_file_reads_like_small_file(
    write_file, small_chunks, monkeypatch, separator, decimal
):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((500, 3)) < 0.1, np.nan, rng.normal(size=(500, 3)))
    X[:, 0], X[300, 1] = rng.integers(0, 9, 500), np.inf
    frame = pd.DataFrame(X, [f"s{i}" for i in range(500)], [*"abc"])
    frame["kind"] = rng.choice(["u", "v, w"], 500)
    monkeypatch.setattr(delimited, "_MIN_COMPILED_BYTES", 0)
    table = read_table(write_file(frame.to_csv(sep=separator, decimal=decimal)))
    assert_array_equal(table.X, X)
    assert (list(table.ids), list(table.y)) == (list(frame.index), list(frame.kind))
