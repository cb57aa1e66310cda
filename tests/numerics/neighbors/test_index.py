import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array
from scipy.spatial.distance import cdist

from drkit.numerics.neighbors import NeighborIndex, search_graph
from drkit.numerics.runtime.threads import limit_threads
from tests.numerics.distance_reference import (
    EDGE_CASES,
    METRICS,
    compute_recall,
    compute_reference_distances,
    compute_reference_graph,
    make_manifold,
)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "d"), [(50, 300), (1100, 4), (1100, 24)])
def test_exact_graph_matches_brute_force(metric, dtype, n, d):
    X = make_manifold(n, d).astype(dtype)
    X.flags.writeable = False
    graph = search_graph(X, 9, metric)
    indices, distances = compute_reference_graph(X, 9, metric)
    assert graph.exact
    assert (graph.indices.dtype, graph.distances.dtype) == (np.int32, dtype)
    np.testing.assert_allclose(graph.distances, distances, rtol=1e-6, atol=1e-14)
    assert np.mean(graph.indices == indices) > 0.999


@pytest.mark.parametrize("case", EDGE_CASES)
@pytest.mark.parametrize("exact", [True, False])
def test_search_finds_true_neighbors_in_edge_cases(case, exact):
    X = EDGE_CASES[case](make_manifold(1200, 20))
    graph = search_graph(X, 8, exact=exact)
    rows = np.arange(0, len(X), 4)
    assert (graph.indices != np.arange(len(X))[:, None]).all()
    reference_distances = np.take_along_axis(
        compute_reference_distances(X[rows], X), graph.indices[rows], axis=1
    )
    np.testing.assert_allclose(graph.distances[rows], reference_distances, rtol=1e-6)
    if exact:
        np.testing.assert_allclose(
            reference_distances, compute_reference_graph(X, 8, rows=rows)[1], rtol=1e-6
        )
    else:
        assert compute_recall(X, graph) >= 0.95


@given(
    n=st.sampled_from([2, 3, 17, 100, 1030]),
    d=st.sampled_from([1, 2, 7, 19]),
    level_count=st.integers(1, 5),
    fraction=st.floats(0, 1),
    metric=st.sampled_from(["euclidean", "manhattan"]),
    convert=st.sampled_from([np.float32, np.float64, csr_array]),
)
def test_ties_are_broken_by_index(n, d, level_count, fraction, metric, convert):
    rng = np.random.default_rng(n + d)
    X = rng.integers(0, level_count, (n, d)) * (rng.random((n, d)) < 0.3).astype(float)
    k = max(1, int(fraction * min(n - 1, 120)))
    np.testing.assert_array_equal(
        search_graph(convert(X), k, metric).indices, compute_reference_graph(X, k, metric)[0]
    )


@pytest.mark.parametrize("metric", METRICS)
def test_sparse_graph_matches_brute_force(metric):
    X = random_array((300, 400), density=0.05, format="csr", rng=0)
    graph = search_graph(X, 7, metric)
    indices, distances = compute_reference_graph(X.toarray(), 7, metric)
    np.testing.assert_array_equal(graph.indices, indices)
    np.testing.assert_allclose(graph.distances, distances, rtol=1e-12)


def test_sparse_graph_is_exact_with_a_large_column_offset():
    X = random_array((200, 60), density=0.1, rng=0).toarray()
    X[:, 0] += 1e8
    np.testing.assert_array_equal(
        search_graph(csr_array(X), 5).indices, compute_reference_graph(X, 5)[0]
    )


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize(("metric", "constant"), [("cosine", 0), ("correlation", 0.1)])
def test_degenerate_rows_are_close_only_to_each_other(convert, metric, constant):
    X = random_array((40, 50), density=0.15, rng=0).toarray()
    X[3], X[8] = constant, 0
    graph = search_graph(convert(X), 3, metric)
    assert graph.indices[3, 0] == 8
    np.testing.assert_allclose(graph.distances[3], [0, 1, 1])


def test_precomputed_search_matches_stable_sort():
    X = make_manifold(120, 6)
    np.testing.assert_array_equal(
        search_graph(cdist(X, X), 5, "precomputed").indices, compute_reference_graph(X, 5)[0]
    )
    precomputed = cdist(X[:7] + 0.1, X).astype(np.float32)
    indices, distances = NeighborIndex(None, "precomputed").query(precomputed, 120)
    np.testing.assert_array_equal(indices, np.argsort(precomputed, axis=1, kind="stable"))
    np.testing.assert_array_equal(distances, np.sort(precomputed, axis=1))


@pytest.mark.parametrize(
    ("make_data", "k", "metric"),
    [
        *[(lambda: make_manifold(4000, 30), 15, metric) for metric in METRICS],
        (lambda: make_manifold(4000, 30), 1, "euclidean"),
        (lambda: make_manifold(4000, 30), 150, "euclidean"),
        (lambda: make_manifold(3000, 300), 15, "euclidean"),
        (lambda: np.random.default_rng(0).normal(size=(6000, 24)), 15, "euclidean"),
        (lambda: np.random.default_rng(0).normal(size=(1500, 300)), 15, "euclidean"),
    ],
)
def test_approximate_search_reaches_target_recall(make_data, k, metric):
    X = make_data().astype(np.float32)
    graph = search_graph(X, k, metric, exact=False)
    assert not graph.exact
    assert compute_recall(X, graph) >= 0.95
    np.testing.assert_array_equal(np.sort(graph.order), np.arange(len(X)))


def test_recall_holds_when_principal_axes_miss_the_neighbors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 400))
    X[:, :130] = 100 * rng.normal(size=(1, 130)) + np.repeat(
        30 * rng.normal(size=(3, 130)), 1000, 0
    )
    assert compute_recall(X, search_graph(X, 5, exact=False)) >= 0.95


@pytest.mark.parametrize("d", [30, 300])
def test_graph_does_not_depend_on_the_thread_count(d):
    X = make_manifold(2500, d).astype(np.float32)
    graphs = []
    for n_jobs in 1, 3:
        with limit_threads(n_jobs):
            graphs.append(search_graph(X, 10, exact=False, seed=4))
    for field in "indices", "distances", "order":
        np.testing.assert_array_equal(*(getattr(graph, field) for graph in graphs))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("case", ["exact", "approximate", "projected", "sparse"])
def test_query_finds_indexed_rows_independently_of_the_batch(metric, case):
    if case == "sparse":
        X = random_array((1200, 200), density=0.1, format="csr", rng=0)
    else:
        X = make_manifold(1200, 260 if case == "projected" else 20).astype(np.float32)
    index = NeighborIndex(X[:1100], metric, exact=case == "exact")
    indices, distances = index.query(X[900:], 6)
    np.testing.assert_array_equal(indices[:200, 0], np.arange(900, 1100))
    assert not distances[:200, 0].any()
    for row in 0, 201, 299:
        single = index.query(X[900 + row : 901 + row], 6)
        np.testing.assert_array_equal(single[0][0], indices[row])
        np.testing.assert_array_equal(single[1][0], distances[row])
    X = csr_array(X).toarray()
    kth_distances = np.sort(compute_reference_distances(X[1100:], X[:1100], metric), axis=1)[:, 5:6]
    assert np.mean(distances[200:] <= kth_distances * (1 + 1e-5)) >= 0.95


@pytest.mark.parametrize("convert_rows", [np.float32, np.float64, csr_array])
@pytest.mark.parametrize("convert_queries", [np.float32, np.float64, csr_array])
def test_query_accepts_another_dtype_or_format(convert_rows, convert_queries):
    X = random_array((60, 30), density=0.2, rng=0, dtype=np.float32).toarray().astype(float)
    index = NeighborIndex(convert_rows(X[:50]))
    _, distances = index.query(convert_queries(X[50:]), 50)
    np.testing.assert_allclose(distances, np.sort(cdist(X[50:], X[:50])), rtol=1e-6)
    assert index.query(convert_queries(X[:0]), 3)[0].shape == (0, 3)


def test_index_is_thread_safe_and_picklable():
    X = make_manifold(1500, 20)
    index = NeighborIndex(X, exact=False)
    with ThreadPoolExecutor(2) as executor:
        results = list(executor.map(lambda _: index.query(X + 0.01, 4)[0], range(2)))
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(index)).query(X + 0.01, 4)[0], results[0]
    )
