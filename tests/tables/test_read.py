"""read_table and read_blocks across formats."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from drkit import read_blocks, read_table
from tests.tables.sample_data import FRAME, LABELS, X


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_read_table_gives_same_table_for_each_format(tmp_path, name):
    path = tmp_path / name
    getattr(FRAME, "to_" + path.suffix[1:].replace("xlsx", "excel"))(path)
    table = read_table(path)
    assert_array_equal(table.X, X)
    assert table.X.flags.c_contiguous
    assert table.feature_names == ("p", "q", "r")
    assert (table.y.tolist(), table.ids.tolist()) == (LABELS, FRAME.index.tolist())
    assert table.set_aside["day"][0].startswith("2020-01-02")


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_shuffled_pandas_index_becomes_ids(tmp_path, name):
    pd.DataFrame({"p": X[:, 0]}, index=[4, 0, 5, 2, 3, 1]).to_parquet(tmp_path / "t.parquet")
    pd.DataFrame({"Unnamed: 0": [4, 0, 5, 2, 3, 1], "p": X[:, 0]}).to_csv(tmp_path / "t.csv")
    table = read_table(tmp_path / name)
    assert (table.feature_names, table.ids.tolist()) == (("p",), list("405231"))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_read_blocks_concatenates_to_read_table(tmp_path, small_chunks, small_batches, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(2500) * 3, "a": rng.random(2500), "late": np.nan})
    frame.loc[2000:, "late"] = 1.5
    frame["y"] = rng.choice(["u", "v"], 2500)
    path = tmp_path / name
    getattr(frame, "to_" + path.suffix[1:])(path, index=False)
    expected, blocks = read_table(path), list(read_blocks(path, block_rows=700))
    assert max(len(block.X) for block in blocks) == 700
    assert_array_equal(expected.X, frame[["a", "late"]])
    for field in ("X", "y", "ids"):
        assert_array_equal(
            np.concatenate([getattr(b, field) for b in blocks]), getattr(expected, field)
        )
