"""Fits from blocks, compared with fits in memory."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import NotFittedError

import drkit
from drkit.core.streaming.block_source import BlockStream
from tests.core.streaming.labeled_data import generate_classes

STREAMING_METHODS = [name for name, method in drkit.methods().items() if method.traits.streams]


def split_blocks(X, block_rows):
    starts = range(0, X.shape[0], block_rows)
    return BlockStream(lambda: (drkit.Table(X[i : i + block_rows]) for i in starts))


def test_documented_methods_have_streams_trait():
    assert {"pca", "lda", "srda"} <= set(STREAMING_METHODS)


@pytest.mark.parametrize("method", STREAMING_METHODS)
@given(
    block_rows=st.integers(7, 400),
    standardize=st.booleans(),
    has_missing=st.booleans(),
    unlabeled=st.booleans(),
    offset=st.sampled_from([0, 1e8]),
)
def test_streaming_methods_are_exact(
    method, block_rows, standardize, has_missing, unlabeled, offset
):
    X, y = generate_classes(400)
    X += offset
    if has_missing:
        X[150::11, 2] = X[:60, 5] = np.nan
    if unlabeled:
        y[20:120] = None
    options = {"y": y, "standardize": standardize, "missing": "mean"}
    expected, reference = drkit.reduce(X, method, **options)
    scores, info = drkit.reduce(split_blocks(X, block_rows), method, sample_rows=50, **options)
    np.testing.assert_allclose(scores, expected, atol=1e-5 * expected.std())
    np.testing.assert_allclose(
        info.inverse_transform(scores), reference.inverse_transform(expected), rtol=0, atol=1e-4
    )
    assert info.n_samples == 400
    assert "streamed" in [note.code for note in info.notes]


@pytest.mark.parametrize("method", ["pca", "srda"])
def test_sparse_blocks_match_in_memory_fit(method):
    X, y = generate_classes()
    X = sparse.csr_array(np.where(X > 1, X, 0))
    expected, _ = drkit.reduce(X, method, y=y, standardize=True)
    scores, _ = drkit.reduce(split_blocks(X, 128), method, y=y, standardize=True, sample_rows=50)
    np.testing.assert_allclose(scores, expected, atol=1e-6)


def test_missing_values_add_one_pass():
    X, _ = generate_classes()
    passes = []

    def read_blocks():
        passes.append(1)
        return iter(split_blocks(X, 100))

    drkit.reduce(BlockStream(read_blocks), standardize=True, missing="median", sample_rows=50)
    assert len(passes) == 2  # One to fit, and one for the scores.
    X[5, 0] = np.nan
    drkit.reduce(BlockStream(read_blocks), standardize=True, missing="median", sample_rows=50)
    assert len(passes) == 2 + 3


def test_non_streaming_method_fits_stratified_sample():
    X, y = generate_classes(3000)
    scores, info = drkit.reduce(split_blocks(X, 700), "isomap", y=y, sample_rows=300)
    rows = info.sampled_rows
    assert len(rows) == len(set(rows)) == 300
    counts = pd.Series(y[rows]).value_counts()
    expected = (pd.Series(y).value_counts() / 10).clip(lower=10)
    assert (counts - expected).abs().max() <= 7
    np.testing.assert_allclose(scores[rows], drkit.reduce(X[rows], "isomap")[0], atol=1e-4)
    assert "stratified sample of 300 of the 3,000 rows" in str(info.notes[-1])
    assert np.mean(info.predict(split_blocks(X, 700)) == y) > 0.9


def test_sample_is_uniform_across_unequal_blocks():
    X = np.random.default_rng(0).normal(size=(4000, 3))
    boundaries = [0, 10, 30, 1000, 4000]
    blocks = BlockStream(lambda: (drkit.Table(X[a:b]) for a, b in pairwise(boundaries)))
    for stream in (blocks, replace(blocks, n_rows=4000)):
        rows = drkit.reduce(stream, sample_rows=800)[1].sampled_rows
        assert np.abs(np.histogram(rows, 4, (0, 4000))[0] - 200).max() < 35


def test_table_smaller_than_sample_matches_in_memory_fit():
    X, _ = generate_classes(200)
    scores, info = drkit.reduce(split_blocks(X, 64), "kernel_pca")
    np.testing.assert_allclose(scores, drkit.reduce(X, "kernel_pca")[0], atol=1e-8)
    assert not info.notes


def test_memory_map_is_streamed_only_above_size_limit(tmp_path, monkeypatch):
    X, _ = generate_classes(12_000, 4)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected, info = drkit.reduce(mapped)
    assert not info.notes
    monkeypatch.setattr("drkit.core.streaming.dispatch._MAX_LOADED_MEMMAP_BYTES", 1000)
    monkeypatch.setattr("drkit.core.streaming.dispatch.BLOCK_ENTRIES", 10_000)
    scores, info = drkit.reduce(mapped)
    assert type(scores) is np.ndarray
    assert info.notes[-1].code == "streamed"
    np.testing.assert_allclose(scores, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (np.nan, {}, "missing values .* column 1"),
        (np.inf, {}, "infinite values .* column 1"),
        (-1.0, {"method": "nmf"}, "Negative values"),
        (1.0, {"y": [0, 1] * 100}, "y has 200 rows, but X has 900"),
        (1.0, {"y": [0, 1] * 500}, "y has 1,000 rows, but X has 900"),
        (1.0, {"method": "lda"}, "needs y"),
        (1.0, {"method": "lda", "y": np.linspace(0, 1, 900)}, "needs class labels"),
        (1.0, {"method": "mds", "metric": "precomputed"}, "in memory"),
        (1.0, {"sample_rows": 0.5}, "sample_rows must be"),
    ],
)
def test_invalid_input_in_last_block_raises(value, options, message):
    X = abs(generate_classes()[0])
    X[-3, 1] = value
    with pytest.raises(drkit.InputError, match=message):
        drkit.reduce(split_blocks(X, 200), **{"sample_rows": 50, **options})


@pytest.mark.parametrize("method", STREAMING_METHODS)
@pytest.mark.parametrize("sample_rows", [None, 40])
def test_partial_fit_equals_one_fit(method, sample_rows):
    X, y = generate_classes()
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    reducer = drkit.Reducer(method, standardize=True, sample_rows=sample_rows)
    for rows in np.array_split(np.arange(len(X)), [1, 3, 300, 800]):
        reducer.partial_fit(frame.iloc[rows, :: 1 if rows[0] < 300 else -1], y[rows])
    expected = drkit.Reducer(method, standardize=True).fit_transform(X, y)
    np.testing.assert_allclose(reducer.transform(frame), expected, atol=1e-7)


def test_partial_fit_updates_classes_and_keeps_fill_values():
    X, y = generate_classes()
    X[400:500:7, 0] = X[700::5, 0] = np.nan
    model = drkit.Classifier("lda", missing="mean", sample_rows=40)
    with pytest.raises(NotFittedError):
        model.predict(X)
    for rows in (slice(300), slice(300, 600)):
        model.partial_fit(X[rows], y[rows])
    assert list(model.classes_) == ["b", "d"]
    model.partial_fit(X[600:], y[600:])
    filled = np.where(np.isnan(X), np.nanmean(X[:600], axis=0), X)
    np.testing.assert_allclose(model.info_.transform(X), drkit.reduce(filled, "lda", y=y)[0], 1e-6)
    assert model.score(X, y) > 0.95


def test_partial_fit_is_unavailable_without_streaming_or_after_fit():
    assert not hasattr(drkit.Reducer("tsne"), "partial_fit")
    assert not hasattr(drkit.Reducer("pca").fit(generate_classes()[0]), "partial_fit")


def test_moments_include_unlabeled_rows_if_traits_allow():
    class Counting(drkit.Method):
        name = "counting"
        traits = drkit.Traits(y="labels", unlabelled=True, streams=True, linear=True)

        def fit(self, task):
            moments, mapping = task.moments(), drkit.LinearMap(np.eye(task.n_features, 2))
            diagnostics = {"count": moments.count, "sizes": moments.class_counts}
            return drkit.Fit(mapping.transform(task.X), diagnostics, mapping)

    X, y = generate_classes()
    y[:250] = None
    info = drkit.reduce(split_blocks(X, 100), Counting(), y=y, sample_rows=50)[1]
    assert info.count == 900
    assert list(info.sizes) == list(pd.Series(y).value_counts().sort_index())
