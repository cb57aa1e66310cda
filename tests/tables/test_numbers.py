"""Parsing of numbers."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drkit import read_table
from drkit.tables.numbers import parse_numbers


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=20), st.sampled_from(".,"))
@pytest.mark.filterwarnings("ignore")
def test_numbers_are_correctly_rounded(tmp_path_factory, values, decimal):
    path = tmp_path_factory.mktemp("rounding") / "t.csv"
    path.write_text("a;b\n" + "".join(f"{v!r};{v:.25e}\n" for v in values).replace(".", decimal))
    table = read_table(path, features="a:b", decimal=decimal, missing_codes="none")
    assert table.X.T.tolist() == [values, values]


@pytest.mark.parametrize("text_type", [pa.string(), pa.large_string()])
@given(st.lists(st.sampled_from(["", "s1", "Inf", "-2.5", "7", "é", "$3"])), st.integers(0, 3))
def test_slice_of_mixed_cells_is_parsed(text_type, cells, offset):
    numbers = {"Inf": np.inf, "-2.5": -2.5, "7": 7, "$3": 3}
    expected = [numbers.get(cell, np.nan) for cell in cells[offset:]]
    np.testing.assert_array_equal(parse_numbers(pa.array(cells, text_type)[offset:], "."), expected)
