"""Parquet files."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from drkit import InputError, read_table
from drkit.tables.write import write_table
from tests.tables.sample_data import FRAME, X


@pytest.mark.parametrize(("stored", "expected"), [("f4", "f4"), ("f2", "f8"), ("i1", "f8")])
def test_only_float32_is_not_promoted(tmp_path, stored, expected):
    pd.DataFrame({"a": np.array([3, 1], stored), "y": ["u", "v"]}).to_parquet(tmp_path / "t.pq")
    assert_array_equal(read_table(tmp_path / "t.pq").X, np.array([[3], [1]], expected), strict=True)


def test_checksum_detects_corrupted_value(tmp_path):
    path = tmp_path / "t.parquet"
    write_table({"p": [0.1, np.pi, 7.3]}, path)
    path.write_bytes(path.read_bytes().replace(np.float64(np.pi).tobytes(), bytes(range(8))))
    with pytest.raises(InputError, match="checksum"):
        read_table(path)


def test_transpose_uses_pandas_index_as_header(tmp_path):
    FRAME[["p", "q", "r"]].T.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", transpose=True)
    assert_array_equal(table.X, X)
    assert (table.feature_names, table.ids.tolist()) == (("p", "q", "r"), FRAME.index.tolist())


NUMBERS = FRAME[["p", "q", "r"]].reset_index(drop=True)
TYPED_COLUMNS = {
    "categorical": (pd.Categorical([4, 9] * 3), "4"),
    "digit_categorical": (pd.Categorical(["4", "9"] * 3), "4"),
    "duration": (pd.to_timedelta([90, 1, 2, 3, 4, 5], "s"), "0:01:30"),
    "period": (pd.period_range("2020-01", periods=6, freq="M"), "2020-01"),
    "interval": (pd.interval_range(0, 6), "(0, 1]"),
    "binary": ([b"\xff"] + [b"12"] * 5, r"\xff"),
    "uuid": (
        pd.array([uuid.UUID(int=7).bytes] * 6, pd.ArrowDtype(pa.uuid())),
        str(uuid.UUID(int=7)),
    ),
}


@pytest.mark.parametrize("kind", TYPED_COLUMNS)
def test_typed_column_is_no_feature(tmp_path, kind):
    values, expected = TYPED_COLUMNS[kind]
    NUMBERS.assign(extra=values).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", label=False, id=False)
    assert_array_equal(table.X, X)
    assert table.set_aside["extra"][0] == expected


def test_pandas_index_is_id_and_boolean_is_feature(tmp_path):
    frame = NUMBERS.assign(case=[True, False] * 3, target=[True] * 3 + [False] * 3)
    frame.set_axis(pd.Index(np.arange(6) / 2, name="time")).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert_array_equal(table.X, np.column_stack([X, [1, 0] * 3]))
    assert (table.id_name, table.ids[1], table.y[0]) == ("time", "0.5", "true")


def test_list_column_is_matrix(tmp_path):
    vectors = [None, *X[1:, :2].astype(np.float32)]
    frame = pd.DataFrame({"tags": [["u"]] * 6, "v": vectors, "class": list("ababab")})
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert_array_equal(table.X, np.array([[np.nan] * 2, *vectors[1:]], np.float32), strict=True)
    assert (table.feature_names, table.y.tolist()) == (("v[1]", "v[2]"), list("ababab"))
    assert "several values: 'tags'" in str(table)
    assert read_table(tmp_path / "t.parquet", features="v").feature_names == ("v[1]", "v[2]")


def test_lists_of_different_lengths_raise(tmp_path):
    NUMBERS.assign(v=[[1, 2]] * 5 + [[3]]).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match=r"differ in length: 1 and 2.*exclude='v'"):
        read_table(tmp_path / "t.parquet")
    assert_array_equal(read_table(tmp_path / "t.parquet", exclude="v").X, X)


def test_transpose_takes_no_index_or_categorical_as_sample(tmp_path):
    frame = NUMBERS.assign(cluster=pd.Categorical([4, 9] * 3)).set_axis([9, 3, 7, 1, 8, 2])
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", transpose=True)
    assert_array_equal(table.X, X.T)
    assert (table.feature_names, table.ids.tolist()) == (tuple("937182"), ["p", "q", "r"])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_hive_directory_has_partition_keys_as_categories(tmp_path, library):
    frame = NUMBERS.assign(month=[2, 2, 2, 10, 10, 10], zip="02134")
    if library == "pandas":
        frame.to_parquet(tmp_path / "t", partition_cols=["month", "zip"])
    else:  # polars stores the keys in the files too.
        pl.from_pandas(frame).write_parquet(tmp_path / "t", partition_by=["month", "zip"])
    (tmp_path / "t" / "_SUCCESS").touch()
    table = read_table(tmp_path / "t")
    assert_array_equal(table.X, X)
    assert (table.y.tolist(), table.set_aside["zip"][0]) == ([2, 2, 2, 10, 10, 10], "02134")


def test_files_of_directory_may_differ_in_types_but_not_in_columns(tmp_path):
    pd.DataFrame({"a": [7], "b": [3]}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"b": [0.5], "a": [2]}).to_parquet(tmp_path / "1.parquet")
    assert_array_equal(read_table(tmp_path).X, [[7, 3], [2, 0.5]])
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "2.parquet")
    with pytest.raises(InputError, match="differ in the columns 'b'"):
        read_table(tmp_path)
