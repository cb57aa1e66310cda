"""Sparse neighbor distances as graph= and as precomputed input."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from sklearn.manifold import Isomap
from sklearn.neighbors import kneighbors_graph

import drkit
from drkit.core.pipeline.sparse_graph import build_knn_graph, read_sparse_distances

X = np.random.default_rng(0).normal(size=(80, 3))
DISTANCES = kneighbors_graph(X, 12, mode="distance")


@pytest.mark.parametrize(
    "matrix",
    [
        DISTANCES,
        sparse.coo_array(DISTANCES),
        kneighbors_graph(X, 13, mode="distance", include_self=True),
        DISTANCES.maximum(DISTANCES.T),
    ],
    ids=["csr", "coo", "diagonal", "symmetric"],
)
def test_sparse_graph_equals_the_search(matrix):
    expected = drkit.reduce(X, "isomap")[0]
    np.testing.assert_allclose(drkit.reduce(X, "isomap", graph=matrix)[0], expected, atol=1e-5)


def test_short_rows_are_completed_by_path_length():
    dense = DISTANCES.toarray()
    dense[3], dense[7, DISTANCES[7].indices[5:]] = 0, 0
    notes = []
    graph = build_knn_graph(read_sparse_distances(sparse.csr_array(dense), "g"), "euclidean", notes)
    paths = dijkstra(dense, directed=False)[[3, 7]]
    np.testing.assert_array_equal(graph.indices[[3, 7]], paths.argsort()[:, 1:13])
    np.testing.assert_allclose(graph.distances[[3, 7]], np.sort(paths)[:, 1:13])
    np.testing.assert_array_equal(graph.indices[8:], drkit.knn_graph(X, 12).indices[8:])
    assert [note.code for note in notes] == ["graph_completed"]


def test_sparse_precomputed_isomap_equals_scikit_learn():
    scores, info = drkit.reduce(DISTANCES, "isomap", metric="precomputed")
    expected = Isomap(n_neighbors=12).fit_transform(X)
    np.testing.assert_allclose(cdist(scores, scores), cdist(expected, expected), atol=1e-4)
    np.testing.assert_allclose(info.transform(cdist(X[:5], X)), scores[:5], atol=1e-4)
    with pytest.raises(drkit.InputError, match="new rows must be dense"):
        info.transform(DISTANCES[:5])


def test_disconnected_sparse_input_separates_its_components():
    matrix = sparse.block_diag([DISTANCES, DISTANCES])
    scores, info = drkit.reduce(matrix, "isomap", metric="precomputed")
    assert abs(np.sign(scores[:80, 0]).sum() - np.sign(scores[80:, 0]).sum()) == 160
    assert "disconnected_graph" in [note.code for note in info.notes]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (DISTANCES[:40], "square"),
        (DISTANCES[:79, :79], "79 rows, but X has 80"),
        (-DISTANCES, "not negative"),
        (DISTANCES * np.nan, "finite"),
        (DISTANCES + sparse.eye(80), "similarities"),
        (kneighbors_graph(X, 12), "connectivity"),
        (sparse.csr_array((80, 80)), "stores no distance"),
        (sparse.block_diag([DISTANCES[:79, :79], [[0.0]]]), "connects row 79 to 0 other rows"),
    ],
)
def test_invalid_sparse_graph_is_an_input_error(matrix, message):
    with pytest.raises(drkit.InputError, match=message):
        drkit.reduce(X, "isomap", graph=matrix)
