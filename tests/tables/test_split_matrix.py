"""A split matrix is indexed like the array that it stands for."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from drkit.tables.split_matrix import SplitMatrix

X = np.arange(36.0).reshape(6, 6)
MASKS = st.lists(st.booleans(), min_size=6, max_size=6).map(np.array)
INDICES = st.lists(st.integers(0, 5), max_size=6, unique=True)


def split_columns(is_side):
    return SplitMatrix(np.ascontiguousarray(X[:, ~is_side]), X[:, is_side], is_side)


@given(MASKS, st.slices(6) | INDICES | st.integers(-6, 5), st.slices(6) | INDICES)
def test_indexing_matches_numpy(is_side, rows, columns):
    matrix = split_columns(is_side)
    assert_array_equal(matrix[rows], X[rows], strict=True)
    assert_array_equal(matrix[rows, columns], X[rows][..., columns], strict=True)


@given(MASKS, INDICES)
def test_select_columns_matches_indexing(is_side, columns):
    actual = split_columns(is_side).select_columns(columns)
    assert_array_equal(actual, X[:, columns], strict=True)
    assert actual.flags.c_contiguous


def test_main_columns_are_selected_without_a_copy():
    matrix = split_columns(np.arange(6) % 3 == 0)
    assert matrix.select_columns([1, 2, 4, 5]) is matrix.main
