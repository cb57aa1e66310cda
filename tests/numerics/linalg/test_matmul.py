import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from drkit.numerics.distances.pairwise import pairwise_distances
from drkit.numerics.linalg.matmul import combine_rows, multiply_thin, solve_gram
from drkit.numerics.statistics.moments import compute_row_gram


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(1, 3), (40, 7), (60, 2500), (1030, 600)])
def test_products_equal_numpy(convert, shape):
    rng, (n, d) = np.random.default_rng(0), shape
    X, origin, W, row_weights = (rng.normal(size=size) for size in (shape, d, (d, 3), (2, n)))
    np.testing.assert_allclose(multiply_thin(convert(X), W, W[0]), X @ W + W[0], atol=1e-10)
    np.testing.assert_allclose(
        multiply_thin(X, convert(W), None, origin), (X - origin) @ W, atol=1e-10
    )
    shifted = X - origin
    np.testing.assert_allclose(
        combine_rows(row_weights, convert(X), origin), row_weights @ shifted, atol=1e-10
    )
    np.testing.assert_allclose(compute_row_gram(convert(X), origin), shifted @ shifted.T, atol=1e-9)
    assert multiply_thin(convert(X.astype(np.float32)), W, W[0]).dtype == np.float32


@given(st.integers(1, 5), st.integers(0, 99))
def test_solve_gram_handles_mixed_units_and_duplicate_and_zero_columns(k, seed):
    rng = np.random.default_rng(seed)
    A, Y = rng.normal(size=(20, k)), rng.normal(size=(20, 2))
    B = np.column_stack([A * 10.0 ** rng.integers(-9, 9, k), A[:, 0], np.zeros(20)])
    fitted = B @ solve_gram(B.T @ B, B.T @ Y, 1e-12)
    np.testing.assert_allclose(fitted, A @ np.linalg.lstsq(A, Y)[0], atol=1e-9)


@pytest.mark.parametrize(("dtype", "unit"), [(np.float64, 1), (np.float32, 1), (np.float32, 1e18)])
def test_distances_of_wide_rows_are_accurate_with_outliers_and_duplicates(dtype, unit):
    X = np.random.default_rng(0).normal(size=(150, 2000))
    X[140:] += 1e4
    X[3] = X[2]
    X = (X * unit / 1e3).astype(dtype)
    np.testing.assert_allclose(pairwise_distances(X), cdist(X, X), 1e3 * np.finfo(dtype).eps)
