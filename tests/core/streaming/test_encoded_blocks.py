"""Categories, normalizations and weights give the same model in blocks as in memory."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import drkit
from drkit.core.streaming.block_source import BlockStream
from drkit.errors import InputError

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(np.linspace(0.5, 9, 8), (200, 8)).astype(float)
FRAME = pd.DataFrame(COUNTS).add_prefix("count")
# The first block has no value, and only the last has the level that sorts first.
FRAME.insert(2, "site", pd.Series([None] * 50 + list("bcd") * 49 + ["a"] * 3, dtype=object))
FRAME.loc[::9, "count4"] = np.nan


def split_blocks(X):
    def read_tables():
        for start in range(0, 200, 50):
            if not isinstance(X, pd.DataFrame):
                yield drkit.Table(X[start : start + 50])
                continue
            numbers = X[start : start + 50].drop(columns="site")
            categories = {"site": X["site"].to_numpy()[start : start + 50]}
            yield drkit.Table(numbers.to_numpy(), tuple(numbers), categories=categories)

    return BlockStream(read_tables)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", ["log1p_total", "tfidf", "clr", "hellinger", "l2"])
def test_normalized_blocks_equal_memory(name, container):
    X, keywords = container(COUNTS), {"normalization": name, "standardize": True}
    scores, info = drkit.reduce(split_blocks(X), sample_rows=20, **keywords)
    assert "streamed" in [note.code for note in info.notes]
    assert_allclose(scores, drkit.reduce(X, **keywords)[0], atol=1e-9)


@pytest.mark.parametrize("sample_rows", [70, 500])
@pytest.mark.parametrize("normalization", [None, "tfidf"])
def test_levels_merge_over_blocks(normalization, sample_rows):
    keywords = {"categorical": "one_hot", "standardize": True, "missing": "mean"}
    keywords["normalization"] = normalization
    expected, reference = drkit.reduce(FRAME, **keywords)
    with dask.config.set({"dataframe.convert-string": False}):
        for blocks in split_blocks(FRAME), dd.from_pandas(FRAME, 4):
            scores, info = drkit.reduce(blocks, sample_rows=sample_rows, **keywords)
            assert info.categories == reference.categories
            assert_allclose(np.asarray(scores), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:X has 3 rows with a level")
def test_weighted_blocks_equal_memory():
    weights = np.random.default_rng(1).uniform(0, 3, 200)
    weights[50:100] = weights[-3:] = 0
    keywords = {"categorical": "one_hot", "standardize": True, "missing": "mean"}
    keywords |= {"normalization": "log1p_total", "sample_weight": weights}
    expected = drkit.reduce(FRAME, **keywords)[0]
    for blocks in split_blocks(FRAME), dd.from_pandas(FRAME, 4):
        scores = drkit.reduce(blocks, sample_rows=20, **keywords)[0]
        assert_allclose(np.asarray(scores), expected, atol=1e-9)
    with pytest.raises(InputError, match="199 values, but X has 200 rows"):
        drkit.reduce(split_blocks(COUNTS), sample_weight=weights[1:])


def test_gower_sample_has_the_levels_of_all_rows():
    scores, info = drkit.reduce(split_blocks(FRAME), "mds", metric="gower", sample_rows=40)
    assert info.categories == {"site": ("a", "b", "c", "d")}
    assert_allclose(info.transform(FRAME), scores, atol=1e-9)


def test_column_of_two_types_is_rejected():
    frames = [pd.DataFrame({"x": [1.0, 2, 4], "z": z}) for z in ([1, 2, 3], list("abc"))]
    blocks = dd.from_map(frames.__getitem__, [0, 1], meta=frames[0], enforce_metadata=False)
    with pytest.raises(InputError, match="categorical in some rows"):
        drkit.reduce(blocks, categorical="one_hot")
