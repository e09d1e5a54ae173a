"""The ops of ATen that are steps of a program.

A rule takes the op's fake result, and then its arguments by the names in its schema.
It returns a step: a name, and then arguments among which tensors are still fake.
"""

# The arguments are whatever the schemas say.
# ruff: noqa: ANN401

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx.experimental.symbolic_shapes import (
    guard_or_false,
    has_static_value,
    statically_known_true,
)

from ..._build import scalars
from ..._definitions.functions import approximation
from .._module import widen
from .calls import Refusal

Step = list[Any]
Rule = Callable[..., Step]

_EXACT_ON_GPU = ("add", "sub", "fma", "pow")


def hint(size: int | torch.SymInt) -> int:
    """Returns the size in this capture, without a guard that it stays so."""
    if isinstance(size, int):
        return size
    if size.node.hint is None:
        raise Refusal("a size depends on the values in a tensor")
    return int(size.node.hint)


def _is_one(size: int) -> bool:
    return statically_known_true(size == 1)


@functools.cache
def _probe_tie(op: Callable[..., Tensor], is_tensor: bool) -> float:
    """Returns the gradient of the first operand at a tie, which versions differ in."""
    shares = []

    def probe() -> None:
        result = op(
            torch.ones((), requires_grad=True), torch.ones(()) if is_tensor else 1
        )
        gradients = result.grad_fn(torch.ones(()))  # type: ignore[misc,operator]
        shares.append(float(gradients[0] if is_tensor else gradients))

    # A new thread has no mode, no transform and no hook for saved tensors.
    thread = threading.Thread(target=probe)
    thread.start()
    thread.join()
    return shares[0]


def pointwise(
    op: str, out: Tensor, *operands: Any, options: Sequence[float] = ()
) -> Step:
    dtype = out.dtype
    if op in scalars.COMPARISONS:
        dtype = torch.result_type(*operands)
    is_float = dtype.is_floating_point
    if not is_float and op in ("div", "pow"):
        raise Refusal("act divides and raises only floats")
    # PyTorch keeps a number that multiplies in the type that it computes in, and on a
    # GPU any other too. On the CPU, a second factor of rank 0 counts as a number.
    may_be_exact = op in ("mul", "div") or (op in _EXACT_ON_GPU and not out.is_cpu)
    exact = [
        place
        for place, each in enumerate(operands if may_be_exact else ())
        if not isinstance(each, Tensor) or (out.is_cpu and place == 1 and not each.ndim)
    ]
    return ["map", op, dtype, list(operands), list(options), exact]


def _scaled(op: str, sign: int) -> Rule:
    def rule(out: Tensor, self: Any, other: Any, alpha: Any) -> Step:
        if isinstance(alpha, int | float) and alpha == 1:
            return pointwise(op, out, self, other)
        if not out.is_floating_point():
            raise NotImplementedError
        return pointwise("fma", out, other, alpha if sign > 0 else -alpha, self)

    return rule


def _add_product(
    out: Tensor, self: Tensor, tensor1: Tensor, tensor2: Tensor, value: Any
) -> Step:
    if not (isinstance(value, int | float) and value == 1 and out.is_floating_point()):
        raise NotImplementedError
    return pointwise("fma", out, tensor1, tensor2, self)


def _simple(op: str) -> Rule:
    return lambda out, **arguments: pointwise(op, out, *arguments.values())


def _extremum(op: str, probed: Callable[..., Tensor]) -> Rule:
    def rule(out: Tensor, **arguments: Any) -> Step:
        x, other = arguments.values()
        share = _probe_tie(probed, isinstance(other, Tensor))
        return pointwise(op, out, x, other, options=[share])

    return rule


def _reduction(kind: str) -> Rule:
    def rule(out: Tensor, self: Tensor, dim: Any = None, **_: Any) -> Step:
        if out.dtype != self.dtype or out.ndim != self.ndim:
            raise NotImplementedError
        dims = [dim] if isinstance(dim, int) else dim or range(self.ndim)
        return ["reduce", kind, self, [each % self.ndim for each in dims if self.ndim]]

    return rule


def _reshape(out: Tensor, self: Tensor, **_: Any) -> Step:
    if out.dtype != self.dtype:
        raise Refusal("act does not view one type as another")
    if not (out.ndim and self.ndim):
        raise NotImplementedError
    return ["reshape", self, group_dimensions(self.shape, out.shape)]


def group_dimensions(old: Sequence[int], new: Sequence[int]) -> list[list[Any]]:
    """Returns the groups of `views.reshape`, as few dimensions in each as can be."""
    if 0 in map(hint, old):
        raise Refusal("a tensor is empty")
    groups: list[list[Any]] = []
    i = j = 0
    while i < len(old) or j < len(new):
        # A 1 that has no counterpart joins the group before it.
        is_old_one, is_new_one = (
            place < len(shape) and _is_one(shape[place])
            for place, shape in ((i, old), (j, new))
        )
        if groups and is_old_one != is_new_one:
            groups[-1][0] += is_old_one
            groups[-1][1] += [1] * is_new_one
            i, j = i + is_old_one, j + is_new_one
            continue
        first, start, lhs, rhs = i, j, old[i], new[j]
        i, j = i + 1, j + 1
        while hint(lhs) != hint(rhs) or not (
            statically_known_true(lhs == rhs) or i == len(old) or j == len(new)
        ):
            if hint(lhs) <= hint(rhs):
                i, lhs = i + 1, lhs * old[i]
            else:
                j, rhs = j + 1, rhs * new[j]
        groups.append([i - first, list(new[start:j])])
    for _, sizes in groups:
        # The kernel works out one size: the first that varies, or is not 1.
        ranks = [(has_static_value(size), _is_one(size)) for size in sizes]
        sizes[ranks.index(min(ranks))] = -1
    return groups


def _slice(
    out: Tensor, self: Tensor, dim: int, start: Any, step: Any, **_: Any
) -> Step:
    start, size, length = start or 0, self.shape[dim], out.shape[dim]
    if statically_known_true(length == size):
        return ["alias", self]
    if hint(length) == 0:
        start = 0
    elif hint(start) < 0:
        start = size + start if hint(size) + hint(start) >= 0 else 0
    return ["slice", self, dim % self.ndim, start, length, int(step)]


def _expand(out: Tensor, self: Tensor, **_: Any) -> Step:
    own = [None] * (out.ndim - self.ndim) + list(self.shape)
    sizes = [
        size if old is None or _is_one(old) > _is_one(size) else -1
        for old, size in zip(own, out.shape, strict=True)
    ]
    return ["expand", self, sizes]


def _transpose(out: Tensor, self: Tensor, dim0: int = 0, dim1: int = -1) -> Step:
    dims = list(range(self.ndim))
    if dims:
        dims[dim0], dims[dim1] = dims[dim1], dims[dim0]
    return ["permute", self, dims]


def _squeeze(out: Tensor, self: Tensor, dim: Any = None) -> Step:
    if out.ndim == self.ndim:
        return ["alias", self]
    if not isinstance(dim, int):
        raise NotImplementedError
    return ["squeeze", self, dim % self.ndim]


def _convert(out: Tensor, self: Tensor, **_: Any) -> Step:
    return (
        ["copy", self] if out.dtype == self.dtype else pointwise("convert", out, self)
    )


def _constant(number: float | None = None) -> Rule:
    def rule(out: Tensor, fill_value: Any = None, s: Any = None, **_: Any) -> Step:
        value = next(each for each in (number, fill_value, s) if each is not None)
        return ["full", list(out.shape), value, out.dtype]

    return rule


def _arange(out: Tensor, start: Any = None, **_: Any) -> Step:
    if start is not None or out.dtype != torch.int64:
        raise NotImplementedError
    return ["count_up", out.shape[0]]


def _concat(out: Tensor, tensors: list[Tensor], dim: int) -> Step:
    parts = [each for each in tensors if not guard_or_false(each.numel() == 0)]
    if not parts:
        raise Refusal("a tensor is empty")
    return ["concat", parts, dim % out.ndim, out.dtype]


def _act(op: str, out: Tensor, attribute: str, *operands: Any) -> Step:
    return ["elementwise", f"act.{op}", attribute, out.dtype, list(operands)]


def _on_rows(op: str) -> Rule:
    def rule(out: Tensor, self: Tensor, dim: int, **_: Any) -> Step:
        if not self.ndim:
            raise Refusal("a tensor of rank 0 has no rows")
        if dim % self.ndim != self.ndim - 1:
            raise NotImplementedError
        return _act(op, out, "", self)

    return rule


def _norm(op: str) -> Rule:
    def rule(
        out: Tensor,
        input: Tensor,
        normalized_shape: list[int],
        weight: Tensor | None,
        eps: float | None,
        bias: Tensor | None = None,
    ) -> Step:
        if len(normalized_shape) != 1:
            raise NotImplementedError
        eps = torch.finfo(widen(input.dtype)).eps if eps is None else eps
        operands = [input, 1.0 if weight is None else weight, bias]
        count = 3 if bias is not None else 1 if weight is None else 2
        return _act(op, out, f"epsilon({eps:.16e})", *operands[:count])

    return rule


def _plain(op: str, **defaults: object) -> Rule:
    """For an op that has a decomposition unless its options are the `defaults`."""

    def rule(out: Tensor, **arguments: Any) -> Step:
        for name, default in defaults.items():
            given = arguments.pop(name, default)
            if isinstance(given, torch.SymInt | torch.SymFloat) or given != default:
                raise NotImplementedError
        other = [*arguments.values(), None][1]
        # Those have exact forms, and on a GPU so has a quotient by a number.
        if op == "pow" and isinstance(other, int | float) and other in EXACT_POWERS:
            raise NotImplementedError
        if op == "div" and not (isinstance(other, Tensor) or out.is_cpu):
            raise NotImplementedError
        return pointwise(op, out, *arguments.values())

    return rule


EXACT_POWERS = (0, 1, 2, 3, 0.5, -0.5, -1, -2)

# A rule that raises NotImplementedError leaves that case to a decomposition.
RULES: dict[str, Rule] = {
    **{name: _simple(name) for name in scalars.OPS},
    "add": _scaled("add", 1),
    "sub": _scaled("sub", -1),
    "addcmul": _add_product,
    "div": _plain("div", rounding_mode=None),
    "pow": _plain("pow"),
    "round": _plain("round", decimals=0),
    "maximum": _extremum("maximum", torch.maximum),
    "minimum": _extremum("minimum", torch.minimum),
    "clamp_min": _extremum("maximum", torch.clamp_min),
    "clamp_max": _extremum("minimum", torch.clamp_max),
    "_to_copy": _convert,
    "clone": _convert,
    **{kind: _reduction(kind) for kind in ("sum", "mean", "prod", "amax", "amin")},
    "gelu": lambda out, self, approximate: _act(
        "gelu", out, approximation(approximate), self
    ),
    "silu": lambda out, self: _act("silu", out, "", self),
    "_softmax": _on_rows("softmax"),
    "_log_softmax": _on_rows("log_softmax"),
    "native_layer_norm": _norm("layer_norm"),
    "_fused_rms_norm": _norm("rms_norm"),
    "alias": lambda out, self: ["alias", self],
    "detach": lambda out, self: ["detach", self],
    "view": _reshape,
    "_unsafe_view": _reshape,
    "_reshape_alias": _reshape,
    "permute": lambda out, self, dims: ["permute", self, [d % out.ndim for d in dims]],
    "transpose": _transpose,
    "t": _transpose,
    "unsqueeze": lambda out, self, dim: ["unsqueeze", self, dim % out.ndim],
    "squeeze": _squeeze,
    "slice": _slice,
    "expand": _expand,
    "cat": _concat,
    "arange": _arange,
    **dict.fromkeys(["full", "full_like", "new_full", "scalar_tensor"], _constant()),
    **dict.fromkeys(["ones", "ones_like", "new_ones"], _constant(1)),
    **dict.fromkeys(["zeros", "zeros_like", "new_zeros"], _constant(0)),
    **dict.fromkeys(["empty", "empty_like", "new_empty"], _constant(0)),
}


def find_rule(op: OpOverload) -> Rule | None:
    return RULES.get(op.overloadpacket.__name__) if op.namespace == "aten" else None
