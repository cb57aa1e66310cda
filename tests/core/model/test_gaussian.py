import numpy as np
import pytest

from drkit.core.model.gaussian import _Residuals


@pytest.mark.parametrize("n_axes", [3, 35, 90])
@pytest.mark.parametrize("excluded", [slice(0), slice(2, None, 5)])
def test_fold_covariance_matches_direct_computation(n_axes, excluded):
    rng, codes = np.random.default_rng(0), np.arange(40) % 3
    values, (shifts, vectors) = rng.normal(size=(40, n_axes)), rng.normal(size=(2, 3, n_axes))
    rows = np.delete(values + shifts[codes], excluded, axis=0)
    covariance, shrinkage = rows.T @ rows / len(rows), 1 / (1 + len(rows) / (5 * n_axes))
    shrunk = (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal())
    actual = _Residuals(values, codes, 3).solve_covariance(vectors, excluded, shifts)
    np.testing.assert_allclose(actual @ shrunk, vectors, atol=1e-9)
