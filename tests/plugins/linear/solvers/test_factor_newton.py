import numpy as np
import pytest

from drkit_plugins.linear.solvers.factor_newton import (
    _compute_derivatives,
    _compute_discrepancy,
    _compute_step,
)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_discrepancy_and_derivatives_match_definition_and_finite_differences(k):
    rng = np.random.default_rng(k)
    R = np.corrcoef(rng.normal(size=(6, 6)) @ rng.normal(size=(6, 40)))
    offset = rng.uniform(0.1, 1, 6)

    def evaluate_point(point):
        psi = np.exp(point) - offset
        values, vectors = np.linalg.eigh(R / np.sqrt(np.outer(psi, psi)))
        loadings = vectors[:, -k:] * np.sqrt(np.outer(psi, np.maximum(values[-k:] - 1, 0)))
        S = loadings @ loadings.T + np.diag(psi)
        expected = np.linalg.slogdet(S)[1] + np.trace(np.linalg.solve(S, R))
        assert _compute_discrepancy(values, psi, k) == pytest.approx(expected)
        return expected, *_compute_derivatives(values, vectors.T.copy(), psi, offset, k)

    point = np.log(rng.uniform(0.1, 0.8, 6) + offset)
    _, gradient, hessian = evaluate_point(point)
    for i, step in enumerate(1e-5 * np.eye(6)):
        upper, lower = evaluate_point(point + step), evaluate_point(point - step)
        assert gradient[i] == pytest.approx((upper[0] - lower[0]) / 2e-5, abs=1e-6)
        expected = (upper[1] - lower[1]) / 2e-5
        np.testing.assert_allclose(hessian[i, : i + 1], expected[: i + 1], atol=1e-5)


def test_step_solves_for_free_variables_and_keeps_bounds():
    rng = np.random.default_rng(0)
    hessian, gradient = np.cov(rng.normal(size=(5, 50))), 1e-6 * rng.uniform(1, 2, 5)
    bounds, point, step = np.outer([-1.0, 1], np.ones(5)), np.array([-1.0, 0, 0, 0, 0]), np.empty(5)
    norm = _compute_step(gradient, hessian, bounds, point, step)
    assert norm == gradient[1:].max()
    expected = [0, *np.linalg.solve(hessian[1:, 1:], -gradient[1:])]
    np.testing.assert_allclose(step, expected, rtol=1e-5)
