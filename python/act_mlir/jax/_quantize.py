"""The functions that end in fp8, as their callers see them."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from .._definitions import quantizer
from .._definitions.definition import Definition
from .._definitions.functions import Rounding, check_limit
from ._arguments import as_dtype, as_option
from ._builtin import call_builtin


def quantize(
    x: ArrayLike,
    group_size: int | None = None,
    *,
    scale: ArrayLike | None = None,
    dtype: DTypeLike = jnp.float8_e4m3fn,
    floor: float | None = None,
    power_of_two: bool = False,
    counts: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Returns `x / scales` in fp8, saturated, and `scales`. Neither has a gradient."""
    format = _format(dtype, group_size, floor, power_of_two)
    return _call(quantizer.quantize, x, scale, counts, *format)


def silu_and_mul_quant(
    packed: ArrayLike,
    group_size: int | None = None,
    *,
    limit: float | None = None,
    rounding: Rounding = "once",
    scale: ArrayLike | None = None,
    dtype: DTypeLike = jnp.float8_e4m3fn,
    floor: float | None = None,
    power_of_two: bool = False,
    counts: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Returns `quantize(silu_and_mul(packed), ...)`, bit for bit, from one kernel."""
    if limit is not None:
        check_limit(limit)
    format = _format(dtype, group_size, floor, power_of_two)
    return _call(
        quantizer.silu_and_mul_quant, packed, scale, counts, limit, rounding, *format
    )


def _format(
    dtype: DTypeLike, group_size: int | None, floor: float | None, power_of_two: bool
) -> tuple[object, ...]:
    return (
        as_dtype("dtype", dtype),
        None if group_size is None else as_option("group_size", group_size),
        None if floor is None else as_option("floor", floor),
        bool(power_of_two),
        False,
    )


def _call(
    definition: Definition,
    x: ArrayLike,
    scale: ArrayLike | None,
    counts: ArrayLike | None,
    *rest: object,
) -> tuple[Array, Array]:
    # Counts that are weakly typed are still no floats.
    counts = counts.astype(counts.dtype) if isinstance(counts, Array) else counts
    arguments = [
        jax.lax.stop_gradient(each) if isinstance(each, Array) else each
        for each in (x, scale, counts, *rest)
    ]
    values, *scales = call_builtin(definition, *arguments)
    return values, scales[0] if scales else jnp.asarray(scale)
