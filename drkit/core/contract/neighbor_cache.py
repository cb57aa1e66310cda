"""The neighbor graphs of one task, each searched at most once."""

from dataclasses import dataclass, field

from drkit import numerics
from drkit.numerics import KnnGraph, Matrix, Metric


@dataclass(frozen=True, eq=False)
class NeighborCache:
    """Graphs of one matrix under one metric, by neighbor count."""

    user_graph: KnnGraph | None = None  #: from ``graph=``; it bounds the neighbor count
    shared_graph: KnnGraph | None = None  #: searched for several fits; used where it suffices
    _graphs: dict[int, KnnGraph] = field(default_factory=dict, init=False)
    _connecting_k: dict[int, int] = field(default_factory=dict, init=False)

    def find_graph(self, X: Matrix, k: int, metric: Metric, exact: bool) -> KnnGraph:
        """Return the k-nearest-neighbor graph of ``X``, and search only if none is at hand."""
        if k not in self._graphs:
            graph, shared = self.user_graph, self.shared_graph
            if not graph and shared and shared.n_neighbors >= k and (shared.exact or not exact):
                graph = shared
            graph = graph or numerics.search_graph(X, k, metric, exact or "auto")
            self._graphs[k] = graph.nearest(k)
        return self._graphs[k]

    def find_connecting_k(self, X: Matrix, graph: KnnGraph) -> int:
        """Find the smallest k, from that of ``graph`` up, whose graph is connected."""
        k = graph.n_neighbors
        if k not in self._connecting_k:
            is_connected = graph.n_connected_components == 1
            self._connecting_k[k] = k if is_connected else numerics.smallest_connecting_k(X, graph)
        return self._connecting_k[k]
