"""Spells other ops of ATen with those that have a rule.

PyTorch's own decompositions serve wherever they keep the op's bits and its gradient.
"""

# The arguments are whatever the schemas say.
# ruff: noqa: ANN401

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.nn import functional

from .._module import widen
from .calls import Refusal

aten = torch.ops.aten

# Each of these is one formula, though it is not tagged as pointwise.
_POINTWISE = {
    *("celu", "elu", "hardshrink", "hardsigmoid", "hardswish", "hardtanh"),
    *("leaky_relu", "log_sigmoid_forward", "masked_fill", "mish", "_prelu_kernel"),
    *("rsub", "softplus", "softshrink", "threshold"),
}
# The other ops for which PyTorch's decomposition serves.
_PYTORCHS = {"glu", "logsumexp", "mse_loss", "_safe_softmax", "stack", "tril", "triu"}


def is_one_formula(op: OpOverload) -> bool:
    return torch.Tag.pointwise in op.tags or op.overloadpacket.__name__ in _POINTWISE


def _widen(x: Tensor) -> Tensor:
    return x.to(widen(x.dtype))


def _list_dims(x: Tensor, dim: Any) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim or range(x.ndim)
    return sorted(each % x.ndim for each in dims if x.ndim)


def _drop(x: Tensor, dims: Sequence[int], keepdim: bool) -> Tensor:
    for dim in () if keepdim else reversed(dims):
        x = x.squeeze(dim)
    return x


def _reduction(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(
        out: Tensor, self: Tensor, dim: Any = None, keepdim: bool = False, **_: Any
    ) -> Tensor:
        dims, x = _list_dims(self, dim), self.to(out.dtype)
        for each in dims if op is torch.prod else [dims] if dims else []:
            x = op(x, each, keepdim=True)
        return _drop(x, dims, keepdim)

    return reduce


def _quantifier(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """To `any` and `all`, an empty list is no dimension, and not every one."""
    reduce = _reduction(op)
    return lambda out, self, dim=None, **rest: (
        self
        if isinstance(dim, list | tuple) and not dim
        else reduce(out, self, dim, **rest)
    )


def _extremum(
    both: Callable[..., Tensor], op: Callable[..., Tensor]
) -> Callable[..., Any]:
    def find(
        out: Any,
        self: Tensor,
        other: Tensor | None = None,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Any:
        if other is not None or dim is None:
            return op(self) if other is None else both(self, other)
        if not self.ndim:
            return self, torch.zeros_like(out[1])
        # The first that is chosen gets all of the gradient.
        dim, extreme = dim % self.ndim, op(self, dim, keepdim=True)
        steps = torch.arange(self.shape[dim], device=self.device)
        steps = steps.view(-1, *[1] * (self.ndim - 1 - dim))
        is_chosen = (self == extreme) | (self != self)
        index = torch.where(is_chosen, steps, self.shape[dim]).amin(dim, keepdim=True)
        chosen = torch.where(steps == index, self, 0).sum(dim, True, dtype=self.dtype)
        return _drop(chosen, [dim], keepdim), _drop(index, [dim], keepdim)

    return find


def _var_mean(
    out: Any, self: Tensor, dim: Any, correction: float | None, keepdim: bool
) -> tuple[Tensor, Tensor]:
    dims, x = _list_dims(self, dim), _widen(self)
    mean = x.mean(dims, keepdim=True)
    count = math.prod(x.shape[each] for each in dims)
    freedom = torch.sym_max(0, count - (1 if correction is None else correction))
    variance: Any = (x - mean).square().sum(dims, keepdim=True) / freedom
    return _drop(variance, dims, keepdim), _drop(mean, dims, keepdim)


def _root(x: Tensor) -> Tensor:
    """Has the gradient 0 at 0, as PyTorch's norms and deviations have."""
    return torch.where(x == 0, 0, x).sqrt()


def _std_mean(out: Any, **arguments: Any) -> tuple[Tensor, Tensor]:
    variance, mean = _var_mean(out, **arguments)
    return _root(variance), mean


def _vector_norm(
    out: Tensor, self: Tensor, ord: float, dim: Any, keepdim: bool, **_: Any
) -> Tensor:
    x, dims = _widen(self.to(out.dtype)), _list_dims(self, dim)
    if ord == 2:
        return _root(x.square().sum(dims, keepdim))
    if ord in (1, math.inf):
        return x.abs().sum(dims, keepdim) if ord == 1 else x.abs().amax(dims, keepdim)
    raise Refusal("act has the norms of order 1, 2 and infinity")


def _along_last(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda out, self, dim, **_: op(
        self.transpose(dim, -1), -1, dtype=out.dtype
    ).transpose(dim, -1)


def _flat_norm(op: Callable[..., Tensor]) -> Callable[..., Any]:
    def normalize(
        out: Any, input: Tensor, normalized_shape: list[int], eps: float, **affine: Any
    ) -> tuple[Tensor]:
        x = input.flatten(-len(normalized_shape))
        flat = {k: v if v is None else v.flatten() for k, v in affine.items()}
        return (op(x, x.shape[-1:], **flat, eps=eps).view(input.shape),)

    return normalize


def _group_norm(
    out: Any,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    group: int,
    eps: float,
    **_: Any,
) -> tuple[Tensor]:
    x = _widen(input).unflatten(1, (group, -1))
    variance, mean = torch.var_mean(x, [*range(2, x.ndim)], correction=0, keepdim=True)
    x = ((x - mean) * (variance + eps).rsqrt()).flatten(1, 2)
    shape = (-1, *[1] * (x.ndim - 2))
    x = x if weight is None else x * weight.view(shape)
    return (x if bias is None else x + bias.view(shape),)


def _power(out: Tensor, self: Tensor, exponent: float) -> Tensor:
    x = self.to(out.dtype)
    # PyTorch rounds each product, except those of float16 on the CPU.
    x = _widen(x) if x.is_cpu and x.dtype == torch.float16 else x
    if exponent in (0.5, -0.5):
        return x.sqrt() if exponent > 0 else x.rsqrt()
    # `x * 0` would be NaN where the power is 1.
    power = x if exponent else torch.where(x != x, 1, torch.where(x == x, 1, x))
    for _ in range(abs(int(exponent)) - 1):
        power = power * x
    return power.reciprocal() if exponent < 0 else power


def _divide(
    out: Tensor, self: Any, other: Any, rounding_mode: str | None = None
) -> Tensor:
    if rounding_mode is not None:
        raise Refusal("act has no division that rounds")
    # PyTorch's GPU kernel takes the reciprocal once, in the type that it computes in.
    one = torch.ones((), dtype=widen(out.dtype), device=out.device)
    return torch.mul(_widen(self.to(out.dtype)), one / (one * other))


def _subtract_from(out: Tensor, self: Tensor, other: Any, alpha: float) -> Tensor:
    x = -self.to(out.dtype)
    return (x if alpha == 1 else x * alpha).add(other)


def _add_product(
    out: Tensor, self: Tensor, tensor1: Tensor, tensor2: Tensor, value: float
) -> Tensor:
    x, first, second = (_widen(each.to(out.dtype)) for each in (self, tensor1, tensor2))
    if not out.is_floating_point():
        return x + first * second * value
    if out.is_cpu:
        return torch.addcmul(x, first * value, second)
    return torch.add(x, first * second, alpha=value)


def _interpolate(out: Tensor, self: Tensor, end: Tensor, weight: Any) -> Tensor:
    """Starts from the nearer end, with one multiply-add."""
    x, y = _widen(self), _widen(end)
    weight = _widen(weight) if isinstance(weight, Tensor) else x.new_ones(()) * weight
    is_near = weight.abs() < 0.5
    factor, start = torch.where(is_near, weight, weight - 1), torch.where(is_near, x, y)
    return torch.addcmul(start, factor, y - x)


def _sign(out: Tensor, self: Tensor) -> Tensor:
    # `trunc` gives it the gradient 0, where comparisons alone would give it none.
    zeros = torch.where(self == 0, self.trunc().abs(), 0)
    return torch.where(self > 0, 1, torch.where(self < 0, -1, zeros))


def _clamp(out: Tensor, self: Tensor, min: Any, max: Any) -> Tensor:
    x = self.to(out.dtype)
    x = x if min is None else x.clamp_min(min)
    return x if max is None else x.clamp_max(max)


def _hardtanh(out: Tensor, self: Tensor, min_val: float, max_val: float) -> Tensor:
    """Has no gradient at its bounds, whatever `clamp` has."""
    return torch.where(
        self <= min_val, min_val, torch.where(self >= max_val, max_val, self)
    )


def _hardsigmoid(out: Tensor, self: Tensor) -> Tensor:
    return functional.hardtanh(_widen(self) + 3, 0, 6) / 6


def _hardswish(out: Tensor, self: Tensor) -> Tensor:
    return _widen(self) * functional.hardtanh(_widen(self) + 3, 0, 6) / 6


def _split(out: list[Tensor], self: Tensor, dim: int, **_: Any) -> list[Tensor]:
    parts, start = [], 0
    for each in out:
        parts.append(aten.slice(self, dim, start, start + each.shape[dim]))
        start = start + each.shape[dim]
    return parts


def _select(out: Any, self: Tensor, dim: int, index: int) -> Tensor:
    index = index + self.shape[dim] if index < 0 else index
    return aten.slice(self, dim, index, index + 1).squeeze(dim)  # type: ignore[no-any-return]


def _view_scalar(out: Tensor, self: Tensor, **_: Any) -> Tensor:
    for _dim in range(out.ndim):
        self = self.unsqueeze(0)
    return _drop(self, range(self.ndim - out.ndim), False)


def _squeeze(out: Tensor, self: Tensor, dim: Any = None) -> Tensor:
    return _drop(self, [d for d in _list_dims(self, dim) if self.shape[d] == 1], False)


def _pad(out: Tensor, self: Tensor, pad: list[int], value: float) -> Tensor:
    x = self
    for back, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        dim = x.ndim - 1 - back
        x = aten.slice(x, dim, max(-before, 0), x.shape[dim] + min(after, 0))
        first, last = (
            [x.new_full((*x.shape[:dim], n, *x.shape[dim + 1 :]), value)]
            if n > 0
            else []
            for n in (before, after)
        )
        x = torch.cat([*first, x, *last], dim)
    return x


def _repeat(out: Tensor, self: Tensor, repeats: list[int]) -> Tensor:
    x = self[(None,) * (len(repeats) - self.ndim)].clone()
    for dim, count in enumerate(repeats):
        if dim == x.ndim - 1 and count == 2:
            x = torch.cat([x, x], dim)
        elif count != 1:
            shape = (*x.shape[:dim], count, *x.shape[dim:])
            x = x.unsqueeze(dim).expand(shape).flatten(dim, dim + 1)
    return x


def _roll(out: Tensor, self: Tensor, shifts: list[int], dims: list[int]) -> Tensor:
    x = self if dims else self.flatten()
    for shift, dim in zip(shifts, dims or [0], strict=True):
        size = x.shape[dim]
        # A program cannot compute the remainder of a size.
        if 0 <= shift <= size:
            start = size - shift
        elif -size <= shift < 0:
            start = -shift
        else:
            start = -shift % size if size else 0
        if 0 < start < size:
            parts = [aten.slice(x, dim, start), aten.slice(x, dim, 0, start)]
            x = torch.cat(parts, dim)
    return x.view(self.shape)


def _copy(out: Tensor, src: Tensor, **_: Any) -> Tensor:
    return src.to(out.dtype).expand(out.shape).clone()


def _fill(out: Tensor, self: Tensor, value: Any) -> Tensor:
    return (
        _copy(out, value) if isinstance(value, Tensor) else torch.full_like(self, value)
    )


def _arange(out: Tensor, start: Any = 0, step: Any = 1, **_: Any) -> Tensor:
    if isinstance(start, float | torch.SymFloat) or isinstance(
        step, float | torch.SymFloat
    ):
        raise Refusal("act counts only in integers")
    return torch.arange(out.shape[0], device=out.device).mul(step).add(start)


def _logical(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda out, **operands: op(*(each.bool() for each in operands.values()))


# Each takes the op's fake result, and then its arguments by the names in its schema.
# A result is converted to its type afterwards, and those that are missing are unknown.
_OWN: dict[str, Callable[..., Any]] = {
    "sum": _reduction(torch.sum),
    "mean": _reduction(torch.mean),
    "prod": _reduction(torch.prod),
    "amax": _reduction(torch.amax),
    "amin": _reduction(torch.amin),
    "any": _quantifier(torch.amax),
    "all": _quantifier(torch.amin),
    "max": _extremum(torch.maximum, torch.amax),
    "min": _extremum(torch.minimum, torch.amin),
    "var_mean": _var_mean,
    "var": lambda out, **arguments: _var_mean(out, **arguments)[0],
    "std": lambda out, **arguments: _root(_var_mean(out, **arguments)[0]),
    "std_mean": _std_mean,
    "linalg_vector_norm": _vector_norm,
    "_softmax": _along_last(torch.softmax),
    "_log_softmax": _along_last(torch.log_softmax),
    "native_layer_norm": _flat_norm(functional.layer_norm),
    "_fused_rms_norm": _flat_norm(functional.rms_norm),
    "native_group_norm": _group_norm,
    "pow": _power,
    "div": _divide,
    "add": lambda out, self, other, alpha: self + other * alpha,
    "sub": lambda out, self, other, alpha: self - other * alpha,
    "rsub": _subtract_from,
    "reciprocal": lambda out, self: self.new_ones((), dtype=out.dtype) / self,
    "sign": _sign,
    "isnan": lambda out, self: self != self,
    "addcmul": _add_product,
    "lerp": _interpolate,
    "clamp": _clamp,
    "hardtanh": _hardtanh,
    "hardsigmoid": _hardsigmoid,
    "hardswish": _hardswish,
    "logical_and": _logical(torch.bitwise_and),
    "logical_or": _logical(torch.bitwise_or),
    "logical_xor": _logical(torch.bitwise_xor),
    "logical_not": _logical(torch.bitwise_not),
    "split": _split,
    "split_with_sizes": _split,
    "select": _select,
    "unbind": lambda out, self, dim: [self.select(dim, i) for i in range(len(out))],
    "view": _view_scalar,
    "_unsafe_view": _view_scalar,
    "squeeze": _squeeze,
    "constant_pad_nd": _pad,
    "repeat": _repeat,
    "roll": _roll,
    "arange": _arange,
    "copy": _copy,
    "fill": _fill,
    "zero": lambda out, self: torch.zeros_like(self),
}


def decompose(op: OpOverload, out: Any, arguments: dict[str, Any]) -> Any:
    name = op.overloadpacket.__name__
    if op.namespace == "aten" and name in _OWN:
        return _OWN[name](out, **arguments)
    if op in decomposition_table and (name in _PYTORCHS or is_one_formula(op)):
        return apply(decomposition_table[op], op, arguments)
    raise Refusal(f"act has no rule for {op.namespace}.{name}")


def apply(
    function: Callable[..., Any], op: OpOverload, arguments: dict[str, Any]
) -> Any:
    """Passes `arguments` as the schema of `op` takes them."""
    schema = op._schema.arguments
    return function(
        *(arguments[each.name] for each in schema if not each.kwarg_only),
        **{each.name: arguments[each.name] for each in schema if each.kwarg_only},
    )
