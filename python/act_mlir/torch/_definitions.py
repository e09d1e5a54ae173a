"""What each built-in function traces to. The mathematics is the compiler's."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ._fuse import Fused
from ._graph import CONVERT, FLOAT_TYPES, LAYER_NORM, RMS_NORM
from ._trace import Value, approximation, elementwise, lift, lift_beside, result_type


def builtin(function: Callable[..., Any]) -> Fused[torch.Tensor]:
    """As `fuse`, typed for the callers, who pass tensors and get one back."""
    return Fused(function)


def check_rounding(rounding: str) -> None:
    if not isinstance(rounding, str) or rounding not in ("once", "eager"):
        raise ValueError("argument 'rounding' must be 'once' or 'eager'")


def _rounds_once(rounding: str) -> bool:
    check_rounding(rounding)
    return rounding == "once"


@builtin
def golu(x: Value, alpha: Value, beta: Value, gamma: Value) -> Value:
    return elementwise("act.golu", x=x, alpha=alpha, beta=beta, gamma=gamma)


def _plain_golu(x: Value) -> Value:
    return elementwise("act.golu", x=x)


# Errors and kernels are named after the function.
_plain_golu.__name__ = "golu"
plain_golu = builtin(_plain_golu)


@builtin
def gelu(x: Value, approximate: str) -> Value:
    return x.gelu(approximate)


@builtin
def gelu_backward(grad_output: Value, x: Value, approximate: str) -> Value:
    # The op wants a cotangent and an operand of the result's type and shape.
    grad_output, x = lift(grad_output=grad_output, x=x)
    grad_output = elementwise(CONVERT, grad_output=grad_output, x=x)
    x = elementwise(CONVERT, x=x, grad_output=grad_output)
    clause = approximation(approximate)
    return elementwise("act.gelu_vjp", clause, grad_output=grad_output, x=x)


@builtin
def silu(x: Value) -> Value:
    return x.silu()


@builtin
def silu_mul(gate: Value, up: Value, rounding: str) -> Value:
    gate, up = lift(gate=gate, up=up)
    if _rounds_once(rounding):
        return elementwise("act.silu_mul", gate=gate, up=up)
    return gate.silu() * up


@builtin
def gelu_mul(gate: Value, up: Value, approximate: str, rounding: str) -> Value:
    gate, up = lift(gate=gate, up=up)
    if _rounds_once(rounding):
        return elementwise("act.gelu_mul", approximation(approximate), gate=gate, up=up)
    return gate.gelu(approximate) * up


@builtin
def silu_and_mul(packed: Value, rounding: str) -> object:
    return silu_mul(*packed.chunk(2, -1), rounding)


@builtin
def gelu_and_mul(packed: Value, approximate: str, rounding: str) -> object:
    return gelu_mul(*packed.chunk(2, -1), approximate, rounding)


@builtin
def silu_and_mul_with_clamp(x: Value, y: Value, limit: Value, rounding: str) -> Value:
    x, y, limit = lift(x=x, y=y, limit=limit)
    limit = limit.to(x.dtype)
    if _rounds_once(rounding):
        return elementwise("act.silu_mul_clamp", x=x, y=y, limit=limit)
    return x.clamp(max=limit).silu() * y.clamp(-limit, limit)


@builtin
def swigluoai_and_mul(
    packed: Value, alpha: Value, limit: Value, rounding: str
) -> Value:
    packed, alpha, limit = lift(packed=packed, alpha=alpha, limit=limit)
    gate, up, limit = packed[..., ::2], packed[..., 1::2], limit.to(packed.dtype)
    if _rounds_once(rounding):
        return elementwise(
            "act.silu_mul_clamp", gate=gate, up=up, limit=limit, alpha=alpha, offset=1
        )
    gate = gate.clamp(max=limit)
    return (up.clamp(-limit, limit) + 1) * (gate * (gate * alpha).sigmoid())


def _per_sample(x: Value, **operands: object) -> list[Value]:
    """Lifts `operands`. Beside an `x` of rank 3, one of rank 2 is [batch, channels]."""
    x, *rest = lift(x=x, **operands)
    return [v.unsqueeze(1) if (x.rank, v.rank) == (3, 2) else v for v in rest]


def choose_type(out_dtype: torch.dtype | None, *values: Value) -> torch.dtype:
    if out_dtype is not None and out_dtype not in FLOAT_TYPES:
        raise TypeError(
            "argument 'out_dtype' must be float16, bfloat16, float32 or float64, "
            f"not {out_dtype!r}"
        )
    return out_dtype or result_type(*values)


def _scale_and_shift(x: Value, scale: Value, shift: Value | None) -> list[Value]:
    return _per_sample(x, scale=scale, **({} if shift is None else {"shift": shift}))


def _modulate(
    x: Value, operands: list[Value], rounding: str, dtype: torch.dtype
) -> Value:
    if _rounds_once(rounding):
        named = dict(zip(("scale", "shift"), operands, strict=False))
        return elementwise("act.modulate", "", dtype, x=x, **named)
    scale, *shifts = operands
    return sum(shifts, x * (1 + scale)).to(dtype)


@builtin
def modulate(x: Value, scale: Value, shift: Value | None, rounding: str) -> Value:
    operands = _scale_and_shift(x, scale, shift)
    x = operands[0].trace.lift(x, "x")
    return _modulate(x, operands, rounding, result_type(x, *operands))


@builtin
def gated_residual(
    x: Value, gate: Value, branch: Value, rounding: str, out_dtype: torch.dtype | None
) -> Value:
    x, gate, branch = lift(x=x, gate=gate, branch=branch)
    (gate,) = _per_sample(x, gate=gate)
    dtype = choose_type(out_dtype, x, gate, branch)
    if _rounds_once(rounding):
        return elementwise("math.fma", "", dtype, gate=gate, branch=branch, x=x)
    return (x + gate * branch).to(dtype)


def _normalize(
    op: str,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    eps: str,
    dtype: torch.dtype | None = None,
) -> Value:
    if not 0 <= float(eps) < math.inf:
        raise ValueError(f"argument 'eps' must be finite and not negative, not {eps}")
    given: dict[str, object] = {} if weight is None else {"weight": weight}
    if bias is not None:
        given = {"weight": 1, **given, "bias": bias}
    x = lift_beside(x, **given)[0]
    return elementwise(
        op, f"epsilon({float(eps):.16e})", dtype or x.dtype, x=x, **given
    )


def _define_norm(op: str) -> tuple[Fused[torch.Tensor], Fused[torch.Tensor]]:
    """Returns the norm `op`, alone and with `modulate` behind it."""

    def alone(x: Value, weight: Value | None, bias: Value | None, eps: str) -> Value:
        return _normalize(op, x, weight, bias, eps)

    def modulated(
        x: Value,
        scale: Value,
        shift: Value | None,
        weight: Value | None,
        bias: Value | None,
        eps: str,
        rounding: str,
        out_dtype: torch.dtype | None,
    ) -> Value:
        operands = _scale_and_shift(x, scale, shift)
        x = operands[0].trace.lift(x, "x")
        dtype = choose_type(out_dtype, x, *operands)
        is_wide = torch.float64 in (dtype, result_type(x, *operands))
        unrounded = torch.float64 if is_wide else torch.float32
        between = unrounded if _rounds_once(rounding) else x.dtype
        x = _normalize(op, x, weight, bias, eps, between)
        return _modulate(x, operands, rounding, dtype)

    # Errors and kernels are named after the function.
    alone.__name__ = op.removeprefix("act.")
    modulated.__name__ = f"{alone.__name__}_modulate"
    return builtin(alone), builtin(modulated)


layer_norm, layer_norm_modulate = _define_norm(LAYER_NORM)
rms_norm, rms_norm_modulate = _define_norm(RMS_NORM)
