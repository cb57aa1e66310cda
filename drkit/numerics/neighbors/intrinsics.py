"""The SIMD instructions of the search: computing a tile of distances, and keeping queues sorted.

Rows are stored in panels: as many rows as fill 64 bytes, side by side, column after column. Every
lane sums its columns in the same order, so a pair's distance does not depend on the rows computed
with it. All arrays must be C-ordered.

Each intrinsic is faster than a plain numba loop in its place. CPU milliseconds on one thread of an
AMD EPYC with AVX2, best of 12, for the 15-neighbor graph of 20,000 x 50 float32 rows:

====================  =========  ==========
function              intrinsic  plain loop
====================  =========  ==========
compute_tile          152        267
insert_sorted         154        176
mask_lanes_within     138        150
count_trailing_zeros  144        154
====================  =========  ==========

Reranking 400,000 random candidates among 200,000 x 50 rows takes 21 with prefetch_row, 46 without.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from drkit.numerics.runtime.llvm_builder import INT32, INT64, Emitter

#: One cache line.
PANEL_BYTES = 64
#: The length of a queue is a multiple of this: the float32 lanes of half a cache line.
QUEUE_STEP = 8
#: Queries per tile. Their sums take 8 of the 16 AVX2 registers.
TILE_ROWS = 4
#: The values of ``distance_kind``: the sum of (a - b)^2, of abs(a - b), or of a b.
SQUARED_EUCLIDEAN, MANHATTAN, INNER_PRODUCT = range(3)


def _count_lanes(array_type: Any) -> int:
    return int(8 * PANEL_BYTES // array_type.dtype.bitwidth)


@intrinsic  # type: ignore[untyped-decorator]
def compute_tile(
    _: Any,
    queries: Any,
    indices: Any,
    start: Any,
    panels: Any,
    panel: Any,
    distance_kind: Any,
    tiles: Any,
    tile: Any,
) -> Any:
    """Set tiles[tile, r, lane] from queries[indices[start + r], :] and panels[panel, :, lane].

    ``indices`` is read as a flat array, and must hold valid rows up to start + TILE_ROWS.
    """
    width = _count_lanes(panels)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = Emitter(context, builder, signature, values)
        queries, indices, start, panels, panel, distance_kind, tiles, tile = emit.arguments
        d, first_index = emit.get_length(queries, 1), emit.offset_pointer(indices.data, start)
        row_indices = [builder.load(emit.offset_pointer(first_index, r)) for r in range(TILE_ROWS)]
        rows = [
            emit.offset_pointer(queries.data, builder.zext(index, INT64), d)
            for index in row_indices
        ]
        columns = emit.offset_pointer(panels.data, builder.mul(panel, d), width)
        zero = ir.VectorType(columns.type.pointee, width)(None)
        totals = [cgutils.alloca_once_value(builder, zero) for _ in rows]

        def add_term(kind: int, a: Any, b: Any, total: Any) -> Any:
            if kind == INNER_PRODUCT:
                return emit.call("fmuladd", a, b, total)
            difference = builder.fsub(a, b)
            if kind == SQUARED_EUCLIDEAN:
                return emit.call("fmuladd", difference, difference, total)
            return builder.fadd(total, emit.call("fabs", difference))

        for kind in (SQUARED_EUCLIDEAN, MANHATTAN, INNER_PRODUCT):
            is_kind = builder.icmp_signed("==", distance_kind, INT64(kind))
            with builder.if_then(is_kind), cgutils.for_range(builder, d) as loop:
                b = emit.load(emit.offset_pointer(columns, loop.index, width), width)
                for row, total in zip(rows, totals, strict=True):
                    a = emit.broadcast_scalar(
                        builder.load(emit.offset_pointer(row, loop.index)), width
                    )
                    builder.store(add_term(kind, a, b, builder.load(total)), total)
        out = emit.offset_pointer(tiles.data, tile, TILE_ROWS * width)
        for r, total in enumerate(totals):
            emit.store(builder.load(total), emit.offset_pointer(out, r, width))

    int64 = types.int64
    return types.void(queries, indices, int64, panels, int64, int64, tiles, int64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def expand_products(_: Any, tiles: Any, row: Any, query_norm: Any, norms: Any, panel: Any) -> Any:
    """Replace the inner products in tiles[0, row] by squared distances, from the squared norms.

    A negative result becomes 0. A lane of padding becomes infinite or NaN.
    """
    width = _count_lanes(tiles)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = Emitter(context, builder, signature, values)
        tiles, row, query_norm, norms, panel = emit.arguments
        pointer = emit.offset_pointer(tiles.data, row, width)
        lane_norms = emit.load(emit.offset_pointer(norms.data, panel, width), width)
        sums = builder.fadd(lane_norms, emit.broadcast_scalar(query_norm, width))
        factor, zero = emit.broadcast_scalar(query_norm.type(-2), width), sums.type(None)
        squares = emit.call("fmuladd", emit.load(pointer, width), factor, sums)
        emit.store(builder.select(builder.fcmp_ordered("<", squares, zero), zero, squares), pointer)

    return types.void(tiles, types.int64, tiles.dtype, norms, types.int64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def mask_lanes_within(_: Any, tiles: Any, row: Any, bound: Any) -> Any:
    """Return a bit mask of the lanes where tiles[0, row, lane] <= bound, or <= bound[lane]."""
    width, is_per_lane = _count_lanes(tiles), isinstance(bound, types.Array)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = Emitter(context, builder, signature, values)
        tiles, row, bound = emit.arguments
        distances = emit.load(emit.offset_pointer(tiles.data, row, width), width)
        bounds = (
            emit.load(bound.data, width) if is_per_lane else emit.broadcast_scalar(bound, width)
        )
        is_within = builder.fcmp_ordered("<=", distances, bounds)
        return builder.zext(builder.bitcast(is_within, ir.IntType(width)), INT64)

    return types.int64(tiles, types.int64, bound if is_per_lane else tiles.dtype), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_row(_: Any, matrix: Any, row: Any) -> Any:
    """Start to load matrix[row] into the CPU cache."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = Emitter(context, builder, signature, values)
        matrix, row = emit.arguments
        d = emit.get_length(matrix, 1)
        start = builder.bitcast(emit.offset_pointer(matrix.data, row, d), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [start.type, INT32, INT32, INT32])
        prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        flags = INT32(0), INT32(3), INT32(1)  # For reading, into every level of the data cache.
        last = builder.sub(builder.mul(d, matrix.itemsize), INT64(1))
        with cgutils.for_range_slice(builder, INT64(0), last, INT64(PANEL_BYTES)) as (byte, _):
            builder.call(prefetch, [emit.offset_pointer(start, byte), *flags])
        # A row may start in the middle of a cache line, and so extend into one more.
        builder.call(prefetch, [emit.offset_pointer(start, last), *flags])

    return types.void(matrix, types.int64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def count_trailing_zeros(_: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of a nonzero integer."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.uint64(types.int64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def insert_sorted(_: Any, keys: Any, ids: Any, row: Any, new_key: Any, new_id: Any) -> Any:
    """Insert into the queue (keys[row], ids[row]), sorted by key and then id, and drop the last.

    Unlike a heap, this has no branch that depends on the data.
    """
    width = _count_lanes(keys) // 2

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = Emitter(context, builder, signature, values)
        keys, ids, row, new_key, new_id = emit.arguments
        length = emit.get_length(keys, 1)
        # Each of the following lists holds one item for the keys and one for the ids.
        starts = [emit.offset_pointer(array.data, row, length) for array in (keys, ids)]
        new = [emit.broadcast_scalar(value, width) for value in (new_key, new_id)]
        carries = [cgutils.alloca_once_value(builder, vector) for vector in new]
        with cgutils.for_range(builder, builder.udiv(length, INT64(width))) as loop:
            pointers = [emit.offset_pointer(start, loop.index, width) for start in starts]
            old = [emit.load(pointer, width) for pointer in pointers]
            is_tie = builder.fcmp_ordered("==", old[0], new[0])
            loses_tie = builder.and_(is_tie, builder.icmp_signed(">", old[1], new[1]))
            is_after = builder.or_(builder.fcmp_ordered(">", old[0], new[0]), loses_tie)
            # Entry i becomes min(old[i], max(old[i - 1], new)).
            shifted, shift_lanes = [], list(range(width - 1, 2 * width - 1))
            for old_vector, new_vector, carry in zip(old, new, carries, strict=True):
                larger = builder.select(is_after, old_vector, new_vector)
                shifted.append(emit.shuffle(builder.load(carry), larger, shift_lanes))
                builder.store(larger, carry)
            # Selecting the keys by is_after would compile to a masked store, which is slow.
            emit.store(emit.call("minnum", shifted[0], old[0], fastmath=["nnan"]), pointers[0])
            emit.store(builder.select(is_after, shifted[1], old[1]), pointers[1])

    return types.void(keys, ids, types.int64, keys.dtype, ids.dtype), generate_code
