"""The functions that end in fp8, as their callers see them."""

import torch
from torch import Tensor

from .._definitions import quantizer
from .._definitions.functions import Rounding, check_limit
from ._builtin import Builtin, as_option, check_tensor

# The fp8 values, and the scales that they are multiplied by to undo it.
Quantized = tuple[Tensor, Tensor]

_quantize = Builtin(quantizer.quantize)
_silu_and_mul_quant = Builtin(quantizer.silu_and_mul_quant)


def quantize(
    x: Tensor,
    group_size: int | None = None,
    *,
    scale: Tensor | None = None,
    dtype: torch.dtype = torch.float8_e4m3fn,
    floor: float | None = None,
    power_of_two: bool = False,
    column_major_scales: bool = False,
    counts: Tensor | None = None,
    out: Quantized | Tensor | None = None,
) -> Quantized:
    """Returns `x / scales` in fp8, saturated, and `scales`. Neither has a gradient.

    Args:
        group_size: How many elements of a row share a scale: 32, 64, 128, or with
            `None` all. That scale is `max(amax, floor) / torch.finfo(dtype).max`.
        scale: A scale to use instead, which broadcasts to `x` and is returned as is.
        floor: By default 1e-10.
        power_of_two: Whether scales are rounded up to a power of two.
        column_major_scales: Whether new scales have each column contiguous, and
            padded with zeros to a multiple of 16 bytes.
        counts: For `[experts, tokens, width]`, each expert's number of live tokens,
            in int32. The other rows are not read. They are zeros in a new result,
            and stay as they are in `out`.
        out: `(values, scales)` with any strides, or beside `scale` the values alone.
    """
    check_tensor("quantize", "x", x)
    format = _format(dtype, group_size, floor, power_of_two, column_major_scales)
    return _call(_quantize, (x, scale, counts, *format), scale, out)


def silu_and_mul_quant(
    packed: Tensor,
    group_size: int | None = None,
    *,
    limit: float | None = None,
    rounding: Rounding = "once",
    scale: Tensor | None = None,
    dtype: torch.dtype = torch.float8_e4m3fn,
    floor: float | None = None,
    power_of_two: bool = False,
    column_major_scales: bool = False,
    counts: Tensor | None = None,
    out: Quantized | Tensor | None = None,
) -> Quantized:
    """Returns `quantize(silu_and_mul(packed), ...)`, bit for bit, from one kernel.

    With a `limit`, the gate is `silu_and_mul_with_clamp` of the halves.
    """
    check_tensor("silu_and_mul_quant", "packed", packed)
    if limit is not None:
        check_limit(limit)
    format = _format(dtype, group_size, floor, power_of_two, column_major_scales)
    arguments = (packed, scale, counts, limit, rounding, *format)
    return _call(_silu_and_mul_quant, arguments, scale, out)


def _format(
    dtype: torch.dtype,
    group_size: int | None,
    floor: float | None,
    power_of_two: bool,
    column_major_scales: bool,
) -> tuple[object, ...]:
    return (
        dtype,
        None if group_size is None else as_option("group_size", group_size),
        None if floor is None else as_option("floor", floor),
        bool(power_of_two),
        bool(column_major_scales),
    )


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
    return results[0], results[1] if scale is None else scale
