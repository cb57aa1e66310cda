import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drkit_plugins.linear.solvers.concentration import (
    concentrate_subsets,
    draw_subsets,
    mark_smallest,
)


@given(st.lists(st.floats(min_value=0) | st.sampled_from([0, 1]), min_size=1), st.data())
def test_mark_smallest_matches_stable_sort(items, data):
    values, count = np.array(items, float), data.draw(st.integers(0, len(items)))
    mask = np.empty(len(values), bool)
    mark_smallest(values, count, mask)
    assert set(np.flatnonzero(mask)) == set(np.argsort(values, stable=True)[:count])


def test_drawn_subsets_are_uniform():
    subsets = draw_subsets(np.random.default_rng(0).random((5000, 3)), 6)
    assert (subsets.sum(axis=1) == 3).all()
    np.testing.assert_allclose(subsets.mean(axis=0), 0.5, atol=0.03)


@pytest.mark.parametrize(("n", "p"), [(30, 2), (700, 5), (320, 12)])
def test_concentration_matches_naive_steps(n, p):
    rng, h = np.random.default_rng(n), 3 * n // 4
    Z, subsets = rng.standard_t(3, (n, p)), rng.random((2, n)) < 0.5
    indices = np.flatnonzero(subsets[-1])
    for _ in range(3):
        members, covariance = indices, np.cov(Z[indices].T)
        centered = Z - Z[indices].mean(axis=0)
        expected = np.sum(centered @ np.linalg.inv(covariance) * centered, axis=1)
        indices = np.argsort(expected)[:h]
    objectives, distances = concentrate_subsets(Z.T.copy(), subsets, h, 2)
    assert set(np.flatnonzero(subsets[-1])) == set(members)
    assert objectives[-1] == pytest.approx(np.linalg.slogdet(covariance)[1])
    np.testing.assert_allclose(distances, expected, rtol=1e-8)
