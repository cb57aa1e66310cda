"""The backend for sparse rows: approximate search that measures its own recall.

Each query reranks the candidates that its most informative columns give, with the least effort that
finds nearly all true neighbors of a sample of the rows. Where no effort that is cheaper than exact
search does so, the search is exact. docs/algorithms-neighbors.md has the measurements.

Costs are counted per query, in the time that exact search spends on one posting.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Literal

import numpy as np

from drkit.numerics.distances.sparse import SparseRows
from drkit.numerics.neighbors.brute_force import SparseBackend, select_smallest
from drkit.numerics.neighbors.calibration import MIN_RECALL_DEPTH, SAMPLE_SIZE
from drkit.numerics.neighbors.intrinsics import QUEUE_STEP
from drkit.numerics.neighbors.packing import allocate_queues
from drkit.numerics.neighbors.reranking import BatchCallback
from drkit.numerics.neighbors.sparse_candidates import (
    Effort,
    Queues,
    collect_candidates,
    rerank_candidates,
)
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Matrix

# The sample's recall. The margin over the documented 95% is about three standard errors.
_TARGET_RECALL = 0.97
# Measured on TF-IDF documents: the cost of a posting in an approximate search, and that of a
# candidate, which has a constant part and a part per stored entry.
_POSTING_COST, _CANDIDATE_COST, _CANDIDATE_ENTRY_COST = 4, 20, 1.6
# Heuristics. With fewer rows, calibration costs more than exact search. Up to this total cost,
# exact search of a graph takes a few CPU seconds, and is the default.
_MIN_APPROXIMATE_ROWS, _MAX_EXACT_GRAPH_COST = 1000, 10**9
# Heuristics: the candidates per neighbor at the lowest effort, and the factor between two efforts.
_MIN_CANDIDATES_PER_NEIGHBOR, _EFFORT_GROWTH = 2, 1.25
# A heuristic: rows whose norm is below this fraction of the median are near to many queries.
_MAX_SHORT_NORM_FRACTION = 0.9
# Queries per task. Heuristics: a task outweighs the allocation of its dense work arrays.
_BATCH_SIZE, _SAMPLE_BATCH_SIZE = 256, 8


class SparseSearchBackend(SparseBackend):
    """Searches sparse rows approximately where that is allowed and pays off."""

    def __init__(self, rows: Matrix, metric: str, exact: bool | Literal["auto"], seed: int) -> None:
        super().__init__(rows, metric)
        n, list_lengths = rows.shape[0], np.diff(self.targets.by_column[0]).astype(np.float64)
        self.exact_cost = n + float(np.sum(list_lengths**2)) / n
        self.candidate_cost = _CANDIDATE_COST + _CANDIDATE_ENTRY_COST * list_lengths.sum() / n
        if exact == "auto":
            exact = n * self.exact_cost <= _MAX_EXACT_GRAPH_COST
        self.must_be_exact, self.seed = exact or n < _MIN_APPROXIMATE_ROWS, seed
        #: Whether the latest search was exact.
        self.is_exact = True
        self.effort_by_depth: dict[int, Effort | None] = {}

    def process_queries(self, queries: Matrix, k: int, store_batch: BatchCallback) -> None:
        """Store every query's k nearest rows. No query's result depends on the others."""
        depth, targets = max(k, MIN_RECALL_DEPTH), self.targets
        if depth not in self.effort_by_depth:
            self.effort_by_depth[depth] = self._calibrate_effort(depth)
        effort = self.effort_by_depth[depth]
        self.is_exact = effort is None
        if effort is None:
            super().process_queries(queries, k, store_batch)
            return
        sources = targets if queries is self.rows else SparseRows(queries, targets.metric)
        short_rows = self._select_short_rows(depth, effort)

        def process_batch(start: int, stop: int) -> None:
            batch = np.arange(start, stop)
            queues = self._search_batch(sources, batch, depth, effort, short_rows)
            reduced, ids = (array[:, :k].copy() for array in queues)
            sources.recompute_canceled(targets, batch, reduced, ids)
            store_batch(batch, targets.convert_reduced(reduced), ids)

        run_blocks(process_batch, queries.shape[0], _BATCH_SIZE)

    def _list_efforts(self, k: int) -> Iterator[Effort]:
        """Yield the efforts that beat exact search, ascending. Each splits its cost in halves."""
        count = float(_MIN_CANDIDATES_PER_NEIGHBOR * k)
        while 2 * count * self.candidate_cost < self.exact_cost and count < self.rows.shape[0]:
            yield Effort(int(count * self.candidate_cost / _POSTING_COST), int(count))
            count *= _EFFORT_GROWTH

    def _calibrate_effort(self, k: int) -> Effort | None:
        """Find the least effort that has the target recall on a sample; None for exact search."""
        if self.must_be_exact or not (efforts := list(self._list_efforts(k))):
            return None
        targets, rng = self.targets, np.random.default_rng(self.seed)
        sample = rng.choice(targets.shape[0], SAMPLE_SIZE, replace=False)

        def compute_kth_reduced(start: int, stop: int) -> Array:
            reduced = targets.compute_pairwise_reduced(targets, sample[start:stop])
            return select_smallest(reduced, k)[0][:, -1]

        # The tolerance counts a tie as a hit, whatever the order of summation.
        bounds = np.concatenate(run_blocks(compute_kth_reduced, SAMPLE_SIZE, 2)) * (1 + 1e-9)

        def count_hits(effort: Effort, short_rows: Array, start: int, stop: int) -> int:
            rows = sample[start:stop]
            reduced, ids = self._search_batch(targets, rows, k, effort, short_rows)
            targets.recompute_canceled(targets, rows, reduced, ids)
            # Apart from the row itself, which a new query does not have among the targets.
            is_hit = reduced[:, :k] <= bounds[start:stop, None]
            return int(np.minimum(np.sum(is_hit & (ids[:, :k] != rows[:, None]), 1), k - 1).sum())

        for effort in efforts:
            count_block = partial(count_hits, effort, self._select_short_rows(k, effort))
            hit_count = sum(run_blocks(count_block, SAMPLE_SIZE, _SAMPLE_BATCH_SIZE))
            if hit_count >= _TARGET_RECALL * SAMPLE_SIZE * (k - 1):
                return effort
        return None

    @cached_property
    def _rows_by_norm(self) -> tuple[Array, int]:
        """The rows by ascending norm, and how many of them are short."""
        norms = self.targets.reduced_norms
        short_count = np.count_nonzero(norms < _MAX_SHORT_NORM_FRACTION * np.median(norms))
        return np.argsort(norms, kind="stable").astype(np.int32), int(short_count)

    def _select_short_rows(self, k: int, effort: Effort) -> Array:
        """Return the rows that every query measures, which fill its queue.

        Among the rows that share no visited column with a query, those of least norm are nearest.
        """
        rows, short_count = self._rows_by_norm
        return rows[: max(k + QUEUE_STEP - 1, min(short_count, 2 * effort.candidate_count))]

    def _search_batch(
        self, sources: SparseRows, batch: Array, k: int, effort: Effort, short_rows: Array
    ) -> Queues:
        queues = _, ids = allocate_queues(len(batch), k, np.dtype(np.float64))
        rerank_candidates(
            sources, self.targets, batch, np.tile(short_rows, (len(batch), 1)), queues
        )
        candidates = collect_candidates(sources, self.targets, batch, ids, effort)
        rerank_candidates(sources, self.targets, batch, candidates, queues)
        return queues
