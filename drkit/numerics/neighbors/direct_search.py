"""The backend for the direct metrics.

Exact search measures every pair, by blocks of rows. Approximate search clusters the rows in a
Euclidean proxy, and measures a query, under the metric itself, against the inverted lists of its
nearest centroids.
"""

from typing import Literal

import numpy as np

from drkit.numerics.distances.direct import Blocks, KernelDistances, build_direct_distances
from drkit.numerics.neighbors import calibration
from drkit.numerics.neighbors.brute_force import select_smallest
from drkit.numerics.neighbors.intrinsics import SQUARED_EUCLIDEAN
from drkit.numerics.neighbors.ivf_index import MIN_IVF_ROWS, IvfIndex, choose_list_count
from drkit.numerics.neighbors.packing import NO_ROW
from drkit.numerics.neighbors.proxy import EuclideanProxy
from drkit.numerics.neighbors.reranking import BatchCallback
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.statistics.sampling import argsort_codes
from drkit.numerics.types import Array, Matrix, Metric

# All constants are heuristics.
# "auto" is exact up to this many rows, and up to this many products of pairs and columns.
_MAX_DEFAULT_EXACT_ROWS, _MAX_DEFAULT_EXACT_WORK = 3000, 10**10
# The fixed cost of a pair, in columns.
_PAIR_OVERHEAD_COLUMNS = 32
# Above this fraction of the lists, approximate search saves too little.
_MAX_VISITED_FRACTION = 0.6
# Queries per task. They share the time to pack each panel of targets.
_EXACT_BATCH_ROWS, _APPROXIMATE_BATCH_ROWS = 256, 1024
# Tasks that find the sample's true neighbors, each among a range of the rows.
_CALIBRATION_TASK_COUNT = 32
# Distances per task where SciPy returns them all.
_BLOCK_ENTRIES = 2**18


class DirectBackend:
    """Searches rows, after the metric's row transform."""

    def __init__(
        self, rows: Matrix, metric: Metric, exact: bool | Literal["auto"], seed: int
    ) -> None:
        n = rows.shape[0]
        self.rows, self.seed, self.distances = rows, seed, build_direct_distances(rows, metric)
        if exact == "auto":
            work = n * (n * _PAIR_OVERHEAD_COLUMNS + rows.size)
            exact = n <= _MAX_DEFAULT_EXACT_ROWS or work <= _MAX_DEFAULT_EXACT_WORK
        #: For a graph, this is known only after `process_queries`.
        self.is_exact = True
        if isinstance(self.distances, KernelDistances) and not exact and n >= MIN_IVF_ROWS:
            self.proxy = EuclideanProxy(rows, self.distances.properties.base, seed)
            self.points = self.proxy.compute_points(rows)
            self.index = IvfIndex(self.points, choose_list_count(n, False), False, seed)
            self.is_exact = self.index.list_count == 1
            self.list_starts = self._find_list_starts(self.index.assignments)
        self.list_counts_by_k: dict[int, int | None] = {}

    def process_queries(
        self, queries: Matrix, k: int, store_batch: BatchCallback, is_graph: bool = False
    ) -> Array | None:
        """Store every query's k nearest rows, and return their spatial order if there is one."""
        if not self.is_exact and k not in self.list_counts_by_k:
            self.list_counts_by_k[k] = self._calibrate_list_count(k)
        if (list_count := self.list_counts_by_k.get(k)) is None:
            self.is_exact |= is_graph

            def scan_batch(start: int, stop: int) -> None:
                store_batch(np.arange(start, stop), *self._scan_all(queries[start:stop], k))

            has_kernel = isinstance(self.distances, KernelDistances)
            batch_size = _EXACT_BATCH_ROWS if has_kernel else _BLOCK_ENTRIES // self.rows.shape[0]
            run_blocks(scan_batch, queries.shape[0], batch_size)
            return None
        points = self.points if is_graph else self.proxy.compute_points(queries)
        order = self.index.row_order if is_graph else argsort_codes(self.index.assign_lists(points))

        def probe_batch(start: int, stop: int) -> None:
            batch = order[start:stop]
            lists = self._rank_lists(points[batch], list_count).ravel()
            sources = self._find_list_starts(lists), argsort_codes(lists) // list_count
            blocks = Blocks(*sources, self.list_starts, self.index.row_order)
            distances, ids = self._scan_blocks(queries[batch], blocks, k)
            if len(unfilled := np.flatnonzero(ids[:, -1] == NO_ROW)):
                distances[unfilled], ids[unfilled] = self._scan_all(queries[batch[unfilled]], k)
            store_batch(batch, distances, ids)

        run_blocks(probe_batch, len(order), _APPROXIMATE_BATCH_ROWS)
        return order

    def _find_list_starts(self, lists: Array) -> Array:
        sizes = np.bincount(lists, minlength=self.index.list_count)
        return np.cumulative_sum(sizes, include_initial=True)

    def _rank_lists(self, points: Array, count: int) -> Array:
        """Return the lists of each point's ``count`` nearest centroids."""
        return self.index.flat_quantizer.scan_exhaustively(points, count, SQUARED_EUCLIDEAN)[1]

    def _scan_all(self, queries: Matrix, k: int) -> tuple[Array, Array]:
        if not isinstance(self.distances, KernelDistances):
            return select_smallest(self.distances.compute_block(queries), k)
        blocks = Blocks.from_counts(queries.shape[0], self.rows.shape[0])
        return self._scan_blocks(queries, blocks, k)

    def _scan_blocks(self, queries: Matrix, blocks: Blocks, k: int) -> tuple[Array, Array]:
        assert isinstance(self.distances, KernelDistances)
        shape = queries.shape[0], k
        distances, ids = np.full(shape, np.inf), np.full(shape, NO_ROW, np.int32)
        self.distances.fill_queues(queries, blocks, distances, ids)
        return distances, ids

    def _calibrate_list_count(self, k: int) -> int | None:
        """Count the lists that hold nearly all of a sample's true neighbors; None if too many."""
        n, index = self.rows.shape[0], self.index
        sample = np.random.default_rng(self.seed).choice(n, calibration.SAMPLE_SIZE, replace=False)
        depth, queries = min(n, max(k, calibration.MIN_RECALL_DEPTH)), self.rows[sample]

        def scan_part(start: int, stop: int) -> tuple[Array, Array]:
            blocks = Blocks.from_counts(len(sample), stop - start)
            blocks = blocks._replace(target_ids=np.arange(start, stop))
            return self._scan_blocks(queries, blocks, depth)

        parts = run_blocks(scan_part, n, max(depth, n // _CALIBRATION_TASK_COUNT))
        distances, ids = map(np.hstack, zip(*parts, strict=True))
        true_ids = np.take_along_axis(ids, np.argsort(distances, kind="stable")[:, 1:depth], 1)
        list_ranks = np.argsort(self._rank_lists(self.points[sample], index.list_count))
        ranks = np.take_along_axis(list_ranks, index.assignments[true_ids], 1)
        list_count = int(np.quantile(ranks, 1 - calibration.SEARCH_MISS_RATE)) + 1
        return list_count if list_count <= _MAX_VISITED_FRACTION * index.list_count else None
