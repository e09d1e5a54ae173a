"""Derivatives of programs, which are programs again. Only arguments are saved."""

# A context takes any attribute, and so has no better type than Any.
# ruff: noqa: ANN401

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import Function, _SingleLevelFunction

from ._kernel import Kernel
from ._library import call, library
from ._program import describe, differentiate, find_kernel, find_quantized, load
from ._routes import PLAIN_TYPES, REFUSALS, is_intercepted, is_transformed


class Act(_SingleLevelFunction):
    """Runs `kernel`, or without one the dispatcher's op below autograd.

    Its base is `autograd.Function` less the wrapper that hands a call to functorch.
    That wrapper is slow, and functorch reaches this class through the dispatcher.
    """

    apply: ClassVar[Callable[..., tuple[Tensor, ...]]]
    _compiled_autograd_key = staticmethod(Function._compiled_autograd_key)

    @staticmethod
    def forward(
        ctx: Any,
        program: str,
        kernel: Kernel | None,
        numbers: Sequence[float],
        *tensors: Tensor,
    ) -> tuple[Tensor, ...]:
        quantized = find_quantized(program)
        ctx.call = (program, numbers, kernel is not None, quantized)
        ctx.save_for_backward(*tensors)
        if kernel is not None:
            results = kernel(*tensors, *numbers)
        else:
            with contextlib.ExitStack() as stack:
                if torch._C._are_functorch_transforms_active():
                    # The transforms below this one have derivatives to record too.
                    stack.enter_context(torch.enable_grad())
                    stack.enter_context(forward_ad._set_fwd_grad_enabled(True))
                results = tuple(_call_below_autograd(program, tensors, numbers))
            ctx.save_for_forward(*_omit(results, quantized), *tensors)
        if quantized:
            ctx.mark_non_differentiable(*[results[place] for place in quantized])
            # Otherwise autograd fills a cotangent with zeros for each of them.
            ctx._materialize_non_diff_grads = False
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        program, numbers, is_direct, quantized = ctx.call
        if quantized:
            cotangents = _omit(cotangents, quantized)
        needed = ctx.needs_input_grad[3:]
        wrt = tuple([index for index, is_needed in enumerate(needed) if is_needed])
        tensors = [*cotangents, *ctx.saved_tensors]
        # What a transform saved is wrapped, and only the dispatcher unwraps it.
        run = _run if is_direct else call
        gradients = iter(run(differentiate(program, wrt), tensors, numbers))
        return None, None, None, *[next(gradients) if n else None for n in needed]

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> tuple[Tensor | None, ...]:
        # A VJP is linear in its cotangents, so its own VJP for them is the JVP,
        # whatever their values. The results stand in for them.
        program, numbers, _, quantized = ctx.call
        tangents = tangents[3:]
        program = differentiate(program, tuple(range(len(tangents))))
        num_results = len(ctx.saved_tensors) - len(tangents)
        program = differentiate(program, tuple(range(num_results)))
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [torch._unpack_dual(t, 0).primal for t in ctx.saved_tensors]
            results = iter(call(program, [*tangents, *primals], numbers))
        places = range(num_results + len(quantized))
        return tuple(None if place in quantized else next(results) for place in places)


def _omit(tensors: Sequence[Tensor], places: tuple[int, ...]) -> tuple[Tensor, ...]:
    return tuple(each for place, each in enumerate(tensors) if place not in places)


def _run(program: str, tensors: list[Tensor], numbers: list[float]) -> Sequence[Tensor]:
    if not is_intercepted() and PLAIN_TYPES.issuperset(map(type, tensors)):
        kernel = find_kernel(program, *describe(tensors))
        try:
            if torch.is_grad_enabled():
                return Act.apply(program, kernel, numbers, *tensors)
            return kernel(*tensors, *numbers)
        except REFUSALS:
            pass
    return call(program, tensors, numbers)


def _call_below_autograd(
    program: str, tensors: Sequence[Tensor], numbers: Sequence[float]
) -> Sequence[Tensor]:
    with torch._C._AutoDispatchBelowAutograd():
        return call(program, tensors, numbers)


def needs_derivative(tensors: Sequence[Tensor]) -> bool:
    return is_transformed() or (
        torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    )


def _call_with_autograd(
    program: str, tensors: list[Tensor], numbers: list[float]
) -> Sequence[Tensor]:
    is_constant = len(find_quantized(program)) == len(load(program).results)
    if is_constant or not needs_derivative(tensors):
        return _call_below_autograd(program, tensors, numbers)
    with enable_single_level_autograd_function():
        return list(Act.apply(program, None, numbers, *tensors))


library.impl("call", _call_with_autograd, "Autograd")
