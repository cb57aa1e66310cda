import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from drkit_plugins.linear.solvers.nonnegative import factorize_nonnegative, solve_nnls


@given(st.integers(1, 6), st.integers(0, 99))
def test_solve_nnls_matches_scipy(k, seed):
    rng = np.random.default_rng(seed)
    components, rows = rng.random((k, 12)), rng.normal(0.5, 1, (5, 12))
    expected = [nnls(components.T, row)[0] for row in rows]
    actual = solve_nnls(components @ components.T, rows @ components.T)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_factorization_does_not_overflow_from_drifting_scales():
    rng = np.random.default_rng(0)
    X, W, Ht = rng.random((40, 20)), rng.random((40, 15)), rng.random((20, 15))
    expected, actual = (
        factorize_nonnegative(X, np.sum(X**2), W / scale, Ht * scale, range(100), 1e-9)[2]
        for scale in (1, 2.0**508)
    )
    np.testing.assert_allclose(actual, expected)
