import numpy as np
import pytest
from sklearn.decomposition import PCA, SparsePCA

import drkit


def make_block_data(n):
    rng = np.random.default_rng(0)
    pattern = np.kron(np.eye(4)[:3], np.ones(5))
    return rng.normal(0, [3, 2.5, 2], (n, 3)) @ pattern + rng.normal(0, 0.5, (n, 20)), pattern


@pytest.mark.parametrize("n", [50, 400])
def test_sparse_pca_recovers_support_of_each_component(n):
    X, pattern = make_block_data(n)
    _, info = drkit.reduce(X, "sparse_pca", 3)
    assert sorted(map(tuple, info.components != 0)) == sorted(map(tuple, pattern != 0))


@pytest.mark.parametrize("n", [50, 100])
def test_sparse_pca_matches_sklearn_objective(n):
    X, _ = make_block_data(n)
    scores, info = drkit.reduce(X, "sparse_pca", 3, alpha=2.0)
    reference = SparsePCA(3, alpha=2.0, method="cd", random_state=0).fit(X)
    assert info.objective == pytest.approx(reference.error_[-1], rel=1e-4)
    residual_fraction = np.sum((info.inverse_transform(scores) - X) ** 2) / np.sum(
        (X - X.mean(axis=0)) ** 2
    )
    assert info.explained_variance_ratio.sum() == pytest.approx(1 - residual_fraction)


def test_sparse_pca_rejects_penalty_that_zeroes_all_components():
    with pytest.raises(drkit.InputError, match="alpha"):
        drkit.reduce(make_block_data(50)[0], "sparse_pca", alpha=1e4)


@pytest.mark.parametrize("n", [50, 400])
@pytest.mark.parametrize("penalty", ["alpha", "sparsity"])
def test_sparse_pca_without_penalty_gives_principal_axes(n, penalty):
    X, _ = make_block_data(n)
    _, info = drkit.reduce(X, "sparse_pca", 3, **{penalty: 0})
    reference = PCA(3).fit(X)
    np.testing.assert_allclose(abs(info.components), abs(reference.components_), atol=1e-9)
    np.testing.assert_allclose(info.explained_variance, reference.explained_variance_)
