import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from drkit_plugins.linear.solvers.outlyingness import _compute_max_scores, estimate_univariate_mcd


@given(st.integers(0, 999), st.integers(8, 40), st.sampled_from([0, -1e12, 1e12]))
def test_univariate_mcd_matches_search_over_windows(seed, n, outlier):
    values, h = np.random.default_rng(seed).standard_t(3, n), 3 * n // 4
    values[0] += outlier
    windows = np.lib.stride_tricks.sliding_window_view(np.sort(values), h)
    squares = (values - windows[windows.var(axis=1).argmin()].mean()) ** 2
    inliers = values[squares <= np.sort(squares)[h - 1] * chi2.ppf(0.975, 1) / chi2.ppf(h / n, 1)]
    location, scale = estimate_univariate_mcd(values[None], h)
    assert (location[0], scale[0]) == pytest.approx((inliers.mean(), inliers.std(ddof=1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_max_scores_match_numpy(dtype):
    rng, maxima = np.random.default_rng(0), np.empty(20)
    values, (location, weights) = rng.normal(size=(20, 37)).astype(dtype), rng.random((2, 37))
    _compute_max_scores(values, location, weights, maxima)
    np.testing.assert_allclose(maxima, (np.abs(values - location) * weights).max(axis=1))
