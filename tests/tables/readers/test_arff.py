"""ARFF files."""

import numpy as np
import pytest
import scipy.io.arff
from numpy.testing import assert_array_equal

from drkit import InputError, read_table

HEADER = """% A comment
@RELATION 'two words'
@attribute 'body mass' REAL % in grams
@attribute note string
@attribute site{1, 2}
@attribute count integer
@attribute kind {'a b', c}
@data
"""


def test_numbers_equal_scipy_reader(write_file):
    values = np.random.default_rng(0).normal(size=(20, 2))
    header = "@relation r\n@attribute p numeric\n@attribute q numeric\n@attribute y {1,2}\n@data\n"
    path = write_file(header + "".join(f"{p},{q},{1 + (p > 0)}\n" for p, q in values), "t.arff")
    expected, table = scipy.io.arff.loadarff(path)[0], read_table(path)
    assert_array_equal(table.X, expected[["p", "q"]].tolist())
    assert_array_equal(table.y, expected["y"].astype(int))


@pytest.mark.parametrize(
    "rows",
    [
        "1.5, 'it\\'s, 5%' ,1,0,'a b' % remark\n% comment\n?,\"x\",2,7,c\n0,x,2,0,?\n",
        "{0 1.5, 1 'it\\'s, 5%'}\n{0 ?,1 x,2 2,3 7,4 c}\n{1 x,2 2,4 ?}\n",
    ],
    ids=["dense", "sparse"],
)
def test_declared_types_determine_roles(write_file, rows):
    table = read_table(write_file(HEADER + rows, "t.txt"), id="note")
    X = table.X.toarray() if rows.startswith("{") else table.X
    assert_array_equal(X, [[1.5, 0], [np.nan, 7], [0, 0]])
    assert (table.feature_names, table.y.tolist()) == (("body mass", "count"), ["a b", "c", None])
    assert (table.ids[0], table.set_aside["site"].tolist()) == ("it's, 5%", ["1", "2", "2"])


def test_indicator_attributes_of_sparse_file_are_features(write_file):
    header = "@relation r\n" + "".join(f"@attribute {name} {{0,1}}\n" for name in "pqy")
    table = read_table(write_file(header + "@data\n{1 1}\n{}\n{0 1,2 1}\n"))
    assert (table.X.toarray().tolist(), table.y.tolist()) == ([[0, 1], [0, 0], [1, 0]], [0, 0, 1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER.removesuffix("@data\n"), "ends before its @data line"),
        (HEADER, "no rows"),
        (HEADER.replace("string", "relational"), "has the type 'relational'"),
        (HEADER + "1,x,1,2\n", "Row 9 has 4 cells"),
        (HEADER + "{5 1}\n", "indices below 5"),
        (HEADER + "{0 1,0 2}\n", "distinct indices"),
        (HEADER + "{0 one}\n", "'body mass' should hold numbers, but row 9 has 'one'"),
        ("p,q\n1,2\n", "ends before its @data line"),
    ],
    ids=range(8),
)
def test_damaged_file_raises_with_cause(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write_file(content, "t.arff"))
