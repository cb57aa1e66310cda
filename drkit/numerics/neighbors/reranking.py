"""Finish the queues of candidates: recompute their distances from the data, and sort them."""

from collections.abc import Callable

import numpy as np

from drkit.numerics.neighbors.intrinsics import prefetch_row
from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.types import Array

#: Receives the indices of some queries, and the distances and ids of their neighbors.
type BatchCallback = Callable[[Array, Array, Array], None]

# Rows between a prefetch and its use. A heuristic that hides the memory latency.
_PREFETCH_DISTANCE = 6
# Above this sum, the squares that underflow in float32 are negligible.
_MIN_FLOAT32_SUM = 1e-25


def make_read_only_view(array: Array) -> Array:
    """Return a read-only view, so that a kernel compiles once for writable and read-only input."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def recompute_reduced(
    queries: Array,
    batch: Array,
    rows: Array,
    ids: Array,
    scale: float,
    is_manhattan: bool,
    allow_float32: bool = False,
) -> Array:
    """Compute in float64 the scaled, reduced distance from queries[batch[i]] to rows[ids[i, j]].

    With ``allow_float32``, squares of float32 rows are summed in float32 where its range suffices.
    """
    reduced, ids = np.empty(ids.shape), ids.astype(np.uint32, order="C")
    queries, rows = make_read_only_view(queries), make_read_only_view(rows)
    _sum_differences(queries, batch, rows, ids, scale, is_manhattan, allow_float32, reduced)
    return reduced


def sort_queues(distances: Array, ids: Array) -> None:
    """Sort each row by distance and then by id, in place. Rows already in order cost little."""
    sorted_distances, sorted_ids = distances.astype(np.float64, "C"), ids.astype(np.int32, "C")
    _sort_by_insertion(sorted_distances, sorted_ids)
    distances[:], ids[:] = sorted_distances, sorted_ids


def drop_self_matches(distances: Array, ids: Array, query_ids: Array) -> tuple[Array, Array]:
    """Drop each query from its own queue or, where duplicates displaced it, the last entry."""
    rows = np.flatnonzero(ids[:, 0] != query_ids)
    if len(rows):
        keep_mask = ids[rows] != query_ids[rows, None]
        keep_mask[keep_mask.all(axis=1), -1] = False
        for array in distances, ids:
            array[rows, 1:] = array[rows][keep_mask].reshape(len(rows), -1)
    return distances[:, 1:], ids[:, 1:]


@jit_kernel
def _sort_by_insertion(distances: Array, ids: Array) -> None:
    for i in range(len(ids)):
        for j in range(1, ids.shape[1]):
            key, row, slot = distances[i, j], ids[i, j], j
            while slot > 0:
                previous_key, previous_row = distances[i, slot - 1], ids[i, slot - 1]
                if previous_key < key or (previous_key == key and previous_row <= row):
                    break
                distances[i, slot], ids[i, slot] = previous_key, previous_row
                slot -= 1
            distances[i, slot], ids[i, slot] = key, row


@jit_kernel
def _sum_differences(
    queries: Array,
    batch: Array,
    rows: Array,
    ids: Array,
    scale: float,
    is_manhattan: bool,
    allow_float32: bool,
    reduced: Array,
) -> None:
    for i in range(len(ids)):
        query = np.uint64(batch[i])
        for j in range(ids.shape[1]):
            prefetch_index = i * ids.shape[1] + j + _PREFETCH_DISTANCE
            if prefetch_index < ids.size:
                prefetch_row(rows, ids.flat[prefetch_index])
            row, total = ids[i, j], 0.0
            if allow_float32:
                native_total = np.float32(0)  # It becomes float64 if the rows are.
                for column in range(rows.shape[1]):
                    native_total += (queries[query, column] - rows[row, column]) ** 2
                if _MIN_FLOAT32_SUM < native_total < np.inf:
                    reduced[i, j] = scale * native_total * scale
                    continue
            if is_manhattan:
                for column in range(rows.shape[1]):
                    total += scale * abs(queries[query, column] - rows[row, column])
            else:
                for column in range(rows.shape[1]):
                    difference = scale * (queries[query, column] - rows[row, column])
                    total += difference * difference
            reduced[i, j] = total
