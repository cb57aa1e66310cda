"""Word vectors with a count line."""

import pytest
from numpy.testing import assert_array_equal

from drkit import InputError, read_table
from drkit.tables.read import read_blocks

WORDS = ['"', "007", "NA", ",", '"a\u00a0b', "total"]
CONTENT = "6 2\n" + "".join(f"{word} {i} -{i}.5 \n" for i, word in enumerate(WORDS))


def test_any_token_is_a_word_and_any_column_a_feature(write_file):
    path = write_file(CONTENT, "t.vec")
    for table in (read_table(path), *read_blocks(path)):
        assert_array_equal(table.X, [[i, -i - 0.5] for i in range(6)])
        assert table.ids.tolist() == WORDS
        assert "count_line" in [note.code for note in table.notes]


def test_table_of_two_integer_columns_has_no_count_line(write_file):
    assert read_table(write_file("7 1\n3 5\n4 2\n")).X.shape == (3, 2)


def test_wrong_count_raises(write_file):
    with pytest.raises(InputError, match="declares 60,000,000,000 rows, but the file holds 6"):
        read_table(write_file(CONTENT.replace("6", "60000000000", 1)))
