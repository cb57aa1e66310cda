import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer

import drkit

SPECTRAL = ["parallel", "variance", "elbow", "eigenvalues"]
INTRINSIC = [
    "mle",
    "two_nn",
    "nearest_neighbor",
    "correlation_dimension",
    "packing_numbers",
    "gmst",
]


def make_low_rank(rank, n_rows=300, n_features=30):
    rng = np.random.default_rng(rank)
    axes = np.linalg.qr(rng.normal(size=(n_features, rank)))[0].T
    return rng.normal(size=(n_rows, rank)) @ axes + rng.normal(0, 0.04, (n_rows, n_features))


@pytest.mark.parametrize("name", SPECTRAL)
@pytest.mark.parametrize("rank", [2, 5])
def test_spectral_estimator_recovers_rank(name, rank):
    actual = drkit.estimate_dimension(make_low_rank(rank), name)
    assert actual.dimension == rank
    assert actual.curve["variance_share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("name", INTRINSIC)
def test_intrinsic_estimator_recovers_manifold_dimension(name):
    cube = np.random.default_rng(0).random((1200, 3))
    manifolds = {
        1: drkit.datasets.helix(1200, noise=0).X,
        2: drkit.datasets.swiss_roll(1200, noise=0).X,
        3: np.column_stack([np.cos(2 * np.pi * cube), np.sin(2 * np.pi * cube)]),
    }
    for dimension, X in manifolds.items():
        actual = drkit.estimate_dimension(np.vstack([X, X[:100]]), name)
        assert actual.dimension == dimension
        assert len({len(column) for column in actual.curve.values()}) == 1


@pytest.mark.parametrize("name", INTRINSIC)
def test_intrinsic_estimator_recovers_five_dimensional_sphere(name):
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(1000, 6))
    sphere = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    X = sphere @ np.linalg.qr(rng.normal(size=(20, 6)))[0].T
    assert drkit.estimate_dimension(X, name).dimension == 5


@pytest.mark.parametrize("name", SPECTRAL + INTRINSIC)
def test_tied_distances_and_eigenvalues_give_geometric_dimension(name):
    grid, simplex = np.indices((12, 12)).reshape(2, -1).T, sparse.csr_array(np.eye(12))
    actual = [drkit.estimate_dimension(X, name).dimension for X in (grid, simplex)]
    # With equal eigenvalues, no component is significant and the scree curve has no elbow.
    assert actual == {"parallel": [0, 0], "elbow": [1, 1]}.get(name, [2, 11])


@pytest.mark.parametrize("name", SPECTRAL + INTRINSIC)
def test_ten_rows_give_rank_within_sampling_error(name):
    actual = drkit.estimate_dimension(make_low_rank(2, 10, 3), name).dimension
    if name in INTRINSIC:
        assert 1 <= actual <= 3
    else:
        assert actual == {"parallel": 0, "elbow": 1}.get(name, 2)


@pytest.mark.parametrize("name", INTRINSIC)
def test_intrinsic_estimator_rejects_fewer_than_eight_rows(name):
    with pytest.raises(drkit.InputError, match="at least 8 distinct rows; got 7"):
        drkit.estimate_dimension(make_low_rank(2, 7, 3), name)


def test_spectral_estimators_match_reference_on_breast_cancer():
    X = load_breast_cancer().data
    assert drkit.estimate_dimension(X, "parallel").dimension == 5
    assert drkit.estimate_dimension(X, "variance", standardize=True).dimension == 10


def test_parallel_analysis_finds_nothing_in_noise():
    assert drkit.estimate_dimension(np.random.default_rng(0).random((200, 20))).dimension == 0


def test_parallel_analysis_counts_sparse_topics():
    rng = np.random.default_rng(0)
    rates = np.kron(np.eye(4), np.ones((100, 15))) * 0.5 + 0.02
    assert drkit.estimate_dimension(sparse.csr_array(rng.poisson(rates))).dimension == 3
