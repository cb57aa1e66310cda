import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from drkit.core.model.softmax import fit_softmax


@pytest.mark.parametrize("signal", [-1, 0, 1, 50])
@pytest.mark.parametrize("smoothing", [1.0, 0.01])
@pytest.mark.parametrize("has_equal_terms", [False, True])
def test_coefficients_minimize_smoothed_log_loss(signal, smoothing, has_equal_terms):
    rng, targets = np.random.default_rng(0), np.arange(60) % 4
    indicators, offsets = np.eye(4)[targets], np.log([0.1, 0.2, 0.3, 0.4])
    terms = rng.normal(size=(60, 4, 3)) + signal * indicators[..., None] * [1, 0.5, -0.1]
    if has_equal_terms:
        terms[..., 2] = terms[..., 0]
    expected = (60 * indicators + smoothing / 4) / (60 + smoothing)

    def compute_loss(w):
        return -np.vdot(expected, log_softmax(terms @ w + offsets, axis=1)) / 60

    actual = fit_softmax(terms, offsets, targets, smoothing)
    reference = minimize(compute_loss, np.full(3, 0.1), bounds=[(1e-5, None)] * 3, tol=1e-12)
    assert actual.min() > 0
    assert compute_loss(actual) <= reference.fun + 1e-7
