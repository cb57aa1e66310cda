import numpy as np

from drkit.numerics import IndicatorLayout

LAYOUT = IndicatorLayout(np.array([3, 0, 2]))


def test_cells_are_located_by_code_and_numbers_by_column():
    X = np.array([[2, 7.5, 0], [-1, np.nan, 1]])
    assert LAYOUT.locate_cells(X).tolist() == [[2, 3, 4], [0, 3, 5]]


def test_rows_collapse_to_largest_indicators_and_keep_numbers():
    encoded = np.array([[0.1, 0.7, 0.2, -4.5, 0.4, 0.6]])
    assert LAYOUT.collapse_rows(encoded).tolist() == [[1, -4.5, 1]]
