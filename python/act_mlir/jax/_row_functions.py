"""Softmax, cross-entropy and rotary embedding, and the residual before a norm."""

from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from .._build.dtypes import F32, F64, find_dtype
from .._definitions import row_functions as definitions
from .._definitions.functions import check_out_dtype
from ._arguments import as_dtype, as_option, to_array
from ._builtin import call_builtin

Reduction = Literal["mean", "sum", "none"]


def softmax(x: ArrayLike) -> Array:
    """Returns `exp(x) / sum(exp(x))` over the last dimension."""
    return call_builtin(definitions.softmax, x)[0]


def log_softmax(x: ArrayLike) -> Array:
    """Returns `x - log(sum(exp(x)))` over the last dimension."""
    return call_builtin(definitions.log_softmax, x)[0]


def cross_entropy(
    logits: ArrayLike,
    target: ArrayLike,
    *,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: Reduction = "mean",
    out_dtype: DTypeLike | None = None,
) -> Array:
    """Returns the loss of `logits`, whose last dimension is the classes.

    `target` has a class for each row. A row with `ignore_index` has no loss, and does
    not count in the mean. A class that is out of range gives NaN.
    """
    logits = to_array("cross_entropy(): argument 'logits'", logits)
    target = to_array("cross_entropy(): argument 'target'", target)
    definitions.check_reduction(reduction)
    dtype = as_dtype("out_dtype", out_dtype)
    check_out_dtype(dtype)
    dtype = dtype or find_dtype(logits.dtype)
    (losses,) = call_builtin(
        definitions.cross_entropy,
        logits,
        # Classes that are weakly typed are still no floats.
        target.astype(target.dtype),
        as_option("ignore_index", ignore_index),
        as_option("label_smoothing", label_smoothing),
        "none",
        F64 if F64 in (dtype, find_dtype(logits.dtype)) else F32,
    )
    # XLA adds the losses up, so that the rows may be sharded.
    if reduction != "none":
        losses = losses.sum() / find_divisor(
            target, ignore_index, reduction, losses.dtype
        )
    return losses.astype(dtype.name)


def find_divisor(
    target: Array, ignore_index: int, reduction: Reduction, dtype: DTypeLike
) -> Array:
    if reduction != "mean":
        return jnp.ones((), dtype)
    limits = np.iinfo(target.dtype)
    if not limits.min <= ignore_index <= limits.max:
        return jnp.asarray(target.size, dtype)
    return jnp.sum(target != ignore_index).astype(dtype)


def rope(
    x: ArrayLike,
    cos: ArrayLike,
    sin: ArrayLike,
    interleaved: bool = False,
    *,
    rotary_dim: int | None = None,
) -> Array:
    """Rotates pairs of the last dimension: one of each half, or two neighbours.

    `cos` and `sin` broadcast to `x`, with an element for each column or for each pair.
    With `rotary_dim`, only so many columns are rotated.
    """
    options = definitions.choose_rope_options(x, cos, interleaved, rotary_dim)
    return call_builtin(definitions.rope, x, cos, sin, *options)[0]


def add_rms_norm(
    x: ArrayLike,
    residual: ArrayLike,
    weight: ArrayLike | None = None,
    eps: float = 1e-6,
) -> tuple[Array, Array]:
    """Returns `rms_norm(x + residual, weight, eps=eps)`, and `x + residual`."""
    normed, total = call_builtin(
        definitions.add_rms_norm, x, residual, weight, as_option("eps", eps)
    )
    return normed, total
