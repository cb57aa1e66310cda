"""Selection of columns by name, position and range."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from drkit import InputError, read_table
from tests.tables.sample_data import STUDY_CSV


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"features": ["A", "a"]}, ("A", "a")),
        ({"features": "NO:A"}, ("NO", "a", "A")),
        ({"features": "5-6"}, ("NO", "a")),
        ({"features": range(4, 6)}, ("NO", "a")),
        ({"features": "NO:A", "label": "a"}, ("NO", "A")),
        ({"features": ["no", " patient  id", "unused"]}, ("no", "Patient ID", "unused")),
        ({"exclude": "a:"}, ("NO",)),
    ],
)
def test_selectors_resolve_to_feature_names(write_file, options, names):
    assert read_table(write_file(STUDY_CSV), **options).feature_names == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "sites"}, "Did you mean 'site'"),
        ({"label": "No"}, "matches 'no', 'NO'"),
        ({"features": ["NO-A"]}, "no column 'NO-A'"),
        ({"features": ["remark"]}, "row 2 has 'r0'"),
        ({"id": 10}, "no column 10"),
        ({"header": 0}, "counts from 1"),
        ({"encoding": "klingon"}, "unknown"),
    ],
)
def test_invalid_option_raises(write_file, options, message):
    with pytest.raises(InputError, match=message):
        read_table(write_file(STUDY_CSV), **options)


def test_feature_columns_select_same_columns_in_single_row_file(write_file):
    columns = read_table(write_file(STUDY_CSV)).feature_columns
    actual = read_table(write_file("A,extra,NO,a\n1,x,007,\n"), features=columns)
    assert_array_equal(actual.X, [[7, np.nan, 1]])
    columns = read_table(write_file("s1,1.5,2,x\ns2,2.5,1,y\n")).feature_columns
    assert read_table(write_file("s9,3.5,4\n"), features=columns).X.tolist() == [[3.5, 4]]
