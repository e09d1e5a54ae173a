"""What each built-in function traces to. The mathematics is the compiler's."""

from collections.abc import Callable
from typing import Any

import torch

from ._fuse import Fused
from ._graph import CONVERT
from ._trace import Value, approximation, elementwise, lift, result_type


def _builtin(function: Callable[..., Any]) -> Fused[torch.Tensor]:
    """As `fuse`, typed for the callers, who pass tensors and get one back."""
    return Fused(function)


def check_rounding(rounding: str) -> None:
    if not isinstance(rounding, str) or rounding not in ("once", "eager"):
        raise ValueError("argument 'rounding' must be 'once' or 'eager'")


def _rounds_once(rounding: str) -> bool:
    check_rounding(rounding)
    return rounding == "once"


@_builtin
def golu(x: Value, alpha: Value, beta: Value, gamma: Value) -> Value:
    return elementwise("act.golu", x=x, alpha=alpha, beta=beta, gamma=gamma)


@_builtin
def gelu(x: Value, approximate: str) -> Value:
    return x.gelu(approximate)


@_builtin
def gelu_backward(grad_output: Value, x: Value, approximate: str) -> Value:
    # The op wants a cotangent and an operand of the result's type and shape.
    grad_output, x = lift(grad_output=grad_output, x=x)
    grad_output = elementwise(CONVERT, grad_output=grad_output, x=x)
    x = elementwise(CONVERT, x=x, grad_output=grad_output)
    clause = approximation(approximate)
    return elementwise("act.gelu_vjp", clause, grad_output=grad_output, x=x)


@_builtin
def silu(x: Value) -> Value:
    return x.silu()


@_builtin
def silu_mul(gate: Value, up: Value, rounding: str) -> Value:
    gate, up = lift(gate=gate, up=up)
    if _rounds_once(rounding):
        return elementwise("act.silu_mul", gate=gate, up=up)
    return gate.silu() * up


@_builtin
def gelu_mul(gate: Value, up: Value, approximate: str, rounding: str) -> Value:
    gate, up = lift(gate=gate, up=up)
    if not _rounds_once(rounding):
        return gate.gelu(approximate) * up
    dtype = result_type(gate, up)
    wide = torch.promote_types(dtype, torch.float32)
    activated = elementwise("act.gelu", approximation(approximate), wide, gate=gate)
    return elementwise("arith.mulf", "", dtype, gate=activated, up=up)


@_builtin
def silu_and_mul(packed: Value, rounding: str) -> object:
    return silu_mul(*packed.chunk(2, -1), rounding)


@_builtin
def gelu_and_mul(packed: Value, approximate: str, rounding: str) -> object:
    return gelu_mul(*packed.chunk(2, -1), approximate, rounding)


@_builtin
def silu_and_mul_with_clamp(x: Value, y: Value, limit: Value, rounding: str) -> Value:
    x, y, limit = lift(x=x, y=y, limit=limit)
    limit = limit.to(x.dtype)
    if _rounds_once(rounding):
        return elementwise("act.silu_mul_clamp", x=x, y=y, limit=limit)
    return x.clamp(max=limit).silu() * y.clamp(-limit, limit)


@_builtin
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


@_builtin
def modulate(x: Value, scale: Value, shift: Value | None, rounding: str) -> Value:
    given = {"scale": scale} if shift is None else {"scale": scale, "shift": shift}
    x, *rest = lift(x=x, **given)
    scale, *shifts = (v.unsqueeze(1) if (x.rank, v.rank) == (3, 2) else v for v in rest)
    if _rounds_once(rounding):
        operands = dict(zip(given, (scale, *shifts), strict=True))
        return elementwise("act.modulate", "", None, x=x, **operands)
    return sum(shifts, x * (1 + scale))
