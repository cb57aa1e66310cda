"""Shortest paths in a neighbor graph, from many sources at once.

Dijkstra's algorithm serves one source at a time. Here each row stores its distances to a batch of
sources contiguously, so that one vector instruction relaxes an edge for eight of them, and the rows
are swept until nothing changes (Bellman-Ford). Sweeping toward and away from a few distant roots in
turn, as in Zhao's fast sweeping, propagates a front across the graph in a single pass.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from scipy.sparse import csgraph, csr_array

from drkit.numerics.graph.sparse_blocks import symmetrize_graph
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.neighbors.bridging import bridges
from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.runtime.llvm_builder import Emitter
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Matrix, Sparse

# Sources per batch. Heuristic: more sources amortize each edge, and need more cache.
_BATCH_SIZE = 64
# Roots of the sweep orders. Heuristic: each adds two sweep directions for one Dijkstra search.
_ROOT_COUNT = 3


def build_bridged_graph(X: Matrix, graph: KnnGraph, counts: Array | None = None) -> Sparse:
    """Build the symmetric matrix of edge lengths, with the shortest edges that connect the graph.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
        The rows, or their distance matrix if the graph's metric is ``"precomputed"``.
    graph : KnnGraph
    counts : ndarray of int of shape (n_samples,), optional
        The number of neighbors of each row; all by default. It must split no connected component.

    Returns
    -------
    csr_array of shape (n_samples, n_samples)
        In the dtype of ``X``.
    """
    n, k = graph.indices.shape
    counts = np.full(n, k) if counts is None else counts
    keep_mask = np.arange(k) < counts[:, None]
    rows = np.repeat(np.arange(n, dtype=np.int32), counts)
    columns, lengths = graph.indices[keep_mask], graph.distances[keep_mask]
    if graph.n_connected_components > 1:
        pairs = zip((rows, columns, lengths), bridges(X, graph), strict=True)
        rows, columns, lengths = (np.concatenate(pair) for pair in pairs)
    # A sparse matrix would drop an edge of length 0.
    lengths = np.maximum(lengths.astype(X.dtype), np.finfo(X.dtype).tiny)
    directed = csr_array((lengths, (rows, columns)), shape=(n, n))
    return symmetrize_graph(directed, csr_array.maximum)


def compute_shortest_paths(edges: Sparse, sources: Array | None = None) -> Array:
    """Compute shortest-path distances in an undirected graph.

    Parameters
    ----------
    edges : csr_array of shape (n_samples, n_samples)
        Symmetric edge lengths.
    sources : ndarray of int of shape (n_sources,), optional
        All rows by default.

    Returns
    -------
    ndarray of shape (n_samples, n_sources)
        In the dtype of ``edges``; infinite where there is no path.
    """
    n = edges.shape[0]
    # Reorder the rows so that neighbors are close in memory.
    order = csgraph.reverse_cuthill_mckee(edges, symmetric_mode=True)
    sources = np.argsort(order) if sources is None else np.argsort(order)[sources]
    edges = edges[order][:, order]
    indptr, indices = edges.indptr.astype(np.uint64), edges.indices.astype(np.uint32)
    sweep_orders = _compute_sweep_orders(edges)
    result = np.empty((n, len(sources)), edges.dtype)

    def fill_batch(start: int, stop: int) -> None:
        paths = np.full((n, _BATCH_SIZE), np.inf, edges.dtype)
        paths[sources[start:stop], np.arange(stop - start)] = 0
        changed_at = np.full(n, -1)
        changed_at[sources[start:stop]] = 0
        _run_bellman_ford(indptr, indices, edges.data, sweep_orders, paths, changed_at)
        result[order, start:stop] = paths[:, : stop - start]

    run_blocks(fill_batch, len(sources), _BATCH_SIZE)
    return result


def _compute_sweep_orders(edges: Sparse) -> Array:
    """Sort the rows by ascending and by descending distance from each of a few distant roots."""
    orders = []
    # SciPy would convert float32 lengths for each search, which takes as long as the search.
    edges = csr_array((edges.data.astype(np.float64), edges.indices, edges.indptr), edges.shape)
    # The first root is row 0, which the reverse Cuthill-McKee order takes from the periphery.
    root_distances = np.full(edges.shape[0], np.inf)
    for _ in range(_ROOT_COUNT):
        distances = csgraph.dijkstra(edges, indices=root_distances.argmax())
        root_distances = np.minimum(root_distances, distances)
        ascending = np.argsort(distances)
        orders += [ascending, ascending[::-1]]
    return np.array(orders, np.uint32)


@intrinsic  # type: ignore[untyped-decorator]
def _relax_edge(_: Any, paths: Any, row: Any, neighbor: Any, length: Any) -> Any:
    """Set ``paths[row] = min(paths[row], paths[neighbor] + length)``; return whether it changed.

    It is written in vector instructions, because the compiler leaves a loop over one array scalar.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = Emitter(context, builder, signature, arguments)
        paths, row, neighbor, length = emit.arguments
        pointer = emit.offset_pointer(paths.data, row, _BATCH_SIZE)
        current = emit.load(pointer, _BATCH_SIZE)
        neighbor_paths = emit.load(
            emit.offset_pointer(paths.data, neighbor, _BATCH_SIZE), _BATCH_SIZE
        )
        candidate = builder.fadd(neighbor_paths, emit.broadcast_scalar(length, _BATCH_SIZE))
        is_shorter = builder.fcmp_ordered("<", candidate, current)
        emit.store(builder.select(is_shorter, candidate, current), pointer)
        mask_type = ir.IntType(_BATCH_SIZE)
        return builder.icmp_unsigned("!=", builder.bitcast(is_shorter, mask_type), mask_type(0))

    return types.boolean(paths, types.intp, types.intp, paths.dtype), generate_code


@jit_kernel
def _run_bellman_ford(
    indptr: Array, indices: Array, lengths: Array, orders: Array, paths: Array, changed_at: Array
) -> None:
    """Relax the edges of every row, until no row changes.

    Timestamps skip each edge whose other end has not changed since the row's last visit.
    """
    visited_at = np.zeros_like(changed_at)
    clock, sweep, any_changed = 0, 0, True
    while any_changed:
        any_changed = False
        for row in orders[sweep % len(orders)]:
            clock += 1
            last_visit, row_changed = visited_at[row], False
            for edge in range(indptr[row], indptr[row + 1]):
                if changed_at[indices[edge]] >= last_visit:
                    row_changed |= _relax_edge(paths, row, indices[edge], lengths[edge])
            visited_at[row] = clock
            if row_changed:
                changed_at[row], any_changed = clock, True
        sweep += 1
