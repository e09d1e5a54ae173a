"""The ops that treat each row as a whole: losses, and the marking of live rows."""

import dataclasses

from . import maps, scalars, views
from .builder import Extent, Value, names, types
from .dtypes import I64, DType


def cross_entropy(
    logits: Value,
    target: Value,
    dtype: DType,
    ignore_index: int,
    smoothing: float,
) -> Value:
    """Returns the loss of each row."""
    builder, labels = logits.builder, views.unsqueeze(target, -1)
    rows = zip(logits.extents[:-1], target.extents, strict=True)
    shape = (*map(builder.match, rows), Extent(1))
    builder.indivisible |= logits.extents[-1].sources
    text = (
        f"act.cross_entropy {names([logits, labels])} ignore_index({ignore_index}) "
        f"smoothing({smoothing:.16e}) : ({types([logits, labels])}) ->"
    )
    return views.squeeze(builder.define(text, dtype, shape, [logits]), -1)


def count_labels(target: Value, ignore_index: int, dtype: DType) -> Value:
    """Returns 0 where a label is ignored, and otherwise 1."""

    def differs(label: Value) -> Value:
        ignored = label.builder.constant(ignore_index, I64)
        return scalars.OPS["ne"](scalars.convert(label, I64), ignored)

    return maps.map_(differs, [target], dtype)


def add_up(x: Value) -> Value:
    total = maps.reduce("sum", x, range(x.ndim))
    for _ in range(x.ndim):
        total = views.squeeze(total, -1)
    return total


def keep_live_rows(x: Value, counts: Value) -> Value:
    builder = x.builder
    if counts not in builder.parameters:
        raise NotImplementedError(f"{builder.name}(): 'counts' must be an argument")
    if builder.has_gradient and x.sources and not x.is_quantized:
        raise NotImplementedError(f"{builder.name}(): live_rows() has no gradient")
    experts = tuple(map(builder.match, zip(x.extents, counts.extents, strict=False)))
    # A count is of all an expert's tokens, and not of a shard's.
    builder.indivisible |= x.extents[len(experts)].sources
    shape = tuple(
        own._replace(sources=both.sources)
        for own, both in zip(x.extents, experts, strict=False)
    )
    name = x.name
    # The op has no batch dimension. `vmap` takes no `out`, so the dead rows may be
    # computed, and are cleared afterwards.
    if not builder.batch:
        name = builder.new(x.dtype).name
        operands = [x, counts]
        builder.write(f"{name} = act.live_rows {names(operands)} : {types(operands)}")
    return dataclasses.replace(
        x,
        name=name,
        shape=(*shape, *x.extents[len(shape) :]),
        counts=builder.parameters.index(counts),
    )
