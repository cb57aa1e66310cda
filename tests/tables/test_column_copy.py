"""Selection of columns into a row-major array."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from drkit.tables.column_copy import select_columns_in_place


@given(st.permutations(range(7)), st.integers(1, 7), st.booleans(), st.sampled_from("CF"))
def test_select_columns_in_place_matches_indexing(columns, column_count, is_sorted, memory_order):
    X = np.arange(7 * 10_000.0).reshape(-1, 7)
    selected = sorted(columns[:column_count]) if is_sorted else columns[:column_count]
    actual = select_columns_in_place(X.copy(memory_order), selected)
    assert_array_equal(actual, X[:, selected])
    assert actual.flags.c_contiguous
