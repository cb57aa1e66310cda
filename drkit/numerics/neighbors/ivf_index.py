"""An inverted file (IVF) index: a query scans only the k-means clusters around it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drkit.numerics.neighbors.intrinsics import PANEL_BYTES, SQUARED_EUCLIDEAN, TILE_ROWS
from drkit.numerics.neighbors.ivf_scan import Route, scan_route
from drkit.numerics.neighbors.packing import NO_ROW, build_panel_ids, pack_panels
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.statistics.moments import sum_by_group
from drkit.numerics.statistics.sampling import argsort_codes
from drkit.numerics.types import Array

# Heuristics that trade the compactness of the clusters against the time to build them.
_LLOYD_ITERATIONS = 3
_TRAINING_ROWS_PER_LIST = 12
# A heuristic: above this many centroids, indexing them is faster than measuring them all.
_MAX_FLAT_CENTROIDS = 768
# A heuristic: with fewer rows, clustering costs more than measuring every pair.
MIN_IVF_ROWS = 1000
# A heuristic: rows per inverted list, on average, in an approximate index.
_MAX_LIST_SIZE = 256
# Heuristics: a batch outweighs its dispatch, stays in the CPU cache, and is one of four for each of
# 16 cores.
_MIN_BATCH_ROWS, _MAX_BATCH_ROWS, _MIN_BATCH_COUNT = 256, 2048, 64
_BLOCK_IDS = 2**16
# Inner products resolve a squared distance above this many epsilons of the query's squared norm.
# In 128 columns their round-off is then about 0.2% of it.
_MIN_RESOLVED_EPSILONS = 10_000


@dataclass(frozen=True)
class Probe:
    """Which inverted lists a query visits. The default finds the exact neighbors."""

    #: A list is visited if its boundary is within this fraction of the current k-th distance.
    radius_factor: float = 1.0
    #: Only this many lists, the nearest to the query's own, are considered.
    max_lists: int = NO_ROW
    #: Euclidean distances come from inner products, at half the operations, where those resolve
    #: them. They are then only accurate enough to select candidates.
    uses_products: bool = False


EXACT_PROBE = Probe()
# A heuristic: a point in a slightly wrong list costs an approximate search little, and the limit
# keeps the time per point from growing with the number of lists.
_ASSIGNMENT_PROBE = Probe(radius_factor=0.15, max_lists=32, uses_products=True)


class IvfIndex:
    """An index over points. Its centroids form another, which makes it a k-means tree."""

    def __init__(
        self, points: Array, list_count: int = 1, is_exact: bool = True, seed: int = 0
    ) -> None:
        lane_count = PANEL_BYTES // points.itemsize
        self.list_count = 1
        if list_count > 1:
            self.centroids = _fit_k_means(points, list_count, seed)
            self.list_count = len(self.centroids)
        if self.list_count == 1:
            self.assignments = np.zeros(len(points), np.int32)
            self.ids = build_panel_ids(len(points), lane_count)
        else:
            self.assignment_probe = EXACT_PROBE if is_exact else _ASSIGNMENT_PROBE
            self.quantizer = _build_quantizer(self.centroids, is_exact)
            is_flat = self.quantizer.list_count == 1
            self.flat_quantizer = self.quantizer if is_flat else IvfIndex(self.centroids)
            self.assignments = self.assign_lists(points)
            self.list_starts, self.ids = _arrange_lists(
                self.assignments, self.list_count, lane_count
            )
        self.panels = pack_panels(points, self.ids)
        self.panel_norms = None if is_exact else _compute_panel_norms(self.panels)
        self._slot_of_row = _locate_rows(self.ids.ravel(), len(points))

    @cached_property
    def row_order(self) -> Array:
        """The ids of the points, list after list."""
        return np.asarray(self.ids[self.ids != NO_ROW])

    def take_points(self, ids: Array) -> Array:
        """Unpack points, so that no other copy of them need be kept."""
        panels, lanes = np.divmod(self._slot_of_row[ids], self.panels.shape[2])
        return np.ascontiguousarray(self.panels[panels, :, lanes])

    def assign_lists(self, queries: Array) -> Array:
        """Return each query's inverted list. An indexed point gets the list that holds it."""
        if self.list_count == 1:
            return np.zeros(len(queries), np.int32)
        return self.quantizer.quantize_points(queries, self.assignment_probe)

    def quantize_points(self, queries: Array, probe: Probe) -> Array:
        """Return the id of the point nearest to each query."""
        ids, assignments = np.empty(len(queries), np.int32), self.assign_lists(queries)
        order = argsort_codes(assignments)

        def fill_block(start: int, stop: int) -> None:
            rows = order[start:stop]
            block, lists = queries.take(rows, 0), assignments[rows]
            ids[rows] = self.probe_lists(block, lists, 1, SQUARED_EUCLIDEAN, probe)[1][:, 0]

        run_blocks(fill_block, len(queries), choose_batch_size(len(queries)))
        return ids

    def probe_lists(
        self, queries: Array, assignments: Array | None, k: int, distance_kind: int, probe: Probe
    ) -> tuple[Array, Array]:
        """Return the queues of the k nearest points, for queries sorted by their assignments.

        Without ``assignments``, all points are scanned as one list.
        """
        route, norms = self._plan_route(len(queries), assignments, probe.max_lists), None
        if probe.uses_products and distance_kind == SQUARED_EUCLIDEAN:
            assert self.panel_norms is not None
            norms = np.einsum("ij,ij->i", queries, queries), self.panel_norms
        reduced, ids = scan_route(
            queries, route, self.panels, self.ids, k, distance_kind, probe.radius_factor, norms
        )

        def probe_again(mask: Array, stricter: Probe) -> None:
            if stricter != probe and mask.any():
                lists = None if assignments is None else assignments[mask]
                reduced[mask], ids[mask] = self.probe_lists(
                    queries[mask], lists, k, distance_kind, stricter
                )

        if norms:
            is_resolved = is_resolved_by_products(norms[0], reduced[:, -1])
            probe_again(~is_resolved, replace(probe, uses_products=False))
        probe_again(ids[:, -1] == NO_ROW, EXACT_PROBE)
        return reduced, ids

    def scan_exhaustively(self, queries: Array, k: int, distance_kind: int) -> tuple[Array, Array]:
        """Return the queues of the k nearest points, by treating all points as one list."""
        return self.probe_lists(queries, None, k, distance_kind, EXACT_PROBE)

    def _plan_route(self, query_count: int, assignments: Array | None, max_lists: int) -> Route:
        if assignments is None or self.list_count == 1:
            return Route(
                group_starts=np.array([0, query_count]),
                lists=np.zeros((1, 1 + TILE_ROWS), np.int32),
                separations=np.zeros((1, 1), self.panels.dtype),
                centroids=np.empty((1, 0), self.panels.dtype),
                list_starts=np.array([0, len(self.panels)]),
            )
        is_group_start = np.ones(len(assignments) + 1, bool)
        is_group_start[1:-1] = assignments[1:] != assignments[:-1]
        group_starts = np.flatnonzero(is_group_start)
        group_centroids = self.centroids[assignments[group_starts[:-1]]]
        squared_separations, lists = self.flat_quantizer.scan_exhaustively(
            group_centroids, min(max_lists, self.list_count), SQUARED_EUCLIDEAN
        )
        padded_lists = np.zeros((len(lists), lists.shape[1] + TILE_ROWS), np.int32)
        padded_lists[:, :-TILE_ROWS] = lists
        separations = np.sqrt(squared_separations)
        return Route(group_starts, padded_lists, separations, self.centroids, self.list_starts)


def is_resolved_by_products(squared_norms: Array, squared_distances: Array) -> Array:
    """Flag the queries whose distances are far above the round-off of their inner products."""
    factor = _MIN_RESOLVED_EPSILONS * np.finfo(squared_norms.dtype).eps
    return np.asarray(squared_distances > factor * squared_norms)


def choose_batch_size(query_count: int) -> int:
    """Return the queries per task: enough tasks for many cores, each worth its dispatch."""
    return min(max(_MIN_BATCH_ROWS, query_count // _MIN_BATCH_COUNT), _MAX_BATCH_ROWS)


def choose_list_count(row_count: int, is_exact: bool) -> int:
    """Balance the centroids against the rows that a query measures: about sqrt(n) lists."""
    if row_count < MIN_IVF_ROWS:
        return 1
    if is_exact:
        return int(np.sqrt(row_count) / 2)
    return int(max(1.5 * np.sqrt(row_count), row_count / _MAX_LIST_SIZE))


def _build_quantizer(centroids: Array, is_exact: bool) -> IvfIndex:
    is_flat = len(centroids) <= _MAX_FLAT_CENTROIDS
    return IvfIndex(centroids, 1 if is_flat else int(1.5 * np.sqrt(len(centroids))), is_exact)


def _fit_k_means(points: Array, cluster_count: int, seed: int) -> Array:
    """Run a few Lloyd iterations on a sample: the clusters need to be compact, not optimal."""
    sample_size = min(len(points), _TRAINING_ROWS_PER_LIST * cluster_count)
    sample = points[np.random.default_rng(seed).choice(len(points), sample_size, replace=False)]
    centroids = sample[:cluster_count]
    for _ in range(1 if cluster_count < 32 else _LLOYD_ITERATIONS):
        quantizer = _build_quantizer(centroids, is_exact=False)
        assignments = quantizer.quantize_points(sample, _ASSIGNMENT_PROBE)
        clusters, sums = sum_by_group(sample, assignments)
        centroids = (sums / np.bincount(assignments)[clusters, None]).astype(points.dtype)
    return centroids[_sort_spatially(centroids, np.arange(len(centroids)))]


def _sort_spatially(centroids: Array, ids: Array) -> Array:
    """Order the ids as the leaves of a k-d tree, so that close lists are close in memory."""
    subset = centroids[ids]
    ids = ids[np.argsort(subset[:, np.ptp(subset, axis=0).argmax()], kind="stable")]
    if len(ids) <= 32:
        return ids
    halves = np.split(ids, [len(ids) // 2])
    return np.concatenate([_sort_spatially(centroids, half) for half in halves])


def _arrange_lists(assignments: Array, list_count: int, lane_count: int) -> tuple[Array, Array]:
    """Return the first panel of each list, and the id in each lane of each panel."""
    sizes = np.bincount(assignments, minlength=list_count)
    starts = np.cumulative_sum((sizes + lane_count - 1) // lane_count, include_initial=True)
    padding_before = starts[:-1] * lane_count - (np.cumsum(sizes) - sizes)
    ids = np.full(starts[-1] * lane_count, NO_ROW, np.int32)
    ids[np.arange(len(assignments)) + np.repeat(padding_before, sizes)] = argsort_codes(assignments)
    return starts, ids.reshape(-1, lane_count)


def _compute_panel_norms(panels: Array) -> Array:
    """Return the squared norm of the row in each lane of each panel."""

    def compute_block(start: int, stop: int) -> Array:
        return np.asarray(np.einsum("pjl,pjl->pl", panels[start:stop], panels[start:stop]))

    return np.vstack(run_blocks(compute_block, len(panels), _BLOCK_IDS // panels.shape[1]))


def _locate_rows(ids: Array, row_count: int) -> Array:
    """Return the index of each row in the padded ids."""
    slots = np.empty(row_count, np.uint32)

    def fill_block(start: int, stop: int) -> None:
        filled = start + np.flatnonzero(ids[start:stop] != NO_ROW)
        slots[ids[filled]] = filled

    run_blocks(fill_block, len(ids), _BLOCK_IDS)
    return slots
