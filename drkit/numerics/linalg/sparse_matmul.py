"""Products of a CSR matrix with a few dense float32 columns, in SIMD instructions.

numba leaves so short an inner loop scalar, at several times the cost. The intrinsic keeps the sum
in vector registers.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from llvmlite import ir
from numba import void
from numba.core import cgutils
from numba.extending import intrinsic

from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.runtime.llvm_builder import INT64, Code, Emitter
from drkit.numerics.runtime.threads import run_tasks
from drkit.numerics.types import Array, Sparse

#: Columns per pass over a sparse row: 16 float32 values fill a 64-byte cache line.
VECTOR_WIDTH = 16
_LANES, _HALF_LANES = (0,) * VECTOR_WIDTH, (0,) * (VECTOR_WIDTH // 2)
# Stored entries per task. Heuristic: it trades task overhead against load balance.
_BLOCK_ENTRIES = 2**17
# Entries per partial sum. Heuristic: it shortens the dependency chain on the accumulator.
_UNROLL_FACTOR = 4


@intrinsic  # type: ignore[untyped-decorator]
def multiply_sparse_row(
    _: Any, lanes: Any, start: Any, stop: Any, indices: Any, data: Any, B: Any, col: Any, out: Any
) -> Any:
    """Set ``out[j]`` to the sum of ``data[p] * B[indices[p], j]`` for ``start <= p < stop``.

    ``j`` covers ``len(lanes)`` columns from ``col``. ``lanes`` is any tuple of integers: its length
    is a compile-time constant. ``indices`` is uint32, and the other arrays share a float type.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit, width = Emitter(context, builder, signature, arguments), lanes.count
        _, start, stop, indices, data, B, col, out = emit.arguments
        total = cgutils.alloca_once_value(builder, ir.VectorType(B.data.type.pointee, width)(None))

        def load_factors(p: Code) -> tuple[Code, Code]:
            row = builder.zext(builder.load(emit.offset_pointer(indices.data, p)), INT64)
            terms = emit.load(
                emit.offset_pointer(emit.offset_pointer(B.data, col), row, emit.get_length(B, 1)),
                width,
            )
            return emit.broadcast_scalar(
                builder.load(emit.offset_pointer(data.data, p)), width
            ), terms

        tail = builder.sub(stop, builder.urem(builder.sub(stop, start), INT64(_UNROLL_FACTOR)))
        for first, end, stride in ((start, tail, _UNROLL_FACTOR), (tail, stop, 1)):
            with cgutils.for_range_slice(builder, first, end, INT64(stride)) as (p, _):
                subtotal = builder.fmul(*load_factors(p))
                for i in range(1, stride):
                    factors = load_factors(builder.add(p, INT64(i)))
                    subtotal = emit.call("fmuladd", *factors, subtotal)
                builder.store(builder.fadd(builder.load(total), subtotal), total)
        emit.store(builder.load(total), emit.offset_pointer(out.data, col))

    return void(lanes, start, stop, indices, data, B, col, out), generate_code


class SparseProduct:
    """The float32 operator ``B -> X @ B``, for a dense ``B`` whose width is a multiple of 16.

    Parameters
    ----------
    X : csr_array of shape (n_rows, n_columns)
    """

    def __init__(self, X: Sparse) -> None:
        self.indptr, self.indices = X.indptr.astype(np.int64), X.indices.astype(np.uint32)
        self.data, self.n_columns = np.asarray(X.data, np.float32), X.shape[1]
        # Blocks hold equal numbers of entries, because a few rows may hold most of them.
        boundaries = np.searchsorted(self.indptr, np.arange(0, X.nnz, _BLOCK_ENTRIES))
        self.blocks = list(pairwise(np.unique([0, *boundaries, X.shape[0]]).tolist()))

    def __call__(self, B: Array) -> Array:
        if len(B) != self.n_columns or B.shape[1] % VECTOR_WIDTH:
            expected = f"({self.n_columns}, a multiple of {VECTOR_WIDTH})"
            raise ValueError(f"B must have shape {expected}; got {B.shape}.")
        B = np.ascontiguousarray(B, np.float32)
        out = np.empty((len(self.indptr) - 1, B.shape[1]), B.dtype)
        multiply_block = partial(multiply_rows, self.indptr, self.indices, self.data, B, out)
        run_tasks([partial(multiply_block, *block) for block in self.blocks])
        return out


@jit_kernel
def multiply_rows(
    indptr: Array, indices: Array, data: Array, B: Array, out: Array, start: int, stop: int
) -> None:
    """Fill some rows of a CSR matrix times ``B``, whose width is a multiple of VECTOR_WIDTH / 2."""
    full_width = B.shape[1] // VECTOR_WIDTH * VECTOR_WIDTH
    for i in range(start, stop):
        begin, end, row = indptr[i], indptr[i + 1], out[i]
        for column in range(0, full_width, VECTOR_WIDTH):
            multiply_sparse_row(_LANES, begin, end, indices, data, B, column, row)
        if full_width < B.shape[1]:
            multiply_sparse_row(_HALF_LANES, begin, end, indices, data, B, full_width, row)
