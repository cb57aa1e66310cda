import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

import drkit
from drkit.numerics.graph.shortest_paths import build_bridged_graph, compute_shortest_paths


@given(st.integers(1, 150), st.sampled_from([0.01, 0.05, 0.5]), st.sampled_from("fd"))
def test_shortest_paths_equal_dijkstra_on_connected_and_disconnected_graphs(n, density, dtype):
    rng = np.random.default_rng(n)
    lengths = np.triu(rng.lognormal(0, 2, (n, n)) * (rng.random((n, n)) < density), 1)
    edges = sparse.csr_array((lengths + lengths.T).astype(dtype))
    expected, sources = dijkstra(edges), rng.integers(n, size=70)
    paths = compute_shortest_paths(edges)
    assert paths.dtype == dtype
    np.testing.assert_allclose(paths, expected, rtol=1e-5 if dtype == "f" else 1e-12)
    np.testing.assert_array_equal(compute_shortest_paths(edges, sources), paths[:, sources])


def test_bridged_graph_joins_components_by_shortest_edge():
    X = np.random.default_rng(0).normal(size=(60, 2))
    X[30:] += 50
    edges = build_bridged_graph(X, drkit.knn_graph(X, 6)).toarray()
    bridge_lengths, distances = edges[:30, 30:], cdist(X[:30], X[30:])
    np.testing.assert_array_equal(edges, edges.T)
    np.testing.assert_allclose(bridge_lengths, np.where(distances == distances.min(), distances, 0))


def test_bridged_graph_keeps_zero_length_edge():
    X = np.array([[0.0], [0.0], [1.0]])
    paths = compute_shortest_paths(build_bridged_graph(X, drkit.knn_graph(X, 1)))
    np.testing.assert_allclose(paths, cdist(X, X), atol=1e-12)
