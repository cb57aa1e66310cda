"""Second headers and transposition."""

import pytest

from drkit import DrkitWarning, read_table


def test_second_header_is_detected_above_row_with_missing_value(write_file):
    path = write_file(",a,b,c,d\n,2015,2015,2015,2015\nu,1,,3,4\nv,5,6,7,9\nw,2,1,3,1\n")
    with pytest.warns(DrkitWarning, match="row 2 as a second header"):
        assert read_table(path).ids.tolist() == ["u", "v", "w"]
    assert len(read_table(path, header=True).X) == 4


def test_transpose_skips_title_and_annotation_columns(write_file):
    text = "Study 5\ngene\tremark\ts1\ts2\ts3\nCDK4\tx\t1.5\t2\t3\nTP53\ty\t4\t5\t7\n"
    table = read_table(write_file(text), transpose=True)
    assert table.X.tolist() == [[1.5, 4], [2, 5], [3, 7]]
    assert (table.feature_names, table.ids.tolist()) == (("CDK4", "TP53"), ["s1", "s2", "s3"])
