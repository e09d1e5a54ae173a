"""Which ops the functions that end in fp8 stand for."""

# Each function's last arguments are the fields of a `_Format`.
# ruff: noqa: ANN401

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._build import rows
from .._build.builder import Value
from .._build.dtypes import F32, FP8_TYPES, I32, DType
from .._build.maps import elementwise
from .definition import Definition
from .functions import lift_beside, silu_and_mul_with_clamp, silu_mul, split

_LEAST_NORMAL_F32 = 2.0**-126


class _Format(NamedTuple):
    """The options of a quantiser, as a program holds them."""

    dtype: DType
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
        lowest = self.dtype.greatest * _LEAST_NORMAL_F32
        if self.floor and not lowest <= float(self.floor) <= F32.greatest:
            raise ValueError(
                f"argument 'floor' must be a finite float32 of at least {lowest:.3g}, "
                f"not {self.floor}"
            )

    def clauses(self) -> str:
        text = f"group({self.group_size})" if self.group_size else "per_token"
        if self.floor:
            text += f" floor({float(self.floor):.16e})"
        return text + " power_of_two" if self.power_of_two else text


def _check_counts(x: Value, counts: object) -> None:
    name = x.builder.name
    if not isinstance(counts, Value):
        raise TypeError(
            f"{name}(): argument 'counts' must be a Tensor, not {type(counts).__name__}"
        )
    if (counts.dtype, counts.ndim) != (I32, 1):
        raise RuntimeError(
            f"{name}(): 'counts' must be an int32 tensor with 1 dimension, "
            f"but is {counts.dtype} with {counts.ndim}"
        )
    if x.ndim < 3:
        raise RuntimeError(
            f"{name}(): 'counts' needs a tensor of [experts, tokens, width], "
            f"but got one with {x.ndim} dimensions"
        )


def _quantize(
    x: Value, scale: Value | None, counts: Value | None, *options: Any
) -> tuple[Value, ...]:
    format = _Format(*options)
    format.check(has_scale=scale is not None)
    x = lift_beside(x, **({} if scale is None else {"scale": scale}))[0]
    if format.column_major_scales and x.ndim < 2:
        raise RuntimeError(
            f"{x.builder.name}(): 'column_major_scales' needs 2 dimensions"
        )
    results: tuple[Value, ...] = (
        rows.find_scales(x, format.dtype, format.clauses(), format.column_major_scales)
        if scale is None
        else (elementwise("act.quantize", "", format.dtype, x=x, scale=scale),)
    )
    if counts is None:
        return results
    _check_counts(x, counts)
    return tuple(rows.keep_live_rows(result, counts) for result in results)


def _silu_and_mul_quant(
    packed: Value,
    scale: Value | None,
    counts: Value | None,
    limit: Value | None,
    rounding: str,
    *options: Any,
) -> tuple[Value, ...]:
    gated = (
        silu_mul.define(*split(packed), rounding)
        if limit is None
        else silu_and_mul_with_clamp.define(*split(packed), limit, rounding)
    )
    return _quantize(gated, scale, counts, *options)


def _count_results(arguments: Sequence[object]) -> int:
    """A scale that is given is not returned."""
    return 2 if arguments[1] is None else 1


quantize = Definition(_quantize, "quantize", count_results=_count_results)
silu_and_mul_quant = Definition(
    _silu_and_mul_quant, "silu_and_mul_quant", count_results=_count_results
)
