"""The smallest number of neighbors that connects a kNN graph."""

from bisect import bisect_left

import numpy as np

from drkit.numerics.distances.ranks import build_sort_keys
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.neighbors.distance_blocks import (
    WIDE_NEIGHBOR_COUNT,
    DistanceBlocks,
    select_per_component,
    widen_graph,
)
from drkit.numerics.types import Array, Matrix

# Heuristics that trade the tightness of the bound against time: above this many rows, each pass
# ranks only about this many pairs.
_MAX_EXACT_ROWS = 5000
_PAIRS_PER_PASS = 2**22
# Heuristics that bound the memory: the side of the component matrix (64 MB), and the size of the
# graph that turns a bound into the exact answer.
_MAX_COMPONENTS = 4096
_MAX_VERIFIED_NEIGHBORS = 256
_MAX_VERIFIED_EDGES = 2**23


def smallest_connecting_k(X: Matrix, graph: KnnGraph) -> int:
    """Find the smallest k whose undirected kNN graph is connected.

    Parameters
    ----------
    X : ndarray or csr_array, shape (n_samples, n_features)
    graph : KnnGraph
        A graph of ``X`` with any number of neighbors, which also gives the metric.

    Returns
    -------
    int
        Above 5,000 rows only the rows close to another component are ranked. A large result is then
        an upper bound: it connects the exact graph, and a smaller k might too.
    """
    n = X.shape[0]
    while graph.n_connected_components > (
        _MAX_COMPONENTS if graph.n_neighbors >= WIDE_NEIGHBOR_COUNT else WIDE_NEIGHBOR_COUNT
    ):
        graph = widen_graph(X, graph, max(WIDE_NEIGHBOR_COUNT, 2 * graph.n_neighbors))
    if graph.n_connected_components > 1:
        bound = max(graph.n_neighbors + 1, _find_bottleneck(_compute_component_ranks(X, graph)))
        if n <= _MAX_EXACT_ROWS or bound > min(_MAX_VERIFIED_NEIGHBORS, _MAX_VERIFIED_EDGES // n):
            return bound
        graph = widen_graph(X, graph, bound)
    return 1 + bisect_left(
        range(1, graph.n_neighbors),
        True,
        key=lambda k: graph.nearest(k).n_connected_components == 1,
    )


def _compute_component_ranks(X: Matrix, graph: KnnGraph) -> Array:
    """Compute, for each pair of components, the smallest k at which an edge joins them."""
    n, labels, component_count = X.shape[0], graph.piece_of_row, graph.n_connected_components
    by_component = np.argsort(labels, kind="stable")
    component_starts = np.searchsorted(labels[by_component], np.arange(component_count))

    def rank_block(block: Array, distances: Array) -> tuple[Array, Array, Array]:
        keys = build_sort_keys(distances)
        keys[np.arange(len(block)), block] = -1  # The row itself has rank 0.
        min_keys = np.minimum.reduceat(keys.take(by_component, axis=1), component_starts, axis=1)
        keys.sort(axis=1)
        ranks = np.array(list(map(np.searchsorted, keys, min_keys, strict=True)), np.int32)
        distances[labels[block, None] == labels] = np.inf
        return block, ranks, distances.min(axis=0)

    blocks = DistanceBlocks(X, graph.metric)
    min_ranks = np.full((component_count, component_count), n - 1, np.int32)
    cut_distances, is_ranked = np.full(n, np.inf), np.zeros(n, bool)
    kth_distances = blocks.convert_distances(graph.distances[:, -1])
    row_budget = _PAIRS_PER_PASS // (n * component_count)
    for quota in [n] if n <= _MAX_EXACT_ROWS else [row_budget + 1] * (4 if row_budget else 2):
        # Another component is likely to rank early if it is few k-th distances away.
        with np.errstate(divide="ignore", invalid="ignore"):
            priorities = cut_distances / kth_distances
        rows = select_per_component(np.flatnonzero(~is_ranked), labels, priorities, quota)
        is_ranked[rows] = True
        for block, ranks, distances_to_block in blocks.map_blocks(rank_block, rows):
            np.minimum.at(min_ranks, labels[block], ranks)
            np.minimum(cut_distances, distances_to_block, out=cut_distances)
    return np.asarray(np.minimum(min_ranks, min_ranks.T))


def _find_bottleneck(weights: Array) -> int:
    """Find the largest edge weight of a minimum spanning tree, by Prim's algorithm."""
    to_tree, remaining, bottleneck = weights[0], np.arange(1, len(weights)), 0
    while len(remaining):
        node = remaining[to_tree[remaining].argmin()]
        bottleneck = max(bottleneck, int(to_tree[node]))
        to_tree, remaining = np.minimum(to_tree, weights[node]), remaining[remaining != node]
    return bottleneck
