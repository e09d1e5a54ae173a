"""Elementwise ops and reductions, with PyTorch's broadcasting and promotion."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from numbers import Real

from .. import _native
from . import scalars, views
from .builder import (
    Builder,
    Extent,
    Shape,
    Value,
    declare,
    join,
    names,
    types,
)
from .dtypes import BOOL, F32, F64, FLOAT_TYPES, I64, DType, find_dtype, promote, widen
from .views import Size


@functools.cache
def _list_row_ops() -> frozenset[str]:
    """These see whole rows, and their other operands broadcast to the first."""
    return frozenset(_native.list_row_ops().split())


def _write_generic(
    inputs: Sequence[Value],
    init: Value,
    space: Shape,
    body: Callable[..., Value],
    reduced: Sequence[int] = (),
) -> Value:
    """`body` takes an element of each input, and in a reduction of the result."""
    builder = init.builder
    loops = [f"d{dim}" for dim in range(len(space))]

    def index(x: Value) -> str:
        indices = [
            "0" if extent.is_unit and not space[dim].is_unit else loops[dim]
            for dim, extent in enumerate(x.extents)
        ]
        return f"affine_map<({join(loops)}) -> ({join(indices)})>"

    kinds = ['"reduction"' if d in reduced else '"parallel"' for d in range(len(space))]
    elements = [builder.new(x.dtype, None, [x]) for x in (*inputs, init)]
    result = builder.new(init.dtype, init.shape, inputs)
    builder.write(
        f"{result.name} = linalg.generic {{indexing_maps = "
        f"[{join(map(index, (*inputs, init)))}], iterator_types = [{join(kinds)}]}}"
    )
    if inputs:
        builder.write(f"    ins({names(inputs)} : {types(inputs)})")
    builder.write(f"    outs({init.name} : {init.type}) {{")
    builder.write(f"^bb0({declare(elements)}):")
    builder.depth += 1
    element = scalars.convert(body(*elements[: None if reduced else -1]), init.dtype)
    builder.write(f"linalg.yield {element.name} : {element.type}")
    builder.depth -= 1
    builder.write(f"}} -> {result.type}")
    return dataclasses.replace(result, sources=element.sources)


def broadcast(operands: Sequence[Value]) -> tuple[list[Value], Shape | None]:
    """Returns the operands with one rank, and the shape that they have together."""
    ndim = max(each.ndim for each in operands)
    aligned = [views.align(each, ndim) for each in operands]
    shapes = [each.shape for each in aligned if each.shape is not None]
    meet = operands[0].builder.meet
    return aligned, tuple(map(meet, zip(*shapes, strict=True))) if shapes else None


def map_(body: Callable[..., Value], operands: Sequence[Value], dtype: DType) -> Value:
    """Applies `body` to an element of each operand, and converts its result."""
    operands, shape = broadcast(operands)
    if shape is None:
        result = scalars.convert(body(*operands), dtype)
    else:
        init = operands[0].builder.empty(dtype, shape)
        result = _write_generic(operands, init, shape, body)
    return dataclasses.replace(result, is_number=all(x.is_number for x in operands))


def convert(x: Value, dtype: DType) -> Value:
    return x if x.dtype == dtype else map_(lambda element: element, [x], dtype)


def fill(builder: Builder, sizes: Sequence[Size], x: Value, dtype: DType) -> Value:
    """Broadcasts `x`. A size of -1 keeps its extent."""
    x, batch = views.align(x, len(sizes)), builder.batch
    extents = [views.to_extent(size) for size in sizes]
    if x.shape is not None:
        extents = [
            own if size == -1 else builder.meet([own, extent])
            for own, size, extent in zip(
                x.extents[len(batch) :], sizes, extents, strict=True
            )
        ]
    shape = (*batch, *extents)
    return _write_generic([x], builder.empty(dtype, shape), shape, lambda each: each)


def count_up(builder: Builder, length: Size) -> Value:
    """Returns the integers from 0, as int64."""
    shape = (*builder.batch, views.to_extent(length))
    builder.indivisible |= shape[-1].sources

    def body() -> Value:
        index = builder.new(I64).name
        builder.write(f"{index} = linalg.index {len(shape) - 1} : index")
        return builder.define(f"arith.index_cast {index} : index to", I64)

    return _write_generic([], builder.empty(I64, shape), shape, body)


def to_number(builder: Builder, extent: Extent) -> Value:
    builder.indivisible |= extent.sources
    text = f"arith.index_cast {builder.index(extent)} : index to"
    return dataclasses.replace(builder.define(text, I64), is_number=True)


def detach(x: Value) -> Value:
    """No gradient passes through the bits of a float."""
    if x.builder.has_gradient and x.sources:
        bits = find_dtype(f"int{x.dtype.bits}")
        for dtype in (bits, x.dtype):
            cast = functools.partial(scalars.cast, "bitcast", dtype=dtype)
            x = map_(cast, [x], dtype)
    return dataclasses.replace(x, sources=frozenset())


def reduce(kind: str, x: Value, dims: Sequence[int]) -> Value:
    """Takes the "sum", "mean", "prod", "amax" or "amin", and keeps the dimensions."""
    builder, places = x.builder, sorted(views.locate(x, dim) for dim in dims)
    builder.indivisible.update(*(x.extents[place].sources for place in places))
    if not places:
        return x
    wide = widen(x.dtype)
    if x.dtype == BOOL:
        least, greatest = 0.0, 1.0
    elif x.dtype.is_float:
        least, greatest = -math.inf, math.inf
    else:
        least, greatest = -(2 ** (x.dtype.bits - 1)), 2 ** (x.dtype.bits - 1) - 1
    combiners: dict[str, tuple[Callable[..., Value], float]] = {
        "sum": (scalars.OPS["add"], 0),
        "mean": (scalars.OPS["add"], 0),
        "prod": (scalars.OPS["mul"], 1),
        "amax": (functools.partial(scalars.OPS["maximum"], share=1), least),
        "amin": (functools.partial(scalars.OPS["minimum"], share=1), greatest),
    }
    combine, start = combiners[kind]
    shape = tuple(Extent(1) if d in places else e for d, e in enumerate(x.extents))
    init = fill(
        builder, shape[len(builder.batch) :], builder.constant(start, wide), wide
    )
    total = _write_generic([convert(x, wide)], init, x.extents, combine, places)
    if kind == "mean":
        count = views.multiply(builder, [x.extents[place] for place in places])
        total = map_(
            lambda sum, n: scalars.OPS["div"](sum, scalars.convert(n, wide)),
            [total, to_number(builder, count)],
            wide,
        )
    return convert(total, x.dtype)


def lift(**operands: object) -> list[Value]:
    """Checks that each is a float value or a number, and makes it a value."""
    builder = next(v.builder for v in operands.values() if isinstance(v, Value))
    values = []
    for name, operand in operands.items():
        if isinstance(operand, Real):
            number = builder.constant(float(operand), builder.number_type)
            operand = dataclasses.replace(number, is_number=True)
        if not isinstance(operand, Value):
            raise TypeError(
                f"{builder.name}(): argument '{name}' must be a Tensor or a number, "
                f"not {type(operand).__name__}"
            )
        if operand.dtype not in FLOAT_TYPES and not operand.is_quantized:
            raise NotImplementedError(
                f"{builder.name}(): argument '{operand.label or name}' must be "
                "float16, bfloat16, float32 or float64, or an integer type if it "
                f"counts rows or holds labels, not {operand.dtype}"
            )
        values.append(operand)
    return values


def result_type(*values: Value) -> DType:
    """A number yields to rank 0, and that to any other rank, as in PyTorch."""
    floats = [v for v in values if v.dtype.is_float] or values
    tensors = [v for v in floats if not v.is_number]
    strongest = [v for v in tensors if v.ndim] or tensors or floats
    return functools.reduce(promote, (v.dtype for v in strongest))


def elementwise(
    op: str, attribute: str = "", dtype: DType | None = None, **operands: object
) -> Value:
    """Applies an op of act, `arith` or `math` to floats, and rounds once."""
    values = lift(**operands)
    return apply(op, attribute, dtype or result_type(*values), values)


def apply(op: str, attribute: str, dtype: DType, values: Sequence[Value]) -> Value:
    builder = values[0].builder
    if op.startswith("act.") and not op.startswith("act.scalar."):
        values, shape = broadcast(values)
        if op in _list_row_ops() or op == "act.quantize":
            for extents in zip(values[0].extents, shape or (), strict=True):
                builder.match(extents)
        if op in _list_row_ops():
            builder.indivisible |= values[0].extents[-1].sources
        text = f"{op} {names(values)} {attribute}".strip()
        result = builder.define(f"{text} : ({types(values)}) ->", dtype, shape, values)
        return dataclasses.replace(result, is_quantized=op == "act.quantize")

    is_wide = F64 in (dtype, *(value.dtype for value in values))
    wide = F64 if is_wide else F32

    def body(*elements: Value) -> Value:
        kept = elements[:1] if op == "arith.select" else ()
        widened = [scalars.convert(each, wide) for each in elements[len(kept) :]]
        if op == "arith.cmpf":
            return scalars.compare(attribute, *widened)
        return widened[0] if op == "convert" else scalars.apply(op, *kept, *widened)

    return map_(body, values, dtype)
