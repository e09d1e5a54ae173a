"""What the functions that end in fp8 trace to."""

# Each function's last arguments are the fields of a `_Format`.
# ruff: noqa: ANN401

from typing import Any, NamedTuple

import torch

from ._definitions import silu_and_mul_with_clamp, silu_mul
from ._fuse import fuse
from ._graph import FP8_TYPES, LIVE_ROWS, QUANTIZE
from ._trace import Value, elementwise, lift_beside


class _Format(NamedTuple):
    """The options of a quantiser, as a fused function takes them."""

    dtype: torch.dtype
    group_size: str | None
    floor: str | None
    power_of_two: bool
    column_major_scales: bool

    def check(self, has_scale: bool) -> None:
        if self.dtype not in FP8_TYPES:
            raise TypeError(
                "argument 'dtype' must be float8_e4m3fn or float8_e5m2, "
                f"not {self.dtype!r}"
            )
        for name in self._fields[1:]:
            if has_scale and getattr(self, name):
                raise ValueError(f"argument '{name}' does not go with a given 'scale'")
        if self.group_size not in (None, "32", "64", "128"):
            raise ValueError(
                "argument 'group_size' must be 32, 64, 128 or None, "
                f"not {self.group_size}"
            )
        # A lower floor would allow a subnormal scale.
        f32 = torch.finfo(torch.float32)
        lowest = torch.finfo(self.dtype).max * f32.tiny
        if self.floor and not lowest <= float(self.floor) <= f32.max:
            raise ValueError(
                f"argument 'floor' must be a finite float32 of at least {lowest:.3g}, "
                f"not {self.floor}"
            )

    def clauses(self) -> str:
        text = f"group({self.group_size})" if self.group_size else "per_token"
        if self.floor:
            text += f" floor({float(self.floor):.16e})"
        return text + " power_of_two" if self.power_of_two else text


def _keep_live_rows(value: Value, counts: Value) -> Value:
    trace = value.trace
    counts = trace.lift(counts, "counts")
    if (counts.dtype, counts.rank) != (torch.int32, 1):
        raise RuntimeError(
            f"{trace.name}(): 'counts' must be an int32 tensor with 1 dimension, "
            f"but is {counts.dtype} with {counts.ndim}"
        )
    if value.ndim < 3:
        raise RuntimeError(
            f"{trace.name}(): 'counts' needs a tensor of [experts, tokens, width], "
            f"but got one with {value.ndim} dimensions"
        )
    (live,) = trace.add(LIVE_ROWS, [value, counts], [value.dtype], value.rank)
    trace.counts[live.id] = counts.id
    return live


def _record(
    x: Value, scale: Value | None, counts: Value | None, format: _Format
) -> tuple[Value, ...]:
    format.check(has_scale=scale is not None)
    x = lift_beside(x, **({} if scale is None else {"scale": scale}))[0]
    trace = x.trace
    if format.column_major_scales and x.ndim < 2:
        raise RuntimeError(f"{trace.name}(): 'column_major_scales' needs 2 dimensions")
    if scale is None:
        dtypes = [format.dtype, torch.float32]
        results = trace.add(QUANTIZE, [x], dtypes, x.rank, format.clauses())
    else:
        results = [elementwise(QUANTIZE, "", format.dtype, x=x, scale=scale)]
    if counts is not None:
        results = [_keep_live_rows(result, counts) for result in results]
    trace.quantized += [int(result.id) for result in results]
    if format.column_major_scales:
        trace.column_major.append(int(results[1].id))
    return tuple(results)


@fuse
def quantize(
    x: Value, scale: Value | None, counts: Value | None, *format: Any
) -> tuple[Value, ...]:
    return _record(x, scale, counts, _Format(*format))


@fuse
def silu_and_mul_quant(
    packed: Value,
    limit: Value | None,
    rounding: str,
    scale: Value | None,
    counts: Value | None,
    *format: Any,
) -> tuple[Value, ...]:
    gate, up = packed.chunk(2, -1)
    gated: Any = (
        silu_mul(gate, up, rounding)
        if limit is None
        else silu_and_mul_with_clamp(gate, up, limit, rounding)
    )
    return _record(gated, scale, counts, _Format(*format))
