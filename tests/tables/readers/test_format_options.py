"""Each format honors an option or rejects it."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from drkit import InputError, read_blocks, read_table
from drkit.tables.write import write_table

MATRIX = np.array([[1.5, 2.5], [3.5, 7.5], [0.5, 4.5]])
CONTENTS = {
    ".csv": "a,b\n1.5,2.5\n3.5,7.5\n0.5,4.5\n",
    ".arff": "@relation r\n@attribute a real\n@attribute b real\n@data\n1.5,2.5\n3.5,7.5\n.5,4.5\n",
    ".gct": "#1.2\n2\t3\nName\tDescription\tx\ty\tz\na\t\t1.5\t3.5\t.5\nb\t\t2.5\t7.5\t4.5\n",
    ".mtx": "%%MatrixMarket matrix array real general\n3 2\n1.5\n3.5\n.5\n2.5\n7.5\n4.5\n",
    ".svm": "1 1:1.5 2:2.5\n",
    ".vec": "3 2\nx 1.5 2.5\ny 3.5 7.5\nz .5 4.5\n",
}


@pytest.fixture
def path(suffix, tmp_path):
    path = tmp_path / f"table{suffix}"
    if suffix in CONTENTS:
        path.write_text(CONTENTS[suffix])
    elif suffix == ".npy":
        np.save(path, MATRIX)
    else:
        write_table({"x": MATRIX}, path)
    return path


@pytest.mark.parametrize(
    ("suffix", "name", "value"),
    [
        *((suffix, "separator", ";") for suffix in (".parquet", ".npy", ".xlsx", ".gct", ".mtx")),
        *((suffix, "decimal", ",") for suffix in (".parquet", ".npy", ".xlsx")),
        (".arff", "separator", "tab"),
        (".arff", "decimal", ","),
        (".arff", "header", False),
        (".parquet", "encoding", "gbk"),
        (".parquet", "header", False),
        (".parquet", "header", 1),
        (".parquet", "fill_short_rows", True),
        (".npy", "header", True),
        (".npy", "sheet", 0),
        (".xlsx", "quoting", False),
        (".vec", "quoting", True),
        (".svm", "decimal", ","),
        (".csv", "sheet", "data"),
        (".csv", "variable", "X"),
    ],
)
def test_inapplicable_option_raises(path, name, value):
    with pytest.raises(InputError, match=f"{name}=.* does not apply"):
        read_table(path, **{name: value})
    with pytest.raises(InputError, match=f"{name}=.* does not apply"):
        list(read_blocks(path, **{name: value}))


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".gct", {"separator": "Tab", "header": True}),
        (".arff", {"separator": "comma", "decimal": ".", "header": True, "transpose": False}),
        (".parquet", {"header": True, "skip_rows": []}),
        (".npy", {"header": False}),
        (".vec", {"quoting": False, "header": False}),
    ],
)
def test_option_that_agrees_with_format_is_accepted(path, options):
    np.testing.assert_array_equal(read_table(path, **options).X, MATRIX)


def test_decimal_applies_only_to_features_stored_as_text(tmp_path):
    path = tmp_path / "table.parquet"
    columns = {"id": ["a", "b"], "x": [Decimal("1.250"), Decimal("2.500")], "y": ["1,250", "2,5"]}
    pyarrow.parquet.write_table(pa.table(columns), path)
    table = read_table(path, decimal=",")
    assert table.X.tolist() == [[1.25, 1.25], [2.5, 2.5]]
    assert table.source == "table.parquet"
    for options in ({"exclude": "y"}, {"transpose": True}):
        with pytest.raises(InputError, match="decimal=',' does not apply"):
            read_table(path, decimal=",", **options)


@pytest.mark.parametrize("suffix", [".npy"])
def test_encoding_applies_to_labels_file(path, write_file):
    labels_file = write_file("class\né\nb\né\n", "labels.csv", "mac_roman")
    table = read_table(path, labels_file=labels_file, encoding="mac_roman")
    assert table.y.tolist() == ["é", "b", "é"]
