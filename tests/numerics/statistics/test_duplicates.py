import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from drkit.numerics.statistics.duplicates import find_duplicate_rows


@given(
    arrays(
        st.sampled_from([np.float32, np.float64]),
        array_shapes(min_dims=2, max_dims=2, max_side=6),
        elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0**-20]),
    )
)
def test_duplicates_match_pairwise_comparison(X):
    expected = (X[:, None] == X[None]).all(axis=2).argmax(axis=1)
    np.testing.assert_array_equal(find_duplicate_rows(X), expected)
    np.testing.assert_array_equal(find_duplicate_rows(sparse.csr_array(X)), expected)


def test_rows_that_differ_only_in_signs_do_not_collide():
    signs = 1.0 - 2 * (np.arange(1024)[:, None] >> np.arange(10) & 1)
    np.testing.assert_array_equal(
        find_duplicate_rows(np.vstack([signs, signs])), [*range(1024)] * 2
    )


def test_wide_rows_that_differ_in_one_column_are_distinct():
    X = np.random.default_rng(0).normal(size=(4, 500))
    np.testing.assert_array_equal(find_duplicate_rows(X), [0, 1, 2, 3])
    X[2:] = X[0]
    X[3, 1] += 1
    np.testing.assert_array_equal(find_duplicate_rows(X), [0, 1, 0, 3])


def test_few_duplicates_among_wide_rows_are_detected():
    X = np.random.default_rng(0).normal(size=(40, 500))
    X[[7, 20, 33]] = X[5]
    X[20, 1] += 1
    expected = np.arange(40)
    expected[[7, 33]] = 5
    np.testing.assert_array_equal(find_duplicate_rows(X), expected)
