"""Labels in a second file."""

import pytest

from drkit import InputError, read_table


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ("class\nx\ny\nx\n", {}),
        ("x\ny\nx\n", {}),
        ("sample,class\n03,x\n09,z\n01,x\n02,y\n", {}),
        ("age;class;who\n5;y;02\n7;x;01\n6;x;03\n", {"label": "class"}),
    ],
)
def test_labels_are_joined_by_id_or_position(write_file, labels, options):
    path = write_file("id,a\n01,1.5\n02,2.5\n03,0.5\n")
    table = read_table(path, labels_file=write_file(labels, "labels.csv"), **options)
    assert table.y.tolist() == ["x", "y", "x"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("1\n2\n1\n2\n", "4 labels for 3 rows"),
        ("id,class\na,x\nb,y\nc,x\n", "holds the table's IDs"),
        ("id,class\n01,x\n01,y\n03,x\n", "two different labels"),
    ],
)
def test_mismatched_labels_raise(write_file, labels, message):
    with pytest.raises(InputError, match=message):
        read_table(
            write_file("id,a\n01,1.5\n02,2.5\n03,0.5\n"),
            labels_file=write_file(labels, "labels.csv"),
        )
