"""All tests that need umap-learn. It compiles on import, so only these tests import it."""

from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

import drkit
from drkit_plugins.neighbor_embedding import solvers
from drkit_plugins.neighbor_embedding.solvers import RowPermutation

pytestmark = pytest.mark.xdist_group("umap-learn")


@pytest.fixture
def umap_learn():
    from umap import umap_

    return umap_


def test_fuzzy_affinities_match_umap_learn(umap_learn):
    X = load_digits().data[:300]  # Integers, so distances tie.
    X[1] = X[0]
    graph = drkit.knn_graph(X, 14)
    indices = np.column_stack([np.arange(300), graph.indices])
    distances = np.pad(graph.distances, ((0, 0), (1, 0))).astype(np.float32)
    expected = umap_learn.fuzzy_simplicial_set(X, 15, None, "euclidean", {}, indices, distances)[0]
    actual = solvers.compute_fuzzy_affinities(graph, RowPermutation.from_graph(graph))
    np.testing.assert_allclose(actual.toarray(), expected.toarray(), atol=1e-3)


@pytest.mark.parametrize("min_dist", [0.0, 0.1, 0.9])
def test_similarity_curve_matches_umap_learn(min_dist, umap_learn):
    expected = umap_learn.find_ab_params(1.0, min_dist)
    assert solvers.fit_similarity_curve(min_dist) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("n_components", "tolerance"), [(1, 0.015), (2, 0.004)])
def test_default_engine_is_as_trustworthy_as_umap_learn(n_components, tolerance):
    X = load_digits().data[:400]
    actual, _ = drkit.reduce(X, "umap", n_components)
    expected, info = drkit.reduce(X, "umap", n_components, engine="umap-learn")
    assert not np.allclose(actual, expected, atol=0.1)
    assert 0.94 < trustworthiness(X, expected) < trustworthiness(X, actual) + tolerance
    np.testing.assert_allclose(info.transform(X), expected, atol=1e-3)


def test_result_ignores_default_of_compatibility_layout(umap_learn, monkeypatch):
    X = load_digits().data[:100]
    expected, _ = drkit.reduce(X, "umap", n_epochs=20, engine="umap-learn")
    monkeypatch.setattr(
        "drkit_plugins.neighbor_embedding.solvers.umap_learn.simplicial_set_embedding",
        partial(umap_learn.simplicial_set_embedding, compatibility_layout=False),
    )
    actual, _ = drkit.reduce(X, "umap", n_epochs=20, engine="umap-learn")
    assert np.array_equal(actual, expected)


def test_densmap_preserves_density_as_well_as_umap_learn():
    X = load_digits().data[:400]

    def compute_density_correlation(method, **params):
        graphs = (drkit.knn_graph(rows, 14) for rows in (X, drkit.reduce(X, method, **params)[0]))
        return np.corrcoef([np.log(np.square(g.distances).mean(axis=1)) for g in graphs])[0, 1]

    expected = compute_density_correlation("densmap", engine="umap-learn")
    assert compute_density_correlation("densmap") == pytest.approx(expected, abs=0.05)
    assert compute_density_correlation("umap") < expected - 0.15


@pytest.mark.parametrize("target_weight", [0.2, 0.5, 0.9])
def test_numeric_target_graph_matches_umap_learn(target_weight, umap_learn):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 4)), rng.normal(size=(120, 2))
    graphs = [drkit.reduce(rows, "umap", n_epochs=1)[1].fuzzy_graph for rows in (X, y)]
    intersection = umap_learn.general_simplicial_set_intersection(
        *map(csr_matrix, graphs), target_weight
    )
    expected = umap_learn.reset_local_connectivity(intersection)
    params = {"supervised": True, "target_metric": "l2", "target_weight": target_weight}
    _, info = drkit.reduce(X, "umap", y=y, n_epochs=1, **params)
    np.testing.assert_allclose(info.fuzzy_graph.toarray(), expected.toarray(), atol=1e-3)
