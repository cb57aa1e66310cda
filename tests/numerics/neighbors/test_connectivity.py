import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from drkit.numerics.neighbors import bridges, search_graph, smallest_connecting_k

CASES = {
    "seed": st.integers(0, 1000),
    "cluster_count": st.sampled_from([1, 2, 5, 60]),
    "k": st.integers(1, 4),
    "metric": st.sampled_from(["euclidean", "cosine", "correlation", "manhattan", "precomputed"]),
    "sparse": st.booleans(),
}


def make_clusters(seed, cluster_count, metric, sparse):
    """Return data in the requested format, and its true distances."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, cluster_count, 240)
    scales = rng.uniform(0.05, 1, (cluster_count, 1))[labels]
    X = rng.normal(0, 4, (cluster_count, 5))[labels] + scales * rng.normal(size=(240, 5))
    if metric == "manhattan":
        X = np.round(3 * X)
    distances = cdist(
        X, X, {"manhattan": "cityblock", "precomputed": "sqeuclidean"}.get(metric, metric)
    )
    return distances if metric == "precomputed" else csr_array(X) if sparse else X, distances


def is_spanning_tree(graph, sources, targets):
    labels, component_count = graph.piece_of_row, graph.n_connected_components
    edges = coo_array(
        (np.ones(len(sources)), (labels[sources], labels[targets])),
        (component_count, component_count),
    )
    return (
        len(sources) == component_count - 1 and connected_components(edges, directed=False)[0] == 1
    )


@given(**CASES)
def test_bridges_are_a_minimum_spanning_tree_of_the_components(
    seed, cluster_count, k, metric, sparse
):
    X, distances = make_clusters(seed, cluster_count, metric, sparse)
    graph = search_graph(X, k, metric)
    sources, targets, edge_distances = bridges(X, graph)
    assert is_spanning_tree(graph, sources, targets)
    np.testing.assert_allclose(edge_distances, distances[sources, targets], atol=1e-12)
    cut_distances = np.full((graph.n_connected_components,) * 2, np.inf)
    np.minimum.at(cut_distances, (graph.piece_of_row[:, None], graph.piece_of_row), distances)
    assert edge_distances.sum() == pytest.approx(
        minimum_spanning_tree(csr_array(np.triu(cut_distances, 1))).sum()
    )


@given(**CASES)
def test_smallest_connecting_k_is_minimal(seed, cluster_count, k, metric, sparse):
    X, _ = make_clusters(seed, cluster_count, metric, sparse)
    actual = smallest_connecting_k(X, search_graph(X, k, metric))
    graph = search_graph(X, actual, metric)
    assert graph.n_connected_components == 1
    assert actual == 1 or graph.nearest(actual - 1).n_connected_components > 1


def test_two_large_distant_clusters_get_exact_results():
    X = np.random.default_rng(0).normal(size=(12_000, 5))
    X[7000:, 0] += 50
    graph = search_graph(X, 10)
    assert smallest_connecting_k(X, graph) == 5000
    shortest = KDTree(X[:7000]).query(X[7000:][X[7000:, 0] < 49])[0].min()
    np.testing.assert_allclose(bridges(X, graph)[2], [shortest])


def test_small_connecting_k_is_exact_on_many_rows():
    X = np.random.default_rng(0).normal(size=(6000, 3))
    X[:400] = 0.01 * X[:400] + [4.2, 0, 0]
    actual = smallest_connecting_k(X, search_graph(X, 3))
    counts = [search_graph(X, k).n_connected_components for k in (actual - 1, actual)]
    assert counts[0] > counts[1] == 1


def test_bridges_join_thousands_of_components():
    X = np.random.default_rng(0).random((11_000, 2))
    graph = search_graph(X, 1)
    assert graph.n_connected_components > 2000
    sources, targets, edge_distances = bridges(X, graph)
    assert is_spanning_tree(graph, sources, targets)
    full_tree_length = minimum_spanning_tree(search_graph(X, 20).to_sparse()).sum()
    assert edge_distances.sum() == pytest.approx(
        full_tree_length - minimum_spanning_tree(graph.to_sparse()).sum()
    )
