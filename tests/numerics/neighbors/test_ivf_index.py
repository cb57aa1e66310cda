import numpy as np
import pytest
from scipy.spatial.distance import cdist

from drkit.numerics.neighbors.intrinsics import SQUARED_EUCLIDEAN
from drkit.numerics.neighbors.ivf_index import EXACT_PROBE, IvfIndex, Probe


@pytest.mark.parametrize("list_count", [1, 7, 1500])
def test_exact_probe_matches_stable_sort(list_count):
    rng = np.random.default_rng(0)
    points, queries = (rng.integers(0, 25, (n, 3)).astype(float) for n in (4000, 100))
    index = IvfIndex(points, list_count)
    queries = queries[np.argsort(index.assign_lists(queries), kind="stable")]
    _, ids = index.probe_lists(
        queries, index.assign_lists(queries), 12, SQUARED_EUCLIDEAN, EXACT_PROBE
    )
    np.testing.assert_array_equal(ids, np.argsort(cdist(queries, points), kind="stable")[:, :12])


def test_probe_that_cannot_fill_the_queue_falls_back_to_exact():
    points = np.random.default_rng(0).normal(size=(300, 3))
    index, probe = IvfIndex(points, 30), Probe(radius_factor=0.1, max_lists=2)
    _, ids = index.probe_lists(points[:1], index.assignments[:1], 100, SQUARED_EUCLIDEAN, probe)
    np.testing.assert_array_equal(ids, np.argsort(cdist(points[:1], points))[:, :100])


@pytest.mark.parametrize("list_count", [1, 12])
def test_distances_from_inner_products_match_differences(list_count):
    points = np.random.default_rng(0).standard_normal((1001, 20), np.float32)
    index = IvfIndex(points, list_count, is_exact=False)
    queries, lists = points[index.row_order], index.assignments[index.row_order]
    probe = Probe(uses_products=True)
    reduced, ids = index.probe_lists(queries, lists, 9, SQUARED_EUCLIDEAN, probe)
    table = np.square(queries[:, None] - points, dtype=np.float64).sum(axis=2)
    np.testing.assert_allclose(reduced, np.sort(table)[:, :9], atol=1e-4)
    np.testing.assert_allclose(reduced, np.take_along_axis(table, ids, 1), atol=1e-4)


def test_neighbors_that_inner_products_cannot_resolve_are_probed_again():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((1000, 20), np.float32)
    points[:100] = 3 + 1e-4 * points[:100]
    index = IvfIndex(points, 12, is_exact=False)
    queries, lists = points[index.row_order], index.assignments[index.row_order]
    actual, expected = (
        index.probe_lists(queries, lists, 9, SQUARED_EUCLIDEAN, Probe(uses_products=flag))[1]
        for flag in (True, False)
    )
    is_in_clump = index.row_order < 100
    np.testing.assert_array_equal(actual[is_in_clump], expected[is_in_clump])
