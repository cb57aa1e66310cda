import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from drkit_plugins.linear.solvers.coordinate_descent import refine_weights


@given(st.integers(1, 40), st.integers(1, 200), st.sampled_from([1, 1e-60, 1e60]))
def test_coordinate_descent_matches_naive_sweeps(k, n, scale):
    rng = np.random.default_rng([k, n])
    components, initial = scale * rng.random((k, 50)), rng.random((n, k)) / scale
    gram, products = components @ components.T, rng.random((n, 50)) @ components.T
    expected = initial.copy()
    for j in [*range(k)] * 2:
        step = (products[:, j] - expected @ gram[j]) / gram[j, j]
        expected[:, j] = np.maximum(expected[:, j] + step, 0)
    actual = refine_weights(gram, products, initial, 2)
    np.testing.assert_allclose(actual, expected, atol=1e-5 * k / scale)


def test_repeated_refinement_reaches_float64_precision():
    rng = np.random.default_rng(0)
    components, expected = rng.normal(size=(5, 50)), rng.uniform(1, 2, (70, 5))
    gram, weights = components @ components.T, np.zeros((70, 5))
    for _ in range(3):
        weights = refine_weights(gram, expected @ gram, weights, 20)
    np.testing.assert_allclose(weights, expected, rtol=1e-13)


def test_zero_component_keeps_its_weight():
    weights = refine_weights(np.diag([2.0, 0]), np.array([[4.0, 0]]), np.array([[0, 3.0]]), 1)
    np.testing.assert_allclose(weights, [[2, 3]], rtol=1e-6)
