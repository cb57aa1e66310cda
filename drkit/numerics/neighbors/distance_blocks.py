"""Distances from selected rows to all rows, for questions about a graph's connected components."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from drkit.numerics.distances.direct import build_direct_distances
from drkit.numerics.distances.metrics import (
    ANGULAR_METRICS,
    fit_metric,
    get_metric_properties,
    transform_rows,
)
from drkit.numerics.distances.pairwise import normalize_rows
from drkit.numerics.distances.sparse import SparseRows
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.neighbors.index import search_graph
from drkit.numerics.neighbors.intrinsics import MANHATTAN, SQUARED_EUCLIDEAN
from drkit.numerics.neighbors.packing import compute_all_pairs, pack_panels
from drkit.numerics.neighbors.search_transform import SearchTransform
from drkit.numerics.runtime.threads import run_tasks, split_row_blocks
from drkit.numerics.types import Array, Matrix, Metric, is_sparse, to_dense

# Neighbors. A heuristic: one search of this width reaches out of all small components.
WIDE_NEIGHBOR_COUNT = 64
# Heuristics that bound the memory: the distances of one task, and the tasks whose results wait.
_BLOCK_ENTRIES = 2**19
_MAX_PENDING_BLOCKS = 16


class DistanceBlocks:
    """Computes float64 distances that order pairs as the metric does.

    They are those of the base metric, except that an angular one gives the Euclidean distance
    between unit rows, which obeys the triangle inequality.
    """

    def __init__(self, X: Matrix, metric: Metric) -> None:
        self.row_count, self.properties, self.scale = X.shape[0], get_metric_properties(metric), 1.0
        self.compute_reduced: Callable[[Array], Array]
        X, base = transform_rows(X, fit_metric(metric, X)), self.properties.base
        if base == "precomputed":
            self.compute_reduced = lambda rows: to_dense(X[rows]).astype(np.float64)
        elif self.properties.is_direct:
            direct = build_direct_distances(X, metric)
            self.compute_reduced = lambda rows: direct.compute_block(X[rows])
        elif is_sparse(X):
            sparse_rows = SparseRows(X, base)
            sparse_rows.build_column_index()
            self.compute_reduced = partial(sparse_rows.compute_pairwise_reduced, sparse_rows)
        else:
            points = normalize_rows(X, base) if base in ANGULAR_METRICS else X
            transform = SearchTransform.from_rows(points, np.float64)
            panels, self.scale = pack_panels(transform.apply_to(points)), transform.scale
            distance_kind = MANHATTAN if base == "manhattan" else SQUARED_EUCLIDEAN
            self.compute_reduced = lambda rows: compute_all_pairs(
                transform.apply_to(points[rows]), panels, len(X), distance_kind
            )

    def convert_distances(self, distances: Array) -> Array:
        """Convert distances under the metric to the units of these blocks."""
        distances = distances.astype(np.float64) ** (1 / self.properties.power)
        is_angular = self.properties.base in ANGULAR_METRICS
        return self.scale * (np.sqrt(2 * distances) if is_angular else distances)

    def map_blocks[Result](
        self, function: Callable[[Array, Array], Result], rows: Array
    ) -> Iterator[Result]:
        """Yield ``function(block, its distances to all rows)`` for each block of ``rows``."""
        block_size = 8 * max(1, _BLOCK_ENTRIES // (8 * self.row_count))
        is_squared = self.properties.base in ("euclidean", *ANGULAR_METRICS)

        def process_block(block: Array) -> Result:
            reduced = self.compute_reduced(block)
            return function(block, np.sqrt(reduced) if is_squared else reduced)

        blocks = [rows[start:stop] for start, stop in split_row_blocks(len(rows), block_size)]
        for start, stop in split_row_blocks(len(blocks), _MAX_PENDING_BLOCKS):
            yield from run_tasks([partial(process_block, block) for block in blocks[start:stop]])


def widen_graph(X: Matrix, graph: KnnGraph, n_neighbors: int) -> KnnGraph:
    """Search again with more neighbors. An exact graph stays exact."""
    return search_graph(X, min(n_neighbors, X.shape[0] - 1), graph.metric, graph.exact or "auto")


def select_per_component(rows: Array, labels: Array, priorities: Array, quota: int) -> Array:
    """Select, in each connected component, the ``quota`` of ``rows`` with the lowest priorities."""
    rows = rows[np.lexsort((priorities[rows], labels[rows]))]
    ranks = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return rows[ranks < quota]
