"""Which ops softmax, cross-entropy, rotary embedding and their like stand for."""

from typing import Any

from .._build import rows, views
from .._build.builder import Extent, Value
from .._build.dtypes import I32, I64, DType, promote, widen
from .._build.maps import convert, elementwise, lift, result_type
from .definition import Definition, definition
from .functions import add, choose_type, lift_beside, rms_norm


def _check_rows(name: str, x: Value) -> None:
    if not x.ndim:
        raise RuntimeError(
            f"{x.builder.name}(): '{name}' must have at least one dimension"
        )


@definition
def softmax(x: Value) -> Value:
    _check_rows("x", x)
    return elementwise("act.softmax", x=x)


@definition
def log_softmax(x: Value) -> Value:
    _check_rows("x", x)
    return elementwise("act.log_softmax", x=x)


def check_reduction(reduction: str) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError("argument 'reduction' must be 'mean', 'sum' or 'none'")


@definition
def cross_entropy(
    logits: Value,
    target: Value,
    ignore_index: str,
    label_smoothing: str,
    reduction: str,
    out_dtype: DType | None,
) -> Value:
    (logits,), rank = lift(logits=logits), logits.ndim
    _check_rows("logits", logits)
    if target.dtype not in (I32, I64) or target.ndim != rank - 1:
        raise RuntimeError(
            "cross_entropy(): 'target' must hold an int64 or int32 class for each row "
            f"of 'logits', and so have {rank - 1} dimension(s), but is {target.dtype} "
            f"with {target.ndim}"
        )
    check_reduction(reduction)
    if not 0 <= float(label_smoothing) <= 1:
        raise ValueError(
            f"argument 'label_smoothing' must be from 0 to 1, not {label_smoothing}"
        )
    if (
        not ignore_index.lstrip("-").isdigit()
        or not -(2**63) <= int(ignore_index) < 2**63
    ):
        raise ValueError(
            f"argument 'ignore_index' must be an int64, not {ignore_index}"
        )

    dtype = choose_type(out_dtype, logits)
    wide = promote(result_type(logits), widen(dtype))
    ignored = int(ignore_index)
    loss = rows.cross_entropy(logits, target, wide, ignored, float(label_smoothing))
    if reduction != "none":
        loss = rows.add_up(loss)
    if reduction == "mean":
        count = rows.add_up(rows.count_labels(target, ignored, wide))
        loss = elementwise("arith.divf", loss=loss, count=count)
    return convert(loss, dtype)


@definition
def rope(
    x: Value,
    cos: Value,
    sin: Value,
    interleaved: bool,
    rotary_dim: str | None,
    per_pair: bool,
) -> Value:
    x, *tables = lift_beside(x, cos=cos, sin=sin)
    builder, layout = x.builder, "interleaved" if interleaved else "halves"
    cos, sin = (views.double(each, layout) if per_pair else each for each in tables)
    part, width = x, x.extents[-1]
    if rotary_dim:
        rule = f"'rotary_dim' {rotary_dim} must be at most the width"
        builder.check(width.size >= int(rotary_dim), rule, width)
        part = views.slice_(x, -1, 0, int(rotary_dim))
    builder.seams |= views.halve(part, "a rotated").sources
    y = elementwise("act.rope", f"layout({layout})", x.dtype, x=part, cos=cos, sin=sin)
    if not rotary_dim:
        return y
    rest = builder.combine("-", width, Extent(int(rotary_dim)))
    return views.concat([y, views.slice_(x, -1, int(rotary_dim), rest)], -1)


def choose_rope_options(
    x: Any,  # noqa: ANN401
    cos: Any,  # noqa: ANN401
    interleaved: bool,
    rotary_dim: int | None,
) -> tuple[bool, str | None, bool]:
    """Returns the last arguments of `rope`, given a library's own arrays."""
    if rotary_dim is not None and (
        not isinstance(rotary_dim, int) or rotary_dim < 2 or rotary_dim % 2
    ):
        raise ValueError(
            f"argument 'rotary_dim' must be even and positive, not {rotary_dim!r}"
        )
    per_pair = False
    if getattr(x, "ndim", 0) and getattr(cos, "ndim", 0):
        width = x.shape[-1]
        # Under Dynamo, only a branch settles a comparison of sizes.
        if cos.shape[-1] > 1 and 2 * cos.shape[-1] == (rotary_dim or width):
            per_pair = True
        if rotary_dim == width:
            rotary_dim = None
    partial = None if rotary_dim is None else f"{rotary_dim}"
    return bool(interleaved), partial, per_pair


def _add_rms_norm(
    x: Value, residual: Value, weight: Value | None, eps: str
) -> tuple[Value, Value]:
    total = add(*lift(x=x, residual=residual))
    return rms_norm.define(total, weight, None, eps), total


add_rms_norm = Definition(_add_rms_norm, "add_rms_norm", count_results=lambda _: 2)
