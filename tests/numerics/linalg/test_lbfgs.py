import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import rosen, rosen_der

from drkit.numerics.linalg.lbfgs import _compute_direction, iterate_lbfgs, minimize_lbfgs


def evaluate_rosenbrock(point):
    return rosen(point.ravel()), rosen_der(point.ravel()).reshape(point.shape)


def test_lbfgs_decreases_monotonically_to_minimum():
    actual = minimize_lbfgs(evaluate_rosenbrock, np.zeros((2, 3)), range(500), 1e-9, 1e-9)
    assert actual.converged
    np.testing.assert_allclose(actual.point, np.ones((2, 3)), atol=1e-5)
    assert actual.losses[0] == 5
    assert (np.diff(actual.losses) <= 0).all()


def test_lbfgs_reports_nonconvergence_at_iteration_limit():
    actual = minimize_lbfgs(evaluate_rosenbrock, np.zeros((2, 3)), range(4), 1e-9)
    assert (actual.converged, actual.diagnostics["n_iter"]) == (False, 4)
    assert actual.losses[-1] == evaluate_rosenbrock(actual.point)[0]


@given(st.integers(0, 2**32 - 1), st.integers(1, 9))
def test_lbfgs_direction_matches_dense_bfgs_update(seed, pair_count):
    rng, history_size, size = np.random.default_rng(seed), 4, 7
    pairs = [(s, s * np.arange(1, size + 1)) for s in rng.normal(size=(pair_count, size))]
    steps, gradient_changes = np.zeros((2, history_size, size), np.float32)
    for index, (s, y) in enumerate(pairs):
        steps[index % history_size], gradient_changes[index % history_size] = s, y
    H = np.eye(size) * (s @ y) / (y @ y)
    for s, y in pairs[-history_size:]:
        V = np.eye(size) - np.outer(y, s) / (s @ y)
        H = V.T @ H @ V + np.outer(s, s) / (s @ y)
    gradient = rng.normal(size=size)
    curvatures = (steps * gradient_changes).sum(axis=1, dtype=float)
    actual = _compute_direction(gradient, steps, gradient_changes, curvatures, pair_count)
    np.testing.assert_allclose(actual, -H @ gradient, atol=1e-5)


def test_line_search_lengthens_step_through_concave_region():
    def evaluate_well(point):
        height = np.exp(-point @ point / 2e4)
        return -height, height * point / 1e4

    iterates = iterate_lbfgs(evaluate_well, np.array([300.0]))
    assert next(iterates).loss > -0.02
    assert next(iterates).loss < -0.5


def test_line_search_shortens_step_to_finite_loss():
    def evaluate_barrier(point):
        with np.errstate(all="ignore"):
            return float(1e3 * point[0] - np.log(point[0])), 1e3 - 1 / point

    actual = minimize_lbfgs(evaluate_barrier, np.array([0.1]), range(100), 1e-12)
    np.testing.assert_allclose(actual.point, [1e-3], rtol=1e-5)


def test_lbfgs_stops_at_zero_gradient():
    actual = minimize_lbfgs(evaluate_rosenbrock, np.ones(4), range(10), 0)
    assert (actual.converged, actual.losses.tolist()) == (True, [0])


@pytest.mark.parametrize(("loss", "slope"), [(np.inf, 0), (np.nan, 1), (1, np.nan)])
def test_lbfgs_does_not_converge_at_nonfinite_values(loss, slope):
    actual = minimize_lbfgs(lambda point: (loss, point + slope), np.zeros(2), range(10), 1e-6)
    assert not actual.converged
