import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.linear_model import MultiTaskElasticNet

import drkit


def make_marker_data(n, d=300):
    """Generate noise in which each of the first six columns marks one of three classes."""
    X, y = np.random.default_rng(0).normal(size=(n, d)), np.arange(n) % 3
    X[:, :6] += 3 * np.tile(np.eye(3), 2)[y]
    return X, y


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(90, 20), (40, 120)])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_sparse_srda_matches_multi_task_elastic_net(make_classes, to_matrix, shape, l1_ratio):
    X, y = make_classes(*shape)
    X[X < 0], n = 0, len(X)
    scores, info = drkit.reduce(to_matrix(X), "sparse_srda", y=y, alpha=0.2, l1_ratio=l1_ratio)
    responses = np.linalg.qr(np.column_stack([np.ones(n), np.eye(4)[y][:, 1:]]))[0][:, 1:]
    Z = X / X.std(axis=0)
    reference = MultiTaskElasticNet(0.2, l1_ratio=l1_ratio, tol=1e-10, max_iter=10**5)
    reference.fit(Z, responses * np.sqrt(n))
    assert set(info.selected) == set(np.flatnonzero(reference.coef_.any(axis=0)))
    np.testing.assert_allclose(pdist(scores), pdist(reference.predict(Z)), atol=2e-3)


@pytest.mark.parametrize("n", [60, 600])
def test_marker_features_are_selected_first(n):
    X, y = make_marker_data(n)
    frame = pd.DataFrame(X).add_prefix("gene")
    _, info = drkit.reduce(frame, "sparse_srda", y=y)
    assert set(info.selected_names[:6]) == set(frame.columns[:6])
    assert len(info.selected) < 150
    assert set(np.flatnonzero(info.components.any(axis=0))) == set(info.selected)


def test_max_features_limits_selection():
    X, y = make_marker_data(60)
    _, info = drkit.reduce(X, "sparse_srda", y=y, max_features=4)
    assert 2 <= len(info.selected) <= 4
    assert max(info.selected) < 6


def test_near_duplicate_features_do_not_exceed_max_features():
    X, y = make_marker_data(60)
    X = X[:, :1] + 0.02 * X
    assert len(drkit.reduce(X, "sparse_srda", y=y, max_features=20)[1].selected) <= 20


@pytest.mark.parametrize(
    ("params", "pattern"),
    [({"alpha": 50}, "use alpha <"), ({"alpha": 0.1, "max_features": 9}, "auto")],
)
def test_invalid_parameters_are_rejected(params, pattern):
    X, y = make_marker_data(30, 10)
    with pytest.raises(drkit.InputError, match=pattern):
        drkit.reduce(X, "sparse_srda", y=y, **params)


def test_sparse_srda_converges_on_strongly_correlated_columns():
    rng, y = np.random.default_rng(0), np.arange(400) % 3
    latent = rng.normal(size=(400, 4)) + rng.normal(size=(3, 4))[y]
    X = np.tanh(latent @ rng.normal(size=(4, 400))) + 0.05 * rng.normal(size=(400, 400))
    assert drkit.reduce(X, "sparse_srda", y=y, alpha=0.005)[1].converged
