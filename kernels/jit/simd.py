"""Sixteen neighbouring pixels as one value, for use in compiled code.

LLVM's own vectoriser keeps to half of a 512-bit register, and ends each loop in scalar code, which on a scan
of 130 pixels costs as much as all the rest. It also chooses the order of a sum, and may choose by the arrays'
addresses. Lanes say outright what is wanted: LLVM maps them to whatever registers the processor has, and
each operation rounds the same way everywhere, so that results cannot depend on batching.

Lanes take + - * / and comparisons, with lanes of the same type or with a number; `abs`, `min` and `max`; and,
for the masks that comparisons give, & | ^. Whole numbers are signed: `cast` unsigned samples before any sum.
"""

import ctypes
import operator
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import DTypeLike, NDArray

LANES = 16
_CACHE_LINE_BYTES = 64
_PREFETCH_BYTES = 1024
_INDEX = ir.IntType(32)


def padded(rows: int, width: int, dtype: DTypeLike, *, zeroed: bool = True) -> NDArray[Any]:
    """A table with room for a whole number of lanes in each row, starting on a cache line."""
    columns = -(-width // LANES) * LANES
    memory = (np.zeros if zeroed else np.empty)(rows * columns + _CACHE_LINE_BYTES, dtype)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % _CACHE_LINE_BYTES
    return np.ndarray((rows, columns), dtype, memory, start)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, size: int = LANES) -> None:
        self.dtype, self.size = dtype, size
        super().__init__(f"Lanes({dtype}, {size})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        item = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.size))


_MASK = Lanes(types.boolean)


def _compiled(typer: Callable[..., Any]) -> Callable[..., Any]:
    """`typer` takes the types of the arguments, and returns a signature and a function that emits code."""
    return intrinsic(typer)  # type: ignore[no-any-return]


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _suffix(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))([*map(_INDEX, lanes)]))


def _fenced(builder: Any, vector: Any) -> Any:
    """The same floats, which LLVM may not look through."""
    return _call(builder, f"llvm.arithmetic.fence.{_suffix(vector.type)}", vector.type, vector)


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [_shuffle(builder, vector, range(first, first + half)) for first in (0, half)]


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    number = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(context.get_value_type(lanes)(None), number, _INDEX(0))
    return _shuffle(builder, first, [0] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, reach: int) -> tuple[Any, Any]:
    """A pointer to the lanes at array[row, column], and the number of columns from there on."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    row, column = (context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2))
    rows, columns = cgutils.unpack_tuple(builder, array.shape)
    if context.enable_boundscheck:
        for index, size in (row, rows), (column, columns), (builder.add(column, column.type(reach)), columns):
            cgutils.do_boundscheck(context, builder, index, size)
    pointer = builder.gep(array.data, [builder.add(builder.mul(row, columns), column)], inbounds=True)
    vector = context.get_value_type(Lanes(kind.dtype))
    return builder.bitcast(pointer, vector.as_pointer()), builder.sub(columns, column)


def _is_table(array: Any) -> bool:
    return isinstance(array, types.Array) and array.ndim == 2 and array.layout == "C"


def _loading(reach: int) -> Callable[..., Any]:
    def typer(_: Any, array: Any, row: Any, column: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, reach)[0], align=1)

        return (Lanes(array.dtype)(array, row, column), emit) if _is_table(array) else None

    return _compiled(typer)


load = _loading(LANES - 1)
"""array[row, column : column + LANES], of a `padded` array."""
load_across = _loading(0)
"""The same, where the lanes may run on into the next row. The caller sees to it that they end there."""


@_compiled
def load_within(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Lanes of any C-contiguous array. Those past the row's end are zero. It reads only the array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, left = _address(context, builder, signature, arguments, 0)
        vector = context.get_value_type(signature.return_type)
        result = cgutils.alloca_once(builder, vector)
        with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES)), likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(pointer, align=1), result)
            with part:
                limit = _spread(context, builder, left, types.intp, Lanes(types.int32))
                inside = builder.icmp_signed("<", limit.type([*map(_INDEX, range(LANES))]), limit)
                # Without AVX-512 a masked load of small items takes them one by one.
                table = context.make_array(array)(context, builder, arguments[0])
                end = builder.bitcast(builder.gep(table.data, [table.nitems]), pointer.type)
                fits = builder.icmp_unsigned("<=", builder.gep(pointer, [_INDEX(1)]), end)
                with builder.if_else(fits, likely=True) as (before_the_end, at_the_end):
                    with before_the_end:
                        values = builder.select(inside, builder.load(pointer, align=1), vector(None))
                        builder.store(values, result)
                    with at_the_end:
                        name = f"llvm.masked.load.{_suffix(vector)}.p0"
                        values = _call(builder, name, vector, pointer, _INDEX(1), inside, vector(None))
                        builder.store(values, result)
        return builder.load(result)

    return (Lanes(array.dtype)(array, row, column), emit) if _is_table(array) else None


def _fetching(rows_ahead: int, bytes_ahead: int) -> Callable[..., Any]:
    def typer(_: Any, array: Any, row: Any, column: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            here = builder.bitcast(_address(context, builder, signature, arguments, 0)[0], cgutils.voidptr_t)
            pitch = builder.extract_value(
                context.make_array(array)(context, builder, arguments[0]).strides, 0
            )
            ahead = builder.add(builder.mul(pitch, pitch.type(rows_ahead)), pitch.type(bytes_ahead))
            place = builder.gep(here, [ahead])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, _INDEX(0), _INDEX(3), _INDEX(1))

        return (types.none(array, row, column), emit) if _is_table(array) else None

    return _compiled(typer)


fetch = _fetching(0, 0)
"""Ask for the memory at array[row, column], which will soon be read."""
prefetch = _fetching(2, _PREFETCH_BYTES)
"""Ask for the memory over two rows past this place: the processor's own guess stops at each page."""


@_compiled
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments, LANES - 1)[0], align=1)

    fits = _is_table(array) and array.mutable and lanes == Lanes(array.dtype)
    return (types.none(array, row, column, lanes), emit) if fits else None


@_compiled
def cast(_: Any, value: Any, dtype: Any) -> Any:
    """Lanes, or one number in every lane, as a numpy type or as the type of an array's items.

    A mask becomes ones and zeros.
    """
    source, target = getattr(value, "dtype", value), dtype.dtype

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not isinstance(value, Lanes) or source == target:
            return _spread(context, builder, arguments[0], value, Lanes(target))
        if value == _MASK:  # a choice takes one instruction, where a conversion takes two or more
            vector = context.get_value_type(signature.return_type)
            return builder.select(arguments[0], vector([1] * LANES), vector(None))
        if isinstance(source, types.Float):
            resize = builder.fpext if source.bitwidth < target.bitwidth else builder.fptrunc
            convert = resize if isinstance(target, types.Float) else builder.fptosi
        elif isinstance(target, types.Float):
            convert = builder.sitofp if getattr(source, "signed", False) else builder.uitofp
        else:
            convert = builder.sext if getattr(source, "signed", False) else builder.zext
        return convert(arguments[0], context.get_value_type(signature.return_type))

    return Lanes(target)(value, dtype), emit


@_compiled
def is_whole(_: Any, array: Any) -> Any:
    """Whether the array holds whole numbers: a constant, so that the other branch is compiled away."""
    return types.boolean(array), lambda *_: ir.IntType(1)(int(isinstance(array.dtype, types.Integer)))


@_compiled
def lane_numbers(_: Any) -> Any:
    """0 to LANES - 1, as float32."""
    return Lanes(types.float32)(), lambda *_: ir.VectorType(ir.FloatType(), LANES)(
        [*map(float, range(LANES))]
    )


@_compiled
def between(_: Any, column: Any, first: Any, stop: Any) -> Any:
    """Which of the lanes from `column` on lie in [first, stop). `stop` is not before `first`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        here, low, high = (
            _spread(context, builder, *pair, Lanes(types.int32))
            for pair in zip(arguments, signature.args, strict=True)
        )
        places = builder.add(here, builder.sub(here.type([*map(_INDEX, range(LANES))]), low))
        return builder.icmp_unsigned("<", places, builder.sub(high, low))

    return _MASK(column, first, stop), emit


@_compiled
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(*arguments[:2], _spread(context, builder, arguments[2], otherwise, chosen))

    return chosen(mask, chosen, otherwise), emit


@_compiled
def add_product(_: Any, base: Any, left: Any, right: Any) -> Any:
    """base + left * right, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = _spread(context, builder, arguments[2], right, base)
        name = f"llvm.fmuladd.{_suffix(factor.type)}"
        return _call(builder, name, factor.type, arguments[1], factor, arguments[0])

    return (base(base, left, right), emit) if base == left else None


@_compiled
def subtract(_: Any, left: Any, right: Any) -> Any:
    """Exactly left - right. Floats go through the multipliers, which leaves the adders free to convert."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not isinstance(left.dtype, types.Float):
            return builder.sub(*arguments)
        vector = arguments[0].type
        factor = _fenced(builder, vector([-1.0] * LANES))
        return _call(builder, f"llvm.fmuladd.{_suffix(vector)}", vector, arguments[1], factor, arguments[0])

    return (left(left, right), emit) if left == right else None


@_compiled
def no_squares(_: Any, array: Any) -> Any:
    """Zeros to begin `add_squares` of this array's items with. Half as many lanes take fewer registers."""
    sums = Lanes(types.int64 if array.dtype == types.int32 else array.dtype, LANES // 2)
    return sums(array), lambda context, *_: context.get_value_type(sums)(None)


@_compiled
def add_squares(_: Any, sums: Any, lanes: Any) -> Any:
    """For a total only: int32 lanes are squared exactly, even and odd apart, to save shuffling."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, values = arguments
        if sums.dtype == lanes.dtype:
            for half in _halves(builder, values):
                base = _call(builder, f"llvm.fmuladd.{_suffix(base.type)}", base.type, half, half, base)
            return base
        pairs = builder.bitcast(values, ir.VectorType(ir.IntType(64), LANES // 2))
        bits = pairs.type([32] * (LANES // 2))
        even, odd = builder.ashr(builder.shl(pairs, bits), bits), builder.ashr(pairs, bits)
        return builder.add(base, builder.add(builder.mul(even, even), builder.mul(odd, odd)))

    return sums(sums, lanes), emit


def _reduction(on_floats: Any, on_wholes: Any = None) -> Callable[..., Any]:
    def typer(_: Any, lanes: Any) -> Any:
        combine = on_floats if isinstance(lanes.dtype, types.Float) else on_wholes

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            [vector] = arguments
            while vector.type.count > 1:
                vector = combine(builder, *_halves(builder, vector))
            return builder.extract_element(vector, _INDEX(0))

        return (lanes.dtype(lanes), emit) if combine else None

    return _compiled(typer)


def _keeps_first_unless(comparison: str) -> Callable[[Any, Any, Any], Any]:
    """As Python's min and max: a NaN in second place is passed over."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, b, a), b, a)


total = _reduction(ir.IRBuilder.fadd, ir.IRBuilder.add)
lowest = _reduction(_keeps_first_unless("<"))
highest = _reduction(_keeps_first_unless(">"))


@_compiled
def count(_: Any, mask: Any) -> Any:
    """How many lanes are true."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(LANES))
        return builder.zext(builder.ctpop(bits), context.get_value_type(types.intp))

    return (types.intp(mask), emit) if mask == _MASK else None


@_compiled
def to_bits(_: Any, mask: Any) -> Any:
    """A mask as a number, with the first lane in the lowest bit."""
    return types.uint16(_MASK), lambda _, builder, __, masks: builder.bitcast(masks[0], ir.IntType(LANES))


@_compiled
def from_bits(_: Any, bits: Any) -> Any:
    vector = ir.VectorType(ir.IntType(1), LANES)
    return _MASK(types.uint16), lambda _, builder, __, numbers: builder.bitcast(numbers[0], vector)


def _define(function: Any, on_floats: Any, on_wholes: Any = None, result: Lanes | None = None) -> None:
    """Let a Python operator take lanes first, and lanes of the same type or a number second."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, keywords: Any) -> Any:
            if not arguments or not isinstance(lanes := arguments[0], Lanes):
                return None
            alike = all(other == lanes or isinstance(other, types.Number) for other in arguments)
            return (result or lanes)(*arguments) if alike else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = signature.args[0]
        vectors = [
            _spread(context, builder, *pair, lanes) for pair in zip(arguments, signature.args, strict=True)
        ]
        return (on_floats if isinstance(lanes.dtype, types.Float) else on_wholes)(builder, *vectors)

    infer_global(function)(Template)
    for kinds in (Lanes,), (Lanes, Lanes), (Lanes, types.Number):
        lower_builtin(function, *kinds)(emit)


def _define_comparison(function: Any, symbol: str) -> None:
    on_floats = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    _define(
        function,
        lambda builder, a, b: on_floats(builder, symbol, a, b),
        lambda builder, a, b: builder.icmp_signed(symbol, a, b),
        _MASK,
    )


def _define_extreme(function: Any, symbol: str, beats: Any) -> None:
    """For plain numbers too. Left to itself, numba compiles a function for each mix of types."""
    _define(function, _keeps_first_unless(symbol))

    @infer_global(function)
    class Template(AbstractTemplate):  # type: ignore[misc]
        metadata: ClassVar = {"target": "cpu"}  # which puts it before numba's own

        def generic(self, arguments: Any, keywords: Any) -> Any:
            plain = len(arguments) == 2 and all(
                isinstance(each, types.Integer | types.Float) for each in arguments
            )
            return self.context.unify_types(*arguments)(*arguments) if plain else None

    @lower_builtin(function, types.Number, types.Number)  # type: ignore[untyped-decorator]
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        from numba.cpython.builtins import do_minmax

        return do_minmax(context, builder, signature.args, arguments, beats)


for _name, _on_floats, _on_wholes in (
    ("add", ir.IRBuilder.fadd, ir.IRBuilder.add),
    ("sub", ir.IRBuilder.fsub, ir.IRBuilder.sub),
    ("mul", ir.IRBuilder.fmul, ir.IRBuilder.mul),
    ("truediv", ir.IRBuilder.fdiv, None),
    ("and", None, ir.IRBuilder.and_),
    ("or", None, ir.IRBuilder.or_),
    ("xor", None, ir.IRBuilder.xor),
):
    _define(getattr(operator, f"__{_name}__"), _on_floats, _on_wholes)
    _define(getattr(operator, f"__i{_name}__"), _on_floats, _on_wholes)
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define_comparison(getattr(operator, _name), _symbol)
_define_extreme(min, "<", operator.lt)
_define_extreme(max, ">", operator.gt)
_define(abs, lambda builder, a: _call(builder, f"llvm.fabs.{_suffix(a.type)}", a.type, a))


def rearranging(order: Iterable[int]) -> Callable[..., Any]:
    """A function of two lanes that picks these from them. The second's are numbered from LANES on."""
    picked = ir.VectorType(_INDEX, LANES)([*map(_INDEX, order)])

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # The fence keeps LLVM from joining two quick moves into a slow one.
        mixed = builder.shuffle_vector(*arguments, picked)
        return mixed if isinstance(mixed.type.element, ir.IntType) else _fenced(builder, mixed)

    def typer(_: Any, first: Any, second: Any) -> Any:
        return first(first, first), emit

    return _compiled(typer)


preceding = rearranging(range(LANES - 1, 2 * LANES - 1))
"""Each left neighbour of the second lanes. That of their first is the last of the first lanes."""


@_compiled
def interpolate(_: Any, array: Any, row: Any, column: Any, places: Any) -> Any:
    """array[row, column + places] of a float32 array, linearly between items. No place is negative."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, room = _address(context, builder, signature, arguments, 0)
        start, vector = builder.bitcast(start, ir.FloatType().as_pointer()), arguments[3].type
        whole = builder.fptosi(arguments[3], ir.VectorType(_INDEX, LANES))
        # Plain loads of two neighbours each: the gather instruction is slower on many processors.
        pairs = ir.VectorType(ir.DoubleType(), LANES)(None)
        indices = cgutils.alloca_once(builder, whole.type)
        builder.store(whole, indices)
        # This empty instruction makes LLVM read the indices from memory, which is quicker than unpacking.
        builder.asm(ir.FunctionType(ir.VoidType(), [indices.type]), "", "r,~{memory}", [indices], True)
        # In this order, parting the pairs moves nothing between the halves of a register.
        order = [lane & ~6 | lane >> 1 & 2 | lane << 1 & 4 for lane in range(LANES)]
        for place, lane in enumerate(order):
            index = builder.load(builder.gep(builder.bitcast(indices, _INDEX.as_pointer()), [_INDEX(lane)]))
            if context.enable_boundscheck:
                cgutils.do_boundscheck(
                    context, builder, builder.add(builder.zext(index, room.type), room.type(1)), room
                )
            pair = builder.bitcast(builder.gep(start, [index]), ir.DoubleType().as_pointer())
            pairs = builder.insert_element(pairs, builder.load(pair, align=4), _INDEX(place))
        both = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
        low, high = (_shuffle(builder, both, [2 * place + first for place in order]) for first in (0, 1))
        part = builder.fsub(arguments[3], builder.sitofp(whole, vector))
        return _call(builder, f"llvm.fmuladd.{_suffix(vector)}", vector, part, builder.fsub(high, low), low)

    fits = _is_table(array) and places == Lanes(types.float32) == Lanes(array.dtype)
    return (places(array, row, column, places), emit) if fits else None


first_lane = _compiled(
    lambda _, lanes: (
        lanes.dtype(lanes),
        lambda _, builder, __, one: builder.extract_element(one[0], _INDEX(0)),
    )
)
