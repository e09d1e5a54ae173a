"""A model's last product and its cross-entropy, a chunk of rows at a time.

The gradients of a summed loss are known but for a factor, so they are taken while each
chunk of logits is at hand. Only a loss for each row has to compute the logits again.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias, cast

import torch
from torch import Tensor

from .._definitions.linear_loss import (
    HALF_COTANGENT,
    check_chunk_size,
    check_shapes,
    choose_chunk_size,
)
from .._definitions.row_functions import check_reduction
from ._module import FLOAT_TYPES, widen
from ._row_functions import cross_entropy

# Autograd's context, which takes any attribute.
_Context: TypeAlias = Any


def _multiply_into(out: Tensor, a: Tensor, b: Tensor, add: bool) -> None:
    """Writes or adds `a @ b` to `out`, without rounding it to the type of `a`."""
    if a.is_cuda and a.dtype != out.dtype:
        torch.addmm(out, a, b, out_dtype=out.dtype, beta=int(add), out=out)
    else:
        out.addmm_(a.to(out.dtype), b.to(out.dtype), beta=int(add))


@contextlib.contextmanager
def _private_autograd() -> Iterator[None]:
    # The caller's hooks would offload each chunk, or recompute a checkpoint for it.
    hooks = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda x: x)
    with torch.enable_grad(), hooks:
        yield


def _allocate(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    target: Tensor,
    cotangents: Tensor | None,
    wanted: list[bool],
    dtype: torch.dtype,
    *options: object,
) -> list[Tensor]:
    shapes = zip((x.shape, weight.shape, weight.shape[:1]), wanted, strict=True)
    return [
        x.new_empty(shape, dtype=widen(dtype))
        for shape in (target.shape, *(shape for shape, want in shapes if want))
    ]


# As one op, the loop is neither unrolled by `torch.compile` nor tied to a size.
@torch.library.custom_op("act::linear_cross_entropy", mutates_args=())
def _run_chunks(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    target: Tensor,
    cotangents: Tensor | None,
    wanted: list[bool],
    dtype: torch.dtype,
    ignore_index: int,
    label_smoothing: float,
    chunk_size: int | None,
) -> list[Tensor]:
    """Returns each row's loss, then the `wanted` gradients of x, weight and bias.

    The product is taken in `dtype`. The results are not rounded to it.
    """
    results = _allocate(x, weight, bias, target, cotangents, wanted, dtype)
    if not len(x):
        return [each.zero_() for each in results]
    losses, *gradients = results
    dx, dweight, dbias = (gradients.pop(0) if want else None for want in wanted)
    weight, bias = weight.to(dtype), None if bias is None else bias.to(dtype)

    def find_losses(logits: Tensor, rows: slice) -> Tensor:
        return cross_entropy(
            logits,
            target[rows],
            ignore_index=ignore_index,
            label_smoothing=label_smoothing,
            reduction="none",
            out_dtype=losses.dtype,
        )

    def run_chunk(rows: slice) -> None:
        chunk = x[rows].to(dtype)
        logits = torch.nn.functional.linear(chunk, weight, bias)
        if cotangents is None:
            losses[rows] = find_losses(logits, rows)
            return
        with _private_autograd():
            loss = find_losses(logits.requires_grad_(), rows)
            (dlogits,) = torch.autograd.grad(loss, logits, cotangents[rows])
        losses[rows] = loss.detach()
        del logits, loss
        if dx is not None:
            _multiply_into(dx[rows], dlogits, weight, add=False)
        if dweight is not None:
            _multiply_into(dweight, dlogits.T, chunk, add=rows.start > 0)
        if dbias is not None:
            dbias.add_(dlogits.sum(0, dtype=dbias.dtype))

    if dbias is not None:
        dbias.zero_()
    size = chunk_size or choose_chunk_size(*x.shape)
    with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
        for start in range(0, len(x), size):
            run_chunk(slice(start, start + size))
    return results


_run_chunks.register_fake(_allocate)


class _Options(NamedTuple):
    """The last arguments of `_run_chunks`."""

    dtype: torch.dtype
    ignore_index: int
    label_smoothing: float
    chunk_size: int | None


def _refuse_second_derivative() -> None:
    if torch.is_grad_enabled():
        raise RuntimeError(
            "linear_cross_entropy() has no second derivative, so it cannot be used "
            "with create_graph=True: call cross_entropy() on the logits"
        )


def _place(
    gradients: list[Tensor], types: list[torch.dtype | None], factor: Tensor | None
) -> list[Tensor | None]:
    """Returns a gradient in each of `types`, scaled and rounded in one pass."""

    def finish(gradient: Tensor, dtype: torch.dtype) -> Tensor:
        if factor is None:
            return gradient.to(dtype)
        return torch.mul(gradient, factor, out=torch.empty_like(gradient, dtype=dtype))

    remaining = iter(gradients)
    return [None if each is None else finish(next(remaining), each) for each in types]


class _TotalLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: _Context,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        target: Tensor,
        types: list[torch.dtype | None],
        options: _Options,
        divisor: Tensor,
    ) -> Tensor:
        cotangent = HALF_COTANGENT if options.dtype == torch.float16 else 1.0
        cotangents = x.new_full(target.shape, cotangent, dtype=divisor.dtype)
        wanted = [each is not None for each in types]
        losses: Tensor
        losses, *gradients = _run_chunks(
            x, weight, bias, target, cotangents, wanted, *options
        )
        # As in PyTorch, the mean of no rows is NaN and its gradients are zero.
        ctx.save_for_backward(divisor.clamp(min=1) * cotangent, *gradients)
        ctx.types = types
        return losses.sum() / divisor

    @staticmethod
    def backward(ctx: _Context, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_derivative()
        divisor, *gradients = ctx.saved_tensors
        return *_place(gradients, ctx.types, cotangent / divisor), *[None] * 4


class _RowLosses(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: _Context,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        target: Tensor,
        types: list[torch.dtype | None],
        options: _Options,
    ) -> Tensor:
        ctx.save_for_backward(x, weight, bias, target)
        ctx.types, ctx.options = types, options
        return _find_row_losses(x, weight, bias, target, options)

    @staticmethod
    def backward(ctx: _Context, cotangents: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_derivative()
        wanted = [each is not None for each in ctx.types]
        results = _run_chunks(*ctx.saved_tensors, cotangents, wanted, *ctx.options)
        return *_place(results[1:], ctx.types, None), *[None] * 3


def _find_row_losses(
    x: Tensor, weight: Tensor, bias: Tensor | None, target: Tensor, options: _Options
) -> Tensor:
    losses: Tensor
    (losses,) = _run_chunks(x, weight, bias, target, None, [False] * 3, *options)
    return losses


def _check_tensors(
    x: Tensor, weight: Tensor, bias: Tensor | None, target: Tensor
) -> None:
    named = {"x": x, "weight": weight, "target": target}
    for name, each in (named if bias is None else {**named, "bias": bias}).items():
        what = f"linear_cross_entropy(): '{name}'"
        if not isinstance(each, Tensor):
            raise TypeError(f"{what} must be a tensor, not {type(each).__name__}")
        if each.device != x.device:
            raise RuntimeError(f"{what} is on {each.device}, but 'x' on {x.device}")
        if name != "target" and each.dtype not in FLOAT_TYPES:
            raise NotImplementedError(f"{what} cannot be of type {each.dtype}")
    check_shapes(x, weight, bias, target, RuntimeError)


def _check_options(
    options: _Options, reduction: str, out_dtype: torch.dtype | None
) -> None:
    _, ignore_index, smoothing, chunk_size = options
    check_reduction(reduction)
    if not isinstance(ignore_index, int) or not -(2**63) <= ignore_index < 2**63:
        raise ValueError(
            f"argument 'ignore_index' must be an int64, not {ignore_index}"
        )
    if not isinstance(smoothing, (int, float)) or not 0 <= smoothing <= 1:
        raise ValueError(
            f"argument 'label_smoothing' must be from 0 to 1, not {smoothing}"
        )
    check_chunk_size(chunk_size)
    if out_dtype is not None and out_dtype not in FLOAT_TYPES:
        raise TypeError(
            f"argument 'out_dtype' must be a floating-point type, not {out_dtype}"
        )


def _choose_types(*tensors: Tensor | None) -> tuple[torch.dtype, torch.dtype]:
    """Returns the types that `F.linear` and `F.cross_entropy` would give."""
    given = [each for each in tensors if each is not None]
    types, device = [each.dtype for each in given], given[0].device.type
    autocast = device != "meta" and torch.is_autocast_enabled(device)
    if autocast:
        narrow = torch.get_autocast_dtype(device)
        types = [each if each == torch.float64 else narrow for each in types]
    if any(each != types[0] for each in types):
        raise RuntimeError(
            "linear_cross_entropy(): 'x', 'weight' and 'bias' must have one type, but "
            f"have {[each.dtype for each in given]}"
        )
    return types[0], widen(types[0]) if autocast else types[0]


def linear_cross_entropy(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None = None,
    *,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: Literal["mean", "sum", "none"] = "mean",
    out_dtype: torch.dtype | None = None,
    chunk_size: int | None = None,
) -> Tensor:
    """Returns `cross_entropy(F.linear(x, weight, bias), target)` in little memory.

    The logits exist for only `chunk_size` rows at a time, forward and backward.
    """
    _check_tensors(x, weight, bias, target)
    dtype, loss_dtype = _choose_types(x, weight, bias)
    options = _Options(dtype, ignore_index, label_smoothing, chunk_size)
    _check_options(options, reduction, out_dtype)
    loss_dtype = loss_dtype if out_dtype is None else out_dtype

    labels = target.reshape(-1)
    tensors = (x.reshape(labels.shape[0], x.shape[-1]), weight, bias, labels)
    # The type of each gradient that is needed.
    types = [
        each.dtype if each is not None and each.requires_grad else None
        for each in (x, weight, bias)
    ]
    if not torch.is_grad_enabled():
        types = [None] * 3

    if reduction == "none":
        loss = cast(Tensor, _RowLosses.apply(*tensors, types, options))
        return loss.view(target.shape).to(loss_dtype)
    if reduction == "mean":
        divisor = (labels.long() != ignore_index).sum().to(widen(dtype))
    else:
        divisor = x.new_ones((), dtype=widen(dtype))
    if any(each is not None for each in types):
        loss = cast(Tensor, _TotalLoss.apply(*tensors, types, options, divisor))
    else:
        loss = _find_row_losses(*tensors, options).sum() / divisor
    return loss.to(loss_dtype)
