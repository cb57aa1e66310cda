"""Detection of the header."""

import pytest

from drkit import read_table


@pytest.mark.parametrize(
    ("text", "names", "row_count"),
    [
        ("1.5,2,a\n2.5,3,b\n", None, 2),
        (",2,3.5\n2.5,3,1\n1.5,1,1\n", None, 3),
        ("1,2,3\n2,2,1\n5,3,1\n", None, 3),
        ('"a","b"\n"Mazda RX4",1.5,6\n"Datsun",2.5,4\n', ("a", "b"), 2),
        ("a b\n1 1.5 6\n2 2.5 4\n", ("a", "b"), 2),
        ("0,1,2\n.5,.1,.7\n.2,.3,.1\n", ("0", "1", "2"), 2),
        (",0,1\n0,.5,.1\n1,.2,.3\n", ("0", "1"), 2),
        ("land,2001,2002,2003\nPeru,5,1,7\nChad,2,3,1\n", ("2001", "2002", "2003"), 2),
        ("sample,400,410.5\na,.5,.1\nb,.2,.3\n", ("400", "410.5"), 2),
        ("# x y z\n1 2 3.5\n4 5 6\n", ("x", "y", "z"), 2),
        (",mass\nu,1.5\nv,2.5\n", ("mass",), 2),
        ("lot,x\nLot 1 2 3,4\nLot 5 6 7,8\n", ("x",), 2),
        ("a,b,a\n1,2,3\n", ("a", "b", "a (2)"), 1),
        ("kind,a,b,c\nx,,,\ny,1,2,3\nx,4,5,6\n", ("a", "b", "c"), 3),
    ],
)
def test_header_is_distinguished_from_data(write_file, text, names, row_count):
    table = read_table(write_file(text))
    assert (table.feature_names, len(table.X)) == (names, row_count)
