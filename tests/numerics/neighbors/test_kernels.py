import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from drkit.numerics.neighbors.brute_force import select_smallest
from drkit.numerics.neighbors.intrinsics import INNER_PRODUCT, MANHATTAN, SQUARED_EUCLIDEAN
from drkit.numerics.neighbors.packing import compute_all_pairs, pack_panels
from drkit.numerics.neighbors.reranking import recompute_reduced
from tests.numerics.distance_reference import make_integers

SIZES = {"m": st.integers(1, 9), "n": st.integers(1, 40), "d": st.integers(1, 20)}
DTYPES = st.sampled_from([np.float32, np.float64])


@given(**SIZES, dtype=DTYPES)
def test_all_pairs_match_scipy_for_each_distance_kind(m, n, d, dtype):
    A, B = make_integers(m, d, dtype=dtype), make_integers(n, d, dtype=dtype)
    expected_by_kind = {
        SQUARED_EUCLIDEAN: cdist(A, B, "sqeuclidean"),
        MANHATTAN: cdist(A, B, "cityblock"),
        INNER_PRODUCT: A @ B.T,
    }
    for kind, expected in expected_by_kind.items():
        np.testing.assert_array_equal(compute_all_pairs(A, pack_panels(B), n, kind), expected)


@given(**SIZES, is_manhattan=st.booleans())
def test_recomputed_distances_match_numpy(m, n, d, is_manhattan):
    A, B = make_integers(m, d), make_integers(n, d)
    batch, ids = np.arange(m)[::-1].copy(), np.random.default_rng(0).integers(0, n, (m, 3))
    differences = 0.5 * np.abs(A[batch, None] - B[ids])
    expected = (differences if is_manhattan else differences**2).sum(axis=2)
    np.testing.assert_array_equal(recompute_reduced(A, batch, B, ids, 0.5, is_manhattan), expected)


@given(n=st.integers(1, 70), fraction=st.floats(0, 1), dtype=DTYPES)
def test_select_smallest_matches_stable_sort(n, fraction, dtype):
    matrix, k = make_integers(5, n, dtype=dtype), max(1, int(fraction * n))
    values, columns = select_smallest(matrix, k)
    np.testing.assert_array_equal(columns, np.argsort(matrix, axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(values, np.sort(matrix, axis=1)[:, :k])


@pytest.mark.parametrize("unit", [1e-25, 1, 1e25])
def test_float32_reranking_keeps_range_of_float64(unit):
    rows = (unit * np.random.default_rng(0).normal(size=(6, 300))).astype(np.float32)
    ids = np.tile(np.arange(6), (6, 1))
    actual = recompute_reduced(rows, np.arange(6), rows, ids, 1 / unit, False, allow_float32=True)
    expected = np.square((rows[:, None] - rows).astype(np.float64) / unit).sum(axis=2)
    np.testing.assert_allclose(actual, expected, rtol=2e-6)
