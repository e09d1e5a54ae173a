"""The ops that only move elements. A dimension is counted as inside `vmap`."""

import dataclasses
import functools
from collections.abc import Sequence

from .builder import Builder, Extent, Shape, Value, join, names, types

# A literal, an extent, or -1 where the op can tell it.
Size = int | Extent


def to_extent(size: Size) -> Extent:
    return size if isinstance(size, Extent) else Extent(size)


def locate(x: Value, dim: int) -> int:
    return len(x.extents) + dim if dim < 0 else len(x.builder.batch) + dim


def replace(shape: Shape, place: int, *extents: Extent) -> Shape:
    return (*shape[:place], *extents, *shape[place + 1 :])


def multiply(builder: Builder, extents: Sequence[Extent]) -> Extent:
    factors = [extent for extent in extents if not extent.is_unit] or [Extent(1)]
    return functools.reduce(functools.partial(builder.combine, "*"), factors)


def _number_groups(counts: Sequence[int]) -> list[list[int]]:
    """Returns the reassociation whose groups have so many dimensions."""
    groups: list[list[int]] = []
    start = 0
    for count in counts:
        groups.append([*range(start, start + count)])
        start += count
    return groups


def _collapse(x: Value, counts: Sequence[int]) -> Value:
    if len(counts) == len(x.extents):
        return x
    groups = _number_groups(counts)
    shape = tuple(multiply(x.builder, [x.extents[d] for d in each]) for each in groups)
    x.builder.seams.update(*(x.extents[d].sources for each in groups for d in each[1:]))
    text = f"tensor.collapse_shape {x.name} {groups} : {x.type} into"
    return x.builder.define(text, x.dtype, shape, [x])


def _expand(x: Value, counts: Sequence[int], shape: Shape) -> Value:
    if len(shape) == len(x.extents):
        return x
    text = (
        f"tensor.expand_shape {x.name} {_number_groups(counts)} "
        f"output_shape [{join(shape)}] : {x.type} into"
    )
    return x.builder.define(text, x.dtype, shape, [x])


def _count_with_neighbour(rank: int, place: int) -> list[int]:
    """For `rank` groups, of which the one beside `place` has a dimension more."""
    return [1 + (dim == min(place, rank - 1)) for dim in range(rank)]


def unsqueeze(x: Value, dim: int) -> Value:
    place = locate(x, dim) + (dim < 0)
    shape = (*x.extents[:place], Extent(1), *x.extents[place:])
    result = _expand(x, _count_with_neighbour(len(x.extents), place), shape)
    return dataclasses.replace(result, is_number=x.is_number)


def squeeze(x: Value, dim: int) -> Value:
    place = locate(x, dim)
    x.builder.broadcast |= x.extents[place].sources
    counts = _count_with_neighbour(len(x.extents) - 1, place)
    if not x.extents[place].is_unit:
        # It will be, once the arguments that it comes from are static.
        return x.builder.new(x.dtype, replace(x.extents, place), [x])
    return _collapse(x, counts)


def align(x: Value, ndim: int) -> Value:
    """Adds leading dimensions of 1 to a tensor."""
    missing, rank = ndim - x.ndim, len(x.extents)
    if x.shape is None or missing <= 0:
        return x
    place = len(x.builder.batch)
    shape = (*x.extents[:place], *[Extent(1)] * missing, *x.extents[place:])
    counts = [1 + missing * (dim == min(place, rank - 1)) for dim in range(rank)]
    return _expand(x, counts, shape)


def reshape(x: Value, groups: Sequence[tuple[int, Sequence[Size]]]) -> Value:
    """Each group joins some dimensions, and splits them into its sizes."""
    builder, batch = x.builder, [1] * len(x.builder.batch)
    x = _collapse(x, [*batch, *(count for count, _ in groups)])
    shape = list(x.extents[: len(batch)])
    for whole, (_, sizes) in zip(x.extents[len(batch) :], groups, strict=True):
        known = multiply(builder, [to_extent(size) for size in sizes if size != -1])
        builder.check(whole.size % known.size == 0, "sizes must divide", whole, known)
        rest = whole if known.is_unit else builder.combine("//", whole, known)
        parts = [rest if size == -1 else to_extent(size) for size in sizes]
        # A static extent has static parts.
        shape += [part if whole.write else part._replace(write=None) for part in parts]
    return _expand(x, [*batch, *(len(sizes) for _, sizes in groups)], tuple(shape))


def permute(x: Value, dims: Sequence[int]) -> Value:
    order = [*range(len(x.builder.batch)), *(locate(x, dim) for dim in dims)]
    if order == sorted(order):
        return x
    init = x.builder.empty(x.dtype, tuple(x.extents[place] for place in order))
    result = x.builder.new(x.dtype, init.shape, [x])
    x.builder.write(
        f"{result.name} = linalg.transpose ins({x.name} : {x.type}) "
        f"outs({init.name} : {init.type}) permutation = {order}"
    )
    return result


def _write_window(x: Value, place: int, start: Size, shape: Shape, step: int) -> str:
    x.builder.indivisible |= x.extents[place].sources | shape[place].sources
    offsets = [to_extent(start) if d == place else 0 for d in range(len(shape))]
    steps = [step if d == place else 1 for d in range(len(shape))]
    return f"[{join(offsets)}] [{join(shape)}] [{join(steps)}]"


def slice_(x: Value, dim: int, start: Size, length: Size, step: int = 1) -> Value:
    place = locate(x, dim)
    extent = to_extent(length)
    # If it broadcasts, that is for the tensor that it is a part of.
    shape = replace(x.extents, place, extent)
    window = _write_window(x, place, start, shape, step)
    text = f"tensor.extract_slice {x.name}{window} : {x.type} to"
    return x.builder.define(text, x.dtype, shape, [x])


def insert(whole: Value, part: Value, dim: int, start: Size, step: int) -> Value:
    """The converse of `slice_`."""
    place = locate(whole, dim)
    # The compiler then knows that the part spans all the other dimensions.
    shape = replace(whole.extents, place, part.extents[place])
    cast = f"tensor.cast {part.name} : {part.type} to"
    part = whole.builder.define(cast, part.dtype, shape, [part])
    window = _write_window(whole, place, start, shape, step)
    whole.builder.seams |= shape[place].sources
    text = (
        f"tensor.insert_slice {part.name} into {whole.name}{window} : {part.type} into"
    )
    return whole.builder.define(text, whole.dtype, whole.shape, [whole, part])


def concat(parts: Sequence[Value], dim: int) -> Value:
    builder, place = parts[0].builder, locate(parts[0], dim)
    add = functools.partial(builder.combine, "+")
    shape = tuple(
        functools.reduce(add, extents) if each == place else builder.match(extents)
        for each, extents in enumerate(zip(*(x.extents for x in parts), strict=True))
    )
    builder.seams |= shape[place].sources
    text = f"tensor.concat dim({place}) {names(parts)} : ({types(parts)}) ->"
    return builder.define(text, parts[0].dtype, shape, parts)


def halve(x: Value, kind: str) -> Extent:
    """Returns half of the last extent. `kind` says in an error why it must be even."""
    builder = x.builder
    if not x.ndim:
        raise RuntimeError(
            f"{builder.name}(): {kind} tensor needs at least one dimension"
        )
    width = x.extents[-1]
    builder.check(width.size % 2 == 0, f"{kind} width must be even", width)
    return builder.combine("//", width, Extent(2))


def split(x: Value, layout: str) -> tuple[Value, Value]:
    """Returns the halves of the last dimension, or its even and odd elements."""
    shape = (*x.extents[:-1], halve(x, "a packed"))
    first, second = (x.builder.new(x.dtype, shape, [x]) for _ in range(2))
    x.builder.write(
        f"{names([first, second])} = act.split {x.name} layout({layout}) : "
        f"({x.type}) -> ({types([first, second])})"
    )
    return first, second


def double(x: Value, layout: str) -> Value:
    """Returns what `split` would take two of `x` from."""
    width = x.builder.combine("+", x.extents[-1], x.extents[-1])
    operands = [x, x, x.builder.empty(x.dtype, (*x.extents[:-1], width))]
    text = f"act.split_vjp {names(operands)} layout({layout}) : ({types(operands)}) ->"
    return x.builder.define(text, x.dtype, operands[-1].shape, [x])
