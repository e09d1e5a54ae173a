"""The functions that quantise, as their callers see them, and `live_rows`."""

import torch
from torch import Tensor

from .._definitions import quantizer
from .._definitions.functions import Rounding, check_limit
from ._builtin import Builtin, as_option, check_tensor

# The values, and the scales that they are multiplied by to undo it.
Quantized = tuple[Tensor, Tensor]

_quantize = Builtin(quantizer.quantize)
_silu_and_mul_quant = Builtin(quantizer.silu_and_mul_quant)
_live_rows = Builtin(quantizer.live_rows)


def quantize(
    x: Tensor,
    group_size: int | None = None,
    *,
    format: str | None = None,
    scale: Tensor | None = None,
    dtype: torch.dtype | None = None,
    floor: float | None = None,
    power_of_two: bool = False,
    round_scales_down: bool = False,
    column_major_scales: bool = False,
    swizzled_scales: bool = False,
    packed_scales: bool = False,
    counts: Tensor | None = None,
    out: Quantized | Tensor | None = None,
) -> Quantized:
    """Returns `x / scales`, saturated and rounded, and `scales`, with no gradient.

    Args:
        group_size: How many elements of a row share a scale: a power of two from 16
            up, or with `None` all. That scale is `max(amax, floor)` over the largest
            value of `dtype`.
        format: "mxfp8", "mxfp4" or "nvfp4", which settles both types and the group.
        scale: A scale to use instead, which broadcasts to `x` and is returned as is.
            "nvfp4" needs one, and returns its blocks' scales relative to that.
        dtype: `float8_e4m3fn`, the default, `float8_e5m2`, `float4_e2m1fn_x2` or
            `int8`.
        floor: By default 1e-10.
        power_of_two: Whether scales are rounded up to a power of two.
        round_scales_down: Whether an MX scale follows the OCP specification, under
            which a block's largest values may saturate.
        column_major_scales: Whether new scales have each column contiguous, and
            padded with zeros to a multiple of 16 bytes.
        swizzled_scales: Whether each matrix of scales becomes one dimension of
            cuBLAS's tiles of 128 x 4, padded with zeros.
        packed_scales: Whether each four powers of two are an int32 of exponents,
            column-major, as DeepGEMM reads them.
        counts: For `[experts, tokens, width]`, each expert's number of live tokens,
            in int32. The other rows are not read. They are zeros in a new result,
            and stay as they are in `out`.
        out: `(values, scales)` with any strides, or beside `scale` the values alone.
    """
    check_tensor("quantize", "x", x)
    flags = (power_of_two, column_major_scales, swizzled_scales, packed_scales)
    options = quantizer.list_options(
        as_option, dtype, group_size, floor, (*flags, round_scales_down), format
    )
    return _call(_quantize, (x, scale, counts, *options), scale, out)


def silu_and_mul_quant(
    packed: Tensor,
    group_size: int | None = None,
    *,
    limit: float | None = None,
    rounding: Rounding = "once",
    format: str | None = None,
    scale: Tensor | None = None,
    dtype: torch.dtype | None = None,
    floor: float | None = None,
    power_of_two: bool = False,
    round_scales_down: bool = False,
    column_major_scales: bool = False,
    swizzled_scales: bool = False,
    packed_scales: bool = False,
    counts: Tensor | None = None,
    out: Quantized | Tensor | None = None,
) -> Quantized:
    """Returns `quantize(silu_and_mul(packed), ...)`, bit for bit, from one kernel.

    With a `limit`, the gate is `silu_and_mul_with_clamp` of the halves.
    """
    check_tensor("silu_and_mul_quant", "packed", packed)
    if limit is not None:
        check_limit(limit)
    flags = (power_of_two, column_major_scales, swizzled_scales, packed_scales)
    options = quantizer.list_options(
        as_option, dtype, group_size, floor, (*flags, round_scales_down), format
    )
    arguments = (packed, scale, counts, limit, rounding, *options)
    return _call(_silu_and_mul_quant, arguments, scale, out)


def live_rows(x: Tensor, counts: Tensor) -> Tensor:
    """Returns `x` in each expert's live rows, and zeros in the others.

    Applied to the results of a function that `fuse` compiles, it keeps that kernel from
    reading or computing the other rows. It has no gradient.

    Args:
        x: `[experts, tokens, ...]`, with at least 3 dimensions.
        counts: Each expert's number of live tokens, in int32.
    """
    check_tensor("live_rows", "x", x)
    return _live_rows(x, counts)


def _call(
    function: Builtin,
    arguments: tuple[object, ...],
    scale: Tensor | None,
    out: Quantized | Tensor | None,
) -> Quantized:
    given = function.call(arguments) if out is None else out
    results = tuple(given) if isinstance(given, (tuple, list)) else (given,)
    if out is not None:
        # There is no gradient for `out` to lose.
        detached = [
            each.detach() if isinstance(each, Tensor) and each.requires_grad else each
            for each in arguments
        ]
        function.call_into(results, detached)
    return results[0], results[1] if len(results) > 1 or scale is None else scale
