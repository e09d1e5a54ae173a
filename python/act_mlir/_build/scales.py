"""The ops that quantise, and that lay scales out."""

import dataclasses
import re

from . import maps, views
from .builder import Extent, Value, names, spell_type, types
from .dtypes import E2M1_PAIRS, F32, I32, DType

# As `act.tile_scales` has them.
_TILE_ROWS, _TILE_COLUMNS = 128, 4


def _pack_pairs(values: Value) -> Value:
    """An array of fp4 counts its bytes."""
    if values.dtype != E2M1_PAIRS:
        return values
    shape = (*values.extents[:-1], views.halve(values, "an fp4"))
    return dataclasses.replace(values, shape=shape, unpacked_type=values.type)


def apply_scale(x: Value, scale: Value, dtype: DType) -> Value:
    return _pack_pairs(maps.apply("act.quantize", "", dtype, [x, scale]))


def _align_outer_scale(x: Value, scale: Value) -> Value:
    (x, scale), shape = maps.broadcast([x, scale])
    for extents in zip(x.extents, shape or (), strict=True):
        x.builder.match(extents)
    for width in scale.extents[-1:]:
        x.builder.check(width.size == 1, "'scale' must not vary along a row", width)
    return scale


def find_scales(
    x: Value,
    dtype: DType,
    clauses: str,
    is_column_major: bool,
    scale_type: DType = F32,
    outer_scale: Value | None = None,
) -> tuple[Value, Value]:
    """Returns the quantised values of `x`, and their scales."""
    builder, width, count = x.builder, x.extents[-1], Extent(1)
    builder.indivisible |= width.sources
    if clause := re.match(r"group\((\d+)\)", clauses):
        group = int(clause[1])
        name = "'group_size'" if scale_type == F32 else "the block of"
        builder.check(
            width.size % group == 0, f"{name} {group} must divide the width", width
        )
        # One kernel needs to know that no seam lies within a group.
        builder.broadcast |= width.sources & builder.seams
        count = builder.combine("//", width, Extent(group))
    operands = [x, _align_outer_scale(x, outer_scale)] if outer_scale else [x]
    results = [
        builder.new(dtype, x.shape, operands),
        builder.new(scale_type, (*x.extents[:-1], count)),
    ]
    builder.write(
        f"{names(results)} = act.quantize {names(operands)} {clauses} : "
        f"({types(operands)}) -> ({types(results)})"
    )
    values, scales = (dataclasses.replace(each, is_quantized=True) for each in results)
    return (
        _pack_pairs(values),
        dataclasses.replace(scales, is_column_major=is_column_major),
    )


def _count_tiles(scales: Value, dim: int, size: int) -> Extent:
    combine = scales.builder.combine
    return combine(
        "//", combine("+", scales.extents[dim], Extent(size - 1)), Extent(size)
    )


def _tile(scales: Value, tiled: Value, layout: str) -> Value:
    tiled = dataclasses.replace(tiled, name=scales.builder.new(scales.dtype).name)
    scales.builder.write(
        f"{tiled.name} = act.tile_scales {scales.name} layout({layout}) : "
        f"{scales.type} -> {tiled.type}"
    )
    return tiled


def swizzle(scales: Value) -> Value:
    """Returns each matrix as one dimension of tiles."""
    tiles = (
        _count_tiles(scales, -2, _TILE_ROWS),
        _count_tiles(scales, -1, _TILE_COLUMNS),
        Extent(_TILE_ROWS * _TILE_COLUMNS),
    )
    shape = (*scales.extents[:-2], views.multiply(scales.builder, tiles))
    return _tile(scales, dataclasses.replace(scales, shape=shape), "swizzled")


def pack(scales: Value) -> Value:
    """Returns each four scales of a row as an int32, column by column."""
    shape = (*scales.extents[:-1], _count_tiles(scales, -1, _TILE_COLUMNS))
    words = dataclasses.replace(
        scales,
        dtype=I32,
        shape=shape,
        is_column_major=True,
        unpacked_type=spell_type(scales.dtype, (*shape, Extent(_TILE_COLUMNS))),
    )
    return _tile(scales, words, "packed")
