"""Activations, gates and norms. The mathematics is the compiler's."""

import math
from numbers import Real
from typing import Literal

from .._build import views
from .._build.builder import Value
from .._build.dtypes import F32, F64, FLOAT_TYPES, DType
from .._build.maps import convert, elementwise, lift, result_type
from .definition import Definition, definition

# "once" rounds the exact result. "eager" rounds after each op, as PyTorch does.
Rounding = Literal["once", "eager"]


def add(lhs: Value | float, rhs: Value | float) -> Value:
    return elementwise("arith.addf", input=lhs, other=rhs)


def _multiply(lhs: Value, rhs: Value) -> Value:
    return elementwise("arith.mulf", input=lhs, other=rhs)


def _at_most(x: Value, limit: Value) -> Value:
    return elementwise("arith.minimumf", input=x, other=limit)


def _clamp(x: Value, limit: Value) -> Value:
    least = elementwise("arith.negf", limit=limit)
    return _at_most(elementwise("arith.maximumf", input=x, other=least), limit)


def approximation(approximate: str) -> str:
    """Returns the clause of `act.gelu` for PyTorch's `approximate`."""
    if not isinstance(approximate, str):
        raise TypeError("argument 'approximate' must be a str")
    if approximate not in ("none", "tanh"):
        raise RuntimeError(
            f"argument 'approximate' must be 'none' or 'tanh', not {approximate!r}"
        )
    return f"approximate({approximate})"


def lift_beside(x: object, **operands: object) -> list[Value]:
    """As `lift`, for a tensor with rows and for operands that broadcast to it."""
    values = lift(x=x, **operands)
    name, rank = values[0].builder.name, values[0].ndim
    if not rank:
        raise RuntimeError(f"{name}(): 'x' must have at least one dimension")
    for operand, value in zip(operands, values[1:], strict=True):
        if value.ndim > rank:
            raise RuntimeError(
                f"{name}(): '{operand}' has {value.ndim} dimensions, "
                f"but must broadcast to a tensor with {rank}"
            )
    return values


def split(packed: Value, layout: str = "halves") -> tuple[Value, Value]:
    return views.split(lift(packed=packed)[0], layout)


def check_rounding(rounding: str) -> None:
    if not isinstance(rounding, str) or rounding not in ("once", "eager"):
        raise ValueError("argument 'rounding' must be 'once' or 'eager'")


def check_limit(limit: float) -> None:
    if isinstance(limit, (float, int, Real)) and not limit >= 0:
        raise ValueError(
            f"argument 'limit' must be neither negative nor NaN, but is {limit}"
        )


def _rounds_once(rounding: str) -> bool:
    check_rounding(rounding)
    return rounding == "once"


@definition
def golu(x: Value, alpha: Value, beta: Value, gamma: Value) -> Value:
    return elementwise("act.golu", x=x, alpha=alpha, beta=beta, gamma=gamma)


def _plain_golu(x: Value) -> Value:
    return elementwise("act.golu", x=x)


plain_golu = Definition(_plain_golu, "plain_golu", title="golu")


@definition
def gelu(x: Value, approximate: str) -> Value:
    return elementwise("act.gelu", approximation(approximate), x=x)


@definition
def gelu_backward(grad_output: Value, x: Value, approximate: str) -> Value:
    # The op wants a cotangent and an operand of the result's type and shape.
    grad_output, x = lift(grad_output=grad_output, x=x)
    grad_output = elementwise("convert", grad_output=grad_output, x=x)
    x = elementwise("convert", x=x, grad_output=grad_output)
    clause = approximation(approximate)
    return elementwise("act.gelu_vjp", clause, grad_output=grad_output, x=x)


@definition
def silu(x: Value) -> Value:
    return elementwise("act.silu", x=x)


@definition
def silu_mul(gate: Value, up: Value, rounding: str) -> Value:
    gate, up = lift(gate=gate, up=up)
    if _rounds_once(rounding):
        return elementwise("act.silu_mul", gate=gate, up=up)
    return _multiply(silu.define(gate), up)


@definition
def gelu_mul(gate: Value, up: Value, approximate: str, rounding: str) -> Value:
    gate, up = lift(gate=gate, up=up)
    if _rounds_once(rounding):
        return elementwise("act.gelu_mul", approximation(approximate), gate=gate, up=up)
    return _multiply(gelu.define(gate, approximate), up)


@definition
def silu_and_mul(packed: Value, rounding: str) -> Value:
    return silu_mul.define(*split(packed), rounding)


@definition
def gelu_and_mul(packed: Value, approximate: str, rounding: str) -> Value:
    return gelu_mul.define(*split(packed), approximate, rounding)


@definition
def silu_and_mul_with_clamp(x: Value, y: Value, limit: Value, rounding: str) -> Value:
    x, y, limit = lift(x=x, y=y, limit=limit)
    limit = convert(limit, x.dtype)
    if _rounds_once(rounding):
        return elementwise("act.silu_mul_clamp", x=x, y=y, limit=limit)
    return _multiply(silu.define(_at_most(x, limit)), _clamp(y, limit))


@definition
def swigluoai_and_mul(
    packed: Value, alpha: Value, limit: Value, rounding: str
) -> Value:
    packed, alpha, limit = lift(packed=packed, alpha=alpha, limit=limit)
    (gate, up), limit = split(packed, "interleaved"), convert(limit, packed.dtype)
    if _rounds_once(rounding):
        return elementwise(
            "act.silu_mul_clamp", gate=gate, up=up, limit=limit, alpha=alpha, offset=1
        )
    gate = _at_most(gate, limit)
    sigmoid = elementwise("act.scalar.sigmoid", gate=_multiply(gate, alpha))
    return _multiply(add(_clamp(up, limit), 1), _multiply(gate, sigmoid))


def _per_sample(x: Value, **operands: object) -> list[Value]:
    """Lifts `operands`. Beside an `x` of rank 3, one of rank 2 is [batch, channels]."""
    x, *rest = lift(x=x, **operands)
    return [views.unsqueeze(v, 1) if (x.ndim, v.ndim) == (3, 2) else v for v in rest]


def check_out_dtype(out_dtype: DType | None) -> None:
    if out_dtype is not None and out_dtype not in FLOAT_TYPES:
        raise TypeError(
            "argument 'out_dtype' must be float16, bfloat16, float32 or float64, "
            f"not {out_dtype!r}"
        )


def choose_type(out_dtype: DType | None, *values: Value) -> DType:
    check_out_dtype(out_dtype)
    return out_dtype or result_type(*values)


def _scale_and_shift(x: Value, scale: Value, shift: Value | None) -> list[Value]:
    return _per_sample(x, scale=scale, **({} if shift is None else {"shift": shift}))


def _modulate(x: Value, operands: list[Value], rounding: str, dtype: DType) -> Value:
    if _rounds_once(rounding):
        named = dict(zip(("scale", "shift"), operands, strict=False))
        return elementwise("act.modulate", "", dtype, x=x, **named)
    scale, *shifts = operands
    x = _multiply(x, add(1, scale))
    return convert(add(x, *shifts) if shifts else x, dtype)


@definition
def modulate(x: Value, scale: Value, shift: Value | None, rounding: str) -> Value:
    operands = _scale_and_shift(x, scale, shift)
    x = lift(x=x, scale=scale)[0]
    return _modulate(x, operands, rounding, result_type(x, *operands))


@definition
def gated_residual(
    x: Value, gate: Value, branch: Value, rounding: str, out_dtype: DType | None
) -> Value:
    x, gate, branch = lift(x=x, gate=gate, branch=branch)
    (gate,) = _per_sample(x, gate=gate)
    dtype = choose_type(out_dtype, x, gate, branch)
    if _rounds_once(rounding):
        return elementwise("math.fma", "", dtype, gate=gate, branch=branch, x=x)
    return convert(add(x, _multiply(gate, branch)), dtype)


def _normalize(
    op: str,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    eps: str,
    dtype: DType | None = None,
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


def _define_norm(op: str) -> tuple[Definition, Definition]:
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
        out_dtype: DType | None,
    ) -> Value:
        operands = _scale_and_shift(x, scale, shift)
        x = lift(x=x, scale=scale)[0]
        dtype = choose_type(out_dtype, x, *operands)
        is_wide = F64 in (dtype, result_type(x, *operands))
        unrounded = F64 if is_wide else F32
        between = unrounded if _rounds_once(rounding) else x.dtype
        x = _normalize(op, x, weight, bias, eps, between)
        return _modulate(x, operands, rounding, dtype)

    name = op.removeprefix("act.")
    return Definition(alone, name), Definition(modulated, f"{name}_modulate")


layer_norm, layer_norm_modulate = _define_norm("act.layer_norm")
rms_norm, rms_norm_modulate = _define_norm("act.rms_norm")
