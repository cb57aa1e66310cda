"""LIBSVM files."""

import pytest

from drkit import InputError, read_table

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize("first", [0, 1])
def test_features_are_named_by_index(write_file, first):
    table = read_table(write_file(f"# c\n-1\n+1 qid:4 {first}:.5 {first + 2}:2e1 # c\n", "data"))
    assert table.X.toarray().tolist() == [[0, 0, 0], [0.5, 0, 20]]
    assert table.feature_names == tuple(str(first + j) for j in range(3))
    assert table.y.tolist() == [-1, 1]


def test_later_file_is_padded_to_features_of_schema(write_file):
    schema = read_table(write_file("1 0:1\n2 3:1\n")).schema
    for line in ("1 2:7\n", "1 2:7 9:4\n"):
        assert read_table(write_file(line), schema=schema).X.toarray().tolist() == [[0, 0, 7, 0]]


def test_table_with_times_is_delimited_text(write_file):
    table = read_table(write_file("7 12:30\n3 13:45\n"), separator="space")
    assert table.X.tolist() == [[7], [3]]


def test_unsorted_indices_raise(write_file):
    with pytest.raises(InputError, match="should be sorted"):
        read_table(write_file("1 2:7 1:3\n"))
