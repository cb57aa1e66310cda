"""Nearest neighbors: the kNN graph, queries for new rows, and the graph's connectivity.

docs/algorithms-neighbors.md describes the algorithm. The modules share three terms:

reduced distance
    The sum over columns of (a - b)^2 or of abs(a - b), which orders pairs as the metric does.
inverted list
    The rows of one k-means cluster, stored together.
queue
    A query's nearest rows so far, as two sorted arrays of fixed length: distances and ids.
"""

from drkit.numerics.neighbors.bridging import bridges
from drkit.numerics.neighbors.connecting_k import smallest_connecting_k
from drkit.numerics.neighbors.index import NeighborIndex, search_graph

__all__ = ["NeighborIndex", "bridges", "search_graph", "smallest_connecting_k"]
