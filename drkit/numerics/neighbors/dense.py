"""The backend for dense rows, under Euclidean or Manhattan distance.

Candidates are found in float32, and then reranked by their distances in the original data. A query
whose neighbors float32 cannot distinguish is searched again in float64.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from drkit.numerics.neighbors import calibration
from drkit.numerics.neighbors.beam_search import BeamSearch
from drkit.numerics.neighbors.intrinsics import MANHATTAN, SQUARED_EUCLIDEAN
from drkit.numerics.neighbors.ivf_index import (
    EXACT_PROBE,
    MIN_IVF_ROWS,
    IvfIndex,
    Probe,
    choose_batch_size,
    choose_list_count,
    is_resolved_by_products,
)
from drkit.numerics.neighbors.reranking import BatchCallback, recompute_reduced, sort_queues
from drkit.numerics.neighbors.search_transform import SearchTransform
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.statistics.sampling import argsort_codes
from drkit.numerics.types import Array

# All thresholds are heuristics that trade a setup cost against the distances that it saves.
# With few rows or columns, float32 saves less than reranking the candidates costs.
_MAX_FLOAT64_ROWS = 300
_MAX_FLOAT64_COLUMNS = 16
# With fewer columns, a projection on principal axes saves less than its extra candidates cost.
_MIN_PROJECTED_COLUMNS = 256
# Beam search pays off where a probe visits many rows per query, unless the data is so close to
# noise that it visits a large fraction of all rows.
_MIN_VISITED_FOR_BEAM = 4500
_MAX_VISITED_FRACTION_FOR_BEAM = 1 / 4
# A query that inner products do not resolve is probed again, so most must be resolved.
_MIN_FRACTION_FOR_PRODUCTS = 0.8

_EPSILON = float(np.finfo(np.float32).eps)

#: The points of a batch of queries, and the reduced distances and ids of their candidates.
type _Candidates = tuple[Array, Array, Array]


@dataclass(frozen=True, eq=False)
class SearchParams:
    """The calibrated parameters for one number of neighbors."""

    candidate_count: int
    probe: Probe = EXACT_PROBE
    beam: BeamSearch | None = None  #: replaces the probe, if the queries are the indexed rows
    beam_width: int = 0


class DenseBackend:
    """Transforms and indexes the rows, calibrates the search, and reranks its candidates."""

    def __init__(
        self, rows: Array, is_manhattan: bool, is_exact: bool, seed: int, in_float64: bool = False
    ) -> None:
        n, d = rows.shape
        self.rows, self.is_manhattan, self.seed = rows, is_manhattan, seed
        self.is_exact = is_exact = is_exact or n < MIN_IVF_ROWS
        self.distance_kind = MANHATTAN if is_manhattan else SQUARED_EUCLIDEAN
        is_small = n <= _MAX_FLOAT64_ROWS or d <= _MAX_FLOAT64_COLUMNS
        self.in_float64 = in_float64 or (is_exact and is_small)
        self.params_by_k: dict[int, SearchParams | None] = {}
        transform = SearchTransform.from_rows(rows, np.float64 if self.in_float64 else np.float32)
        if d >= _MIN_PROJECTED_COLUMNS and not (is_exact or is_manhattan or self.in_float64):
            transform = transform.with_projection(rows, min(128, 16 * (d // 64)), seed)
        self.transform = transform

    @cached_property
    def index(self) -> IvfIndex:
        """The index of the transformed rows, built at first use."""
        list_count = choose_list_count(len(self.rows), self.is_exact)
        return IvfIndex(self.transform.apply_to(self.rows), list_count, self.is_exact, self.seed)

    @cached_property
    def fallback(self) -> DenseBackend:
        """The same search in float64, without a projection."""
        return DenseBackend(self.rows, self.is_manhattan, self.is_exact, self.seed, in_float64=True)

    def process_queries(
        self, queries: Array, k: int, store_batch: BatchCallback, is_graph: bool = False
    ) -> Array | None:
        """Store every query's k nearest rows, and return their spatial order if there is one.

        For a graph, the queries are the rows. Otherwise no query's result depends on the others.
        """
        if not is_graph and k not in self.params_by_k:
            self.params_by_k[k] = self._calibrate_params(k, allow_beam=False)
        params = self._calibrate_params(k, allow_beam=True) if is_graph else self.params_by_k[k]
        if params is None:
            return self.fallback.process_queries(queries, k, store_batch, is_graph)
        candidate_count, scale = params.candidate_count, self.transform.scale
        # A batch must outweigh its dispatch, and its queues must stay in the CPU cache.
        batch_size = min(choose_batch_size(len(queries)), len(queries) // 8)
        batch_size = max(32, 2**22 // self.index.panels.size, batch_size)
        batch_size = min(batch_size, max(16, 2**19 // candidate_count))
        allow_float32 = self.transform.axes is not None  # The search is approximate, on wide rows.
        has_order = self.index.list_count > 1
        collect_candidates: Callable[[int, int], _Candidates]
        if params.beam:
            del self.index  # Free its copy of the points before the result fills the memory.
            order, collect_candidates = params.beam.order, partial(_traverse_beam, params)
        else:
            order, collect_candidates = self._prepare_probe(None if is_graph else queries, params)

        def process_batch(start: int, stop: int) -> tuple[Array, Array]:
            """Store the batch's neighbors. Return the queries that need a probe, and float64."""
            batch = order[start:stop]
            points, reduced, ids = collect_candidates(start, stop)
            last_distances = self._to_distances(reduced[:, -1].astype(np.float64))
            is_filled = np.isfinite(last_distances) | (params.beam is None)
            if self.in_float64:
                store_batch(batch, self._to_distances(reduced) / scale, ids)
                return batch[~is_filled], batch[:0]
            reduced = recompute_reduced(
                queries, batch, self.rows, ids, scale, self.is_manhattan, allow_float32
            )
            sort_queues(reduced, ids)
            distances = self._to_distances(reduced[:, :k])
            store_batch(batch, distances / scale, ids[:, :k])
            is_resolved = self._is_resolved(points, distances[:, -1], last_distances)
            return batch[~is_filled], batch[is_filled & ~is_resolved]

        def search_again(backend: DenseBackend, rows: Array) -> None:
            backend.process_queries(
                queries[rows], k, lambda batch, *queue: store_batch(rows[batch], *queue)
            )

        results = run_blocks(process_batch, len(queries), batch_size)
        unfilled, unresolved = map(np.concatenate, zip(*results, strict=True))
        if len(unfilled):
            search_again(self, unfilled)
        if len(unresolved) and candidate_count < len(self.rows):
            search_again(self.fallback, unresolved)
        return order if has_order else None

    def _prepare_probe(
        self, queries: Array | None, params: SearchParams
    ) -> tuple[Array, Callable[[int, int], _Candidates]]:
        """Sort the queries, or else the rows, by list. The second result probes a range of them."""
        index, arguments = self.index, (params.candidate_count, self.distance_kind, params.probe)
        points = None if queries is None else self.transform.apply_to(queries)
        assignments = index.assignments if points is None else index.assign_lists(points)
        order = index.row_order if points is None else argsort_codes(assignments)

        def probe_batch(start: int, stop: int) -> _Candidates:
            batch = order[start:stop]
            block = index.take_points(batch) if points is None else points.take(batch, axis=0)
            return block, *index.probe_lists(block, assignments[batch], *arguments)

        return order, probe_batch

    def _to_distances(self, reduced: Array) -> Array:
        return reduced if self.is_manhattan else np.sqrt(reduced)

    def _is_resolved(self, points: Array, kth_distances: Array, last_distances: Array) -> Array:
        """Flag the queries whose result float32 rounding cannot have changed.

        ``kth_distances`` are the true ones; ``last_distances`` those of the last candidate.
        """
        if self.is_manhattan:
            norms = np.abs(points).sum(axis=1)
        else:
            norms = np.sqrt(np.einsum("ij,ij->i", points, points))
        # Rounding moves each of two close rows by eps/2 of its norm, and tiny squares underflow.
        tolerances = _EPSILON * norms + 1e-18
        if self.is_exact:  # No row outside the candidates can be as near as the k-th.
            relative_error = (points.shape[1] + 4) * _EPSILON / 2
            return np.asarray(kth_distances < last_distances * (1 - relative_error) - tolerances)
        is_accurate = (kth_distances == 0) | (kth_distances > 1000 * tolerances)
        is_unclipped = np.maximum(norms, kth_distances) < self.transform.clip_bound / 4
        return np.asarray(is_accurate & is_unclipped)

    def _calibrate_params(self, k: int, allow_beam: bool) -> SearchParams | None:
        """Choose the parameters from a sample. Return None if the projection loses too much."""
        (n, d), index, kind = self.rows.shape, self.index, self.distance_kind
        if self.is_exact or index.list_count == 1:
            # A few extra candidates let _is_resolved prove most results exact.
            return SearchParams(k if self.in_float64 else min(n, k + 2 + k // 32 + d // 1000))
        sample = np.random.default_rng(self.seed).choice(n, calibration.SAMPLE_SIZE, replace=False)
        is_projected = self.transform.axes is not None
        depth = min(n, 8 * k + 64 if is_projected else max(k, calibration.MIN_RECALL_DEPTH))
        points = index.take_points(sample)
        reduced, ids = calibration.compute_ground_truth(index, points, depth, kind, True)
        candidate_count = k
        if is_projected:
            rows, scale = self.rows, self.transform.scale

            def rerank_block(start: int, stop: int) -> Array:
                block = slice(start, stop)
                return recompute_reduced(rows, sample[block], rows, ids[block], scale, False)

            true_reduced = np.vstack(run_blocks(rerank_block, len(sample), calibration.BLOCK_ROWS))
            projected_ranks = np.argsort(true_reduced, axis=1, kind="stable")[:, :k]
            candidate_count = max(k, calibration.calibrate_candidate_count(projected_ranks))
            if candidate_count > 0.6 * depth and depth < n:  # True neighbors may lie deeper still.
                return None
            ids = np.take_along_axis(ids, projected_ranks, axis=1)
        neighbors = ids[:, 1 : max(k, 2)] if ids.shape[1] > 1 else ids
        probe, visited_count = calibration.calibrate_probe(
            index, sample, neighbors, reduced[:, candidate_count - 1], kind
        )
        if not self.in_float64:  # In float64, the distances of the probe are final.
            squared_norms = np.einsum("ij,ij->i", points, points)
            is_resolved = is_resolved_by_products(squared_norms, reduced[:, candidate_count - 1])
            uses_products = float(is_resolved.mean()) > _MIN_FRACTION_FOR_PRODUCTS
            probe = replace(probe, uses_products=uses_products)
        max_visited = _MAX_VISITED_FRACTION_FOR_BEAM * n
        if allow_beam and _MIN_VISITED_FOR_BEAM < visited_count < max_visited:
            beam = BeamSearch(index, kind)
            # The beam's distances must equal the true ones exactly, so both use differences.
            depth = min(depth, max(candidate_count, calibration.MIN_RECALL_DEPTH))
            points = points[: calibration.BEAM_SAMPLE_SIZE]
            true_reduced = calibration.compute_ground_truth(index, points, depth, kind, False)[0]
            if width := calibration.calibrate_beam_width(beam, sample, true_reduced, visited_count):
                return SearchParams(candidate_count, probe, beam, width)
        return SearchParams(candidate_count, probe)


def _traverse_beam(params: SearchParams, start: int, stop: int) -> _Candidates:
    """Search for a range of nodes. A queue that the beam could not fill ends in infinity."""
    beam, nodes = params.beam, np.arange(start, stop)
    assert beam
    reduced, neighbors, _ = beam.traverse_graph(nodes, params.candidate_count, params.beam_width)
    return beam.points[start:stop], reduced, beam.order.take(neighbors, mode="clip")
