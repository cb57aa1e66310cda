import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from drkit.numerics.linalg.orientation import compute_axis_signs
from drkit.numerics.statistics.columns import (
    compute_mean_and_variance,
    compute_upper_median,
    select_spaced_indices,
)


@given(st.integers(1, 10**7), st.integers(1, 300))
def test_spaced_indices_are_distinct_and_include_both_ends(n, max_count):
    rows = select_spaced_indices(n, max_count)
    assert len(rows) == min(n, max_count)
    assert (np.diff(rows) > 0).all()
    assert rows[0] == 0
    assert len(rows) == 1 or rows[-1] == n - 1


@pytest.mark.parametrize("shape", [(1, 3), (40, 3), (9000, 300), (5, 70_000)])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1e8)])
def test_mean_and_variance_are_accurate_with_a_large_offset(shape, dtype, offset):
    X = (np.random.default_rng(0).random(shape) + offset).astype(dtype)
    X[:, 1] = 0.3
    X[0, 2] = 1e12
    mean, variance = compute_mean_and_variance(X)
    shifted = X.astype(np.float64) - X[-1]
    np.testing.assert_allclose(mean, shifted.mean(axis=0) + X[-1], rtol=1e-12)
    np.testing.assert_allclose(variance, shifted.var(axis=0), rtol=1e-9)
    assert (mean[1], variance[1]) == (X[0, 1], 0)


def test_sparse_columns_count_their_zeros():
    X = np.random.default_rng(0).poisson(0.3, (50, 6)).astype(float)
    X[:, 0], X[:, 1] = 0.1, 0
    mean, variance = compute_mean_and_variance(sparse.csr_array(X))
    np.testing.assert_allclose(mean, X.mean(axis=0))
    np.testing.assert_allclose(variance[2:], X.var(axis=0)[2:])
    assert not variance[:2].any()


def test_upper_median_ignores_an_outlier():
    assert compute_upper_median(np.array([[1.0, 5], [1e9, 4], [2, -1e9]])).tolist() == [2, 4]


def test_axis_signs_do_not_depend_on_rounding():
    columns = np.array([[-1.0, 0.2, -1], [1 + 1e-9, -3, 1 - 1e-9]])
    assert compute_axis_signs(columns).tolist() == [-1, -1, -1]
