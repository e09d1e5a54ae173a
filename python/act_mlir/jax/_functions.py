"""Activations, gates and norms, as their callers see them."""

from jax import Array
from jax.typing import ArrayLike, DTypeLike

from .._definitions import functions as definitions
from .._definitions.definition import Definition
from .._definitions.functions import Rounding, check_limit
from ._arguments import as_dtype, as_option
from ._builtin import call_builtin


def _call(definition: Definition, *arguments: object) -> Array:
    return call_builtin(definition, *arguments)[0]


def golu(
    x: ArrayLike,
    alpha: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    gamma: ArrayLike | None = None,
) -> Array:
    """Returns `alpha * x * exp(-beta * exp(-gamma * x))`, with 1 for what is None."""
    coefficients = (alpha, beta, gamma)
    if all(each is None for each in coefficients):
        return _call(definitions.plain_golu, x)
    return _call(definitions.golu, x, *(1.0 if c is None else c for c in coefficients))


def gelu(x: ArrayLike, approximate: str = "none") -> Array:
    """Returns `x * Phi(x)`. With "tanh", it is the default form of `jax.nn.gelu`."""
    return _call(definitions.gelu, x, approximate)


def gelu_backward(
    grad_output: ArrayLike, x: ArrayLike, approximate: str = "none"
) -> Array:
    """Returns `grad_output` times the derivative of `gelu` at `x`."""
    return _call(definitions.gelu_backward, grad_output, x, approximate)


def silu(x: ArrayLike) -> Array:
    """Returns `x * sigmoid(x)`."""
    return _call(definitions.silu, x)


def silu_mul(gate: ArrayLike, up: ArrayLike, *, rounding: Rounding = "once") -> Array:
    """Returns `silu(gate) * up`."""
    return _call(definitions.silu_mul, gate, up, rounding)


def gelu_mul(
    gate: ArrayLike,
    up: ArrayLike,
    approximate: str = "none",
    *,
    rounding: Rounding = "once",
) -> Array:
    """Returns `gelu(gate, approximate) * up`."""
    return _call(definitions.gelu_mul, gate, up, approximate, rounding)


def silu_and_mul(packed: ArrayLike, *, rounding: Rounding = "once") -> Array:
    """Returns `silu_mul` of the halves of the last dimension."""
    return _call(definitions.silu_and_mul, packed, rounding)


def gelu_and_mul(packed: ArrayLike, *, rounding: Rounding = "once") -> Array:
    """Returns `gelu_mul` of the halves of the last dimension."""
    return _call(definitions.gelu_and_mul, packed, "none", rounding)


def gelu_tanh_and_mul(packed: ArrayLike, *, rounding: Rounding = "once") -> Array:
    """As `gelu_and_mul`, with the tanh form."""
    return _call(definitions.gelu_and_mul, packed, "tanh", rounding)


def silu_and_mul_with_clamp(
    x: ArrayLike, y: ArrayLike, limit: float, *, rounding: Rounding = "once"
) -> Array:
    """Returns `silu(min(x, limit)) * clip(y, -limit, limit)`."""
    check_limit(limit)
    return _call(definitions.silu_and_mul_with_clamp, x, y, limit, rounding)


def swigluoai_and_mul(
    packed: ArrayLike,
    *,
    alpha: float = 1.702,
    limit: float = 7.0,
    rounding: Rounding = "once",
) -> Array:
    """Returns gpt-oss's gate, of the even and odd elements of the last dimension."""
    check_limit(limit)
    return _call(definitions.swigluoai_and_mul, packed, alpha, limit, rounding)


def modulate(
    x: ArrayLike,
    scale: ArrayLike,
    shift: ArrayLike | None = None,
    *,
    rounding: Rounding = "once",
) -> Array:
    """Returns `x * (1 + scale) + shift`.

    Beside an `x` of rank 3, a `scale` or `shift` of rank 2 is `[batch, channels]`.
    """
    return _call(definitions.modulate, x, scale, shift, rounding)


def gated_residual(
    x: ArrayLike,
    gate: ArrayLike,
    branch: ArrayLike,
    *,
    rounding: Rounding = "once",
    out_dtype: DTypeLike | None = None,
) -> Array:
    """Returns `x + gate * branch`. `gate` broadcasts as the `scale` of `modulate`."""
    dtype = as_dtype("out_dtype", out_dtype)
    return _call(definitions.gated_residual, x, gate, branch, rounding, dtype)


def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-6,
) -> Array:
    """Returns `(x - mean) / sqrt(variance + eps) * weight + bias`, row by row."""
    return _call(definitions.layer_norm, x, weight, bias, as_option("eps", eps))


def rms_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-6,
) -> Array:
    """Returns `x / sqrt(mean(x * x) + eps) * weight + bias`, row by row."""
    return _call(definitions.rms_norm, x, weight, bias, as_option("eps", eps))


def layer_norm_modulate(
    x: ArrayLike,
    scale: ArrayLike,
    shift: ArrayLike | None = None,
    *,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-6,
    rounding: Rounding = "once",
    out_dtype: DTypeLike | None = None,
) -> Array:
    """Returns `modulate(layer_norm(x, weight, bias, eps), scale, shift)`."""
    options = as_option("eps", eps), rounding, as_dtype("out_dtype", out_dtype)
    return _call(
        definitions.layer_norm_modulate, x, scale, shift, weight, bias, *options
    )


def rms_norm_modulate(
    x: ArrayLike,
    scale: ArrayLike,
    shift: ArrayLike | None = None,
    *,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-6,
    rounding: Rounding = "once",
    out_dtype: DTypeLike | None = None,
) -> Array:
    """Returns `modulate(rms_norm(x, weight, bias, eps), scale, shift)`."""
    options = as_option("eps", eps), rounding, as_dtype("out_dtype", out_dtype)
    return _call(definitions.rms_norm_modulate, x, scale, shift, weight, bias, *options)
