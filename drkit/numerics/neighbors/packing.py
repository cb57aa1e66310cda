"""The memory layout of the search: rows packed in panels, and the queues of the queries."""

from math import ceil

import numpy as np

from drkit.numerics.neighbors.intrinsics import PANEL_BYTES, QUEUE_STEP, TILE_ROWS, compute_tile
from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array

#: The id of an empty slot. It sorts after every row.
NO_ROW = np.iinfo(np.int32).max
# Matrix entries per task. A heuristic that outweighs the dispatch.
_BLOCK_ENTRIES = 2**18


def allocate_queues(query_count: int, min_length: int, dtype: np.dtype) -> tuple[Array, Array]:
    """Return the distances and ids of empty queues."""
    shape = query_count, ceil(min_length / QUEUE_STEP) * QUEUE_STEP
    return np.full(shape, np.inf, dtype), np.full(shape, NO_ROW, np.int32)


def pack_panels(points: Array, ids: Array | None = None) -> Array:
    """Pack points[ids], or all points, as panels x columns x lanes. NO_ROW lies at infinity."""
    lane_count, d = PANEL_BYTES // points.itemsize, points.shape[1]
    panel_ids = build_panel_ids(len(points), lane_count) if ids is None else ids
    # Align the panels: a vector that straddles two cache lines takes two loads.
    buffer = np.empty(panel_ids.size * d + lane_count, points.dtype)
    offset = -buffer.ctypes.data % PANEL_BYTES // points.itemsize
    panels = buffer[offset : offset + panel_ids.size * d].reshape(-1, d, lane_count)

    def fill_block(start: int, stop: int) -> None:
        rows = points.take(panel_ids[start:stop], axis=0, mode="clip")
        rows[panel_ids[start:stop] == NO_ROW] = np.inf
        panels[start:stop] = rows.transpose(0, 2, 1)

    run_blocks(fill_block, len(panel_ids), _BLOCK_ENTRIES // (d * lane_count))
    return panels


def build_panel_ids(row_count: int, lane_count: int) -> Array:
    """Return consecutive ids as panels x lanes, padded with NO_ROW."""
    ids = np.arange(ceil(row_count / lane_count) * lane_count, dtype=np.int32)
    ids[row_count:] = NO_ROW
    return ids.reshape(-1, lane_count)


def compute_all_pairs(queries: Array, panels: Array, row_count: int, distance_kind: int) -> Array:
    """Compute the reduced distance, or inner product, of every query and every packed row."""
    tile_count, lane_count = ceil(len(queries) / TILE_ROWS), panels.shape[2]
    indices = np.minimum(np.arange(tile_count * TILE_ROWS, dtype=np.int32), len(queries) - 1)
    tiles = np.empty((tile_count, len(panels), TILE_ROWS, lane_count), panels.dtype)
    _fill_tiles(queries, indices, panels, distance_kind, tiles)
    return tiles.swapaxes(1, 2).reshape(len(indices), -1)[: len(queries), :row_count]


@jit_kernel
def _fill_tiles(queries: Array, indices: Array, panels: Array, kind: int, tiles: Array) -> None:
    for panel in range(len(panels)):
        for i in range(len(tiles)):
            tile = i * len(panels) + panel
            compute_tile(queries, indices, i * TILE_ROWS, panels, panel, kind, tiles, tile)
