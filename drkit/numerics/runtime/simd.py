"""SIMD operations on vectors of eight float32 values, for use inside a `jit_kernel`.

A row of a graph has a few dozen edges, too few for a compiler to vectorize the loop over them. So
kernels process eight rows at a time. A ``Float32x8`` is an LLVM vector, which every CPU maps to its
own registers. It supports ``+``, ``-``, ``*`` and ``/`` with another vector or with a scalar.

Arrays must be C-ordered with 32-bit elements. Offsets count from the start of an array, whatever
its shape, and are not checked. Kernels call these functions without the ``emitter`` argument.

The attractive forces of t-SNE on 20,000 rows with 30 edges each take 0.47 ms of CPU time with these
operations, and 0.94 ms as a plain numba loop (one thread of an AMD EPYC with AVX2, best of 5).
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from drkit.numerics.runtime.llvm_builder import INT32, INT64, Code, Emitter

#: The number of lanes. Eight float32 values fill one AVX2 register.
VECTOR_WIDTH = 8

type Float32x8 = Any

_FLOAT = ir.FloatType()
_FLOATS, _INTS = ir.VectorType(_FLOAT, VECTOR_WIDTH), ir.VectorType(INT32, VECTOR_WIDTH)
_LANES = range(VECTOR_WIDTH)
# The layout of an IEEE 754 float32.
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127

# Least-squares fits, highest power first, of 2^t and of log2(1 + t) / t on [0, 1].
_EXP2_COEFFICIENTS = (0.01352107, 0.05203653, 0.24142805, 0.69300650, 1.00000252)
_LOG2_COEFFICIENTS = (0.04526551, -0.19351039, 0.41524096, -0.70886388, 1.44187978)
_LINEAR_LOG2_OFFSET = 0.043  # Half of the maximum of log2(1 + t) - t on [0, 1].


class _VectorType(types.Type):  # type: ignore[misc]
    """The numba type of a ``Float32x8``."""


_VECTOR = _VectorType("drkit.Float32x8")
_VECTOR_PAIR = types.UniTuple(_VECTOR, 2)
register_model(_VectorType)(partial(models.PrimitiveModel, be_type=_FLOATS))


class _Emitter(Emitter):
    def convert_argument(self, numba_type: Any, value: Code) -> Code:
        """Convert an array to its data pointer, an integer to int64, and a float to a vector."""
        if isinstance(numba_type, types.Array):
            return value.data
        if isinstance(numba_type, types.Integer):
            return self.context.cast(self.builder, value, numba_type, types.int64)
        return self.convert_to_vector(numba_type, value)

    def convert_to_vector(self, numba_type: Any, value: Code) -> Code:
        if numba_type == _VECTOR:
            return value
        scalar = self.context.cast(self.builder, value, numba_type, types.float32)
        return self.broadcast_scalar(scalar, VECTOR_WIDTH)

    def deinterleave_pairs(self, pairs: Code, order: Sequence[int] = _LANES) -> Code:
        halves = [self.shuffle(pairs, pairs, [2 * i + axis for i in order]) for axis in (0, 1)]
        return self.context.make_tuple(self.builder, _VECTOR_PAIR, halves)

    def emit_arithmetic(self, instruction: str, left: Code, right: Code) -> Code:
        return getattr(self.builder, instruction)(left, right, flags=("contract",))

    def select_extremum(self, comparison: str, left: Code, right: Code) -> Code:
        return self.builder.select(self.builder.fcmp_ordered(comparison, left, right), left, right)

    def reduce_lanes(self, combine: Callable[[Code, Code], Code], vector: Code) -> Code:
        for stride in (4, 2, 1):
            vector = combine(vector, self.shuffle(vector, vector, [i ^ stride for i in _LANES]))
        return self.builder.extract_element(vector, INT32(0))

    def sum_each(self, vectors: Sequence[Code]) -> Code:
        """Return the sum of the lanes of each of eight vectors."""
        # These are the selections of x86's horizontal addition, which stay within half a register.
        adjacent = [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]
        halves = [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]
        for selections in adjacent, adjacent, halves:
            vectors = [
                self.builder.fadd(*(self.shuffle(left, right, lanes) for lanes in selections))
                for left, right in batched(vectors, 2, strict=True)
            ]
        return vectors[0]

    def evaluate_polynomial(self, coefficients: Sequence[float], t: Code) -> Code:
        result = _make_floats(coefficients[0])
        for coefficient in coefficients[1:]:
            product = self.emit_arithmetic("fmul", result, t)
            result = self.emit_arithmetic("fadd", product, _make_floats(coefficient))
        return result


def _make_floats(value: float) -> Code:
    return _FLOATS([_FLOAT(value)] * VECTOR_WIDTH)


def _make_ints(value: int) -> Code:
    return _INTS([INT32(value)] * VECTOR_WIDTH)


def _register_typing(function: Any, return_type: Any, accepts: Callable[[Any], bool]) -> None:
    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return signature(return_type, *arguments) if accepts(arguments) else None

    infer_global(function, types.Function(Typing))


def _define_primitive(return_type: Any) -> Callable[[Callable[..., Code]], Callable[..., Any]]:
    """Make a code generator callable from kernels, without its first argument."""

    def register_generator(generate_code: Callable[..., Code]) -> Callable[..., Any]:
        def lower_call(context: Any, builder: Any, call: Any, values: Any) -> Code:
            emitter = _Emitter(context, builder, call, values)
            arguments = map(emitter.convert_argument, call.args, emitter.arguments, strict=True)
            result = generate_code(emitter, *arguments)
            return context.get_dummy_value() if return_type == types.none else result

        def has_valid_arrays(argument_types: Any) -> bool:
            arrays = (item for item in argument_types if isinstance(item, types.Array))
            return all(array.layout == "C" and array.dtype.bitwidth == 32 for array in arrays)

        _register_typing(generate_code, return_type, has_valid_arrays)
        lower_builtin(generate_code, types.VarArg(types.Any))(lower_call)
        return generate_code

    return register_generator


def _define_operator(function: Any, instruction: str) -> None:
    @lower_builtin(function, _VectorType, _VectorType)  # type: ignore[untyped-decorator]
    @lower_builtin(function, _VectorType, types.Number)  # type: ignore[untyped-decorator]
    @lower_builtin(function, types.Number, _VectorType)  # type: ignore[untyped-decorator]
    def lower_call(context: Any, builder: Any, call: Any, values: Any) -> Code:
        emitter = _Emitter(context, builder, call, values)
        operands = map(emitter.convert_to_vector, call.args, values, strict=True)
        return emitter.emit_arithmetic(instruction, *operands)

    _register_typing(function, _VECTOR, lambda argument_types: _VECTOR in argument_types)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


@_define_primitive(_VECTOR)
def broadcast_scalar(emitter: _Emitter, scalar: Code) -> Code:
    """Return a vector with the float ``scalar`` in every lane."""
    return scalar


@_define_primitive(types.float32)
def extract_lane(emitter: _Emitter, vector: Code, lane: Code) -> Code:
    """Return ``vector[lane]``."""
    return emitter.builder.extract_element(vector, lane)


@_define_primitive(types.float32)
def reduce_sum(emitter: _Emitter, vector: Code) -> Code:
    """Return the sum of the lanes."""
    return emitter.reduce_lanes(emitter.builder.fadd, vector)


@_define_primitive(types.float32)
def reduce_min(emitter: _Emitter, vector: Code) -> Code:
    """Return the minimum of the lanes."""
    return emitter.reduce_lanes(partial(emitter.select_extremum, "<"), vector)


@_define_primitive(_VECTOR)
def load(emitter: _Emitter, array: Code, offset: Code) -> Code:
    """Return ``array.flat[offset : offset + 8]``."""
    return emitter.load(emitter.offset_pointer(array, offset), VECTOR_WIDTH)


@_define_primitive(types.none)
def store(emitter: _Emitter, array: Code, offset: Code, vector: Code) -> None:
    """Set ``array.flat[offset : offset + 8]``."""
    emitter.store(vector, emitter.offset_pointer(array, offset))


@_define_primitive(_VECTOR)
def load_scalar(emitter: _Emitter, array: Code, offset: Code) -> Code:
    """Return ``array.flat[offset]`` in every lane."""
    scalar = emitter.builder.load(emitter.offset_pointer(array, offset))
    return emitter.broadcast_scalar(scalar, VECTOR_WIDTH)


@_define_primitive(types.int64)
def load_index(emitter: _Emitter, indices: Code, offset: Code) -> Code:
    """Return the non-negative ``indices.flat[offset]``, without numba's test for wraparound."""
    index = emitter.builder.load(emitter.offset_pointer(indices, offset))
    return emitter.builder.zext(index, INT64)


@_define_primitive(types.none)
def prefetch_line(emitter: _Emitter, array: Code, offset: Code) -> None:
    """Start to load the cache line of ``array.flat[offset]``."""
    builder, pointer_type = emitter.builder, ir.IntType(8).as_pointer()
    function_type = ir.FunctionType(ir.VoidType(), [pointer_type, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    address = builder.bitcast(emitter.offset_pointer(array, offset), pointer_type)
    builder.call(function, [address, INT32(0), INT32(3), INT32(1)])  # A read of data, to be kept.


@_define_primitive(types.none)
def transpose_tile(
    emitter: _Emitter,
    source: Code,
    source_offset: Code,
    source_stride: Code,
    target: Code,
    target_offset: Code,
    target_stride: Code,
) -> None:
    """Copy the transpose of an 8 x 8 tile. A stride is the offset between two rows of a tile."""
    source = emitter.offset_pointer(source, source_offset)
    target = emitter.offset_pointer(target, target_offset)
    rows = [
        emitter.load(emitter.offset_pointer(source, i, source_stride), VECTOR_WIDTH) for i in _LANES
    ]
    for bit in 1, 2, 4:  # Swap this bit of the row index with the same bit of the lane index.
        low = [lane - bit + VECTOR_WIDTH if lane & bit else lane for lane in _LANES]
        rows = [
            emitter.shuffle(rows[i & ~bit], rows[i | bit], [lane + (i & bit) for lane in low])
            for i in _LANES
        ]
    for i, row in enumerate(rows):
        emitter.store(row, emitter.offset_pointer(target, i, target_stride))


@_define_primitive(_VECTOR_PAIR)
def load_pairs(emitter: _Emitter, pairs: Code, start: Code) -> Code:
    """Return the x and the y of the eight (x, y) pairs from pair ``start`` on."""
    interleaved = emitter.load(emitter.offset_pointer(pairs, start, 2), 2 * VECTOR_WIDTH)
    return emitter.deinterleave_pairs(interleaved)


@_define_primitive(types.none)
def add_pairs(emitter: _Emitter, pairs: Code, start: Code, x: Code, y: Code) -> None:
    """Add to the eight (x, y) pairs from pair ``start`` on."""
    pointer = emitter.offset_pointer(pairs, start, 2)
    addends = emitter.shuffle(x, y, [i + axis * VECTOR_WIDTH for i in _LANES for axis in (0, 1)])
    emitter.store(emitter.builder.fadd(emitter.load(pointer, 2 * VECTOR_WIDTH), addends), pointer)


@_define_primitive(_VECTOR_PAIR)
def gather_pairs(emitter: _Emitter, pairs: Code, start: Code, indices: Code, offset: Code) -> Code:
    """Return the x and the y of the pairs ``start + indices[offset : offset + 8]``."""
    builder, pair_type = emitter.builder, ir.DoubleType()  # One 64-bit load fetches a pair.
    origin = builder.bitcast(emitter.offset_pointer(pairs, start, 2), pair_type.as_pointer())
    # In this order, separating x from y moves nothing between the halves of a register.
    order = (0, 1, 4, 5, 2, 3, 6, 7)
    gathered = ir.VectorType(pair_type, VECTOR_WIDTH)(ir.Undefined)
    for slot, lane in enumerate(order):
        index = builder.load(builder.gep(indices, [builder.add(offset, INT64(lane))]))
        pair = builder.load(builder.gep(origin, [builder.zext(index, INT64)]), align=4)
        gathered = builder.insert_element(gathered, pair, INT32(slot))
    interleaved = builder.bitcast(gathered, ir.VectorType(_FLOAT, 2 * VECTOR_WIDTH))
    return emitter.deinterleave_pairs(interleaved, order)


@_define_primitive(_VECTOR)
def gather_squared_distances(
    emitter: _Emitter, rows: Code, width: Code, start: Code, indices: Code, offset: Code
) -> Code:
    """Return the squared distance from row ``start + i`` to row ``indices[offset + i]`` in lane i.

    Each row has ``width`` elements, a multiple of eight.
    """
    builder, move, emit = emitter.builder, emitter.offset_pointer, emitter.emit_arithmetic
    sources = [move(move(rows, start, width), lane, width) for lane in _LANES]
    gathered = (builder.load(move(move(indices, offset), lane)) for lane in _LANES)
    targets = [move(rows, builder.zext(index, INT64), width) for index in gathered]
    # Adding -0 is exact, so LLVM omits the first addition.
    totals = [cgutils.alloca_once_value(builder, _make_floats(-0.0)) for _ in _LANES]
    with cgutils.for_range_slice(builder, INT64(0), width, INT64(VECTOR_WIDTH)) as (column, _):
        for total, *pair in zip(totals, sources, targets, strict=True):
            difference = builder.fsub(*(emitter.load(move(p, column), VECTOR_WIDTH) for p in pair))
            square = emit("fmul", difference, difference)
            builder.store(emit("fadd", builder.load(total), square), total)
    return emitter.sum_each([builder.load(total) for total in totals])


@_define_primitive(_VECTOR)
def minimum(emitter: _Emitter, left: Code, right: Code) -> Code:
    """Return the smaller value in each lane."""
    return emitter.select_extremum("<", left, right)


@_define_primitive(_VECTOR)
def maximum(emitter: _Emitter, left: Code, right: Code) -> Code:
    """Return the larger value in each lane."""
    return emitter.select_extremum(">", left, right)


@_define_primitive(_VECTOR)
def select_if_positive(emitter: _Emitter, test: Code, if_true: Code, if_false: Code) -> Code:
    """Return ``np.where(test > 0, if_true, if_false)``."""
    is_positive = emitter.builder.fcmp_ordered(">", test, _make_floats(0))
    return emitter.builder.select(is_positive, if_true, if_false)


@_define_primitive(_VECTOR)
def sqrt(emitter: _Emitter, x: Code) -> Code:
    """Return the square root of each lane."""
    return emitter.call("sqrt", x)


@_define_primitive(_VECTOR)
def floor(emitter: _Emitter, x: Code) -> Code:
    """Round each lane down to an integer."""
    return emitter.call("floor", x)


@_define_primitive(_VECTOR)
def approximate_power(emitter: _Emitter, x: Code, exponent: Code) -> Code:
    """Return x^exponent to about 3 (1 + abs(exponent)) percent, for normal x and results.

    The bits of a float, read as an integer, are a piecewise linear approximation of its logarithm.
    The result is continuous and monotonic, and takes three instructions.
    """
    builder, emit = emitter.builder, emitter.emit_arithmetic
    bias = _make_floats(2**_MANTISSA_BITS * (_EXPONENT_BIAS - _LINEAR_LOG2_OFFSET))
    offset = builder.fsub(bias, builder.fmul(bias, exponent))
    bits = builder.sitofp(builder.bitcast(x, _INTS), _FLOATS)
    scaled = emit("fadd", emit("fmul", bits, exponent), offset)
    return builder.bitcast(builder.fptosi(scaled, _INTS), _FLOATS)


@_define_primitive(_VECTOR)
def exp2(emitter: _Emitter, x: Code) -> Code:
    """Return 2^x to 5 digits, with x clipped to [-80, 80] so that products do not go subnormal."""
    builder, select = emitter.builder, emitter.select_extremum
    x = select("<", select(">", x, _make_floats(-80)), _make_floats(80))
    integer_part = emitter.call("floor", x)
    mantissa = emitter.evaluate_polynomial(_EXP2_COEFFICIENTS, builder.fsub(x, integer_part))
    exponent = builder.shl(builder.fptosi(integer_part, _INTS), _make_ints(_MANTISSA_BITS))
    return builder.bitcast(builder.add(builder.bitcast(mantissa, _INTS), exponent), _FLOATS)


@_define_primitive(_VECTOR)
def log2(emitter: _Emitter, x: Code) -> Code:
    """Return log2(x) to 4 decimals, and -127 for 0."""
    builder = emitter.builder
    bits = builder.bitcast(x, _INTS)
    biased_exponent = builder.lshr(bits, _make_ints(_MANTISSA_BITS))
    exponent = builder.sitofp(builder.sub(biased_exponent, _make_ints(_EXPONENT_BIAS)), _FLOATS)
    fraction_bits = builder.and_(bits, _make_ints(2**_MANTISSA_BITS - 1))
    mantissa = builder.or_(fraction_bits, _make_ints(_EXPONENT_BIAS << _MANTISSA_BITS))
    t = builder.fsub(builder.bitcast(mantissa, _FLOATS), _make_floats(1))
    logarithm = emitter.emit_arithmetic(
        "fmul", emitter.evaluate_polynomial(_LOG2_COEFFICIENTS, t), t
    )
    return emitter.emit_arithmetic("fadd", logarithm, exponent)
