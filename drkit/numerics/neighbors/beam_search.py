"""Beam search on an approximate kNN graph: a neighbor's neighbors are likely to be neighbors.

The cost per row of probing inverted lists grows with the data, while that of beam search hardly
does. Close rows search as a group, packed in one panel, so that each row fetched from memory is
measured against all of them.
"""

from functools import partial
from math import ceil

import numpy as np

from drkit.numerics.neighbors.intrinsics import (
    PANEL_BYTES,
    TILE_ROWS,
    compute_tile,
    count_trailing_zeros,
    insert_sorted,
    mask_lanes_within,
    prefetch_row,
)
from drkit.numerics.neighbors.ivf_index import IvfIndex, Probe, choose_batch_size
from drkit.numerics.neighbors.packing import NO_ROW, allocate_queues, pack_panels
from drkit.numerics.runtime.jit import jit_inline, jit_kernel
from drkit.numerics.runtime.threads import get_thread_count, run_blocks
from drkit.numerics.types import Array

# All constants are heuristics.
# The probe of the initial graph trades the time to build it against the beam width that it needs.
_INITIAL_PROBE = Probe(radius_factor=0.25, max_lists=64, uses_products=True)
# Edges per node: to its nearest nodes, itself included, and in total with the reverse edges. More
# edges raise both the recall and the cost of expanding a node.
_FORWARD_DEGREE = 16
_TOTAL_DEGREE = 24
# Nodes discovered before their distances update the queues. Fewer waste less work on nodes that
# drop out of the beam, but give the prefetch less to do.
_MAX_PENDING_NODES = 800
# Rows between a prefetch and its use, to hide the memory latency.
_PREFETCH_DISTANCE = 4 * TILE_ROWS

# Knuth's multiplicative hash: 2^32 over the golden ratio.
_HASH_FACTOR = np.uint32(0x9E3779B1)


class BeamSearch:
    """A graph over the points. Node i is the row ``order[i]``, which keeps close rows together."""

    def __init__(self, index: IvfIndex, distance_kind: int) -> None:
        _, d, self.group_size = index.panels.shape
        n, self.distance_kind = len(index.assignments), distance_kind
        self.order, self.node_of_row = np.empty((2, n), np.int32)
        self.points = np.empty((n, d), index.panels.dtype)
        self.edges = np.empty((n, _TOTAL_DEGREE), np.int32)
        forward_edges, row_order = self.edges[:, :_FORWARD_DEGREE], index.row_order

        def link_block(start: int, stop: int) -> None:
            rows = row_order[start:stop]
            points, lists = index.take_points(rows), index.assignments[rows]
            _, ids = index.probe_lists(
                points, lists, _FORWARD_DEGREE, distance_kind, _INITIAL_PROBE
            )
            # Sort each inverted list by the MinHash of the neighbors: equal hashes are close.
            by_hash = np.lexsort(((ids.astype(np.uint32) * _HASH_FACTOR).min(axis=1), lists))
            self.order[start:stop], self.points[start:stop] = rows[by_hash], points[by_hash]
            self.node_of_row[rows[by_hash]] = np.arange(start, stop)
            forward_edges[start:stop] = ids[by_hash]

        def relabel_block(start: int, stop: int) -> None:
            forward_edges[start:stop] = self.node_of_row.take(forward_edges[start:stop])

        run_blocks(link_block, n, choose_batch_size(n))
        run_blocks(relabel_block, n, choose_batch_size(n))
        _add_reverse_edges(self.edges)

    def traverse_graph(self, nodes: Array, k: int, width: int) -> tuple[Array, Array, int]:
        """Return the queues of the k nearest nodes found, and the mean number of nodes measured.

        The search ends when it has expanded the ``width`` nearest of each node. A queue that it
        could not fill ends in NO_ROW.
        """
        n, dtype, group_size = len(self.points), self.points.dtype, self.group_size
        groups = np.resize(nodes.astype(np.int32), (ceil(len(nodes) / group_size), group_size))
        reduced, ids = allocate_queues(groups.size, max(k, width), dtype)
        workspace = (
            np.empty(n + TILE_ROWS, np.int32),
            *np.zeros((2, n // 64 + 1), np.uint64),
            np.empty((1, TILE_ROWS, group_size), dtype),
            np.empty(group_size, dtype),
        )
        graph, queries = (self.points, self.edges), (groups, pack_panels(self.points, groups))
        measured_count = _expand_beams(
            graph, queries, self.distance_kind, max(k, width), width, reduced, ids, workspace
        )
        return reduced[: len(nodes), :k], ids[: len(nodes), :k], measured_count // len(groups)

    def refine_graph(self) -> None:
        """Replace the edges by the nearer ones that a search along them finds."""
        edges, degree = np.empty_like(self.edges), _FORWARD_DEGREE

        def fill_block(start: int, stop: int) -> None:
            nodes = np.arange(start, stop)
            edges[start:stop, :degree] = self.traverse_graph(nodes, degree, degree)[1]

        run_blocks(fill_block, len(edges), choose_batch_size(len(edges)))
        _add_reverse_edges(edges)
        self.edges = edges


def _add_reverse_edges(edges: Array) -> None:
    """Fill each node's remaining slots with the sources of non-mutual edges, or else itself."""
    # Each task reads all edges, so there is one per thread. The split does not change the result.
    run_blocks(
        partial(_fill_reverse_edges, edges), len(edges), ceil(len(edges) / get_thread_count())
    )


@jit_kernel
def _fill_reverse_edges(edges: Array, start: int, stop: int) -> None:
    for node in range(start, stop):
        for j in range(_FORWARD_DEGREE, _TOTAL_DEGREE):
            edges[node, j] = node
    for node in range(len(edges)):
        for j in range(_FORWARD_DEGREE):
            if not start <= edges[node, j] < stop:
                continue
            neighbor = np.uint64(edges[node, j])
            is_mutual, free_count = False, 0
            for i in range(_FORWARD_DEGREE):
                is_mutual |= edges[neighbor, i] == node
            for i in range(_FORWARD_DEGREE, _TOTAL_DEGREE):
                free_count += edges[neighbor, i] == edges[node, j]
            if free_count and not is_mutual:
                edges[neighbor, np.uint64(_TOTAL_DEGREE - free_count)] = node


@jit_kernel
def _expand_beams(
    graph: tuple[Array, Array],
    queries: tuple[Array, Array],
    distance_kind: int,
    queue_length: int,
    width: int,
    reduced: Array,
    ids: Array,
    workspace: tuple[Array, ...],
) -> int:
    """Fill the queues of each group of nodes, starting from the group itself.

    It alternates between measuring the newly visited nodes and expanding the nearest unexpanded
    ones, until none is left. The two sets of nodes are bitsets, so that they stay in the CPU cache.
    """
    (points, edges), (groups, panels) = graph, queries
    visited, is_visited, is_expanded, tiles, bounds = workspace
    group_size, total_count = PANEL_BYTES // tiles.itemsize, 0
    for group in range(len(groups)):
        visited_count = measured_count = 0
        for lane in range(group_size):
            bounds[lane] = np.inf
            visited[np.uint64(visited_count)] = groups[group, lane]
            visited_count += _add_to_bitset(is_visited, groups[group, lane])
        while measured_count < visited_count:
            for padding in range(TILE_ROWS):
                visited[np.uint64(visited_count + padding)] = 0
            for start in range(measured_count, visited_count, TILE_ROWS):
                if start + _PREFETCH_DISTANCE < visited_count:
                    for r in range(TILE_ROWS):
                        prefetch_row(points, visited[np.uint64(start + _PREFETCH_DISTANCE + r)])
                compute_tile(points, visited, start, panels, group, distance_kind, tiles, 0)
                remaining_count = visited_count - start
                for r in range(TILE_ROWS if remaining_count > TILE_ROWS else remaining_count):
                    node, hits = visited[np.uint64(start + r)], mask_lanes_within(tiles, r, bounds)
                    if hits:
                        prefetch_row(edges, node)
                    while hits:
                        lane = count_trailing_zeros(hits)
                        hits &= hits - 1
                        query = np.uint64(group * group_size) + lane
                        insert_sorted(reduced, ids, query, tiles[0, r, lane], node)
                        bounds[lane] = reduced[query, np.uint64(queue_length - 1)]
            rank, measured_count = 0, visited_count
            while rank < width and visited_count - measured_count < _MAX_PENDING_NODES:
                for lane in range(group_size):
                    source = ids[np.uint64(group * group_size + lane), np.uint64(rank)]
                    if source != NO_ROW and _add_to_bitset(is_expanded, source):
                        for j in range(_TOTAL_DEGREE):
                            visited[np.uint64(visited_count)] = target = edges[np.uint64(source), j]
                            visited_count += _add_to_bitset(is_visited, target)
                rank += 1
        total_count += visited_count
        for i in range(visited_count):
            word = np.uint64(visited[i] >> 6)
            is_visited[word] = is_expanded[word] = 0
    return total_count


@jit_inline
def _add_to_bitset(bitset: Array, node: int) -> bool:
    """Add a node to a set, and return whether it was absent."""
    word, bit = np.uint64(node >> 6), np.uint64(1 << (node & 63))
    previous = bitset[word]
    bitset[word] = previous | bit
    return bool(previous & bit == 0)
