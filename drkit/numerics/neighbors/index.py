"""The entry points of the search: the kNN graph of a matrix, and an index for new rows."""

from math import prod
from typing import Literal

import numpy as np

from drkit.numerics.distances.metrics import (
    ANGULAR_METRICS,
    apply_power,
    fit_metric,
    get_metric_properties,
    transform_rows,
)
from drkit.numerics.distances.pairwise import normalize_rows
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.neighbors.brute_force import PrecomputedBackend
from drkit.numerics.neighbors.dense import DenseBackend
from drkit.numerics.neighbors.direct_search import DirectBackend
from drkit.numerics.neighbors.reranking import drop_self_matches, sort_queues
from drkit.numerics.neighbors.sparse_search import SparseSearchBackend
from drkit.numerics.runtime.memory import require_memory
from drkit.numerics.runtime.threads import limit_blas_to_one_thread, split_row_blocks
from drkit.numerics.types import Array, Matrix, Metric, is_sparse, to_dense

type Exactness = bool | Literal["auto"]

# Fraction of stored entries. A heuristic: from here on, sparse rows are searched faster as dense
# ones, and in not much more memory.
_MIN_DENSITY_TO_DENSIFY = 1 / 4
# Entries of sparse queries that are made dense at a time: 64 MB in float64.
_MAX_DENSIFIED_ENTRIES = 2**23


def search_graph(
    X: Matrix,
    n_neighbors: int,
    metric: Metric = "euclidean",
    exact: Exactness = "auto",
    seed: int = 0,
) -> KnnGraph:
    """Find the nearest other rows of each row. The input is not validated.

    Parameters
    ----------
    X : ndarray or csr_array, shape (n_samples, n_features)
        In float32 or float64, with the values that the metric accepts. Under
        ``"precomputed"``, a square matrix of distances.
    n_neighbors : int
        From 1 to ``n_samples - 1``.
    metric : str or callable
    exact : bool or "auto"
        ``"auto"`` searches large data approximately. False takes effect from 1,000 rows on, but not
        for a metric that SciPy or a callable computes.
    seed : int
        The same seed gives the same graph on any number of threads.

    Returns
    -------
    KnnGraph
    """
    dispatcher = _Dispatcher(X, metric, exact, seed)
    indices, distances, order = dispatcher.find_neighbors(None, n_neighbors)
    return KnnGraph(indices, distances, metric, dispatcher.backend.is_exact, order)


class NeighborIndex:
    """An index that finds the nearest of ``rows`` for new rows. It is built at the first query.

    Parameters
    ----------
    rows : ndarray or csr_array, shape (n_samples, n_features), or None
        As in `search_graph`. None if the queries are precomputed distances.
    metric : str or callable
        One with parameters takes them from ``rows``.
    exact : bool or "auto"
        As in `search_graph`. Approximate search is calibrated for queries that resemble ``rows``.
    """

    def __init__(
        self, rows: Matrix | None, metric: Metric = "euclidean", exact: Exactness = "auto"
    ) -> None:
        self.rows, self.metric, self.exact = rows, metric, exact
        self._dispatcher: _Dispatcher | None = None

    def query(self, X_new: Matrix, n_neighbors: int) -> tuple[Array, Array]:
        """Find the nearest indexed rows of each new row. No result depends on the other queries.

        Parameters
        ----------
        X_new : ndarray or csr_array, shape (n_queries, n_features)
            Under ``"precomputed"``, the distances to the indexed rows.
        n_neighbors : int

        Returns
        -------
        indices, distances : ndarray, shape (n_queries, n_neighbors)
            Sorted by distance and then by index.
        """
        if self._dispatcher is None:  # Two threads may both build it, to the same effect.
            self._dispatcher = _Dispatcher(self.rows, self.metric, self.exact, seed=0)
        dispatcher, (m, d) = self._dispatcher, X_new.shape
        if not (is_sparse(X_new) and dispatcher.is_densified) or m * d <= _MAX_DENSIFIED_ENTRIES:
            return dispatcher.find_neighbors(X_new, n_neighbors)[:2]
        blocks = split_row_blocks(m, _MAX_DENSIFIED_ENTRIES // d)
        parts = [dispatcher.find_neighbors(X_new[slice(*block)], n_neighbors) for block in blocks]
        return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.rows, self.metric, self.exact)


def _is_exact_by_default(row_count: int, column_count: int) -> bool:
    """Return whether exact search of dense rows is fast enough. The thresholds are heuristics."""
    return row_count <= 3000 or column_count <= 8 or row_count**2 * column_count <= 10**10


class _Dispatcher:
    """Selects the backend for the data and metric, and assembles its batches into the result."""

    def __init__(self, rows: Matrix | None, metric: Metric, exact: Exactness, seed: int) -> None:
        self.rows, self.metric = rows, metric if rows is None else fit_metric(metric, rows)
        properties = get_metric_properties(metric)
        self.base, self.is_densified = properties.base, False
        self.backend: DenseBackend | DirectBackend | SparseSearchBackend | PrecomputedBackend
        if rows is None or metric == "precomputed":
            self.backend, self.points = PrecomputedBackend(), rows
            return
        is_mostly_zero = is_sparse(rows) and rows.size < _MIN_DENSITY_TO_DENSIFY * prod(rows.shape)
        self.is_densified = not (is_mostly_zero and properties.sparse)
        is_dense_exact = _is_exact_by_default(*rows.shape) if exact == "auto" else bool(exact)
        # Rounding a unit row perturbs it no more than storing the row did, and halves the memory.
        self.unit_dtype = np.dtype(np.float64) if is_dense_exact else rows.dtype
        with limit_blas_to_one_thread():
            self.points = points = self._to_points(rows)
            if properties.is_direct:
                self.backend = DirectBackend(points, metric, exact, seed)
            elif is_sparse(points):
                self.backend = SparseSearchBackend(points, self.base, exact, seed)
            else:
                self.backend = DenseBackend(points, self.base == "manhattan", is_dense_exact, seed)

    def _to_points(self, X: Matrix) -> Matrix:
        """Return the rows that the backend searches."""
        if not self.is_densified:
            return transform_rows(X, self.metric)
        X = transform_rows(to_dense(X), self.metric)
        return normalize_rows(X, self.base, self.unit_dtype) if self.base in ANGULAR_METRICS else X

    def find_neighbors(self, X_new: Matrix | None, k: int) -> tuple[Array, Array, Array | None]:
        """Return indices, distances and `KnnGraph.order` for new rows, or for the indexed rows."""
        is_graph, backend = X_new is None, self.backend
        X = self.rows if X_new is None else X_new
        assert X is not None
        dtype = X.dtype if self.rows is None else np.result_type(X.dtype, self.rows.dtype)
        m = X.shape[0]
        description = f"A list of {k:,} neighbors for each of {m:,} rows"
        require_memory(m * k * (4 + dtype.itemsize), description, "Use fewer neighbors.")
        all_ids, all_distances = np.empty((m, k), np.int32), np.empty((m, k), dtype)
        if m == 0:
            return all_ids, all_distances, None

        def store_batch(batch: Array, distances: Array, ids: Array) -> None:
            if is_graph:
                distances, ids = drop_self_matches(distances, ids, batch)
            if self.is_densified and self.base in ANGULAR_METRICS:
                distances = 0.5 * distances**2
            distances = apply_power(distances, self.metric).astype(dtype)
            sort_queues(distances, ids)  # Rounding can create new ties.
            all_ids[batch], all_distances[batch] = ids, distances

        with limit_blas_to_one_thread():
            queries = self.points if is_graph else self._to_points(X)
            assert queries is not None
            if isinstance(backend, DenseBackend | DirectBackend):
                order = backend.process_queries(queries, k + is_graph, store_batch, is_graph)
                return all_ids, all_distances, order
            backend.process_queries(queries, k + is_graph, store_batch)
        return all_ids, all_distances, None
