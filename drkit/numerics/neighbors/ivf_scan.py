"""The inner loop of the dense search: the queries of one inverted list scan the lists around it."""

from typing import NamedTuple

import numpy as np

from drkit.numerics.neighbors.intrinsics import (
    INNER_PRODUCT,
    PANEL_BYTES,
    SQUARED_EUCLIDEAN,
    TILE_ROWS,
    compute_tile,
    count_trailing_zeros,
    expand_products,
    insert_sorted,
    mask_lanes_within,
)
from drkit.numerics.neighbors.packing import allocate_queues, pack_panels
from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.types import Array

# Panels that all queries scan before the next ones. A heuristic that keeps them in the CPU cache.
_CHUNK_PANELS = 16


class Route(NamedTuple):
    """The inverted lists that each group of consecutive queries may visit."""

    group_starts: Array
    #: groups x (ranks + TILE_ROWS of padding): the group's own list, then the others by separation
    lists: Array
    separations: Array  #: groups x ranks: the distances from the group's centroid to theirs
    centroids: Array
    list_starts: Array  #: the first panel of each list


def scan_route(
    queries: Array,
    route: Route,
    panels: Array,
    panel_ids: Array,
    k: int,
    distance_kind: int,
    radius_factor: float,
    norms: tuple[Array, Array] | None = None,
) -> tuple[Array, Array]:
    """Return the queues of the k nearest rows that each query finds on its route.

    With the squared ``norms`` of the queries and of the panels' lanes, the squared Euclidean
    distances come from inner products.
    """
    (m, d), dtype, lane_count = queries.shape, queries.dtype, panels.shape[2]
    reduced, ids = allocate_queues(m, k, dtype)
    packed_queries = queries, pack_panels(queries) if route.centroids.size else panels
    # The tolerance bounds the relative rounding error of a sum of d squares.
    tolerance = dtype.type(8 * (d + 4) * np.finfo(dtype).eps)
    options = k, distance_kind, dtype.type(radius_factor), tolerance
    tiles = np.empty((m // lane_count + 2, TILE_ROWS, lane_count), dtype)
    workspace = np.zeros(m + TILE_ROWS, np.int32), tiles, np.empty(m, dtype)
    rows = panels, panel_ids, *(norms or (np.empty(0, dtype), np.empty((0, 0), dtype)))
    _fill_queues(packed_queries, (*route,), rows, options, reduced, ids, workspace)
    return reduced[:, :k], ids[:, :k]


@jit_kernel
def _fill_queues(
    packed_queries: tuple[Array, Array],
    route: tuple[Array, ...],
    rows: tuple[Array, ...],
    options: tuple[int, int, float, float],
    reduced: Array,
    ids: Array,
    workspace: tuple[Array, Array, Array],
) -> None:
    """Fill the queues of each group of queries from the lists on its route.

    The rows of the list with centroid c lie beyond the plane that bisects c and the query's own
    centroid h, at least (|q - c|^2 - |q - h|^2) / (2 |c - h|) from the query q. A query visits the
    list if that is within ``radius_factor`` times its current k-th distance, which is exact for 1.
    tiles[0] holds the distances to rows, and the other tiles those to centroids.
    """
    queries, query_panels = packed_queries
    group_starts, lists, separations, centroids, list_starts = route
    k, distance_kind, radius_factor, tolerance = options
    active, tiles, to_own_centroid = workspace
    panels, panel_ids, query_norms, panel_norms = rows
    tile_kind = INNER_PRODUCT if len(query_norms) else distance_kind
    lane_count, last = PANEL_BYTES // tiles.itemsize, np.uint64(k - 1)
    for group in range(len(lists)):
        start, stop = group_starts[group], group_starts[group + 1]
        rank, in_range = 0, True
        while in_range and rank < separations.shape[1]:
            slot, separation = rank % TILE_ROWS, separations[group, rank]
            if slot == 0:  # Measure the group against the next TILE_ROWS centroids.
                offset = group * lists.shape[1] + rank
                for p in range(start // lane_count, (stop - 1) // lane_count + 1):
                    compute_tile(
                        centroids, lists, offset, query_panels, p, SQUARED_EUCLIDEAN, tiles, p + 1
                    )
            list_id = lists[group, rank]
            for chunk_start in range(list_starts[list_id], list_starts[list_id + 1], _CHUNK_PANELS):
                # Select the queries that must scan this chunk.
                active_count, in_range = 0, False
                for q in range(np.uint64(start), np.uint64(stop)):
                    tile, lane = np.uint64(q // lane_count + 1), np.uint64(q % lane_count)
                    to_centroid = tiles[tile, slot, lane]
                    if rank == 0:
                        to_own_centroid[q] = to_centroid
                    bound = reduced[q, last]
                    kth_distance = np.sqrt(bound) if distance_kind == SQUARED_EUCLIDEAN else bound
                    radius = radius_factor * kth_distance
                    margin = to_centroid - tolerance * to_centroid - to_own_centroid[q]
                    is_near = margin <= radius * (2 * separation + tolerance * radius)
                    # Ids ascend within a list, so a queue full of earlier duplicates is final.
                    can_improve = (bound > 0) | (ids[q, last] > panel_ids[chunk_start, 0])
                    active[np.uint64(active_count)] = q
                    active_count += (is_near | (bound == np.inf)) & can_improve
                    # No list with a separation above 2 (|q - h| + radius) can be near.
                    max_squared_separation = 9 * (to_own_centroid[q] + radius * radius)
                    in_range |= separation * separation <= max_squared_separation
                chunk_stop, list_stop = chunk_start + _CHUNK_PANELS, list_starts[list_id + 1]
                chunk_stop = chunk_stop if chunk_stop < list_stop else list_stop
                for offset in range(0, active_count, TILE_ROWS):
                    remaining_count = active_count - offset
                    row_count = TILE_ROWS if remaining_count > TILE_ROWS else remaining_count
                    for panel in range(np.uint64(chunk_start), np.uint64(chunk_stop)):
                        compute_tile(queries, active, offset, panels, panel, tile_kind, tiles, 0)
                        for r in range(row_count):
                            query = np.uint64(active[np.uint64(offset + r)])
                            if tile_kind == INNER_PRODUCT:
                                expand_products(tiles, r, query_norms[query], panel_norms, panel)
                            hits = mask_lanes_within(tiles, r, reduced[query, last])
                            while hits:
                                lane = count_trailing_zeros(hits)
                                hits &= hits - 1
                                row_id = panel_ids[panel, lane]
                                insert_sorted(reduced, ids, query, tiles[0, r, lane], row_id)
            rank += 1
