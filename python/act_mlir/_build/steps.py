"""What each step of a program means.

Exported programs name these steps, so their meanings never change.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from . import maps, rows, scalars, scales, views
from .builder import Builder, Extent, Value
from .dtypes import BOOL, F32, F64, DType, widen
from .program import Argument, Program, Ref, load, map_refs

# A step of a formula: an op in `scalars.OPS`, the type of its operands, and those.
# Each is a literal, or in a list the place of a value: the map's, then the steps'.
ScalarStep = tuple[str, DType, list[list[int] | float], list[float]]


def run(program: Program, builder: Builder, arguments: Sequence[Value]) -> list[Value]:
    """Writes the steps of `program`, and returns its results."""
    values: list[Any] = list(arguments)

    def look_up(ref: Ref) -> Any:  # noqa: ANN401
        return values[ref.index] if ref.item is None else values[ref.index][ref.item]

    for name, *given in program.steps:
        leading = [builder] if name in _WITH_BUILDER else []
        values.append(STEPS[name](*leading, *map_refs(look_up, given)))
    return list(map(look_up, program.results))


def _call(builder: Builder, program: str, arguments: list[Argument]) -> list[Value]:
    """Inlines another program. Its numbers follow its tensors."""
    inner = load(program)
    if inner.gradients or inner.batch_rank:
        raise NotImplementedError("act cannot fuse a call that torch.func transforms")
    count = len(inner.tensors)
    is_wide = inner.has_wide_numbers or any(
        each.dtype == F64 for each in arguments[:count]
    )
    outer = builder.number_type
    builder.number_type = F64 if is_wide else F32
    numbers = [_number(builder, each) for each in arguments[count:]]
    results = run(inner, builder, [*arguments[:count], *numbers])
    builder.number_type = outer
    return results


def _number(builder: Builder, x: Value | float) -> Value:
    """Makes a number of a literal, or of a tensor of rank 0."""
    if not isinstance(x, Value):
        x = builder.constant(x, F64)
    return dataclasses.replace(maps.convert(x, builder.number_type), is_number=True)


def _evaluate(formula: Sequence[ScalarStep], *elements: Value) -> Value:
    builder, values = elements[0].builder, list(elements)
    for op, dtype, given, options in formula:
        operands = []
        for place, each in enumerate(given):
            wanted = BOOL if (op, place) == ("where", 0) else dtype
            wide = widen(wanted)
            x = (
                values[each[0]]
                if isinstance(each, list)
                else builder.constant(each, wide)
            )
            operands.append(scalars.convert(scalars.convert(x, wanted), wide))
        result = scalars.OPS[op](*operands, *options)
        values.append(
            result if op in scalars.COMPARISONS else scalars.convert(result, dtype)
        )
    return values[-1]


def _map(operands: list[Value], formula: list[ScalarStep]) -> Value:
    """One formula is differentiated as a whole, so a branch not taken gives no NaN."""
    op, dtype, *_ = formula[-1]
    dtype = BOOL if op in scalars.COMPARISONS else dtype
    return maps.map_(lambda *elements: _evaluate(formula, *elements), operands, dtype)


def _full(
    builder: Builder, sizes: list[views.Size], x: Value | float, dtype: DType
) -> Value:
    if not isinstance(x, Value):
        x = builder.constant(x, widen(dtype))
    return maps.fill(builder, sizes, x, dtype)


def _elementwise(
    builder: Builder,
    op: str,
    attribute: str,
    dtype: DType,
    operands: list[Value | float],
) -> Value:
    values = [x if isinstance(x, Value) else _number(builder, x) for x in operands]
    return maps.apply(op, attribute, dtype, values)


def _compute_size(builder: Builder, op: str, *sizes: views.Size) -> Extent:
    return builder.combine(op, *map(views.to_extent, sizes))


def _add_gradient_of(x: Value, bias: Value) -> Value:
    """Returns `x`, to which `bias` was added where autograd did not see it."""
    if not x.builder.has_gradient:
        return dataclasses.replace(x, sources=x.sources | bias.sources)
    total = maps.apply("arith.addf", "", x.dtype, [x, bias])
    return maps.apply("act.scalar.surrogate", "", x.dtype, [x, total])


def _choose_gradient(x: Value, differentiable: Value) -> Value:
    """Returns one of two equal values: the second only if a gradient is derived."""
    return differentiable if x.builder.has_gradient else x


# The built-in functions add theirs, under their own names.
STEPS: dict[str, Callable[..., object]] = {
    "add_gradient_of": _add_gradient_of,
    "call": _call,
    "choose_gradient": _choose_gradient,
    "concat": views.concat,
    "convert": maps.convert,
    "count_up": maps.count_up,
    "detach": maps.detach,
    "elementwise": _elementwise,
    "extent": lambda x, dim: x.extents[views.locate(x, dim)],
    "find_scales": scales.find_scales,
    "full": _full,
    "insert": views.insert,
    "live_rows": rows.keep_live_rows,
    "map": _map,
    "number": _number,
    "permute": views.permute,
    "reduce": maps.reduce,
    "reshape": views.reshape,
    "size": _compute_size,
    "slice": views.slice_,
    "split": views.split,
    "squeeze": views.squeeze,
    "unsqueeze": views.unsqueeze,
}
_WITH_BUILDER = {"call", "count_up", "elementwise", "full", "number", "size"}
