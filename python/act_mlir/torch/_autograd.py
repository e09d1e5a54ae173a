"""Derivatives of programs, which are programs again. Only arguments are saved."""

# A context takes any attribute, and so has no better type than Any.
# ruff: noqa: ANN401

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import Function, _SingleLevelFunction
from torch.compiler import is_dynamo_compiling

from ._kernel import Kernel
from ._library import call, library
from ._program import describe, differentiate, find_kernel, find_quantized, load
from ._routes import PLAIN_TYPES, REFUSALS, is_intercepted, is_transformed
from ._vjp import plan_vjp, replace_unread

_Run = Callable[..., tuple[Tensor, ...]]
_Spread = Callable[[tuple[Tensor | None, ...]], tuple[Tensor | None, ...]]


class Callee:
    """A program, with its kernel if calls go past the dispatcher."""

    def __init__(self, program: str, kernel: Kernel | None) -> None:
        self.program = program
        self.kernel = kernel
        self.quantized = find_quantized(program)
        # By `needs_input_grad`: the VJP if any gradient is computed, whose kernel
        # broadcasts as this one does, and what picks the gradient of each input.
        self.vjps: dict[tuple[bool, ...], tuple[Callee | None, _Run, _Spread]] = {}

    def add_vjp(self, needed: tuple[bool, ...], tensors: Sequence[Tensor]) -> None:
        program, places = plan_vjp(self.program, needed[_NUM_CONSTANTS:], tensors)
        spread = operator.itemgetter(*[0] * _NUM_CONSTANTS, *places)
        if program is None:
            self.vjps[needed] = None, lambda *_: (), spread
        else:
            kernel = find_kernel(program, *describe(tensors))
            self.vjps[needed] = find_callee(program, kernel), kernel, spread


find_callee = functools.cache(Callee)

# The inputs of `Act` that come before the tensors.
_NUM_CONSTANTS = 2


class Act(_SingleLevelFunction):
    """Runs the callee's kernel, or without one the dispatcher's op below autograd.

    Its base is `autograd.Function` less the wrapper that hands a call to functorch.
    That wrapper is slow, and functorch reaches this class through the dispatcher.
    """

    apply: ClassVar[Callable[..., tuple[Tensor, ...]]]
    _compiled_autograd_key = staticmethod(Function._compiled_autograd_key)

    @staticmethod
    def forward(
        ctx: Any, callee: Callee, numbers: Sequence[float], *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.call = (callee, numbers)
        ctx.save_for_backward(*tensors)
        kernel, quantized = callee.kernel, callee.quantized
        if kernel is not None:
            results = kernel(*tensors, *numbers)
        else:
            with contextlib.ExitStack() as stack:
                if torch._C._are_functorch_transforms_active():
                    # The transforms below this one have derivatives to record too.
                    stack.enter_context(torch.enable_grad())
                    stack.enter_context(forward_ad._set_fwd_grad_enabled(True))
                results = tuple(_call_below_autograd(callee.program, tensors, numbers))
            ctx.save_for_forward(*_omit(results, quantized), *tensors)
        if quantized:
            ctx.mark_non_differentiable(*[results[place] for place in quantized])
            # Otherwise autograd fills a cotangent with zeros for each of them.
            ctx._materialize_non_diff_grads = False
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        recorded: tuple[Callee, Sequence[float]] = ctx.call
        callee, numbers = recorded
        if callee.quantized:
            cotangents = _omit(cotangents, callee.quantized)
        needed, tensors = ctx.needs_input_grad, (*cotangents, *ctx.saved_tensors)
        # What a transform saved is wrapped, and only the dispatcher unwraps it.
        if _is_direct(tensors) and callee.kernel is not None:
            try:
                if needed not in callee.vjps:
                    callee.add_vjp(needed, tensors)
                vjp, kernel, spread = callee.vjps[needed]
                if torch.is_grad_enabled() and vjp is not None:
                    results = Act.apply(vjp, numbers, *tensors)
                    return spread((None, *cotangents, *results))
                return spread((None, *cotangents, *kernel(*tensors, *numbers)))
            except REFUSALS:
                pass
        program, places = plan_vjp(callee.program, needed[_NUM_CONSTANTS:], tensors)
        values = [None, *cotangents]
        if program is not None:
            # A second derivative must reach every input, if only with zeros.
            is_final = not (torch.is_grad_enabled() or is_dynamo_compiling())
            arguments = replace_unread(program, tensors) if is_final else tensors
            values += call(program, arguments, numbers)
        return (None,) * _NUM_CONSTANTS + tuple([values[place] for place in places])

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> tuple[Tensor | None, ...]:
        # A VJP is linear in its cotangents, so its own VJP for them is the JVP,
        # whatever their values. The results stand in for them.
        callee, numbers = ctx.call
        program, quantized = callee.program, callee.quantized
        tangents = tangents[_NUM_CONSTANTS:]
        program = differentiate(program, tuple(range(len(tangents))))
        num_results = len(ctx.saved_tensors) - len(tangents)
        program = differentiate(program, tuple(range(num_results)))
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [torch._unpack_dual(t, 0).primal for t in ctx.saved_tensors]
            results = iter(call(program, [*tangents, *primals], numbers))
        places = range(num_results + len(quantized))
        return tuple(None if place in quantized else next(results) for place in places)


# A node of the graph would otherwise look for this function at each call.
Act._backward_cls.apply = Act.backward  # type: ignore[attr-defined]


def _omit(tensors: Sequence[Tensor], places: tuple[int, ...]) -> tuple[Tensor, ...]:
    return tuple(each for place, each in enumerate(tensors) if place not in places)


def _is_direct(tensors: Sequence[Tensor]) -> bool:
    return not is_intercepted() and PLAIN_TYPES.issuperset(map(type, tensors))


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
    is_recorded = needs_derivative(tensors)
    # Compiled code comes this way, and is spared a second trip through the dispatcher.
    if not is_recorded and _is_direct(tensors):
        try:
            return list(find_kernel(program, *describe(tensors))(*tensors, *numbers))
        except REFUSALS:
            pass
    if not is_recorded or len(find_quantized(program)) == len(load(program).results):
        return _call_below_autograd(program, tensors, numbers)
    with enable_single_level_autograd_function():
        return list(Act.apply(find_callee(program, None), numbers, *tensors))


library.impl("call", _call_with_autograd, "Autograd")
