import numpy as np
import pytest
from sklearn import decomposition
from sklearn.datasets import load_wine

import drkit

WINE = load_wine().data / load_wine().data.std(axis=0)


@pytest.mark.parametrize("n_components", [3, 0.8])
@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("X", [WINE, WINE[::20]], ids=["tall", "wide"])
def test_pca_matches_sklearn(X, whiten, n_components):
    scores, info = drkit.reduce(X, "pca", n_components, whiten=whiten)
    reference = decomposition.PCA(n_components, whiten=whiten, svd_solver="full").fit(X)
    np.testing.assert_allclose(scores, reference.transform(X), atol=1e-9)
    np.testing.assert_allclose(info.explained_variance_ratio, reference.explained_variance_ratio_)
    np.testing.assert_allclose(info.inverse_transform(scores), reference.inverse_transform(scores))
    np.testing.assert_allclose(info.hotelling_t2, np.sum(scores**2 / scores.var(0, ddof=1), axis=1))


@pytest.mark.parametrize("rotation", ["varimax", "promax", "oblimin"])
def test_rotation_preserves_subspace_and_variance(rotation):
    unrotated_scores, unrotated = drkit.reduce(WINE, "pca", 3)
    scores, info = drkit.reduce(WINE, "pca", 3, rotation=rotation)
    np.testing.assert_allclose(
        info.inverse_transform(scores), unrotated.inverse_transform(unrotated_scores)
    )
    np.testing.assert_allclose(info.transform(WINE), scores, atol=1e-10)
    np.testing.assert_allclose(np.cov(scores.T), info.factor_correlations, atol=1e-10)
    assert info.explained_variance.sum() == pytest.approx(unrotated.explained_variance.sum())


def test_auto_solver_iterates_on_large_square_data_and_matches_exact():
    X = np.random.default_rng(0).normal(size=(400, 400))
    scores, info = drkit.reduce(X)
    assert info.params["solver"] == "approximate"
    np.testing.assert_allclose(scores, drkit.reduce(X, solver="exact")[0], atol=1e-3)
