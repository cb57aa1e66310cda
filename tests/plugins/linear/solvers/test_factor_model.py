import numpy as np
import pytest

from drkit_plugins.linear.solvers.correlations import Correlations
from drkit_plugins.linear.solvers.factor_model import _MAX_ITER_WITHOUT_OFFSET, _Search


def run_first_descent(max_iter):
    """Fit 45 factors to 70 columns of noise, which ends in a Heywood case."""
    R = np.corrcoef(np.random.default_rng(0).normal(size=(70, 300)))
    scales = 1 / np.linalg.inv(R).diagonal()
    search = _Search(Correlations(R, is_factor=False), 45, scales, 1e-6, max_iter, 1e-5)
    search.descend_from(0.75 * scales)
    return R, search.best


def test_first_descent_reaches_heywood_case_in_few_iterations():
    R, minimum = run_first_descent(max_iter=220)
    assert minimum.converged
    assert minimum.psi.min() < 1e-5
    values, vectors = np.linalg.eigh(R / np.sqrt(np.outer(minimum.psi, minimum.psi)))
    communalities = vectors[:, -45:] ** 2 @ (values[-45:] - 1) * minimum.psi
    np.testing.assert_allclose(communalities + minimum.psi, 1, atol=1e-4)


@pytest.mark.parametrize("max_iter", [_MAX_ITER_WITHOUT_OFFSET, _MAX_ITER_WITHOUT_OFFSET + 3])
def test_resumed_descent_counts_all_iterations_toward_max_iter(max_iter):
    _, minimum = run_first_descent(max_iter)
    assert (minimum.n_iter, minimum.converged) == (max_iter, False)
