import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from drkit.numerics.distances.pairwise import paired_distances, pairwise_distances
from tests.numerics.distance_reference import METRICS, compute_reference_distances


def make_half_zero_matrix(n, d, dtype=np.float64):
    rng = np.random.default_rng([n, d])
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.5)
    X[:, 0] = rng.normal(size=n)
    return X.astype(dtype)


@pytest.mark.parametrize("metric", METRICS)
@given(
    m=st.integers(1, 200),
    d=st.sampled_from([3, 5, 40]),
    dtype=st.sampled_from([np.float32, np.float64]),
    converters=st.tuples(*[st.sampled_from([np.asarray, csr_array])] * 2),
    squared=st.booleans(),
)
def test_distances_match_scipy(metric, m, d, dtype, converters, squared):
    A, B = make_half_zero_matrix(m, d, dtype), make_half_zero_matrix(23, d, dtype)
    expected = compute_reference_distances(A, B, metric)
    A, B, tolerance = converters[0](A), converters[1](B), 1e-4 if dtype is np.float32 else 1e-10
    distances = pairwise_distances(A, B, metric, squared)
    assert distances.dtype == dtype
    np.testing.assert_allclose(distances, expected ** (1 + squared), rtol=tolerance, atol=1e-14)
    rows, columns = np.arange(m)[:, None], np.array([22, 0, 5])
    pairs = paired_distances(A, B, rows, columns, metric)
    np.testing.assert_allclose(pairs, expected[rows, columns], rtol=tolerance, atol=1e-14)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("convert", [np.asarray, csr_array])
def test_equal_rows_are_at_distance_zero_even_if_degenerate(metric, convert):
    X = make_half_zero_matrix(30, 12, np.float32)
    X[1], X[2], X[3], X[4] = X[0], 0, 0.3, 0.3
    distances = pairwise_distances(convert(X), metric=metric)
    assert np.isfinite(distances).all()
    assert not distances.diagonal().any()
    assert distances[0, 1] == distances[3, 4] == 0
    if metric in ("cosine", "correlation"):
        np.testing.assert_allclose(distances[2, 5:], 1, rtol=1e-5)


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize(
    "transform",
    [
        lambda X: np.float32(X + 1e4),
        lambda X: X + 1e8,
        lambda X: np.float32(X * 1e-30),
        lambda X: np.float32(X * 1e30),
        lambda X: np.float32(np.vstack([X[:1] * 1e30, X])),
        lambda X: np.float32(np.vstack([X[:1] * 1e7, X])),
        lambda X: np.float32(np.vstack([X[:1], X * 1e-25])),
        lambda X: np.float32(X + 1e4 * (np.arange(len(X)) % 9)[:, None]),
    ],
)
def test_distances_are_accurate_with_offsets_scales_and_outliers(convert, transform):
    X = transform(make_half_zero_matrix(90, 10))
    np.testing.assert_allclose(pairwise_distances(convert(X)), cdist(X, X), rtol=1e-4)


def test_dense_distances_do_not_load_numba():
    script = (
        "import sys, numpy; from drkit.numerics.distances.pairwise import pairwise_distances;"
        "pairwise_distances(numpy.eye(9)); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("row_count", [1, 5, None])
def test_blocked_distances_match_scipy_when_symmetric_or_swapped(metric, row_count):
    B = np.random.default_rng(0).normal(size=(300, 1000)) + 3
    B[250] = B[0] + 1e-7
    expected = compute_reference_distances(B[:row_count], B, metric)
    actual = pairwise_distances(B[:row_count], B if row_count else None, metric)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-14)
