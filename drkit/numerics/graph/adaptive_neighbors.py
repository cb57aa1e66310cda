"""Adaptive neighborhood sizes, by the contraction rule of Wang, Zhang and Zha (2004)."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from drkit.numerics.graph.local_gram import center_grams, map_neighborhoods
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.types import Array, Matrix, Sparse

# The lowest threshold on the residual ratio. Heuristic: without it, noise-free data would contract
# every neighborhood to the minimum size.
_MIN_RATIO_THRESHOLD = 0.15


def compute_adaptive_counts(
    X: Matrix, graph: KnnGraph, dimension: int, min_count: int = 1
) -> Array:
    """Compute for each row the largest number of neighbors that a tangent space fits well.

    A neighborhood's residual ratio is its norm outside its best-fitting affine subspace, over its
    norm within it. Each row drops its farthest neighbors until the ratio is below a threshold, or
    else keeps the size of lowest ratio. The threshold is twice the median ratio of the smallest
    neighborhoods, and at least 0.15.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
        The rows, or their distance matrix if the graph's metric is ``"precomputed"``.
    graph : KnnGraph
    dimension : int
        The dimension of the subspaces.
    min_count : int, default=1
        The minimum count. ``dimension + 3`` is used if that is larger.

    Returns
    -------
    ndarray of int of shape (n_samples,)
        Counts that split no connected component, so ``graph.piece_of_row`` stays valid.
    """
    n, k = graph.indices.shape
    sizes = np.arange(min(k, max(min_count, dimension + 3)), k + 1)
    if len(sizes) == 1:
        return np.full(n, k)

    def compute_ratios(grams: Array, rows: slice) -> Array:
        return np.column_stack([_compute_ratio(grams[:, :m, :m], dimension) for m in sizes])

    ratios = map_neighborhoods(X, graph, compute_ratios)
    is_flat = ratios <= max(_MIN_RATIO_THRESHOLD, 2 * float(np.median(ratios[:, 0])))
    largest_flat = len(sizes) - 1 - is_flat[:, ::-1].argmax(axis=1)
    counts = sizes[np.where(is_flat.any(axis=1), largest_flat, ratios.argmin(axis=1))]
    return _restore_connectivity(graph, counts)


def build_truncated_adjacency(
    graph: KnnGraph, counts: Array, weights: Array | None = None
) -> Sparse:
    """Build the directed adjacency matrix of each row's nearest ``counts[i]`` neighbors.

    Parameters
    ----------
    graph : KnnGraph
    counts : ndarray of int of shape (n_samples,)
    weights : ndarray of shape (n_samples, n_neighbors), optional
        The edge weights; the distances by default.

    Returns
    -------
    csr_array of shape (n_samples, n_samples)
    """
    n, k = graph.indices.shape
    keep_mask = np.arange(k) < counts[:, None]
    values = graph.distances if weights is None else weights
    indptr = np.cumulative_sum(counts, dtype=np.int64, include_initial=True)
    indptr = indptr.astype(sparse.get_index_dtype(maxval=indptr[-1]))
    return sparse.csr_array((values[keep_mask], graph.indices[keep_mask], indptr), shape=(n, n))


def _compute_ratio(grams: Array, dimension: int) -> Array:
    """Compute each neighborhood's residual ratio."""
    values = np.maximum(np.linalg.eigvalsh(center_grams(grams)), 0)
    tangent, normal = values[:, -dimension:].sum(axis=1), values[:, :-dimension].sum(axis=1)
    return np.asarray(np.sqrt(normal / np.where(tangent > 0, tangent, 1)))


def _restore_connectivity(graph: KnnGraph, counts: Array) -> Array:
    """Raise the counts just enough to contain a spanning forest of the full graph."""
    # A kept edge costs 1, and a dropped edge 1 more for each neighbor that returns with it.
    costs = 1.0 + np.maximum(np.arange(1, graph.n_neighbors + 1) - counts[:, None], 0)
    forest = sparse.coo_array(minimum_spanning_tree(graph.to_sparse(costs)))
    increments = np.zeros_like(counts)
    np.maximum.at(increments, forest.row, forest.data.astype(counts.dtype) - 1)
    return counts + increments
