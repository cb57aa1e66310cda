import numpy as np
import pytest
from scipy.spatial.distance import cdist

from drkit.numerics.neighbors import beam_search, calibration, dense, search_graph
from drkit.numerics.neighbors.intrinsics import MANHATTAN, SQUARED_EUCLIDEAN
from drkit.numerics.neighbors.ivf_index import IvfIndex, Probe
from drkit.numerics.runtime.threads import limit_threads
from tests.numerics.distance_reference import EDGE_CASES, METRICS, compute_recall, make_manifold


def run_reference_search(distances, edges, group, k, width):
    visited, expanded, pending = set(), set(), set(group)
    while pending:
        visited |= pending
        rows, pending = np.array(sorted(visited)), set()
        neighbors = rows[np.argsort(distances[np.ix_(group, rows)], axis=1, kind="stable")]
        for nearest in neighbors.T[:width]:
            if len(pending) < beam_search._MAX_PENDING_NODES:
                pending |= set(edges[list(set(nearest) - expanded)].ravel()) - visited
                expanded |= set(nearest)
    return neighbors[:, :k], len(visited)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("distance_kind", "metric"), [(SQUARED_EUCLIDEAN, "sqeuclidean"), (MANHATTAN, "cityblock")]
)
@pytest.mark.parametrize(("k", "width"), [(5, 12), (30, 3)])
def test_beam_search_matches_set_based_reference(dtype, distance_kind, metric, k, width):
    points = np.random.default_rng(0).integers(0, 9, (1500, 12)).astype(dtype)
    beam = beam_search.BeamSearch(IvfIndex(points, 40, is_exact=False), distance_kind)
    np.testing.assert_array_equal(beam.points, points[beam.order])
    distances = cdist(beam.points, beam.points, metric)
    groups = np.arange(700, 700 + 3 * beam.group_size).reshape(3, -1)
    reduced, ids, measured_count = beam.traverse_graph(groups.ravel(), k, width)
    neighbors, counts = zip(
        *(run_reference_search(distances, beam.edges, group, k, width) for group in groups),
        strict=True,
    )
    np.testing.assert_array_equal(ids, np.vstack(neighbors))
    np.testing.assert_array_equal(reduced, distances[groups.reshape(-1, 1), ids])
    assert measured_count == sum(counts) // 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_beam_as_wide_as_the_data_is_exact(dtype):
    points = np.random.default_rng(0).integers(0, 9, (300, 12)).astype(dtype)
    beam = beam_search.BeamSearch(IvfIndex(points, 8, is_exact=False), SQUARED_EUCLIDEAN)
    _, ids, _ = beam.traverse_graph(np.arange(300), 40, width=300)
    expected = np.argsort(cdist(beam.points, beam.points), axis=1, kind="stable")[:, :40]
    np.testing.assert_array_equal(ids, expected)


def test_reverse_edges_are_the_non_mutual_incoming_edges():
    rng, degree = np.random.default_rng(0), beam_search._FORWARD_DEGREE
    edges = np.zeros((40, beam_search._TOTAL_DEGREE), np.int32)
    edges[:, :degree] = [rng.permutation(40)[:degree] for _ in edges]
    neighbors = edges[:, :degree].copy()
    with limit_threads(3):
        beam_search._add_reverse_edges(edges)
    np.testing.assert_array_equal(edges[:, :degree], neighbors)
    for row, reverse in enumerate(edges[:, degree:]):
        expected = np.setdiff1d(np.flatnonzero((neighbors == row).any(axis=1)), neighbors[row])
        np.testing.assert_array_equal(reverse, [*expected, *[row] * len(reverse)][: len(reverse)])


@pytest.fixture
def widths(monkeypatch):
    """Force beam searches on small data from a poor initial graph, and record their widths."""
    calibrated_widths, calibrate = [], calibration.calibrate_beam_width

    def calibrate_without_cost_limit(*arguments):
        calibrated_widths.append(calibrate(*arguments[:-1], 50_000))
        return calibrated_widths[-1]

    monkeypatch.setattr(beam_search, "_INITIAL_PROBE", Probe(radius_factor=0.1, max_lists=4))
    monkeypatch.setattr(dense, "_MIN_VISITED_FOR_BEAM", -1)
    monkeypatch.setattr(dense, "_MAX_VISITED_FRACTION_FOR_BEAM", 2)
    monkeypatch.setattr(calibration, "calibrate_beam_width", calibrate_without_cost_limit)
    return calibrated_widths


@pytest.mark.parametrize(
    ("d", "k", "metric"),
    [*[(30, 15, metric) for metric in METRICS], (30, 1, "euclidean"), (300, 90, "euclidean")],
)
def test_beam_search_reaches_target_recall(widths, d, k, metric):
    X = make_manifold(3000, d).astype(np.float32)
    graph = search_graph(X, k, metric, exact=False)
    assert widths[0]
    assert compute_recall(X, graph) >= 0.95
    np.testing.assert_array_equal(np.sort(graph.order), np.arange(len(X)))


@pytest.mark.parametrize("case", EDGE_CASES)
def test_beam_search_reaches_target_recall_in_edge_cases(widths, case):
    X = EDGE_CASES[case](make_manifold(1200, 20))
    graph = search_graph(X, 8, exact=False)
    assert widths
    assert (graph.indices != np.arange(len(X))[:, None]).all()
    assert (np.diff(np.sort(graph.indices), axis=1) > 0).all()
    assert compute_recall(X, graph) >= 0.95


@pytest.mark.parametrize("replicate_count", [40, 2000])
def test_isolated_groups_of_replicates_get_neighbors_outside_the_group(widths, replicate_count):
    X = make_manifold(2000, 20)
    X[:replicate_count] = 1e-3 * X[:replicate_count] + 3 * X[np.arange(replicate_count) // 20]
    graph = search_graph(X, 60, exact=False)
    assert widths
    assert (np.diff(np.sort(graph.indices), axis=1) > 0).all()
    assert compute_recall(X, graph) >= 0.95


def test_beam_search_does_not_depend_on_the_thread_count(widths):
    X, graphs = make_manifold(5000, 30).astype(np.float32), []
    for n_jobs in 1, 3:
        with limit_threads(n_jobs):
            graphs.append(search_graph(X, 10, exact=False))
    assert all(widths)
    np.testing.assert_array_equal(graphs[0].indices, graphs[1].indices)
