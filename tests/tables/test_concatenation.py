"""Concatenation of blocks, and threaded parsing."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from drkit.tables import concatenation
from drkit.tables.row_block import RowBlock
from drkit.tables.row_buffer import RowBuffer


@given(st.lists(st.integers(0, 90), min_size=1).filter(any), st.integers(0, 400), st.integers(0, 9))
def test_concatenate_blocks_matches_numpy_for_any_expected_row_count(
    sizes, expected_row_count, first_float64
):
    rng = np.random.default_rng(0)
    parts = [
        rng.random((3, size), np.float64 if i >= first_float64 else np.float32).T
        for i, size in enumerate(sizes)
    ]
    actual = concatenation.concatenate_blocks(
        (RowBlock(part, {}, np.ones(len(part))) for part in parts), RowBuffer(expected_row_count)
    )
    assert_array_equal(actual.numbers, np.concatenate(parts))


def test_concatenate_blocks_keeps_text_for_column_with_text_in_one_block():
    numbers, text = np.array([[1.0], [np.nan]]), pa.array(["2", "lost"])
    actual = concatenation.join_blocks(
        [RowBlock(numbers, {}, np.ones(2)), RowBlock(numbers + 1, {0: text}, np.ones(2))]
    )
    assert actual.text[0].to_pylist() == ["1", "", "2", "lost"]


def test_parse_in_threads_keeps_order_and_bounds_prefetch():
    raw_blocks = iter(range(1000))
    parsed_blocks = concatenation.parse_in_threads(str, raw_blocks)
    assert [next(parsed_blocks), next(parsed_blocks)] == ["0", "1"]
    assert next(raw_blocks) <= 2 + concatenation._MAX_THREADS
