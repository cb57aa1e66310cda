"""The sum of a directed graph and its transpose, on all threads and without temporary copies."""

import math
import threading

import numpy as np
from scipy.sparse import csr_array

from drkit.numerics import Array, KernelCall, Sparse, jit_kernel, run_kernels
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS

_MIN_EDGE_WEIGHT = 1e-12  # Far below float32 round-off in a row sum of about 1.
# Shards of rows are transposed in parallel. Each needs a counter of four bytes for every row.
_MAX_SHARD_COUNT, _MIN_SHARD_ROWS = 16, 512
_COUNTER_BLOCK_ROWS = 2048


class DirectedGraph:
    """Collects blocks of rows from any thread, in any order."""

    def __init__(self, row_count: int, max_edge_count: int) -> None:
        # The operating system allocates only the pages that edges are stored in.
        self.targets = np.empty(max_edge_count, np.int32)
        self.weights = np.empty(max_edge_count, np.float32)
        self.starts, self.stops = np.empty((2, row_count), np.int64)
        self.edge_count, self.lock = 0, threading.Lock()

    def add_rows(self, first_row: int, targets: Array, weights: Array) -> None:
        """Store the edges of shape (row_count, k), without those of negligible weight."""
        edge_count = np.count_nonzero(weights > np.float32(_MIN_EDGE_WEIGHT))
        with self.lock:
            first_edge = self.edge_count
            self.edge_count += int(edge_count)
        graph = (self.starts, self.stops, self.targets, self.weights)
        _store_rows(targets.astype(np.int32, copy=False), weights, first_row, first_edge, graph)

    def add_transpose(self, fuzzy_union: bool = False) -> Sparse:
        """Return W + W.T, or with ``fuzzy_union`` W + W.T - W * W.T. This consumes the graph.

        The columns of a row are not sorted. An edge that was added twice may be stored twice.
        """
        n, outgoing = len(self.starts), (self.starts, self.stops, self.targets, self.weights)
        del self.targets, self.weights
        shard_rows = max(_MIN_SHARD_ROWS, math.ceil(n / _MAX_SHARD_COUNT))
        cursors = np.zeros((math.ceil(n / shard_rows), n), np.int32)
        indptr = np.zeros(n + 1, np.int64)
        incoming = (indptr, np.empty(self.edge_count, np.int32), np.empty(self.edge_count, "f4"))
        transpose = (_transpose_shard, outgoing, incoming, cursors, shard_rows)
        run_kernels([KernelCall(*transpose, False)], n, shard_rows)
        run_kernels([KernelCall(_accumulate_counts, cursors, indptr)], n, _COUNTER_BLOCK_ROWS)
        np.cumsum(indptr, out=indptr)
        run_kernels([KernelCall(*transpose, True)], n, shard_rows)
        del transpose, cursors

        offsets = np.zeros(n + 1, np.int64)
        merge = KernelCall(_merge_mutual_edges, outgoing, incoming, fuzzy_union, offsets)
        run_kernels([merge], n, BLOCK_ROWS)
        np.cumsum(offsets, out=offsets)
        # Freeing each pair of arrays after its copy lowers the peak memory by a fifth.
        ranges = (self.starts, self.stops, indptr, offsets)
        pending = list(zip(outgoing[2:], incoming[1:], strict=True))
        del merge, outgoing, incoming
        data = _concatenate_values(ranges, *pending.pop())
        return build_csr(offsets, _concatenate_values(ranges, *pending.pop()), data)


def _concatenate_values(ranges: tuple[Array, ...], outgoing: Array, incoming: Array) -> Array:
    """Join the 32-bit values of each row's incoming and outgoing edges."""
    result = np.empty(ranges[-1][-1], incoming.dtype)
    arrays = (values.view(np.int32) for values in (outgoing, incoming, result))
    run_kernels([KernelCall(_concatenate_rows, ranges, *arrays)], len(ranges[0]), BLOCK_ROWS)
    return result


def build_csr(indptr: Array, indices: Array, data: Array) -> Sparse:
    """Build a square matrix that keeps the int32 ``indices``, unless they are too many."""
    if indptr[-1] <= np.iinfo(np.int32).max:
        indptr = indptr.astype(np.int32)
    return csr_array((data, indices, indptr), 2 * (len(indptr) - 1,))


@jit_kernel
def _store_rows(
    targets: Array, weights: Array, first_row: int, edge: int, graph: tuple[Array, ...]
) -> None:
    starts, stops, stored_targets, stored_weights = graph
    for row in range(len(targets)):
        starts[first_row + row] = edge
        for column in range(targets.shape[1]):
            if weights[row, column] > np.float32(_MIN_EDGE_WEIGHT):
                stored_targets[edge], stored_weights[edge] = (
                    targets[row, column],
                    weights[row, column],
                )
                edge += 1
        stops[first_row + row] = edge


@jit_kernel
def _transpose_shard(
    outgoing: tuple[Array, ...],
    incoming: tuple[Array, ...],
    cursors: Array,
    shard_rows: int,
    is_counted: bool,
    start: int,
    stop: int,
) -> None:
    """Count the shard's edges to each row, or copy them, which sorts a row's edges by source."""
    starts, stops, targets, weights = outgoing
    indptr, sources, incoming_weights = incoming
    counts = cursors[start // shard_rows]
    for row in range(start, stop):
        for edge in range(starts[row], stops[row]):
            target = np.uint32(targets[edge])
            if is_counted:
                slot = indptr[target] + counts[target]
                sources[slot], incoming_weights[slot] = row, weights[edge]
            counts[target] += 1


@jit_kernel
def _accumulate_counts(cursors: Array, indptr: Array, start: int, stop: int) -> None:
    """Replace each shard's count with the sum of the earlier ones, and store the totals."""
    totals = indptr[start + 1 : stop + 1]
    for shard in range(len(cursors)):
        counts = cursors[shard, start:stop]
        for row in range(stop - start):
            counts[row], totals[row] = totals[row], totals[row] + counts[row]


@jit_kernel
def _merge_mutual_edges(
    outgoing: tuple[Array, ...],
    incoming: tuple[Array, ...],
    fuzzy_union: bool,
    degrees: Array,
    start: int,
    stop: int,
) -> None:
    """Move the weight of each outgoing edge that has a reverse edge to that one."""
    starts, stops, targets, weights = outgoing
    indptr, sources, incoming_weights = incoming
    for row in range(start, stop):
        kept, incoming_count = starts[row], indptr[row + 1] - indptr[row]
        for edge in range(starts[row], stops[row]):
            target, weight, slot, count = targets[edge], weights[edge], indptr[row], incoming_count
            while count > 1:  # A binary search without a branch that depends on the data.
                slot += (count >> 1) * (sources[np.uint64(slot + (count >> 1))] <= target)
                count -= count >> 1
            if count and sources[slot] == target:
                reverse = np.float64(incoming_weights[slot])
                incoming_weights[slot] = reverse + weight - fuzzy_union * reverse * weight
            else:
                targets[kept], weights[kept] = target, weight
                kept += 1
        stops[row] = kept
        degrees[row + 1] = incoming_count + kept - starts[row]


@jit_kernel
def _concatenate_rows(
    ranges: tuple[Array, ...],
    outgoing: Array,
    incoming: Array,
    result: Array,
    start: int,
    stop: int,
) -> None:
    starts, stops, indptr, offsets = ranges
    slot = offsets[start]
    for row in range(start, stop):
        for edge in range(indptr[row], indptr[row + 1]):
            result[slot] = incoming[edge]
            slot += 1
        for edge in range(starts[row], stops[row]):
            result[slot] = outgoing[edge]
            slot += 1
