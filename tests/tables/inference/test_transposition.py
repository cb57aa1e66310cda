"""The roles of a file's columns are settled before it is transposed."""

import pytest

from drkit import InputError, read_table

COUNTS = "gene\tChr\tStart\tEnd\tLength\tsymbol\tA\tB\tC\n" + "".join(
    f"g{i}\t{i}\t{100 * i}\t{100 * i + 7}\t{i % 2 + 8}\tS{i}\t{i}\t{i * i}\t{5 - i}\n"
    for i in (2, 1)
)


@pytest.mark.parametrize(
    ("options", "names", "ids"),
    [
        ({}, ("g2", "g1"), "ABC"),
        ({"exclude": ["Start", "End", "C"]}, ("g2", "g1"), "AB"),
        ({"exclude": "g2"}, ("g1",), "ABC"),
        ({"features": "B:C"}, ("g2", "g1"), "BC"),
        ({"features": ["A", "g1"]}, ("g1",), "A"),
        ({"id": "symbol"}, ("S2", "S1"), "ABC"),
    ],
)
def test_selectors_name_columns_or_rows_of_file(write_file, options, names, ids):
    table = read_table(write_file(COUNTS), transpose=True, **options)
    assert (table.feature_names, "".join(table.ids)) == (names, ids)
    assert table.X[:, -1].tolist() == [{"A": 1, "B": 1, "C": 4}[name] for name in ids]


def test_index_and_axis_are_not_samples(write_file):
    rows = "".join(f"{i},{950 + 4.1 * i:.1f},{i * i % 7},{i % 3},{i % 4}\n" for i in range(9))
    table = read_table(write_file(",band,s1,s2,s3\n" + rows), transpose=True)
    assert (table.ids.tolist(), table.feature_names[1]) == (["s1", "s2", "s3"], "954.1")
    assert table.X[:, 3].tolist() == [2, 0, 3]


def test_start_and_end_may_be_time_points(write_file):
    table = read_table(write_file("gene,start,middle,end\nu,1,2,3\nv,4,2,1\n"), transpose=True)
    assert table.ids.tolist() == ["start", "middle", "end"]


def test_row_of_groups_becomes_labels(write_file):
    text = "gene,a,b,c,d\ngroup,x,x,y,y\nu,1,2,3,1\nv,4,2,1,5\nw,2,2,7,5\n"
    table = read_table(write_file(text), transpose=True)
    assert (table.y.tolist(), table.X.shape) == ([*"xxyy"], (4, 3))


def test_numbers_before_text_column_raise(write_file):
    path = write_file("id,peptides,symbol,A,B\nu,3,x,1,2\nv,5,y,4,1\n")
    with pytest.raises(InputError, match=r"'peptides' stand before.*features="):
        read_table(path, transpose=True)
    assert read_table(path, transpose=True, features="A:B").X.tolist() == [[1, 4], [2, 1]]
