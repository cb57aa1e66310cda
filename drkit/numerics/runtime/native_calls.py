"""Calls of compiled kernels by address, and the atomic operations that coordinate them.

A *call record* holds a kernel's address, its arguments in numba's native format, and the address of
a trampoline that passes those to the kernel. So compiled code can call any kernel without the GIL.
"""

import platform
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.runtime.llvm_builder import INT32, INT64, Code
from drkit.numerics.types import Array

_RECORD_WORDS = 128  # An array of d dimensions takes 5 + 2 d words of 64 bits.
# The trampoline takes the record's address, start and stop. It returns 1 if the kernel raised.
_TRAMPOLINE = ir.FunctionType(INT64, [INT64] * 3)

#: The machine code of a kernel for the argument types that a trampoline stands for.
_kernel_addresses: dict[tuple[Callable[..., None], int], int] = {}


def build_record(kernel: Callable[..., None], arguments: tuple[Any, ...]) -> tuple[Array, int]:
    """Return a call record and its address. It does not keep the arrays of ``arguments`` alive."""
    record = np.empty(_RECORD_WORDS, np.int64)
    address, trampoline = _fill_record(record, arguments)
    if (key := (kernel, trampoline)) not in _kernel_addresses:
        _kernel_addresses[key] = _compile_kernel(kernel, arguments)
    record[1] = _kernel_addresses[key]
    return record, address


def _compile_kernel(kernel: Any, arguments: tuple[Any, ...]) -> int:
    """Return the address of the machine code for these arguments."""
    argument_types = tuple(map(numba.typeof, (*arguments, 0, 0)))
    kernel.compile(argument_types)
    compiled = kernel.overloads[argument_types]
    if (return_type := compiled.signature.return_type) != types.none:
        raise TypeError(f"The kernel {kernel.__name__} must return None; it returns {return_type}.")
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@jit_kernel
def _fill_record(record: Array, arguments: tuple[Any, ...]) -> tuple[int, int]:
    """Store all but the kernel's address. Return the record's address and the trampoline's."""
    _store_call(record.ctypes.data, arguments)
    return np.int64(record.ctypes.data), record[0]  # type: ignore[return-value]


def _define_intrinsic(return_type: Any) -> Callable[[Callable[..., Code]], Callable[..., Any]]:
    """Make ``generate_code(builder, *integers)`` callable from kernels, without ``builder``."""

    def register_generator(generate_code: Callable[..., Code]) -> Callable[..., Any]:
        def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Code:
            result = generate_code(builder, *cgutils.unpack_tuple(builder, values[0]))
            return context.get_dummy_value() if return_type == types.none else result

        def type_call(typing_context: Any, *arguments: Any) -> Any:
            integers = types.StarArgTuple.from_types([types.int64] * len(arguments))
            return return_type(integers), lower_call

        return intrinsic(type_call)  # type: ignore[no-any-return]

    return register_generator


def _borrow_arrays(context: Any, builder: Any, numba_type: Any, value: Code) -> Code:
    """Clear each array's owner, so that threads do not contend for its reference count."""
    if isinstance(numba_type, types.BaseTuple):
        for index, item_type in enumerate(numba_type):
            item = _borrow_arrays(context, builder, item_type, builder.extract_value(value, index))
            value = builder.insert_value(value, item, index)
    elif isinstance(numba_type, types.Array):
        array = context.make_array(numba_type)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()
    elif not isinstance(numba_type, types.Number | types.Boolean):
        raise TypeError(f"A KernelCall takes arrays, scalars and tuples; got {numba_type}.")
    return value


@intrinsic  # type: ignore[untyped-decorator]
def _store_call(typing_context: Any, address: Any, arguments: Any) -> Any:
    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Code:
        record_type = ir.LiteralStructType([INT64, INT64, values[1].type])
        if context.get_abi_sizeof(record_type) > 8 * _RECORD_WORDS:
            raise TypeError(f"The arguments of a KernelCall exceed {8 * _RECORD_WORDS} bytes.")
        trampoline = _build_trampoline(context, builder.module, record_type, arguments)
        record = builder.insert_value(record_type(None), builder.ptrtoint(trampoline, INT64), 0)
        record = builder.insert_value(
            record, _borrow_arrays(context, builder, arguments, values[1]), 2
        )
        builder.store(record, builder.inttoptr(values[0], record_type.as_pointer()))
        return context.get_dummy_value()

    return types.none(address, arguments), lower_call


def _build_trampoline(context: Any, module: Any, record_type: Any, bound_types: Any) -> Code:
    trampoline = ir.Function(module, _TRAMPOLINE, module.get_unique_name("trampoline"))
    trampoline.linkage = "internal"
    builder = ir.IRBuilder(trampoline.append_basic_block())
    address, start, stop = trampoline.args
    record = builder.load(builder.inttoptr(address, record_type.as_pointer()))
    argument_types = (*bound_types, types.int64, types.int64)
    kernel_type = context.call_conv.get_function_type(types.none, argument_types)
    kernel = builder.inttoptr(builder.extract_value(record, 1), kernel_type.as_pointer())
    bound = cgutils.unpack_tuple(builder, builder.extract_value(record, 2), len(bound_types))
    status, _ = context.call_conv.call_function(
        builder, kernel, types.none, argument_types, [*bound, start, stop]
    )
    builder.ret(builder.zext(status.is_error, INT64))
    return trampoline


def _get_word(builder: Any, address: Code) -> Code:
    return builder.inttoptr(address, INT64.as_pointer())


def _call_function(builder: Any, name: str, return_type: Any, *arguments: Code) -> Code:
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


@_define_intrinsic(types.int64)
def call_record(builder: Any, address: Code, start: Code, stop: Code) -> Code:
    """Run the call record at ``address`` on one block. Return 1 if it raised, and otherwise 0."""
    trampoline = builder.load(_get_word(builder, address))
    return builder.call(
        builder.inttoptr(trampoline, _TRAMPOLINE.as_pointer()), [address, start, stop]
    )


@_define_intrinsic(types.int64)
def load_atomically(builder: Any, address: Code) -> Code:
    """Return the int64 at ``address``, with acquire ordering."""
    return builder.load_atomic(_get_word(builder, address), "acquire", 8)


@_define_intrinsic(types.none)
def store_atomically(builder: Any, address: Code, value: Code) -> None:
    """Set the int64 at ``address``, with release ordering."""
    builder.store_atomic(value, _get_word(builder, address), "release", 8)


@_define_intrinsic(types.int64)
def add_atomically(builder: Any, address: Code, value: Code) -> Code:
    """Add to the int64 at ``address``, and return its previous value."""
    return builder.atomic_rmw("add", _get_word(builder, address), value, "acq_rel")


@_define_intrinsic(types.int64)
def read_clock(builder: Any) -> Code:
    """Return the monotonic time in nanoseconds. This function of CPython needs no GIL."""
    result = cgutils.alloca_once(builder, INT64)
    _call_function(builder, "PyTime_MonotonicRaw", INT32, result)
    return builder.load(result)


@_define_intrinsic(types.none)
def pause_core(builder: Any) -> None:
    """Mark a spin loop, so that it leaves an x86 core's resources to its other hardware thread."""
    if platform.machine() in ("x86_64", "AMD64"):
        _call_function(builder, "llvm.x86.sse2.pause", ir.VoidType())


@_define_intrinsic(types.none)
def yield_core(builder: Any) -> None:
    """Let the operating system run another thread on this core, if one is waiting."""
    _call_function(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)
