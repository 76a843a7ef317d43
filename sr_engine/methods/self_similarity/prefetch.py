"""A hint to the processor's cache. Without it, loops slow once the examples outgrow that cache."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sr_engine.arrays import Floats
from sr_engine.compute import inlined

_CACHE_LINE = 64  # bytes
_READ, _KEEP_CLOSE, _DATA = 0, 3, 1  # the options of llvm.prefetch


@inlined
def prefetch(values: Floats) -> None:
    """In compiled code, start loading a contiguous array that will be read soon."""
    for offset in range(0, values.size * values.itemsize, _CACHE_LINE):
        _prefetch_address(values.ctypes.data + offset)


@intrinsic
def _prefetch_address(_: Any, address: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        operands = [pointer, *map(ir.IntType(32), (_READ, _KEEP_CLOSE, _DATA))]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind), operands
        )

    return types.void(address), emit
