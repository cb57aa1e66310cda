"""Columns of vectors in frames."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import drkit
from drkit.core.inputs.features import read_features

X = np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32)
COLUMNS = {"a": X[:, 0], "v": list(X[:, 1:3]), "b": X[:, 3]}
NAMES = ("a", "v[1]", "v[2]", "b")
FRAMES = {
    "pandas": pd.DataFrame(COLUMNS, index=[7, 3, 3] * 4),
    "pandas_arrow": pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "polars_list": pl.from_arrow(pa.table(COLUMNS)),
    "polars_array": pl.DataFrame({**COLUMNS, "v": X[:, 1:3]}),
    "arrow": pa.table(COLUMNS),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_vector_column_is_expanded_at_its_position(kind):
    features = read_features(FRAMES[kind])
    assert_array_equal(features.X, X)
    assert features.names == NAMES


@pytest.mark.parametrize("series", [pd.Series(list(X)), pl.Series("v", X)])
def test_series_of_vectors_is_float32_matrix(series):
    assert_array_equal(read_features(series).X, X, strict=True)


def test_missing_vector_becomes_row_of_nan():
    frame = pd.DataFrame({"v": [None, [1, 2], np.nan, [3, None]]})
    assert_array_equal(read_features(frame).X, [[np.nan] * 2, [1, 2], [np.nan] * 2, [3, np.nan]])


def test_vectors_of_different_lengths_raise():
    with pytest.raises(drkit.InputError, match=r"lists in column 'v'.*one length"):
        read_features(pd.DataFrame({"v": [np.ones(1), np.ones(2)]}))


def test_transform_matches_vector_columns_by_name():
    scores, info = drkit.reduce(FRAMES["pandas"])
    later = pa.table({"b": X[:, 3], "tags": [[1] * i for i in range(12)], **COLUMNS})
    assert_allclose(info.transform(later), scores, atol=1e-5)


def test_list_of_masked_rows_keeps_masks():
    rows = list(np.ma.masked_equal([[1.0, 2.0], [-9999.0, 4.0]], -9999))
    assert_array_equal(read_features(rows).X, [[1, 2], [np.nan, 4]])


def test_transform_rejects_longer_vectors(tmp_path):
    pd.DataFrame({"v": list(X[:, :3])}).to_parquet(tmp_path / "t.parquet")
    info = drkit.reduce(drkit.read_table(tmp_path / "t.parquet"))[1]
    later = pd.DataFrame({"v": list(X)})
    later.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(drkit.InputError, match="4 elements, but the model was fitted on 3"):
        info.transform(later)
    with pytest.raises(drkit.InputError, match="4 elements, but the model was fitted on 3"):
        drkit.read_table(tmp_path / "t.parquet", schema=info.schema)
