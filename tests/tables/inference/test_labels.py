"""The type of labels, and unlabeled rows."""

import numpy as np
import pytest

from drkit import read_table


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("1 -1 1", {}, [1, -1, 1]),
        ("0.5 NA 2", {}, [0.5, np.nan, 2]),
        ("01 1 02", {}, ["01", "1", "02"]),
        ("1.1 1.10 2", {}, ["1.1", "1.10", "2"]),
        ("None mild -", {}, ["None", "mild", "-"]),
        ("male NA female", {}, ["male", None, "female"]),
        ("EU NA AS", {}, ["EU", "NA", "AS"]),
        ("Na K Ca", {}, ["Na", "K", "Ca"]),
        ("Asia NA ?", {"missing_labels": "?"}, ["Asia", "NA", None]),
    ],
)
def test_labels_are_numeric_only_if_conversion_is_lossless(write_file, cells, options, expected):
    path = write_file("x,y\n" + "".join(f"1.5,{cell}\n" for cell in cells.split()))
    np.testing.assert_equal(read_table(path, label="y", **options).y.tolist(), expected)
