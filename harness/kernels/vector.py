"""A 16-lane SIMD value for numba, in portable LLVM IR.

The width is the same on every CPU. LLVM maps it to one AVX-512 register, two of
AVX2 or four of NEON, so each random stream and each summation order is the same
everywhere. Operators work lane by lane, and a scalar operand is broadcast.
Offsets count elements from the start of a contiguous array and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

LANES = 16
Vec = Any
"""A vector, in annotations."""

_I32 = ir.IntType(32)


def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return max(1, -(-count // LANES)) * LANES


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_I32, LANES), lanes))


def _broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: _Vector) -> Any:
    if isinstance(given, _Vector):
        return value
    lane = context.cast(builder, value, given, wanted.dtype)
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, lane, _I32(0)), [0] * LANES)


def _operands(context: Any, builder: Any, given: Any, values: Any) -> tuple[_Vector, list[Any]]:
    vector = next(kind for kind in given if isinstance(kind, _Vector))
    pairs = zip(values, given, strict=True)
    return vector, [_broadcast(context, builder, value, kind, vector) for value, kind in pairs]


def _define(name: str, on_floats: str, on_integers: str) -> None:
    """Give vectors a Python operator, from an LLVM instruction or comparison."""
    compares = not on_integers.rstrip("_").isalpha()

    def typer(left: Any, right: Any) -> _Vector | None:
        vectors = {kind for kind in (left, right) if isinstance(kind, _Vector)}
        if len(vectors) != 1:
            return None
        return _Vector(types.boolean) if compares else vectors.pop()

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, (left, right) = _operands(context, builder, signature.args, values)
        if isinstance(vector.dtype, types.Float):
            if compares:
                return builder.fcmp_ordered(on_floats, left, right)
            return getattr(builder, on_floats)(left, right)
        if compares:
            return builder.icmp_signed(on_integers, left, right)
        signed_shift = on_integers == "lshr" and vector.dtype.signed
        return getattr(builder, "ashr" if signed_shift else on_integers)(left, right)

    for variant in [name] if compares else [name, "i" + name.rstrip("_")]:
        function = getattr(operator, variant)
        type_callable(function)(lambda _context: typer)
        for kinds in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
            lower_builtin(function, *kinds)(lower)


for _operator in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", "sdiv"),
    ("and_", "", "and_"),
    ("or_", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "lshr"),
    ("lt", "<", "<"),
    ("le", "<=", "<="),
    ("gt", ">", ">"),
    ("eq", "==", "=="),
]:
    _define(*_operator)


def _primitive(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic from its result type, as a function of the argument types, and its IR."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(*given: Any) -> Any:
            return result(*given)(*given), lambda c, b, signature, values: emit(c, b, signature, *values)

        by_arity = {
            1: lambda _typing, a: typed(a),
            2: lambda _typing, a, b: typed(a, b),
            3: lambda _typing, a, b, c: typed(a, b, c),
        }
        definition: Any = by_arity[result.__code__.co_argcount]
        definition.__name__ = definition.__qualname__ = emit.__name__
        definition.__doc__ = emit.__doc__
        return intrinsic(definition)

    return define


def _address(context: Any, builder: Any, signature: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, array).data
    index = context.cast(builder, offset, signature.args[1], types.intp)
    return builder.gep(data, [index], inbounds=True)


@_primitive(lambda array, offset: array.dtype)
def at(context: Any, builder: Any, signature: Any, array: Any, offset: Any) -> Any:
    """One element, without numba's test for negative indices."""
    return builder.load(_address(context, builder, signature, array, offset))


@_primitive(lambda array, offset: types.void)
def prefetch(context: Any, builder: Any, signature: Any, array: Any, offset: Any) -> Any:
    """Start bringing an element into the cache."""
    address = builder.bitcast(_address(context, builder, signature, array, offset), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _I32(0), _I32(3), _I32(1)])


@_primitive(lambda array, offset: _Vector(array.dtype))
def load(context: Any, builder: Any, signature: Any, array: Any, offset: Any) -> Any:
    """The 16 elements from `offset`."""
    pointer = context.get_value_type(signature.return_type).as_pointer()
    address = _address(context, builder, signature, array, offset)
    return builder.load(builder.bitcast(address, pointer), align=1)


@_primitive(lambda array, offset, value: types.void)
def store(context: Any, builder: Any, signature: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write a vector of the array's type, or a broadcast scalar, at `offset`."""
    value = _broadcast(context, builder, value, signature.args[2], _Vector(signature.args[0].dtype))
    address = _address(context, builder, signature, array, offset)
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


@_primitive(lambda array, count: types.Array(array.dtype, 1, "C"))
def registers(context: Any, builder: Any, signature: Any, *_: Any) -> Any:
    """Room for vectors of the array's type, one for each item of a tuple. Loops over that tuple's length unroll,
    and the room then becomes registers."""
    kind, count = signature.return_type, len(signature.args[1])
    lane = context.get_data_type(kind.dtype)
    room = cgutils.alloca_once(builder, ir.ArrayType(ir.VectorType(lane, LANES), count))
    array, size = context.make_array(kind)(context, builder), context.get_abi_sizeof(lane)
    shape, strides = ([context.get_constant(types.intp, one)] for one in (count * LANES, size))
    populate_array(array, builder.bitcast(room, lane.as_pointer()), shape, strides, size, None)
    return array._getvalue()


@_primitive(lambda value: _Vector(types.unliteral(value)))
def splat(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    """A scalar in every lane."""
    return _broadcast(context, builder, value, signature.args[0], signature.return_type)


@_primitive(lambda a, b, c: next(kind for kind in (a, b, c) if isinstance(kind, _Vector)))
def fma(context: Any, builder: Any, signature: Any, *values: Any) -> Any:
    """a × b + c, fused where the CPU can."""
    vector, operands = _operands(context, builder, signature.args, values)
    kind = operands[0].type
    name = f"llvm.fmuladd.v{LANES}f{vector.dtype.bitwidth}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
    return builder.call(function, operands)


@_primitive(lambda mask, yes, no: yes if isinstance(yes, _Vector) else no)
def select(context: Any, builder: Any, signature: Any, mask: Any, *values: Any) -> Any:
    """`yes` in the lanes where `mask` holds, else `no`."""
    return builder.select(mask, *_operands(context, builder, signature.args[1:], values)[1])


@_primitive(lambda mask: types.int64)
def to_bits(context: Any, builder: Any, signature: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 in bit 0."""
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64))


@_primitive(lambda value: types.boolean)
def any_bit(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    """Whether any lane of 32-bit integers is not zero."""
    whole = ir.IntType(32 * LANES)
    return builder.icmp_unsigned("!=", builder.bitcast(value, whole), whole(0))


@_primitive(lambda bits: _Vector(types.boolean))
def to_mask(context: Any, builder: Any, signature: Any, bits: Any) -> Any:
    """The low 16 bits of an integer as a mask."""
    spread = _broadcast(context, builder, bits, signature.args[0], _Vector(types.uint32))
    lanes = ir.Constant(spread.type, [1 << lane for lane in range(LANES)])
    return builder.icmp_unsigned("==", builder.and_(spread, lanes), lanes)


@_primitive(lambda value, dtype: _Vector(dtype.instance_type))
def reinterpret(context: Any, builder: Any, signature: Any, value: Any, _dtype: Any) -> Any:
    """The same bits as another type of the same size."""
    return builder.bitcast(value, context.get_value_type(signature.return_type))


@_primitive(lambda value: _Vector(types.float32))
def to_float(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    """32-bit integers, taken as signed, as float32."""
    return builder.sitofp(value, context.get_value_type(signature.return_type))


@_primitive(lambda value, array: _Vector(array.dtype))
def widen(context: Any, builder: Any, signature: Any, value: Any, _array: Any) -> Any:
    """float32 lanes in the precision of `array`."""
    wanted = context.get_value_type(signature.return_type)
    return value if value.type == wanted else builder.fpext(value, wanted)


@_primitive(lambda value: _Vector(types.float32))
def narrow(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    """float64 lanes as float32."""
    return builder.fptrunc(value, context.get_value_type(signature.return_type))


def _reduce(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in (8, 4, 2, 1):
        value = combine(value, _shuffle(builder, value, [half + i % half for i in range(LANES)]))
    return builder.extract_element(value, _I32(0))


@_primitive(lambda value: value.dtype)
def total(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _reduce(builder, value, builder.fadd)


@_primitive(lambda value: value.dtype)
def least(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    """The lowest lane."""
    return _reduce(builder, value, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@_primitive(lambda bits: types.int64)
def lowest_bit(context: Any, builder: Any, signature: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer that is not zero."""
    return builder.cttz(bits, ir.IntType(1)(1))


@_primitive(lambda bits: types.int64)
def bit_count(context: Any, builder: Any, signature: Any, bits: Any) -> Any:
    """The set bits of a 64-bit integer."""
    return builder.ctpop(bits)
