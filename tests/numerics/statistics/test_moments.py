import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from drkit.numerics.runtime.threads import limit_threads
from drkit.numerics.statistics.moments import Moments


def assert_moments_match(moments, X, codes=None, tolerance=1e-12):
    centered = X.astype(np.float64) - X[-1]
    shift = centered.mean(axis=0)
    centered -= shift
    scatter = centered.T @ centered
    norms = np.sqrt(scatter.diagonal())
    assert moments.count == len(X)
    np.testing.assert_allclose(moments.mean, X[-1] + shift, atol=tolerance * norms.max())
    assert (np.abs(moments.scatter - scatter) <= tolerance * np.outer(norms, norms)).all()
    assert np.array_equal(moments.scatter, moments.scatter.T)
    if codes is not None:
        sums = np.zeros((len(moments.class_counts) + 1, X.shape[1]))
        np.add.at(sums, codes, centered)
        assert (np.abs(moments.class_sums - sums[:-1]) <= 30 * tolerance * norms).all()
        counts = np.bincount(codes[codes >= 0], minlength=len(sums) - 1)
        assert np.array_equal(moments.class_counts, counts)


@pytest.fixture(scope="module")
def large_data():
    """Large enough for float32 products."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((9001, 480), np.float32) + np.float32(1e4)
    X[:, 7] = 0.3
    return X, rng.integers(-1, 5, len(X))


@given(st.integers(2, 60), st.integers(1, 8), st.integers(0, 99))
def test_merged_moments_match_those_of_all_rows(n, d, seed):
    rng = np.random.default_rng(seed)
    X, codes, split = rng.normal(5, 1, (n, d)), rng.integers(-1, 4, n), rng.integers(1, n)
    assert_moments_match(Moments.from_rows(X, codes, 4), X, codes)
    merged = Moments.from_rows(X[:split], codes[:split], 4).merge(
        Moments.from_rows(X[split:], codes[split:], 4)
    )
    assert_moments_match(merged, X, codes, 1e-10)


def test_standardize_matches_moments_of_standardized_rows():
    rng = np.random.default_rng(0)
    X, codes, scale = rng.normal(size=(30, 3)), rng.integers(0, 2, 30), np.array([0.1, 2, 30])
    assert_moments_match(
        Moments.from_rows(X, codes, 2).standardize(X[0], scale), (X - X[0]) / scale, codes
    )


def test_float32_with_a_large_offset_is_accurate_on_any_thread_count(large_data):
    X, codes = large_data
    actual = []
    for n_jobs in (1, 3):
        with limit_threads(n_jobs):
            actual.append(Moments.from_rows(X, codes, 5))
    assert actual[0].precision == np.finfo(np.float32).eps
    assert_moments_match(actual[0], X, codes, 1e-6)
    assert actual[0].mean[7] == X[0, 7]
    for name in ("mean", "scatter", "class_sums"):
        assert np.array_equal(getattr(actual[0], name), getattr(actual[1], name))


def test_outlier_switches_products_to_float64(large_data):
    X = large_data[0].copy()
    X[0] += 1e5
    assert_moments_match(Moments.from_rows(X), X)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_moments_span_several_column_panels(convert):
    rng = np.random.default_rng(0)
    X, codes = rng.poisson(0.2, (60, 1101)).astype(float), rng.integers(0, 3, 60)
    assert_moments_match(Moments.from_rows(convert(X), codes, 3), X, codes)


def test_thousands_of_classes_need_no_indicator_matrix():
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(20_000, 10)), rng.integers(0, 5000, 20_000)
    tracemalloc.start()
    moments = Moments.from_rows(X, codes, 5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.nbytes
    assert_moments_match(moments, X, codes)
