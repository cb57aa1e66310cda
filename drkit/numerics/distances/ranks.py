"""The ranks of each row's neighbors in another space, computed by blocks of rows.

A row's nearest other row has rank 1. Equal distances rank in row order, in both spaces.
"""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from drkit.numerics.distances.metrics import fit_metric
from drkit.numerics.distances.pairwise import pairwise_distances
from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.runtime.threads import run_blocks, split_row_blocks
from drkit.numerics.types import Array, Matrix, Metric

# A heuristic: up to this many columns, direct differences cost no more than a matrix product.
_MAX_DIRECT_COLUMNS = 4
# Distances. Heuristics: a task's matrix product is efficient, and a block stays in the L2 cache.
_TASK_ENTRIES = 2**22
_BLOCK_ENTRIES = 2**16


def compute_neighbor_ranks(
    X: Matrix,
    embeddings: Sequence[Array],
    n_neighbors: int,
    rows: Array,
    metric: Metric = "euclidean",
) -> list[tuple[Array, Array]]:
    """Rank each row's nearest neighbors in the other space, for trustworthiness and continuity.

    Parameters
    ----------
    X : ndarray or csr_array, shape (n_samples, n_features)
        Its distances are computed once for all embeddings.
    embeddings : sequence of ndarray, shape (n_samples, n_components)
    n_neighbors : int
    rows : ndarray of int, shape (n_rows,)
        The rows to evaluate. Their neighbors come from all rows.
    metric : str
        The metric in ``X``. Distances in an embedding are Euclidean.

    Returns
    -------
    list of (ndarray, ndarray) of int, shape (n_rows, n_neighbors)
        For each embedding, the ranks in ``X`` of the neighbors in the embedding, and the ranks in
        the embedding of the neighbors in ``X``. The nearest other row has rank 1.
    """
    shape = len(rows), n_neighbors
    ranks = [(np.empty(shape, np.int64), np.empty(shape, np.int64)) for _ in embeddings]

    def rank_block(span: slice, data_block: Array, embedding_blocks: list[Array]) -> None:
        data_neighbors = _find_nearest(data_block, n_neighbors)
        for block, (data_ranks, embedding_ranks) in zip(embedding_blocks, ranks, strict=True):
            _fill_ranks(data_block, _find_nearest(block, n_neighbors), data_ranks[span])
            _fill_ranks(block, data_neighbors, embedding_ranks[span])

    _visit_distance_blocks(X, embeddings, rows, metric, rank_block)
    return ranks


def count_shared_neighbors(
    X: Matrix, embeddings: Sequence[Array], rows: Array, metric: Metric = "euclidean"
) -> list[Array]:
    """Count the K nearest neighbors that the data and an embedding have in common, for every K.

    The parameters are those of `compute_neighbor_ranks`.

    Returns
    -------
    list of ndarray of int, shape (n_samples - 1,)
        For each embedding, the counts for K = 1 to ``n_samples - 1``, summed over ``rows``.
    """
    n = X.shape[0]
    histograms, lock = np.zeros((len(embeddings), n + 1), np.int64), threading.Lock()

    def count_block(span: slice, data_block: Array, embedding_blocks: list[Array]) -> None:
        data_order = _argsort_rows(data_block)
        for block, histogram in zip(embedding_blocks, histograms, strict=True):
            counts = np.zeros(n + 1, np.int64)
            _count_max_ranks(data_order, _argsort_rows(block), np.empty(n, np.int64), counts)
            with lock:
                histogram += counts

    _visit_distance_blocks(X, embeddings, rows, metric, count_block)
    return list(np.cumsum(histograms[:, 1:n], axis=1))


def build_sort_keys(distances: Array) -> Array:
    """Build int64 keys that sort each row by distance, with the column in the lowest bits."""
    column_count = distances.shape[1]
    keys: Array = np.abs(distances, dtype=np.float64).view(np.int64)  # These sort like their bits.
    keys &= -1 << column_count.bit_length()
    keys |= np.arange(column_count)
    return keys


def _visit_distance_blocks(
    X: Matrix,
    embeddings: Sequence[Array],
    rows: Array,
    metric: Metric,
    visit_block: Callable[[slice, Array, list[Array]], None],
) -> None:
    """Visit the distances from a few of the rows at a time, while they are in the CPU cache."""
    n = X.shape[0]
    reader_factories = [_make_reader_factory(X, fit_metric(metric, X))]
    reader_factories += [_make_reader_factory(scores, "euclidean") for scores in embeddings]

    def run_task(offset: int, task_stop: int) -> None:
        task_rows = rows[offset:task_stop]
        readers = [make_reader(task_rows) for make_reader in reader_factories]
        for start, stop in split_row_blocks(len(task_rows), _BLOCK_ENTRIES // n):
            blocks = [read_block(slice(start, stop)) for read_block in readers]
            for block in blocks:
                block[np.arange(stop - start), task_rows[start:stop]] = np.inf  # Itself ranks last.
            visit_block(slice(offset + start, offset + stop), blocks[0], blocks[1:])

    run_blocks(run_task, len(rows), int(np.clip(_TASK_ENTRIES // n, 16, 256)))


def _make_reader_factory(X: Matrix, metric: Metric) -> Callable[[Array], Callable[[slice], Array]]:
    """Return ``f``, where ``f(rows)(span)`` sorts like the distances from ``rows[span]``."""
    if metric == "euclidean" and isinstance(X, np.ndarray) and X.shape[1] <= _MAX_DIRECT_COLUMNS:
        columns = np.array(X.T, np.float64, order="C")

        def compute_squared_distances(rows: Array) -> Array:
            squared_distances = np.empty((len(rows), X.shape[0]))
            _fill_squared_distances(columns, rows, squared_distances)
            return squared_distances

        return lambda rows: lambda span: compute_squared_distances(rows[span])

    def make_reader(rows: Array) -> Callable[[slice], Array]:
        distances = X[rows] if metric == "precomputed" else pairwise_distances(X[rows], X, metric)
        return lambda span: distances[span]

    return make_reader


def _find_nearest(distances: Array, n_neighbors: int) -> Array:
    neighbors = np.zeros((len(distances), n_neighbors), np.int64)
    _fill_nearest(distances, np.empty(n_neighbors, distances.dtype), neighbors)
    return neighbors


def _argsort_rows(distances: Array) -> Array:
    """Compute a stable argsort of each row by sorting keys, which NumPy vectorizes."""
    keys = build_sort_keys(distances)
    keys.sort()
    keys &= (1 << distances.shape[1].bit_length()) - 1
    return keys


@jit_kernel
def _fill_squared_distances(columns: Array, rows: Array, squared_distances: Array) -> None:
    for index in range(len(rows)):
        out = squared_distances[index]
        for j in range(len(out)):
            out[j] = 0.0
        for axis in range(len(columns)):
            column = columns[axis]
            coordinate = column[rows[index]]
            for j in range(len(out)):
                out[j] += (column[j] - coordinate) ** 2


@jit_kernel
def _fill_nearest(distances: Array, smallest: Array, neighbors: Array) -> None:
    """Select each row's k smallest by insertion sort, with ``smallest`` as workspace."""
    k = len(smallest)
    for i in range(len(distances)):
        row, indices = distances[i], neighbors[i]
        for slot in range(k):
            smallest[slot] = np.inf
        bound = np.inf
        for j in range(len(row)):
            if row[j] < bound:
                slot = k - 1
                while slot > 0 and smallest[slot - 1] > row[j]:
                    smallest[slot], indices[slot] = smallest[slot - 1], indices[slot - 1]
                    slot -= 1
                smallest[slot], indices[slot] = row[j], j
                bound = smallest[k - 1]


@jit_kernel
def _fill_ranks(distances: Array, targets: Array, ranks: Array) -> None:
    for i in range(len(distances)):
        for slot in range(targets.shape[1]):
            target = targets[i, slot]
            before, after = distances[i, :target], distances[i, target:]
            bound, rank = distances[i, target], 1
            for j in range(len(before)):
                rank += before[j] <= bound
            for j in range(len(after)):
                rank += after[j] < bound
            ranks[i, slot] = rank


@jit_kernel
def _count_max_ranks(orders: Array, other_orders: Array, ranks: Array, counts: Array) -> None:
    """Count the larger of each pair's two ranks: from that K on, it is a neighbor in both."""
    for i in range(len(orders)):
        for rank in range(orders.shape[1]):
            ranks[orders[i, rank]] = rank
        for rank in range(orders.shape[1]):
            counts[max(rank, ranks[other_orders[i, rank]]) + 1] += 1
