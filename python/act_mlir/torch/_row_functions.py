"""Softmax, cross-entropy and rotary embedding, and the residual before a norm."""

from typing import Literal, cast

import torch
from torch import Tensor

from .._definitions import row_functions as definitions
from ._builtin import Builtin, as_option, check_tensor

_softmax = Builtin(definitions.softmax)
_log_softmax = Builtin(definitions.log_softmax)
_cross_entropy = Builtin(definitions.cross_entropy)
_rope = Builtin(definitions.rope)
_add_rms_norm = Builtin(definitions.add_rms_norm)


def softmax(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Returns `exp(x) / sum(exp(x))` over the last dimension."""
    return _softmax.call((x,), out)


def log_softmax(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Returns `x - log(sum(exp(x)))` over the last dimension."""
    return _log_softmax.call((x,), out)


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: Literal["mean", "sum", "none"] = "mean",
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """As `F.cross_entropy`, with the classes in the last dimension of `logits`.

    `target` has a class for each row. One that is out of range gives NaN.
    """
    check_tensor("cross_entropy", "logits", logits)
    check_tensor("cross_entropy", "target", target)
    options = (
        as_option("ignore_index", ignore_index),
        as_option("label_smoothing", label_smoothing),
    )
    return _cross_entropy.call((logits, target, *options, reduction, out_dtype), out)


def rope(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    interleaved: bool = False,
    *,
    rotary_dim: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `x * cos + rotate_half(x) * sin` in the type of `x`.

    A pair is an element of each half of the last dimension, or if `interleaved` two
    neighbours. `cos` and `sin` broadcast to `x`, with an element for each column or
    for each pair. With `rotary_dim`, only so many columns are rotated.
    """
    options = definitions.choose_rope_options(x, cos, interleaved, rotary_dim)
    return _rope.call((x, cos, sin, *options), out)


def add_rms_norm(
    x: Tensor,
    residual: Tensor,
    weight: Tensor | None = None,
    eps: float = 1e-6,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """Returns `rms_norm(x + residual, weight, eps=eps)`, and `x + residual`.

    `out` may be `(x, residual)`.
    """
    arguments = (x, residual, weight, as_option("eps", eps))
    if out is None:
        return cast(tuple[Tensor, Tensor], _add_rms_norm.call(arguments))
    if not isinstance(out, (tuple, list)) or len(out) != 2:
        raise TypeError("add_rms_norm(): 'out' must be a pair of tensors")
    _add_rms_norm.call_into(tuple(out), arguments)
    return out[0], out[1]
