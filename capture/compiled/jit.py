"""How the engine is compiled, and the few machine operations that Numba lacks."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from capture.compiled.cache import CodeCache
from capture.compiled.linking import link

Bytes = NDArray[np.uint8]
_ZERO = ord("0")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_ir_tools: Any = cgutils
_declare: Any = intrinsic
_plain: Any = types.unliteral
_READ_ONLY: Any = types.Array(types.uint8, 1, "C", readonly=True)


def entry(function: _Function) -> _Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    compile_: Any = numba.njit
    # Without the runtime there is no reference counting, which would cost more than the work.
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = compile_(nogil=True, **options)(function)
    dispatcher._cache = CodeCache(function)  # type: ignore[no-untyped-call]
    return cast(_Function, dispatcher)


def compiled(function: _Function) -> _Function:
    """Let compiled code call a function."""
    link(function, inline=False)
    return function


def inlined(function: _Function) -> _Function:
    """A compiled function that nearly every packet runs, and is worth a copy in each caller."""
    link(function, inline=True)
    return function


def _operation(result: Any, generate: Callable[..., Any]) -> Any:
    """A function of two arguments whose LLVM code comes from `generate`."""
    return _declare(lambda _, a, b: (result(_plain(a), _plain(b)), generate))


def _loader(size: int, order: str) -> Callable[[Bytes, int], int]:
    """An unaligned load of `size` bytes, which obeys NUMBA_BOUNDSCHECK like an index does."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        at = context.cast(builder, arguments[1], signature.args[1], types.int64)
        if context.enable_boundscheck:
            for edge in (at, builder.add(at, at.type(size - 1))):
                _ir_tools.do_boundscheck(context, builder, edge, array.nitems)
        pointer = builder.bitcast(builder.gep(array.data, [at]), ir.IntType(8 * size).as_pointer())
        value = builder.load(pointer, align=1)
        if size > 1 and order != sys.byteorder:
            value = builder.bswap(value)
        return builder.zext(value, ir.IntType(64))

    return cast(Callable[[Bytes, int], int], _operation(types.int64, generate))


u8 = _loader(1, "big")
be16, be32, be64 = (_loader(size, "big") for size in (2, 4, 8))
le16, le32, le64 = (_loader(size, "little") for size in (2, 4, 8))


def _mix(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    word, double = ir.IntType(64), ir.IntType(128)
    a, b = (
        builder.xor(context.cast(builder, value, type_, types.int64), word(salt))
        for value, type_, salt in zip(
            arguments, signature.args, (0x2D358DCCAA6C78A5, 0x4B33A62ED433D4A3), strict=True
        )
    )
    product = builder.mul(builder.zext(a, double), builder.zext(b, double))
    high = builder.trunc(builder.lshr(product, double(64)), word)
    return builder.xor(builder.add(builder.add(a, b), high), builder.trunc(product, word))


def _fill(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    size = context.get_constant(types.intp, signature.args[0].size)
    _ir_tools.memset(builder, arguments[0], size, builder.trunc(arguments[1], ir.IntType(8)))
    return context.get_dummy_value()


def _copy(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    target, source = signature.args
    if target != source:
        raise TypeError("copy needs two records of one type")
    size = context.get_constant(types.intp, target.size)
    _ir_tools.raw_memcpy(builder, arguments[0], arguments[1], size, 1)
    return context.get_dummy_value()


def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table, word = signature.args[0], ir.IntType(32)
    array = context.make_array(table)(context, builder, arguments[0])
    start = builder.bitcast(builder.gep(array.data, [arguments[1]]), _ir_tools.voidptr_t)
    type_ = ir.FunctionType(ir.VoidType(), [start.type, word, word, word])
    fetch = _ir_tools.get_or_insert_function(builder.module, type_, "llvm.prefetch.p0")
    size = context.get_abi_sizeof(context.get_data_type(table.dtype))
    for offset in range(0, max(size, 65), 64):
        builder.call(fetch, [builder.gep(start, [word(offset)]), word(0), word(3), word(1)])
    return context.get_dummy_value()


prefetch: Callable[[Any, int], None] = _operation(types.none, _prefetch)
"""Start loading an array's element, and 128 bytes at least, into the cache. Any index is safe."""

mix: Callable[[int, int], int] = _operation(types.int64, _mix)
"""Hash two integers into one, by folding their 128-bit product."""

fill: Callable[[Any, int], None] = _operation(types.none, _fill)
"""Set every byte of a record."""

copy: Callable[[Any, Any], None] = _operation(types.none, _copy)
"""Copy the second record over the first."""


def _view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start, end = (
        context.cast(builder, arguments[n], signature.args[n], types.int64) for n in (1, 2)
    )
    end = builder.select(builder.icmp_unsigned("<", end, array.nitems), end, array.nitems)
    start = builder.select(builder.icmp_unsigned("<", start, end), start, end)
    part, one = context.make_array(signature.return_type)(context, builder), start.type(1)
    first = builder.gep(array.data, [start])
    shape = [builder.sub(end, start)]
    context.populate_array(part, data=first, shape=shape, strides=[one], itemsize=one, meminfo=None)
    return part._getvalue()


view: Callable[[Bytes, int, int], Bytes] = _declare(
    lambda _, data, start, end: (_READ_ONLY(data, _plain(start), _plain(end)), _view)
)
"""What there is of a range of bytes, which are not negative. Every view has one Numba type."""


def text(string: str) -> Bytes:
    """A string as a constant for compiled code."""
    return np.frombuffer(string.encode(), np.uint8)


def texts(*strings: str) -> Any:
    """Several, for `nth`."""
    width = max(map(len, strings))
    return np.array([[len(each), *each.encode().ljust(width)] for each in strings], np.uint8)


NO_TEXT = text(" ")[:0]


@inlined
def nth(table: Any, index: int) -> Bytes:
    """One of some `texts`."""
    return view(table[index], 1, 1 + u8(table[index], 0))


@compiled
def put(target: Bytes, at: int, source: Bytes) -> int:
    """Copy bytes, from the first on, and return where they end."""
    place = target[at:]
    for index in range(np.uint64(len(source))):
        place[index] = source[index]
    return at + len(source)


@inlined
def decimal(out: Bytes, at: int, number: int) -> int:
    """Write a number that is not negative, and return where it ends."""
    end, bound = at + 1, 10
    while number >= bound:
        end, bound = end + 1, 10 * bound
    for place in range(end - 1, at - 1, -1):
        out[place] = _ZERO + number % 10
        number //= 10
    return end


@compiled
def fingerprint(data: Bytes, start: int, end: int) -> int:
    """Hash a range of bytes."""
    digest = mix(end - start, 0)
    while start + 16 <= end:
        digest = mix(digest ^ le64(data, start), le64(data, start + 8))
        start += 16
    if start + 8 <= end:
        digest = mix(digest, le64(data, start))
        start += 8
    if start == end:
        return digest
    if end >= 8:
        bits = 8 * (end - start)
        return mix(digest, le64(data, end - 8) >> 64 - bits & (1 << bits) - 1)
    rest = 0
    for at in range(start, end):
        rest |= u8(data, at) << 8 * (at - start)
    return mix(digest, rest)
