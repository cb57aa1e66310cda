import numpy as np
import pytest
from sklearn.decomposition import FastICA

from drkit_plugins.linear.solvers.fastica import run_fastica


@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
@pytest.mark.parametrize("fun", ["logcosh", "exp", "cube"])
def test_fastica_fixed_point_matches_sklearn(fun, algorithm):
    rng = np.random.default_rng(1)
    sources = np.array([rng.laplace(size=900), rng.random(900), rng.exponential(size=900)])
    whitened = 30 * np.linalg.svd(sources.T - sources.mean(axis=1), False)[0]
    initial, symmetric = rng.normal(size=(3, 3)), algorithm == "parallel"
    actual, _, converged = run_fastica(whitened.T, initial, fun, symmetric, 200, 1e-12)
    reference = FastICA(whiten=False, w_init=actual, fun=fun, algorithm=algorithm, tol=1e-12).fit(
        whitened
    )
    assert converged
    np.testing.assert_allclose(np.abs(actual @ reference.components_.T), np.eye(3), atol=1e-4)
