import numpy as np
import pytest
from scipy.sparse import csr_array

from drkit.numerics import NeighborIndex, limit_threads, pairwise_distances, search_graph
from tests.numerics.distance_reference import make_manifold


def make_rows(metric, row_count=2200):
    X = make_manifold(row_count, 60)
    if metric == "gower":
        X[:, :5] = np.round(2 * X[:, :5])
        X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
        return X
    return X if metric == "chebyshev" else np.round(np.maximum(8 * X - 5, 0))


@pytest.mark.parametrize(
    ("metric", "convert"),
    [
        *((metric, np.asarray) for metric in ("braycurtis", "chebyshev", "gower", "hamming")),
        ("braycurtis", csr_array),
        ("jaccard", csr_array),
    ],
)
def test_approximate_search_reaches_target_recall(metric, convert):
    X = convert(make_rows(metric))
    rows, queries = X[:2000], X[2000:]
    graph = search_graph(rows, 10, metric, exact=False)
    assert not graph.exact
    distances = pairwise_distances(rows[:200], rows, metric)
    np.testing.assert_array_equal(
        graph.distances[:200], np.take_along_axis(distances, graph.indices[:200], 1)
    )
    assert np.mean(graph.distances[:200] <= np.sort(distances)[:, 10:11]) >= 0.95

    index = NeighborIndex(rows, metric, exact=False)
    indices, distances = index.query(queries, 10)
    assert np.mean(distances <= np.sort(pairwise_distances(queries, rows, metric))[:, 9:10]) >= 0.95
    np.testing.assert_array_equal(index.query(queries[7:8], 10)[0], indices[7:8])


def test_approximate_search_does_not_depend_on_the_thread_count():
    X, graphs = make_rows("braycurtis"), []
    for n_jobs in 1, 3:
        with limit_threads(n_jobs):
            graphs.append(search_graph(X, 10, "braycurtis", exact=False))
    np.testing.assert_array_equal(graphs[0].indices, graphs[1].indices)


def test_noise_is_searched_exactly():
    X = np.random.default_rng(0).integers(0, 5, (1200, 300)).astype(float)
    assert search_graph(X, 5, "hamming", exact=False).exact


def test_ties_are_sorted_by_index():
    X = np.random.default_rng(0).integers(0, 2, (90, 4)).astype(float)
    distances = (X[:, None] != X).sum(axis=2) + 9 * np.eye(90)
    expected = np.argsort(distances, kind="stable")[:, :40]
    np.testing.assert_array_equal(search_graph(X, 40, "hamming").indices, expected)
