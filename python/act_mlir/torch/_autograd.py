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

from .._build.module import Dependencies
from .._build.program import load
from ._constants import differentiate
from ._library import call, library
from ._lookup import REMEMBERED_SHAPES, describe, find_kernel, find_module
from ._module import TensorKey
from ._routes import PLAIN_TYPES, REFUSALS, is_intercepted, is_transformed
from ._unused import keep_results
from ._vjp import plan_vjp, replace_unread

Launch = Callable[..., tuple[Tensor, ...]]
_Spread = Callable[[tuple[Tensor | None, ...]], tuple[Tensor | None, ...]]


class Callee:
    """A program, with its kernel if calls go past the dispatcher."""

    def __init__(
        self, program: str, kernel: Launch | None, dependencies: Dependencies
    ) -> None:
        self.program = program
        self.kernel = kernel
        self.constant, self.sources = dependencies
        # A later derivative reaches every input, if only with zeros.
        is_first = not load(program).gradients
        self.reached = {i for each in self.sources for i in each} if is_first else None
        # By program, the same for only some results.
        self.parts: dict[str, Callee] = {}
        # By `needs_input_grad`: the VJP if any gradient is computed, whose kernel
        # broadcasts as this one does, and what picks the gradient of each input.
        self.vjps: dict[tuple[bool, ...], tuple[Callee | None, Launch, _Spread]] = {}

    def find_idle(self, needed: Sequence[bool]) -> list[int]:
        """Returns the places of the results that no gradient passes through."""
        count = len(self.constant) + len(self.sources)
        places = [place for place in range(count) if place not in self.constant]
        return [*self.constant] + [
            place
            for place, sources in zip(places, self.sources, strict=True)
            if not any(needed[NUM_CONSTANTS + each] for each in sources)
        ]

    def narrow(self, needed: Sequence[bool]) -> tuple[bool, ...]:
        """Leaves out the inputs that only a comparison or a `detach` reads."""
        return tuple(
            [
                each and (self.reached is None or place - NUM_CONSTANTS in self.reached)
                for place, each in enumerate(needed)
            ]
        )

    def add_vjp(self, needed: tuple[bool, ...], tensors: Sequence[Tensor]) -> None:
        program, places = plan_vjp(
            self.program, self.narrow(needed)[NUM_CONSTANTS:], tensors
        )
        spread = operator.itemgetter(*[0] * NUM_CONSTANTS, *places)
        if program is None:
            self.vjps[needed] = None, lambda *_: (), spread
        else:
            vjp = find_direct_callee(program, *describe(tensors))
            self.vjps[needed] = vjp, self.launch_vjp(vjp, tensors), spread

    def launch_vjp(self, vjp: "Callee", tensors: Sequence[Tensor]) -> Launch:
        """Returns what computes gradients that are not differentiated in their turn."""
        assert vjp.kernel is not None
        return vjp.kernel


find_callee = functools.cache(Callee)


@functools.lru_cache(REMEMBERED_SHAPES)
def find_direct_callee(program: str, *tensors: TensorKey) -> Callee:
    dependencies = find_module(program, tensors).dependencies
    return find_callee(program, find_kernel(program, *tensors), dependencies)


# The inputs of `Act` that come before the tensors.
NUM_CONSTANTS = 2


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
        # A missing cotangent or tangent is then None, and not zeros.
        ctx.materialize_grads = False
        kernel, constant = callee.kernel, callee.constant
        if kernel is not None:
            results = kernel(*tensors, *numbers)
        else:
            with contextlib.ExitStack() as stack:
                if torch._C._are_functorch_transforms_active():
                    # The transforms below this one have derivatives to record too.
                    stack.enter_context(torch.enable_grad())
                    stack.enter_context(forward_ad._set_fwd_grad_enabled(True))
                results = tuple(_call_below_autograd(callee.program, tensors, numbers))
            ctx.save_for_forward(*_omit(results, constant), *tensors)
            if callee.reached is not None and not is_transformed():
                constant = tuple(callee.find_idle(ctx.needs_input_grad))
        if constant:
            ctx.mark_non_differentiable(*[results[place] for place in constant])
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        return pull_back(ctx, cotangents, ctx.saved_tensors)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        # A VJP is linear in its cotangents, so its own VJP for them is the JVP,
        # whatever their values. The results stand in for them.
        callee, numbers = ctx.call
        program, constant = callee.program, callee.constant
        tangents = tangents[NUM_CONSTANTS:]
        given = {i: each for i, each in enumerate(tangents) if each is not None}
        num_results = len(ctx.saved_tensors) - len(tangents)
        program = differentiate(program, tuple(given))
        program = differentiate(program, tuple(range(num_results)))
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [torch._unpack_dual(t, 0).primal for t in ctx.saved_tensors]
            # A gradient of zeros would make each of them a result that is used.
            primals[:num_results] = [each.detach() for each in primals[:num_results]]
            results = iter(call(program, [*given.values(), *primals], numbers))
        places = range(num_results + len(constant))
        return tuple(None if place in constant else next(results) for place in places)


# A node of the graph would otherwise look for this function at each call.
Act._backward_cls.apply = Act.backward  # type: ignore[attr-defined]


def pull_back(
    ctx: Any, cotangents: Sequence[Tensor], inputs: Sequence[Tensor]
) -> tuple[Tensor | None, ...]:
    callee, numbers = ctx.call
    if callee.constant:
        cotangents = _omit(cotangents, callee.constant)
    needed = ctx.needs_input_grad
    for cotangent in cotangents:
        if cotangent is None:
            return _pull_back_used(callee, numbers, needed, cotangents, inputs)
    return _pull_back(callee, numbers, needed, cotangents, inputs)


def _pull_back(
    callee: Callee,
    numbers: Sequence[float],
    needed: tuple[bool, ...],
    cotangents: Sequence[Tensor],
    inputs: Sequence[Tensor],
) -> tuple[Tensor | None, ...]:
    """Returns a gradient for each input of `Act` that is `needed`."""
    tensors = (*cotangents, *inputs)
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
    needed = callee.narrow(needed)
    return _dispatch_vjp(callee.program, numbers, needed, cotangents, inputs)


def _dispatch_vjp(
    program: str,
    numbers: Sequence[float],
    needed: tuple[bool, ...],
    cotangents: Sequence[Tensor],
    inputs: Sequence[Tensor],
) -> tuple[Tensor | None, ...]:
    """As `_pull_back`, through the dispatcher."""
    tensors = (*cotangents, *inputs)
    vjp, places = plan_vjp(program, needed[NUM_CONSTANTS:], tensors)
    values = [None, *cotangents]
    if vjp is not None:
        # A second derivative must reach every input, if only with zeros.
        is_final = not (torch.is_grad_enabled() or is_dynamo_compiling())
        arguments = replace_unread(vjp, tensors) if is_final else tensors
        values += call(vjp, arguments, numbers)
    return (None,) * NUM_CONSTANTS + tuple([values[place] for place in places])


def _pull_back_used(
    callee: Callee,
    numbers: Sequence[float],
    needed: tuple[bool, ...],
    cotangents: Sequence[Tensor | None],
    inputs: Sequence[Tensor],
) -> tuple[Tensor | None, ...]:
    """As `_pull_back`, where the results that nothing uses have no cotangent."""
    gradients: list[Tensor | None] = [None] * len(needed)
    used = {place: each for place, each in enumerate(cotangents) if each is not None}
    if not used:
        return tuple(gradients)
    program, places, reached = keep_results(
        callee.program, tuple(used), len(inputs), callee.constant, callee.sources
    )
    wanted = [needed[NUM_CONSTANTS + i] and i in reached for i in places]
    if not any(wanted):
        return tuple(gradients)

    kept = [inputs[place] for place in places]
    rest = (numbers, (*needed[:NUM_CONSTANTS], *wanted), list(used.values()), kept)
    if _is_direct(kept) and callee.kernel is not None:
        if program not in callee.parts:
            callee.parts[program] = find_direct_callee(program, *describe(kept))
        computed = _pull_back(callee.parts[program], *rest)
    else:
        computed = _dispatch_vjp(program, *rest)
    for place, gradient in zip(places, computed[NUM_CONSTANTS:], strict=True):
        gradients[NUM_CONSTANTS + place] = gradient
    return tuple(gradients)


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
    facts = (
        find_module(program, describe(tensors)).dependencies if is_recorded else None
    )
    if facts is None or not facts.sources:
        return _call_below_autograd(program, tensors, numbers)
    with enable_single_level_autograd_function():
        return list(Act.apply(find_callee(program, None, facts), numbers, *tensors))


library.impl("call", _call_with_autograd, "Autograd")
