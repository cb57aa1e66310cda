"""The shortest edges that join the connected components of a kNN graph, by Boruvka's algorithm."""

import numpy as np

from drkit.numerics.distances.pairwise import paired_distances
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.neighbors.distance_blocks import (
    WIDE_NEIGHBOR_COUNT,
    DistanceBlocks,
    select_per_component,
    widen_graph,
)
from drkit.numerics.types import Array, Matrix

# Heuristics that trade the length of the edges against time: above this many rows, each round of
# Boruvka's algorithm measures only about this many pairs.
_MAX_EXACT_ROWS = 10_000
_PAIRS_PER_ROUND = 2**24
# A heuristic: above this many components, one wider search is cheaper than measuring each.
_MAX_COMPONENTS_WITHOUT_WIDENING = 32


def bridges(X: Matrix, graph: KnnGraph) -> tuple[Array, Array, Array]:
    """Find the shortest edges that join the connected components of a graph into one.

    They form a minimum spanning tree over the components. Above 10,000 rows only the most promising
    rows are measured: the edges still join all components, but one may be longer than the shortest.

    Parameters
    ----------
    X : ndarray or csr_array, shape (n_samples, n_features)
    graph : KnnGraph
        The graph of ``X``, which also gives the metric.

    Returns
    -------
    sources, targets, distances : ndarray, shape (n_connected_components - 1,)
        The two rows and the length of each edge.
    """
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import, and no search needs it.

    edges = []
    if graph.n_connected_components > 1:
        bounds, labels = _CutBounds(X, graph), graph.piece_of_row
        while (component_count := int(labels.max()) + 1) > 1:
            merged = DisjointSet(range(component_count))
            for source in bounds.find_edge_sources(labels):
                target = bounds.targets[source]
                if merged.merge(int(labels[source]), int(labels[target])):
                    edges.append((source, target))
            roots = [merged[label] for label in range(component_count)]
            labels = np.unique(roots, return_inverse=True)[1][labels]
    sources, targets = np.array(edges, np.int32).reshape(-1, 2).T.copy()
    if graph.metric == "precomputed":
        return sources, targets, np.asarray(X[sources, targets])
    return sources, targets, paired_distances(X, X, sources, targets, graph.metric)


class _CutBounds:
    """Bounds on each row's cut distance: that to the nearest row of another component.

    ``targets`` holds the row that attains each upper bound.
    """

    def __init__(self, X: Matrix, graph: KnnGraph) -> None:
        n = X.shape[0]
        is_fragmented = graph.n_connected_components > _MAX_COMPONENTS_WITHOUT_WIDENING
        if is_fragmented and graph.n_neighbors < WIDE_NEIGHBOR_COUNT:
            graph = widen_graph(X, graph, WIDE_NEIGHBOR_COUNT)
        self.graph, self.blocks = graph, DistanceBlocks(X, graph.metric)
        self.is_metric = self.blocks.properties.has_triangle_inequality
        self.has_budget = graph.metric != "precomputed" and n > _MAX_EXACT_ROWS
        self.lower = self.blocks.convert_distances(graph.distances[:, -1])
        self.upper, self.targets = np.full(n, np.inf), np.arange(n)
        self.random_priorities = np.random.default_rng(0).permutation(n)

    def find_edge_sources(self, labels: Array) -> Array:
        """Return the row of minimum cut distance in each component but the largest, ascending."""
        self._update_from_graph(labels)
        sizes = np.bincount(labels)
        in_largest = labels == sizes.argmax()
        budget, step = _PAIRS_PER_ROUND // len(labels) + 32, 0
        while budget > 0 or step < 2 or not self.has_budget:
            component_bounds = np.full(len(sizes), np.inf)
            np.minimum.at(component_bounds, labels, self.upper)
            is_candidate = self.lower < component_bounds[labels]
            if not (is_candidate & ~in_largest).any():
                break
            # Alternate between random rows of each component and those nearest to another one.
            priorities = self.upper if step % 2 else self.random_priorities
            quota = 4 ** (step // 2)
            rows = select_per_component(np.flatnonzero(is_candidate), labels, priorities, quota)
            # The largest component needs no edge, but a few of its rows tighten the other bounds.
            rows = rows[~in_largest[rows] | (np.cumsum(in_largest[rows]) <= 8)]
            self._measure_rows(rows, labels)
            budget, step = budget - len(rows), step + 1
        bounded_rows = np.flatnonzero((self.upper < np.inf) & ~in_largest)
        sources = select_per_component(bounded_rows, labels, self.upper, 1)
        return sources[np.argsort(self.upper[sources], kind="stable")]

    def _update_from_graph(self, labels: Array) -> None:
        """Drop the targets that have joined their row's component, and take new ones."""
        self.upper[labels[self.targets] == labels] = np.inf
        is_cut_edge = labels[self.graph.indices] != labels[:, None]
        rows = np.flatnonzero(is_cut_edge.any(axis=1))
        cut_edges = rows, is_cut_edge[rows].argmax(axis=1)
        self.targets[rows] = self.graph.indices[cut_edges]
        self.upper[rows] = self.blocks.convert_distances(self.graph.distances[cut_edges])

    def _measure_rows(self, rows: Array, labels: Array) -> None:
        """Compute the cut distances of these rows, and tighten the bounds of all others."""
        initial_upper = self.upper.copy()

        def compute_bounds(block: Array, distances: Array) -> tuple[Array, ...]:
            across_cut = np.where(labels[block, None] == labels, np.inf, distances)
            targets = across_cut.argmin(axis=1)
            cuts = across_cut[np.arange(len(block)), targets]
            # cut(x) >= cut(q) - |x - q|, by the triangle inequality.
            lower = np.subtract(cuts[:, None], distances, out=distances).max(axis=0)
            upper = across_cut.min(axis=0)
            improved = np.flatnonzero(upper < initial_upper)
            nearest = block[across_cut[:, improved].argmin(axis=0)]
            return block, targets, cuts, lower, improved, upper[improved], nearest

        for result in self.blocks.map_blocks(compute_bounds, rows):
            block, targets, cuts, lower, improved, upper, nearest = result
            if self.is_metric:
                np.maximum(self.lower, lower, out=self.lower)
            is_tighter = upper < self.upper[improved]
            improved = improved[is_tighter]
            self.upper[improved], self.targets[improved] = upper[is_tighter], nearest[is_tighter]
            self.lower[block], self.upper[block], self.targets[block] = cuts, cuts, targets
