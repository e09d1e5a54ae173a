"""What softmax, cross-entropy, rotary embedding and their like trace to."""

import torch

from . import _graph as ops
from ._definitions import builtin, choose_type, rms_norm
from ._trace import Value, elementwise, lift, lift_beside, result_type


def _check_rows(name: str, x: Value) -> None:
    if not x.ndim:
        raise RuntimeError(
            f"{x.trace.name}(): '{name}' must have at least one dimension"
        )


@builtin
def softmax(x: Value) -> Value:
    _check_rows("x", x)
    return elementwise(ops.SOFTMAX, x=x)


@builtin
def log_softmax(x: Value) -> Value:
    _check_rows("x", x)
    return elementwise(ops.LOG_SOFTMAX, x=x)


def _sum(x: Value, over_all: bool) -> Value:
    if not x.ndim:
        return x
    rank = 0 if over_all else x.ndim - 1
    return x.trace.add(ops.SUM, [x], [x.dtype], rank, "all" * over_all)[0]


@builtin
def cross_entropy(
    logits: Value,
    target: Value,
    ignore_index: str,
    label_smoothing: str,
    reduction: str,
    out_dtype: torch.dtype | None,
) -> Value:
    logits, target = lift(logits=logits, target=target)
    trace, rank = logits.trace, logits.ndim
    _check_rows("logits", logits)
    if target.dtype not in ops.INTEGER_TYPES or target.rank != rank - 1:
        raise RuntimeError(
            f"{trace.name}(): 'target' must hold an int64 or int32 class for each row "
            f"of 'logits', and so have {rank - 1} dimension(s), but is {target.dtype} "
            f"with {target.ndim}"
        )
    if reduction not in ("mean", "sum", "none"):
        raise ValueError("argument 'reduction' must be 'mean', 'sum' or 'none'")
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
    wide = torch.promote_types(
        result_type(logits), torch.promote_types(dtype, torch.float32)
    )
    labels = trace.add(ops.UNSQUEEZE, [], [target.dtype], rank, "-1", [target])
    clauses = f"ignore_index({ignore_index}) smoothing({float(label_smoothing):.16e})"
    (losses,) = trace.add(ops.CROSS_ENTROPY, [logits], [wide], rank, clauses, labels)
    loss = _sum(losses, over_all=False)
    if reduction != "none":
        loss = _sum(loss, over_all=True)
    if reduction == "mean":
        (counted,) = trace.add(
            ops.DIFFERS, [], [wide], rank - 1, ignore_index, [target]
        )
        loss = loss / _sum(counted, over_all=True)
    return loss.to(dtype)


@builtin
def rope(
    x: Value,
    cos: Value,
    sin: Value,
    interleaved: bool,
    rotary_dim: str | None,
    per_pair: bool,
) -> Value:
    x, *tables = lift_beside(x, cos=cos, sin=sin)
    layout = f"layout({'interleaved' if interleaved else 'halves'})"

    def view(op: str, attribute: str, *parts: Value) -> Value:
        return x.trace.add(op, parts, [parts[0].dtype], parts[0].rank, attribute)[0]

    if per_pair:
        tables = [view(ops.DOUBLE, layout, table) for table in tables]
    part = view(ops.SLICE, f"0:{rotary_dim}", x) if rotary_dim else x
    y = elementwise(ops.ROPE, layout, x.dtype, x=part, cos=tables[0], sin=tables[1])
    return (
        view(ops.CONCAT, "", y, view(ops.SLICE, f"{rotary_dim}:", x))
        if rotary_dim
        else y
    )


@builtin
def add_rms_norm(x: Value, residual: Value, weight: Value | None, eps: str) -> object:
    x, residual = lift(x=x, residual=residual)
    total = x + residual
    return rms_norm(total, weight, None, eps), total
