"""The one kernel of the direct metrics: blocks of source rows against panels of target rows.

A panel holds some targets side by side, column after column, so that one vector instruction folds
a column of a source into all their totals. Every lane adds its columns in the same order, so a
pair's distance does not depend on the rows computed with it. Under Bray-Curtis and Jaccard
distances the term is min(a, b), for which only the source's nonzero columns need a visit.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from drkit.numerics.runtime.jit import jit_inline, jit_kernel
from drkit.numerics.runtime.llvm_builder import INT64, Emitter
from drkit.numerics.types import Array

#: The base metrics of the kernel, in the order of their codes.
KERNEL_METRICS = ("braycurtis", "jaccard", "chebyshev", "hamming", "gower")
_BRAY_CURTIS, _JACCARD, _CHEBYSHEV, _HAMMING, _GOWER = range(len(KERNEL_METRICS))
#: Targets per panel. Four AVX2 registers of float32 totals hide the latency of an addition.
LANE_COUNT = 32
# An instruction without a flag would get numba's, which allow reordering a sum.
_IN_ORDER = ["nsz"]


@intrinsic  # type: ignore[untyped-decorator]
def _add_in_order(_: Any, total: Any, term: Any) -> Any:
    """Add as `_fold_panel` does, so that the overlap of equal rows is exactly their sum."""
    return total(total, total), lambda _, builder, __, pair: builder.fadd(*pair, flags=_IN_ORDER)


@intrinsic  # type: ignore[untyped-decorator]
def _fold_panel(
    _: Any, code: Any, columns: Any, values: Any, start: Any, stop: Any, panel: Any, out: Any
) -> Any:
    """Fold the entries from start to stop into out[0], and count Gower's columns in out[1]."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit = Emitter(context, builder, signature, arguments)
        code, columns, values, start, stop, panel, out = emit.arguments
        vector_type = ir.VectorType(panel.data.type.pointee, LANE_COUNT)
        zero, one = vector_type(None), vector_type([1.0] * LANE_COUNT)
        total, count = (cgutils.alloca_once_value(builder, zero) for _ in range(2))

        def select_lanes(comparison: str, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, a, b), if_true, if_false)

        def add_term(pointer: Any, term: Any) -> None:
            builder.store(builder.fadd(builder.load(pointer), term, flags=_IN_ORDER), pointer)

        def fold_column(kind: int, a: Any, b: Any) -> None:
            difference = emit.call("fabs", builder.fsub(a, b))
            if kind == _CHEBYSHEV:
                largest = builder.load(total)
                builder.store(select_lanes(">", difference, largest, difference, largest), total)
            elif kind == _HAMMING:
                add_term(total, select_lanes("==", a, b, zero, one))
            elif kind == _GOWER:
                term = select_lanes("<", difference, one, difference, one)
                add_term(total, select_lanes("ord", a, b, term, zero))
                add_term(count, select_lanes("ord", a, b, one, zero))
            else:
                add_term(total, select_lanes("<", a, b, a, b))

        for kind in range(len(KERNEL_METRICS)):
            with (
                builder.if_then(builder.icmp_signed("==", code, INT64(kind))),
                cgutils.for_range(builder, stop, start) as loop,
            ):
                column = builder.load(emit.offset_pointer(columns.data, loop.index))
                lanes = emit.offset_pointer(panel.data, builder.zext(column, INT64), LANE_COUNT)
                a = builder.load(emit.offset_pointer(values.data, loop.index))
                fold_column(
                    kind, emit.broadcast_scalar(a, LANE_COUNT), emit.load(lanes, LANE_COUNT)
                )
        for row, pointer in enumerate((total, count)):
            emit.store(builder.load(pointer), emit.offset_pointer(out.data, row, LANE_COUNT))

    int64 = types.int64
    return types.void(int64, columns, values, int64, int64, panel, out), generate_code


@jit_kernel
def measure_blocks(
    code: int,
    sources: tuple[Array, ...],
    targets: tuple[Array, ...],
    blocks: tuple[Array, ...],
    workspace: tuple[Array, ...],
    out: Array,
    nearest_ids: Array,
) -> None:
    """Measure every source of each block against every target of that block.

    Rows are (indptr, columns, values); dense targets have no columns. The blocks are the ranges
    ``source_starts`` of ``source_ids``, and ``target_starts`` of ``target_ids``. If ``nearest_ids``
    has rows, it and ``out`` are the sorted queues of the sources. Otherwise out[0] gets the
    distances, block after block.
    """
    (a_indptr, a_columns, a_values), (b_indptr, b_columns, b_values) = sources, targets
    source_starts, source_ids, target_starts, target_ids = blocks
    panel, totals, a_sums, b_sums, distances = workspace  # The panel and a_sums hold zeros.
    is_dense, last, offset = len(b_columns) == 0, out.shape[1] - 1, 0
    for row in range(len(a_sums)):
        total = a_sums[row]
        for entry in range(a_indptr[row], a_indptr[row + 1]):
            total = _add_in_order(total, a_values[np.uint64(entry)])
        a_sums[row] = total
    for block in range(len(source_starts) - 1):
        source_count = source_starts[block + 1] - source_starts[block]
        target_count = target_starts[block + 1] - target_starts[block] if source_count else 0
        for first in range(0, target_count, LANE_COUNT):
            base, lane_count = target_starts[block] + first, min(LANE_COUNT, target_count - first)
            for lane in range(lane_count):
                j, b_sums[lane] = target_ids[base + lane], 0
                start, total = np.uint64(b_indptr[j]), b_sums[lane]
                for entry in range(start, np.uint64(b_indptr[j + 1])):
                    column = entry - start if is_dense else np.uint64(b_columns[entry])
                    panel[column, np.uint64(lane)] = b_values[entry]
                    total = _add_in_order(total, b_values[entry])
                b_sums[lane] = total
            for row in range(source_count):
                i = np.uint64(source_ids[source_starts[block] + row])
                _fold_panel(code, a_columns, a_values, a_indptr[i], a_indptr[i + 1], panel, totals)
                _convert_totals(code, totals, a_sums[i], b_sums, len(panel), distances)
                if not len(nearest_ids):
                    out_start = offset + row * target_count + first
                    for lane in range(lane_count):
                        out[0, np.uint64(out_start + lane)] = distances[lane]
                    continue
                bound, hits = out[i, last], False
                for lane in range(len(distances)):
                    hits |= distances[lane] <= bound
                for lane in range(lane_count if hits else 0):
                    if distances[lane] <= out[i, last]:
                        _insert_neighbor(
                            out, nearest_ids, i, distances[lane], target_ids[base + lane]
                        )
            for lane in range(0 if is_dense else lane_count):
                j = target_ids[base + lane]
                for entry in range(np.uint64(b_indptr[j]), np.uint64(b_indptr[j + 1])):
                    panel[b_columns[entry], np.uint64(lane)] = 0
        offset += source_count * target_count


@jit_inline
def _convert_totals(
    code: int, totals: Array, a_sum: float, b_sums: Array, column_count: int, distances: Array
) -> None:
    if code <= _JACCARD:
        for lane in range(len(distances)):
            overlap, both = np.float64(totals[0, lane]), np.float64(a_sum) + b_sums[lane]
            difference = both - 2 * overlap
            denominator = both - overlap if code == _JACCARD else both
            distances[lane] = difference / denominator if difference > 0 else 0
    else:
        divisor = column_count if code == _HAMMING else 1
        for lane in range(len(distances)):
            count = totals[1, lane] if code == _GOWER else divisor
            distances[lane] = totals[0, lane] / count if count > 0 else 1


@jit_inline
def _insert_neighbor(keys: Array, ids: Array, row: np.uint64, key: float, new_id: int) -> None:
    """Insert into a queue that is sorted by key and then id, and drop its last entry."""
    slot = keys.shape[1] - 1
    if key < keys[row, slot] or new_id < ids[row, slot]:
        while slot > 0:
            previous = np.uint64(slot - 1)
            if keys[row, previous] < key or (
                keys[row, previous] == key and ids[row, previous] < new_id
            ):
                break
            keys[row, np.uint64(slot)], ids[row, np.uint64(slot)] = (
                keys[row, previous],
                ids[row, previous],
            )
            slot -= 1
        keys[row, slot], ids[row, slot] = key, new_id
