"""SPSS and Stata files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from drkit import InputError, read_table

pyreadstat = pytest.importorskip("pyreadstat")
pytestmark = pytest.mark.usefixtures("in_process")

FRAME = pd.DataFrame({"q1": [1, 5, 9, 2], "age": [30.5, 41, 52, 28], "region": [1, 2, 2, 1]})
VALUE_LABELS = {"q1": {1: "never", 5: "always"}, "region": {1: "north", 2: "south"}}


def test_spss_scales_keep_codes_and_nominal_variables_get_labels(tmp_path):
    pyreadstat.write_sav(
        FRAME,
        tmp_path / "t.sav",
        variable_value_labels=VALUE_LABELS,
        variable_measure={"q1": "ordinal", "region": "nominal"},
        missing_ranges={"q1": [9]},
    )
    table = read_table(tmp_path / "t.sav")
    assert_array_equal(table.X, [[1, 30.5], [5, 41], [np.nan, 52], [2, 28]])
    assert table.y.tolist() == ["north", "south", "south", "north"]
    assert_array_equal(read_table(tmp_path / "t.sav", features="age:region").X, FRAME.iloc[:, 1:])


def test_stata_label_column_gets_value_labels(tmp_path):
    FRAME.to_stata(tmp_path / "t.dta", write_index=False, value_labels=VALUE_LABELS)
    table = read_table(tmp_path / "t.dta", label="region")
    assert_array_equal(table.X, FRAME[["q1", "age"]])
    assert table.y.tolist() == ["north", "south", "south", "north"]
    assert "value labels: 'q1'." in str(table)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_truncated_file_raises(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(pd.concat([FRAME] * 100), path)
    path.write_bytes(path.read_bytes()[:-480])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)
