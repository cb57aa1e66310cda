"""The stress kernels against NumPy references, and against their defining properties."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, isotonic_regression, minimize
from scipy.spatial.distance import cdist, pdist
from sklearn.isotonic import IsotonicRegression

from drkit_plugins.distance import solvers
from drkit_plugins.distance.solvers.stress import to_float32
from drkit_plugins.distance.solvers.stress_kernels import MIN_TARGET

ROW_COUNTS, AXIS_COUNTS = st.integers(5, 40), st.integers(1, 12)


def make_problem(n, k):
    """Return random scores, and the float32 distances of other random rows."""
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, 5))
    return rng.normal(size=(n, k)), cdist(X, X).astype(np.float32)


def compute_reference(points, scores, targets, cutoff, inverse_weights):
    """Return the stress, and each point's half gradient and total weight."""
    distances = cdist(points, scores)
    weights = 1 / np.maximum(targets, MIN_TARGET) if inverse_weights else np.ones_like(distances)
    weights = weights * ~((targets > cutoff) & (distances > targets))
    factors = weights * (distances - targets) / np.where(distances > 0, distances, 1)
    half_gradients = (factors[:, :, None] * (points[:, None] - scores)).sum(axis=1)
    stress = (weights * (distances - targets) ** 2).sum()
    return stress, half_gradients, weights.sum(axis=1, keepdims=True)


@given(ROW_COUNTS, AXIS_COUNTS, st.booleans(), st.sampled_from([2, np.inf]))
def test_raw_stress_and_gradient_match_numpy(n, k, inverse_weights, cutoff):
    scores, targets = make_problem(n, k)
    expected, half_gradients, _ = compute_reference(
        scores, scores, targets, cutoff, inverse_weights
    )
    actual, gradient = solvers.compute_raw_stress(
        scores, lambda rows: targets[rows], inverse_weights, np.full(n, cutoff)
    )
    assert actual == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(gradient, 4 * half_gradients, atol=1e-3)


@pytest.mark.parametrize("inverse_weights", [False, True])
def test_raw_stress_is_accurate_where_inner_products_cancel(inverse_weights):
    scores, targets = make_problem(40, 10)
    scores[:10] += 1e4
    scores[10], targets[:10, 10:], targets[10:, :10] = scores[11], 0, 0
    scores = to_float32(scores).astype(np.float64)
    targets = np.where(targets > 0, targets, cdist(scores, scores)).astype(np.float32)
    expected, half_gradients, _ = compute_reference(
        scores, scores, targets, np.inf, inverse_weights
    )
    actual, gradient = solvers.compute_raw_stress(scores, targets.__getitem__, inverse_weights)
    assert actual == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(gradient, 4 * half_gradients, atol=0.2)


@pytest.mark.parametrize("inverse_weights", [False, True])
@pytest.mark.parametrize("cutoff", [2, np.inf])
def test_raw_stress_gradient_matches_finite_differences(inverse_weights, cutoff):
    scores, targets = make_problem(12, 3)

    def compute_stress(coordinates):
        points = coordinates.reshape(12, 3)
        return compute_reference(points, points, targets, cutoff, inverse_weights)[0]

    _, actual = solvers.compute_raw_stress(
        scores, lambda rows: targets[rows], inverse_weights, np.full(12, cutoff)
    )
    expected = approx_fprime(scores.ravel(), compute_stress, 1e-7)
    np.testing.assert_allclose(actual.ravel(), expected, atol=1e-3)


@given(ROW_COUNTS, AXIS_COUNTS, st.booleans())
def test_majorization_matches_numpy(n, k, inverse_weights):
    scores, targets = make_problem(n, k)
    nearest, targets = np.arange(3), targets[:3] + 5
    actual = solvers.optimize_points(nearest, scores, targets, None, inverse_weights)
    expected = previous = scores[nearest]
    for step in range(min(8 + 5 * k, 100)):
        _, gradients, weights = compute_reference(
            expected, scores, targets, np.inf, inverse_weights
        )
        updated = expected - gradients / weights
        expected, previous = updated + step / (step + 3) * (updated - previous), updated
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("inverse_weights", [False, True])
def test_optimize_points_reaches_minimum_of_stress(inverse_weights):
    X = np.random.default_rng(0).normal(size=(45, 4)) * [3, 2, 0.5, 0.5]
    scores, targets = X[5:, :2], cdist(X[:5], X[5:]).astype(np.float32)
    weights = 1 / targets if inverse_weights else 1

    def compute_stress(coordinates):
        return np.sum(weights * (cdist(coordinates.reshape(5, 2), scores) - targets) ** 2)

    nearest = targets.argmin(axis=1)
    actual = solvers.optimize_points(nearest, scores, targets, None, inverse_weights)
    expected = minimize(compute_stress, scores[nearest].ravel()).fun
    assert compute_stress(scores[nearest]) > 2 * expected
    assert compute_stress(actual) == pytest.approx(expected, rel=5e-3)


@given(ROW_COUNTS, AXIS_COUNTS, st.sampled_from([2, np.inf]))
def test_pivot_updates_match_numpy(n, k, cutoff):
    expected, targets = make_problem(n, k)
    axes, pivots, rates = to_float32(expected.T), np.array([3, 0, 4]), np.float32([1, 0.5, 0.1])
    solvers.run_pivot_updates(axes, targets, np.full(n, cutoff, np.float32), pivots, rates)
    for pivot, rate in zip(pivots, rates, strict=True):
        pivot_scores, pivot_targets = expected[[pivot]], targets[:, [pivot]]
        expected -= (
            rate * compute_reference(expected, pivot_scores, pivot_targets, cutoff, False)[1]
        )
    np.testing.assert_allclose(axes.T, expected, atol=1e-3)


def test_pivot_update_at_rate_one_reaches_target_distances():
    scores, targets = make_problem(20, 3)
    axes, cutoffs = to_float32(scores.T), np.full(20, np.inf, np.float32)
    solvers.run_pivot_updates(axes, targets, cutoffs, np.array([7]), np.float32([1]))
    np.testing.assert_allclose(cdist(axes.T, scores[[7]]).ravel(), targets[7], atol=1e-5)


@given(ROW_COUNTS, AXIS_COUNTS, st.sampled_from([0, 5]))
def test_ordinal_stress_matches_kruskal_with_and_without_ties(n, k, decimals):
    scores, targets = make_problem(n, k)
    targets = targets.round(decimals)
    pair_targets, distances = targets[np.triu_indices(n, 1)].astype(float), pdist(scores)
    disparities = IsotonicRegression().fit_transform(pair_targets, distances)
    expected = np.square(distances - disparities).sum() / np.square(distances).sum()
    assert solvers.OrdinalStress(targets, False)(scores)[0] == pytest.approx(expected, abs=1e-5)


@given(ROW_COUNTS, AXIS_COUNTS, st.sampled_from([-2, 0, 1, 2, 5]))
def test_primary_ties_match_isotonic_regression_of_sorted_pairs(n, k, decimals):
    scores, targets = make_problem(n, k)
    targets = targets.round(decimals)
    distances = pdist(scores)
    distances = distances[np.lexsort((distances, targets[np.triu_indices(n, 1)]))]
    residuals = distances - isotonic_regression(distances).x
    expected = np.square(residuals).sum() / np.square(distances).sum()
    assert solvers.OrdinalStress(targets, True)(scores)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("primary_ties", [False, True])
def test_ordinal_stress_gradient_matches_finite_differences(primary_ties):
    scores, targets = make_problem(12, 2)
    stress = solvers.OrdinalStress(targets.round(), primary_ties)
    expected = approx_fprime(scores.ravel(), lambda x: stress(x.reshape(12, 2))[0], 1e-3)
    np.testing.assert_allclose(stress(scores)[1].ravel(), expected, atol=3e-4)
