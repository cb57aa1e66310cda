"""Rows that are filled in place and appended later."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from drkit.tables.row_buffer import RowBuffer


@given(
    st.lists(st.tuples(st.integers(1, 20), st.sampled_from("fd")), min_size=1, max_size=8),
    st.integers(0, 100),
    st.randoms(use_true_random=False),
)
def test_rows_survive_reallocation_in_any_interleaving(blocks, expected_row_count, random):
    rng = np.random.default_rng(0)
    parts = [rng.random((row_count, 3)).astype(dtype) for row_count, dtype in blocks]
    starts = np.cumsum([0, *map(len, parts)])
    buffer, views, filled, appended_count = RowBuffer(expected_row_count), {}, set(), 0
    # The first occurrence of an index reserves the rows, and the second fills them.
    for index in random.sample([*range(len(parts))] * 2, 2 * len(parts)):
        if index in views:
            views[index][:] = parts[index]
            filled.add(index)
        else:
            views[index] = buffer.reserve_rows(
                starts[index], parts[index].shape, parts[index].dtype
            )
        while appended_count in filled:
            buffer.append_rows(views[appended_count])
            appended_count += 1
    assert_array_equal(buffer.get_numbers(), np.concatenate(parts), strict=True)


def test_reserved_rows_are_the_result():
    buffer = RowBuffer(expected_row_count=4)
    views = [buffer.reserve_rows(start, (2, 3), np.dtype(float)) for start in (0, 2)]
    for view in views:
        buffer.append_rows(view)
    assert all(np.shares_memory(view, buffer.get_numbers()) for view in views)
