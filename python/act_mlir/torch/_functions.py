"""The built-in functions, as their callers see them."""

import torch
from torch import Tensor

from act_mlir._dlpack import check_storage

from .._definitions import functions as definitions
from .._definitions.functions import Rounding, check_limit
from ._autograd import needs_derivative
from ._builtin import Builtin, as_option, check_tensor
from ._routes import is_intercepted

_plain_golu = Builtin(definitions.plain_golu)
_golu = Builtin(definitions.golu)
_gelu = Builtin(definitions.gelu)
_gelu_backward = Builtin(definitions.gelu_backward)
_silu = Builtin(definitions.silu)
_silu_mul = Builtin(definitions.silu_mul)
_gelu_mul = Builtin(definitions.gelu_mul)
_silu_and_mul = Builtin(definitions.silu_and_mul)
_gelu_and_mul = Builtin(definitions.gelu_and_mul)
_silu_and_mul_with_clamp = Builtin(definitions.silu_and_mul_with_clamp)
_swigluoai_and_mul = Builtin(definitions.swigluoai_and_mul)
_modulate = Builtin(definitions.modulate)
_gated_residual = Builtin(definitions.gated_residual)
_layer_norm = Builtin(definitions.layer_norm)
_rms_norm = Builtin(definitions.rms_norm)
_layer_norm_modulate = Builtin(definitions.layer_norm_modulate)
_rms_norm_modulate = Builtin(definitions.rms_norm_modulate)


def golu(
    x: Tensor,
    alpha: Tensor | float | None = None,
    beta: Tensor | float | None = None,
    gamma: Tensor | float | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `alpha * x * exp(-beta * exp(-gamma * x))`.

    A coefficient that is left out is 1.
    """
    # Without any, the kernel has less to compute. Choosing it by their values would
    # make a new number compile.
    if alpha is None and beta is None and gamma is None:
        return _plain_golu.call((x,), out)
    alpha = 1.0 if alpha is None else alpha
    beta = 1.0 if beta is None else beta
    gamma = 1.0 if gamma is None else gamma
    return _golu.call((x, alpha, beta, gamma), out)


def gelu(x: Tensor, approximate: str = "none", *, out: Tensor | None = None) -> Tensor:
    """Returns `x * Phi(x)`, or its tanh form if `approximate` is "tanh"."""
    return _gelu.call((x, approximate), out)


def gelu_(x: Tensor, approximate: str = "none") -> Tensor:
    """Overwrites `x` with `gelu(x)`, and returns it."""
    check_tensor("gelu_", "x", x)
    return _overwrite(x, _gelu, x, approximate)


def gelu_backward(
    grad_output: Tensor,
    x: Tensor,
    approximate: str = "none",
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `grad_output` times the derivative of `gelu` at `x`."""
    return _gelu_backward.call((grad_output, x, approximate), out)


def silu(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Returns `x * sigmoid(x)`."""
    return _silu.call((x,), out)


def silu_mul(
    gate: Tensor, up: Tensor, *, rounding: Rounding = "once", out: Tensor | None = None
) -> Tensor:
    """Returns `silu(gate) * up`."""
    return _silu_mul.call((gate, up, rounding), out)


def gelu_mul(
    gate: Tensor,
    up: Tensor,
    approximate: str = "none",
    *,
    rounding: Rounding = "once",
    out: Tensor | None = None,
) -> Tensor:
    """Returns `gelu(gate, approximate) * up`."""
    return _gelu_mul.call((gate, up, approximate, rounding), out)


def silu_and_mul(
    packed: Tensor, out: Tensor | None = None, *, rounding: Rounding = "once"
) -> Tensor:
    """Returns `silu_mul` of the halves of the last dimension."""
    return _silu_and_mul.call((packed, rounding), out)


def gelu_and_mul(
    packed: Tensor, out: Tensor | None = None, *, rounding: Rounding = "once"
) -> Tensor:
    """Returns `gelu_mul` of the halves of the last dimension."""
    return _gelu_and_mul.call((packed, "none", rounding), out)


def gelu_tanh_and_mul(
    packed: Tensor, out: Tensor | None = None, *, rounding: Rounding = "once"
) -> Tensor:
    """As `gelu_and_mul`, with the tanh form."""
    return _gelu_and_mul.call((packed, "tanh", rounding), out)


def silu_and_mul_fwd(packed: Tensor, *, rounding: Rounding = "eager") -> Tensor:
    """Writes `silu_and_mul` over the first half of `packed`, and returns that view."""
    check_tensor("silu_and_mul_fwd", "packed", packed)
    # Without a dimension there is no half, which the call reports.
    half = packed[..., : packed.shape[-1] // 2] if packed.ndim else packed
    return _overwrite(half, _silu_and_mul, packed, rounding)


def silu_and_mul_with_clamp(
    x: Tensor,
    y: Tensor,
    limit: float,
    *,
    rounding: Rounding = "once",
    out: Tensor | None = None,
) -> Tensor:
    """Returns `silu(min(x, limit)) * clamp(y, -limit, limit)`.

    `limit` is first rounded to the type of `x`.
    """
    check_limit(limit)
    return _silu_and_mul_with_clamp.call((x, y, limit, rounding), out)


def silu_and_mul_with_clamp_out(
    x: Tensor, y: Tensor, out: Tensor, limit: float, *, rounding: Rounding = "once"
) -> Tensor:
    """Writes `silu_and_mul_with_clamp` into `out`, and returns it."""
    check_tensor("silu_and_mul_with_clamp_out", "out", out)
    return silu_and_mul_with_clamp(x, y, limit, rounding=rounding, out=out)


def swigluoai_and_mul(
    packed: Tensor,
    out: Tensor | None = None,
    *,
    alpha: float = 1.702,
    limit: float = 7.0,
    rounding: Rounding = "once",
) -> Tensor:
    """Returns the gate of gpt-oss, `g * sigmoid(alpha * g) * (u + 1)`.

    `g` is the even elements of the last dimension, clamped to at most `limit`.
    `u` is the odd ones, clamped to `[-limit, limit]`.
    """
    check_limit(limit)
    return _swigluoai_and_mul.call((packed, alpha, limit, rounding), out)


def modulate(
    x: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    *,
    rounding: Rounding = "once",
    out: Tensor | None = None,
) -> Tensor:
    """Returns `x * (1 + scale) + shift`.

    Beside an `x` of rank 3, a `scale` or `shift` of rank 2 is `[batch, channels]`.
    """
    return _modulate.call((x, scale, shift, rounding), out)


def gated_residual(
    x: Tensor,
    gate: Tensor,
    branch: Tensor,
    *,
    rounding: Rounding = "once",
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `x + gate * branch`, by default in their promoted type.

    Beside an `x` of rank 3, a `gate` of rank 2 is `[batch, channels]`.
    """
    return _gated_residual.call((x, gate, branch, rounding, out_dtype), out)


def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-6,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `(x - mean) / sqrt(variance + eps) * weight + bias` in the type of `x`.

    The statistics are over the last dimension.
    """
    return _layer_norm.call((x, weight, bias, as_option("eps", eps)), out)


def rms_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-6,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `x / sqrt(mean(x * x) + eps) * weight + bias` in the type of `x`.

    The mean is over the last dimension.
    """
    return _rms_norm.call((x, weight, bias, as_option("eps", eps)), out)


def layer_norm_modulate(
    x: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    *,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-6,
    rounding: Rounding = "once",
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `modulate(layer_norm(x, weight, bias, eps), scale, shift)`.

    `out_dtype` defaults to the promoted type of `x`, `scale` and `shift`.
    """
    return _layer_norm_modulate.call(
        (x, scale, shift, weight, bias, as_option("eps", eps), rounding, out_dtype), out
    )


def rms_norm_modulate(
    x: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    *,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-6,
    rounding: Rounding = "once",
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `modulate(rms_norm(x, weight, bias, eps), scale, shift)`.

    `out_dtype` defaults to the promoted type of `x`, `scale` and `shift`.
    """
    return _rms_norm_modulate.call(
        (x, scale, shift, weight, bias, as_option("eps", eps), rounding, out_dtype), out
    )


def _overwrite(out: Tensor, function: Builtin, x: Tensor, option: str) -> Tensor:
    """Writes the result into `out`, which is `x` or a view of it."""
    if needs_derivative([x]):
        if not is_intercepted():
            check_storage(x)
        # The gradient needs the values that are about to be lost.
        return out.copy_(function(x.clone(), option))
    return function.call((x, option), out)
