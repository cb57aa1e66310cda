"""Sparse matrices of neighbor distances, such as those of scanpy and scikit-learn."""

import heapq
from typing import Any

import numpy as np

from drkit.core.contract.notes import Note
from drkit.core.inputs.validation import ROUNDING_TOLERANCE, clip_rounded_distances
from drkit.errors import InputError, format_count
from drkit.numerics import Array, KnnGraph, Metric, Sparse, require_memory

# The fraction of rows that may store fewer neighbors than the graph keeps. A heuristic: a few short
# rows, as scanpy leaves for duplicates, must not lower the neighbor count of all others.
_MAX_SHORT_ROW_FRACTION = 0.1


def read_sparse_distances(matrix: Any, name: str) -> Sparse:
    """Validate the matrix. Return it without its diagonal, and with each row sorted by distance.

    A stored zero is an edge of length 0. Errors refer to the argument ``name``.
    """
    from scipy.sparse import coo_array, csr_array

    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} must be a square matrix of distances; got shape {matrix.shape}.")
    edges = coo_array(matrix, dtype=np.float32 if matrix.dtype == np.float32 else np.float64)
    edges.sum_duplicates()
    if edges.nnz:  # As one row, because the distances of a row's neighbors can all be round-off.
        edges.data = clip_rounded_distances(edges.data[None])[0]
    if not (np.isfinite(edges.data).all() and (edges.data >= 0).all()):
        raise InputError(f"{name} must hold finite distances that are not negative.")
    is_loop = edges.row == edges.col
    if (edges.data[is_loop] > ROUNDING_TOLERANCE * edges.data.max(initial=0)).any():
        raise InputError(f"{name} must be 0 on the diagonal. Are these similarities?")
    rows, columns, distances = (part[~is_loop] for part in (edges.row, edges.col, edges.data))
    if not len(distances):
        raise InputError(f"{name} stores no distance between two different rows.")
    if len(distances) > 1 and (distances == 1).all():
        raise InputError(f"{name} holds only ones: it is a connectivity matrix, not distances.")
    order = np.lexsort((distances, rows))  # Stable, so ties remain sorted by column.
    indptr = np.searchsorted(rows, np.arange(matrix.shape[0] + 1))
    return csr_array((distances[order], columns[order], indptr), shape=matrix.shape)


def build_knn_graph(edges: Sparse, metric: Metric, notes: list[Note]) -> KnnGraph:
    """Keep the same number of nearest neighbors for each row of `read_sparse_distances`."""
    counts = np.diff(edges.indptr)
    k = max(1, int(np.quantile(counts, _MAX_SHORT_ROW_FRACTION, method="lower")))
    entries = np.minimum(edges.indptr[:-1, None] + np.arange(k), edges.nnz - 1)
    indices, distances = edges.indices[entries].astype(np.int32), edges.data[entries]
    if len(short_rows := np.flatnonzero(counts < k)):
        adjacency = (edges, edges.T.tocsr())
        for row in short_rows.tolist():
            distances[row], indices[row] = zip(*_find_nearest(adjacency, row, k), strict=True)
        message = (
            f"The sparse graph stores fewer than {k} neighbors for "
            f"{format_count(len(short_rows), 'row')}; the nearest rows by path length were added."
        )
        notes.append(Note("graph_completed", message))
    return KnnGraph(indices, distances, metric, exact=False)


def complete_distances(edges: Sparse, notes: list[Note]) -> Array:
    """Return all pairwise distances: the stored ones, and shortest path lengths for the others."""
    from scipy.sparse.csgraph import dijkstra

    n = edges.shape[0]
    require_memory(
        2 * 8 * n * n,
        f"Completing the sparse distances of {n:,} rows",
        "Pass the features as X, and the sparse matrix as graph=.",
    )
    distances: Array = dijkstra(edges, directed=False).astype(edges.dtype, copy=False)
    message = "Each distance that sparse X does not store is the length of a shortest path."
    if (is_disconnected := np.isinf(distances)).any():
        distances[is_disconnected] = 2 * distances.max(where=~is_disconnected, initial=0)
        message += " Between connected components, it is twice the longest such path."
    notes.append(Note("distances_completed", message))
    stored = edges.tocoo()
    distances[stored.col, stored.row] = stored.data
    distances[stored.row, stored.col] = stored.data
    return np.minimum(distances, distances.T)


def _find_nearest(adjacency: tuple[Sparse, Sparse], row: int, k: int) -> list[tuple[float, int]]:
    """Run Dijkstra's search on the undirected graph until it has k (distance, index) pairs."""
    queue, visited = [(0.0, row)], dict[int, float]()
    while queue and len(visited) <= k:
        distance, node = heapq.heappop(queue)
        if node in visited:
            continue
        visited[node] = distance
        for edges in adjacency:
            span = slice(*edges.indptr[node : node + 2])
            lengths, targets = (distance + edges.data[span]).tolist(), edges.indices[span].tolist()
            for item in zip(lengths, targets, strict=True):
                heapq.heappush(queue, item)
    if len(visited) <= k:
        raise InputError(
            f"The sparse graph connects row {row} to {format_count(len(visited) - 1, 'other row')}"
            f", but most rows have {k} neighbors. Remove the row, or search the neighbors again."
        )
    return sorted((distance, node) for node, distance in visited.items() if node != row)
