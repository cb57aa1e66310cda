import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

import drkit


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("density", [1, 1 / 3, "auto"])
def test_distortion_matches_theory(to_matrix, density):
    X = np.random.default_rng(1).poisson(0.5, (60, 1000)).astype(float)
    scores, info = drkit.reduce(to_matrix(X), "random_projection", 50, density=density)
    ratios = (pdist(scores) / pdist(X)) ** 2
    assert ratios.mean() == pytest.approx(1, abs=0.08)
    assert ratios.std() == pytest.approx(np.sqrt(2 / 50), rel=0.2)
    assert info.distortion == pytest.approx(np.sqrt(0.5 / 50), rel=0.4)
    np.testing.assert_allclose(info.transform(X), scores, atol=1e-10)


def test_components_are_independent_of_data():
    X = np.random.default_rng(1).normal(size=(40, 30))
    first, second = (drkit.reduce(part, "rp", 5)[1].components for part in (X[:10], X[10:]))
    assert np.array_equal(first, second)


def test_density_above_one_is_rejected():
    with pytest.raises(drkit.InputError, match="at most 1"):
        drkit.reduce(np.eye(4), "rp", density=2)


def test_components_can_outnumber_the_rows():
    X = np.random.default_rng(1).normal(size=(10, 1000))
    scores, info = drkit.reduce(X, "rp", 400)
    assert scores.shape == (10, 400)
    np.testing.assert_allclose(pdist(scores), pdist(X), rtol=0.15)
    np.testing.assert_allclose(info.inverse_transform(scores), X, atol=1e-4)
