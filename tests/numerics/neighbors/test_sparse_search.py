"""Approximate sparse search: its kernels, its recall, and its fallback to exact search."""

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array, vstack
from sklearn.metrics import pairwise_distances

from drkit.numerics import limit_threads
from drkit.numerics.distances.sparse import SparseRows
from drkit.numerics.neighbors import NeighborIndex, search_graph, sparse_search
from drkit.numerics.neighbors.packing import NO_ROW, allocate_queues
from drkit.numerics.neighbors.sparse_candidates import Effort, collect_candidates, rerank_candidates

METRICS = ["euclidean", "manhattan", "cosine", "correlation"]


def generate_documents(row_count):
    """Each row has small weights in 12 frequent columns, and 12 of its topic's 24 rare columns."""
    rng = np.random.default_rng(0)
    topics = rng.integers(60, size=(row_count, 1))
    rare = 12 + 24 * topics + np.argsort(rng.random((row_count, 24)))[:, :12]
    columns = np.hstack([np.tile(np.arange(12), (row_count, 1)), np.sort(rare)])
    values = rng.uniform(0.5, 1.5, columns.shape) * np.repeat([0.2, 1], 12)
    return csr_array((values.ravel(), columns.ravel(), 24 * np.arange(row_count + 1)))


def compute_recall(table, indices):
    kth_distances = np.sort(table, axis=1)[:, indices.shape[1] - 1, None]
    return np.mean(np.take_along_axis(table, indices, axis=1) <= kth_distances + 1e-9)


@pytest.mark.parametrize("metric", METRICS)
def test_graph_has_the_documented_recall_and_true_distances(metric):
    X = generate_documents(2000)
    graph = search_graph(X, 10, metric, exact=False)
    table = pairwise_distances(X[:100].toarray(), X.toarray(), metric=metric)
    np.fill_diagonal(table, np.inf)
    assert not graph.exact
    assert compute_recall(table, graph.indices[:100]) >= 0.95
    expected = np.take_along_axis(table, graph.indices[:100], axis=1)
    np.testing.assert_allclose(graph.distances[:100], expected, rtol=1e-9)
    assert (np.diff(np.sort(graph.indices), axis=1) > 0).all()


def test_graph_does_not_depend_on_the_thread_count():
    graphs = []
    for thread_count in 1, 3:
        with limit_threads(thread_count):
            graphs.append(search_graph(generate_documents(2000), 10, "cosine", exact=False))
    np.testing.assert_array_equal(graphs[0].indices, graphs[1].indices)
    np.testing.assert_array_equal(graphs[0].distances, graphs[1].distances)


def test_query_has_the_documented_recall_in_any_batch():
    X = generate_documents(2300)
    index, queries = NeighborIndex(X[:2000], "cosine", exact=False), X[2000:]
    indices, distances = index.query(queries, 5)
    assert compute_recall(pairwise_distances(queries, X[:2000], metric="cosine"), indices) >= 0.95
    for row in 0, 123, 299:
        single = index.query(queries[[row]], 5)
        np.testing.assert_array_equal(single[0][0], indices[row])
        np.testing.assert_array_equal(single[1][0], distances[row])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_duplicate_and_empty_rows_are_at_distance_zero(metric):
    X = generate_documents(2000)
    X = csr_array(vstack([X, X[:20], csr_array((2, X.shape[1]))]))
    graph = search_graph(X, 10, metric, exact=False)
    assert not graph.exact
    np.testing.assert_array_equal(graph.indices[2000:, 0], [*range(20), 2021, 2020])
    np.testing.assert_array_equal(graph.distances[2000:, 0], 0)


def test_search_is_exact_where_no_cheaper_effort_has_the_recall():
    X = random_array((1500, 300), density=0.15, format="csr", rng=0)
    graph, expected = (search_graph(X, 10, "cosine", exact=exact) for exact in (False, True))
    assert graph.exact
    np.testing.assert_array_equal(graph.indices, expected.indices)


def test_default_is_approximate_only_above_the_cost_of_exact_search(monkeypatch):
    X = generate_documents(2000)
    assert search_graph(X, 10, "cosine").exact
    monkeypatch.setattr(sparse_search, "_MAX_EXACT_GRAPH_COST", 10**6)
    assert not search_graph(X, 10, "cosine").exact
    assert search_graph(X, 10, "cosine", exact=True).exact


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_kernels_match_numpy_without_a_posting_limit(metric):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(200, 30)) * (rng.random((200, 30)) < 0.3)
    rows, batch = SparseRows(csr_array(dense), metric), np.arange(200)
    rows.build_column_index()
    table = pairwise_distances(dense, metric=metric) ** (2 if metric == "euclidean" else 1)
    excluded = batch[:, None].astype(np.int32)
    candidates = collect_candidates(rows, rows, batch, excluded, Effort(10**5, 10))
    queues = allocate_queues(200, 8, np.dtype(np.float64))
    rerank_candidates(rows, rows, batch, candidates, queues)
    has_overlap = np.abs(table - np.add.outer(rows.reduced_norms, rows.reduced_norms)) > 1e-9
    table[~has_overlap | np.eye(200, dtype=bool)] = np.inf
    np.testing.assert_allclose(queues[0], np.sort(table)[:, :8], atol=1e-9)


def test_candidates_come_from_the_rare_column_and_respect_both_limits():
    dense = np.zeros((100, 2))
    dense[:, 0], dense[90:, 1] = 1, 1
    rows, batch = SparseRows(csr_array(dense), "cosine"), np.array([99, 0])
    rows.build_column_index()
    excluded = batch[:, None].astype(np.int32)
    candidates = collect_candidates(rows, rows, batch, excluded, Effort(10, 10))
    np.testing.assert_array_equal(candidates, [[*range(90, 99), NO_ROW], [*range(1, 10), NO_ROW]])
    tied = collect_candidates(rows, rows, batch, excluded, Effort(10, 3))
    np.testing.assert_array_equal(tied, [[90, 91, 92], [1, 2, 3]])
