import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.decomposition._pca import _assess_dimension

import drkit


def generate_rows(seed, rank=4):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(80, rank)) @ rng.normal(size=(rank, 12)) + rng.normal(size=(80, 12))


@pytest.mark.parametrize("seed", range(5))
def test_evidence_equals_scikit_learn(seed):
    X = generate_rows(seed, rank=seed + 1)
    spectrum = PCA().fit(X).explained_variance_
    expected = [_assess_dimension(spectrum, k, len(X)) for k in range(1, 12)]
    result = drkit.estimate_dimension(X, "minka")
    np.testing.assert_allclose(result.curve["log_evidence"], expected)
    assert result.dimension == PCA("mle").fit(X).n_components_


def test_mle_is_minka_only_for_principal_components():
    X = load_digits().data[:400]
    info = drkit.reduce(X, "pca", "mle")[1]
    assert info.n_components == np.linalg.matrix_rank(X - X.mean(axis=0))
    assert "dimension_is_rank" in [note.code for note in info.notes]
    intrinsic = drkit.estimate_dimension(X, "mle").dimension
    assert drkit.reduce(X, "mds", "mle")[1].n_components == intrinsic
    assert drkit.reduce(X, "pca", "maximum_likelihood")[1].n_components == intrinsic


def test_wide_data_is_rejected():
    with pytest.raises(drkit.InputError, match="at least as many rows as columns"):
        drkit.estimate_dimension(generate_rows(0).T, "minka")
