"""Helpers that emit LLVM vector instructions, for loops that numba does not vectorize.

LLVM lowers a vector of any width to the registers that the processor has.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

type Code = Any  #: An LLVM value.

INT32, INT64 = ir.IntType(32), ir.IntType(64)


class Emitter:
    """Emits the instructions of one intrinsic call, given the arguments of its code generator."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Sequence[Code]) -> None:
        self.context, self.builder = context, builder
        #: The call's values, with each array as a record of its ``data`` and ``shape``.
        self.arguments = [
            context.make_array(numba_type)(context, builder, value)
            if isinstance(numba_type, types.Array)
            else value
            for numba_type, value in zip(signature.args, values, strict=True)
        ]

    def get_length(self, array: Any, axis: int) -> Code:
        """Return ``array.shape[axis]``."""
        return self.builder.extract_value(array.shape, axis)

    def offset_pointer(self, pointer: Code, index: Code, stride: Code = 1) -> Code:
        """Return the pointer advanced by ``index * stride`` elements."""
        index, stride = (INT64(n) if isinstance(n, int) else n for n in (index, stride))
        return self.builder.gep(pointer, [self.builder.mul(index, stride)])

    def load(self, pointer: Code, width: int) -> Code:
        """Load ``width`` consecutive elements as a vector."""
        vector_type = ir.VectorType(pointer.type.pointee, width)
        return self.builder.load(self.builder.bitcast(pointer, vector_type.as_pointer()), align=4)

    def store(self, vector: Code, pointer: Code) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, vector.type.as_pointer()), align=4)

    def shuffle(self, first: Code, second: Code, lanes: list[int]) -> Code:
        """Select the given lanes of the concatenation of two vectors."""
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(lanes))

    def broadcast_scalar(self, scalar: Code, width: int) -> Code:
        """Broadcast a scalar to every lane of a vector."""
        zeros = ir.VectorType(scalar.type, width)(None)
        vector = self.builder.insert_element(zeros, scalar, INT32(0))
        return self.shuffle(vector, vector, [0] * width)

    def call(self, name: str, *vectors: Code, fastmath: Sequence[str] = ()) -> Code:
        """Call one of LLVM's intrinsics on vectors of floats, such as sqrt or fmuladd."""
        vector_type = vectors[0].type
        bit_width = 32 if vector_type.element == ir.FloatType() else 64
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(vector_type, [vector_type] * len(vectors)),
            f"llvm.{name}.v{vector_type.count}f{bit_width}",
        )
        return self.builder.call(function, vectors, fastmath=fastmath)
