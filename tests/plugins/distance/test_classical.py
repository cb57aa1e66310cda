"""Classical MDS and the two variants of Isomap."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist
from sklearn.manifold import Isomap

import drkit

X = np.random.default_rng(0).normal(size=(3073, 12)) * 0.85 ** np.arange(12)


def align_signs(scores, reference):
    return scores * np.sign((scores * reference).sum(axis=0))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "precomputed"])
@pytest.mark.parametrize("n", [80, 320])
def test_mds_matches_torgerson_and_gower_formulas(metric, n):
    name = {"manhattan": "cityblock", "precomputed": "chebyshev"}.get(metric, metric)
    D, new_distances = cdist(X[:n], X[:n], name), cdist(X[-9:], X[:n], name)
    J = np.eye(n) - 1 / n
    values, vectors = np.linalg.eigh(-J @ D**2 @ J / 2)
    top_values, axes = values[:-4:-1], vectors[:, :-4:-1]
    train, new = (D, new_distances) if metric == "precomputed" else (X[:n], X[-9:])
    scores, info = drkit.reduce(train, "mds", 3, metric=metric)
    axes = align_signs(axes, scores)
    np.testing.assert_allclose(scores, axes * top_values**0.5, atol=1e-6)
    expected = ((D**2).mean(axis=0) - new_distances**2) @ axes / (2 * top_values**0.5)
    np.testing.assert_allclose(info.transform(new), expected, atol=1e-6)
    np.testing.assert_allclose(info.eigenvalues, top_values)
    np.testing.assert_allclose(info.negative_eigenvalues, values[values < -1e-8][:3])


def test_mds_notes_non_euclidean_distances():
    info = drkit.reduce(cdist(X[:50], X[:50]) ** 4, "mds", 5, metric="precomputed")[1]
    assert "non_euclidean" in [note.code for note in info.notes]


@pytest.mark.parametrize("n", [150, 400])
def test_isomap_matches_scikit_learn(n):
    scores, info = drkit.reduce(X[:n], "isomap", 3)
    reference = Isomap(n_neighbors=12, n_components=3, eigen_solver="dense").fit(X[:n])
    np.testing.assert_allclose(
        align_signs(scores, reference.embedding_), reference.embedding_, atol=1e-6
    )
    # scikit-learn lets a new row create shortcuts between its neighbors.
    assert procrustes(info.transform(X[-50:]), reference.transform(X[-50:]))[2] < 0.01


@cache
def compute_exact_scores(method, metric):
    return drkit.reduce(np.float32(X), method, 10, solver="exact", metric=metric)[0]


@pytest.mark.parametrize(("method", "metric"), [("isomap", "euclidean"), ("mds", "manhattan")])
@pytest.mark.parametrize("k", [2, 5, 10])
def test_approximate_solver_is_close_to_exact_solver(method, metric, k):
    scores, info = drkit.reduce(np.float32(X), method, k, metric=metric)
    assert info.params["solver"] == "approximate"
    assert procrustes(compute_exact_scores(method, metric)[:, :k], scores)[2] < 0.005


def test_auto_solver_is_exact_up_to_row_limit():
    assert drkit.reduce(np.float32(X[:3072]), "mds", metric="cosine")[1].params["solver"] == "exact"


def test_residual_variance_has_elbow_at_intrinsic_dimension():
    roll = drkit.datasets.swiss_roll(1000)[0]
    first, second, third = drkit.reduce(roll, "isomap", 3)[1].residual_variance
    assert second < 0.002
    assert first - second > 10 * abs(second - third)


def test_landmark_isomap_with_all_rows_equals_isomap():
    scores = drkit.reduce(X[:150], "landmark_isomap", 3, n_landmarks=150)[0]
    np.testing.assert_allclose(scores, drkit.reduce(X[:150], "isomap", 3)[0], atol=1e-8)


@pytest.mark.parametrize("selection", ["random", "maxmin"])
def test_landmark_isomap_recovers_plane_from_three_landmarks(selection):
    plane = X[:40, :2]
    params = {"n_neighbors": 39, "n_landmarks": 3, "selection": selection}
    scores = drkit.reduce(plane, "landmark_isomap", **params)[0]
    np.testing.assert_allclose(pdist(scores), pdist(plane), atol=1e-8)
