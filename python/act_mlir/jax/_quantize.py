"""The functions that quantise, as their callers see them."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from .._build.dtypes import E2M1_PAIRS, DType
from .._definitions import quantizer
from .._definitions.definition import Definition
from .._definitions.functions import Rounding, check_limit
from ._arguments import as_dtype, as_option
from ._builtin import call_builtin


def quantize(
    x: ArrayLike,
    group_size: int | None = None,
    *,
    format: str | None = None,
    scale: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    floor: float | None = None,
    power_of_two: bool = False,
    round_scales_down: bool = False,
    swizzled_scales: bool = False,
    packed_scales: bool = False,
    counts: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Returns `x / scales`, saturated and rounded, and `scales`, with no gradient."""
    flags = (power_of_two, False, swizzled_scales, packed_scales, round_scales_down)
    options = quantizer.list_options(
        as_option, _as_value_type(dtype), group_size, floor, flags, format
    )
    return _call(quantizer.quantize, x, scale, counts, *options)


def silu_and_mul_quant(
    packed: ArrayLike,
    group_size: int | None = None,
    *,
    limit: float | None = None,
    rounding: Rounding = "once",
    format: str | None = None,
    scale: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    floor: float | None = None,
    power_of_two: bool = False,
    round_scales_down: bool = False,
    swizzled_scales: bool = False,
    packed_scales: bool = False,
    counts: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Returns `quantize(silu_and_mul(packed), ...)`, bit for bit, from one kernel."""
    if limit is not None:
        check_limit(limit)
    flags = (power_of_two, False, swizzled_scales, packed_scales, round_scales_down)
    options = quantizer.list_options(
        as_option, _as_value_type(dtype), group_size, floor, flags, format
    )
    return _call(
        quantizer.silu_and_mul_quant, packed, scale, counts, limit, rounding, *options
    )


def _as_value_type(dtype: DTypeLike | None) -> DType | None:
    return E2M1_PAIRS if dtype == jnp.float4_e2m1fn else as_dtype("dtype", dtype)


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
    if values.dtype == jnp.uint8:
        pairs = jax.lax.bitcast_convert_type(values, jnp.float4_e2m1fn)
        values = pairs.reshape(*values.shape[:-1], 2 * values.shape[-1])
    if not scales:
        return values, jnp.asarray(scale)
    # Only packed scales have a dimension more, for the bytes of each word.
    if scales[0].ndim > values.ndim:
        return values, jax.lax.bitcast_convert_type(scales[0], jnp.int32)
    return values, scales[0]
