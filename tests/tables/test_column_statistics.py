"""The statistics that parsers compute for each block stand in for passes over the whole table."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from drkit import DrkitWarning, read_table
from drkit.tables.concatenation import join_blocks
from drkit.tables.row_block import RowBlock


def test_concatenation_combines_statistics():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    X[5, 1] = X[:2000, 2] = np.nan
    X[2500, :2] = np.inf, -np.inf
    parts = np.split(X, [1000, 1000, 2000])
    blocks = [RowBlock(part, {}, np.arange(len(part))) for part in parts]
    joined = join_blocks([blocks[0], *(block.add_statistics() for block in blocks[1:])])
    sums, counts = X.sum(axis=0, where=np.isfinite(X)), np.isfinite(X).sum(axis=0)
    assert_allclose(joined.statistics, [np.nanmin(X, 0), np.nanmax(X, 0), sums, counts])
    assert joined.take(slice(1, None)).statistics is None


@pytest.mark.parametrize("has_missing_values", [False, True])
@pytest.mark.parametrize("total_index", [0, 2500])
def test_totals_are_detected_across_batches(
    tmp_path, small_batches, has_missing_values, total_index
):
    X = np.random.default_rng(0).uniform(size=(2500, 3))
    X[1500, :2] = np.nan if has_missing_values else 0.5
    columns = dict(zip("xyz", np.insert(X, total_index, np.nansum(X, 0), axis=0).T, strict=True))
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "table.parquet")
    with pytest.warns(DrkitWarning, match="the sums"):
        assert_array_equal(read_table(tmp_path / "table.parquet").X, X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("feature_count", [3, 20])
def test_sentinel_is_detected_in_a_later_batch(tmp_path, small_batches, feature_count, dtype):
    X = np.random.default_rng(0).normal(size=(2500, feature_count)).astype(dtype)
    X[2200, 1] = -999.9
    columns = {
        "id": [f"s{row}" for row in range(len(X))],
        **{f"x{j}": column for j, column in enumerate(X.T)},
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "table.parquet")
    with pytest.warns(DrkitWarning, match="-999.9 is far"):
        table = read_table(tmp_path / "table.parquet")
    X[2200, 1] = np.nan
    assert_array_equal(table.X, X)
