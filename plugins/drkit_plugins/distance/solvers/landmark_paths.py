"""Dijkstra searches that select landmarks and assign rows to them."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from drkit.numerics import Array, KnnGraph, Matrix, Sparse, build_bridged_graph


def compute_bounded_paths(edges: Sparse, source: int, max_length: float) -> Array:
    """Compute the path lengths from ``source`` to all rows, with inf above ``max_length``."""
    return np.asarray(dijkstra(edges, indices=source, limit=max_length))


def compute_min_paths(edges: Sparse, sources: Array) -> Array:
    """Compute each row's path length to the nearest of the ``sources``, in one search."""
    return np.asarray(dijkstra(edges, indices=sources, min_only=True))


def assign_to_landmarks(X: Matrix, graph: KnnGraph, landmarks: Array) -> Sparse:
    """Return a one-hot matrix of each row's nearest of the sorted ``landmarks`` along ``graph``."""
    n = len(graph.indices)
    is_landmark = np.zeros(n, bool)
    is_landmark[landmarks] = True
    # No path is shorter than a direct edge, so a row next to a landmark needs only that edge.
    is_direct = is_landmark[graph.indices]
    needs_path = ~is_direct.any(axis=1)
    entries = np.flatnonzero(is_direct | needs_path[:, None] | needs_path[graph.indices])
    pairs = entries // graph.n_neighbors, graph.indices.take(entries)
    edges = csr_array((graph.distances.take(entries), pairs), shape=(n, n))
    search = partial(dijkstra, indices=landmarks, min_only=True, return_predecessors=True)
    nearest = search(edges, directed=False)[2]
    if nearest.min() < 0:  # A connected component has no landmark.
        nearest = search(build_bridged_graph(X, graph))[2]
    one_hot = np.ones(n), np.searchsorted(landmarks, nearest), np.arange(n + 1)
    return csr_array(one_hot, shape=(n, len(landmarks)))
