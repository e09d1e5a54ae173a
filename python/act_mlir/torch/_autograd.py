"""Derivatives of programs, which are programs again. Only arguments are saved."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import Function, _SingleLevelFunction

from ._kernel import Kernel
from ._library import call, library
from ._program import describe, differentiate, find_kernel
from ._routes import PLAIN_TYPES, is_intercepted, is_transformed


class Act(_SingleLevelFunction):
    """Runs `kernel`, or without one the dispatcher's op below autograd.

    Its base is `autograd.Function` less the wrapper that hands a call to functorch.
    That wrapper is slow, and functorch reaches this class through the dispatcher.
    """

    _compiled_autograd_key = staticmethod(Function._compiled_autograd_key)

    @staticmethod
    def forward(
        ctx: Any,
        program: str,
        kernel: Kernel | None,
        numbers: list[float],
        *tensors: Tensor,
    ) -> tuple[Tensor, ...]:
        ctx.call = (program, kernel is not None, numbers)
        ctx.save_for_backward(*tensors)
        if kernel is not None:
            return kernel(*tensors, *numbers)
        with contextlib.ExitStack() as stack:
            if torch._C._are_functorch_transforms_active():
                # The transforms below this one have derivatives to record too.
                stack.enter_context(torch.enable_grad())
                stack.enter_context(forward_ad._set_fwd_grad_enabled(True))
            results = tuple(_call_below_autograd(program, tensors, numbers))
        ctx.save_for_forward(*results, *tensors)
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        program, is_direct, numbers = ctx.call
        needed = ctx.needs_input_grad[3:]
        wrt = tuple([index for index, is_needed in enumerate(needed) if is_needed])
        program = differentiate(program, wrt)
        tensors = [*cotangents, *ctx.saved_tensors]

        if is_direct and not is_intercepted() and {*map(type, tensors)} <= PLAIN_TYPES:
            kernel = find_kernel(program, *describe(tensors))
            if torch.is_grad_enabled():
                gradients = iter(record(program, kernel, numbers, *tensors))
            else:
                gradients = iter(kernel(*tensors, *numbers))
        else:
            gradients = iter(call(program, tensors, numbers))
        return None, None, None, *[next(gradients) if n else None for n in needed]

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> tuple[Tensor, ...]:
        # A VJP is linear in its cotangents, so its own VJP for them is the JVP,
        # whatever their values. The results stand in for them.
        program, _, numbers = ctx.call
        tangents = tangents[3:]
        program = differentiate(program, tuple(range(len(tangents))))
        num_results = len(ctx.saved_tensors) - len(tangents)
        program = differentiate(program, tuple(range(num_results)))
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(t).primal for t in ctx.saved_tensors]
            return tuple(call(program, [*tangents, *primals], numbers))


record = Act.apply


def _call_below_autograd(
    program: str, tensors: Sequence[Tensor], numbers: list[float]
) -> Sequence[Tensor]:
    with torch._C._AutoDispatchBelowAutograd():
        results: list[Tensor] = call(program, tensors, numbers)
    return results


def needs_derivative(tensors: Sequence[Tensor]) -> bool:
    return is_transformed() or (
        torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    )


def _call_with_autograd(
    program: str, tensors: list[Tensor], numbers: list[float]
) -> Sequence[Tensor]:
    if not needs_derivative(tensors):
        return _call_below_autograd(program, tensors, numbers)
    with enable_single_level_autograd_function():
        return list(record(program, None, numbers, *tensors))


library.impl("call", _call_with_autograd, "Autograd")
