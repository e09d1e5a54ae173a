"""Calls a program that was captured, on tensors like those that it was captured for."""

# A context takes any attribute, and so has no better type than Any.
# ruff: noqa: ANN401

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, is_grad_enabled

from .._build.module import Dependencies
from .._build.program import Program, load, take_numbers_as_tensors
from ._autograd import NUM_CONSTANTS, Act, Callee, Launch, pull_back
from ._constants import differentiate
from ._jagged import call_on_any
from ._kernel import Kernel
from ._lookup import REMEMBERED_SHAPES, describe, find_kernel, find_module
from ._routes import (
    PLAIN_TYPES,
    REFUSALS,
    has_saving_hooks,
    is_graph_kept,
    is_intercepted,
    is_transformed,
)
from ._sharing import find_sharing


class Places(NamedTuple):
    """What a capture has found out about a region's tensors."""

    # Among the results and then the tensors, those that are returned once more. They
    # cost no copy, and the region's gradient adds their cotangents, which autograd
    # would in kernels of its own.
    handed_on: Sequence[int]
    # Among the tensors, those that only this region ever reads.
    spent: Sequence[int]
    # Those that code outside the graph could write to before the backward pass.
    exposed: Sequence[int]


class Region:
    """`whole` is `program` with the results that are handed on."""

    def __init__(self, program: Program, whole: str, places: Places) -> None:
        self.program, self.whole = program.encode(), whole
        self.handed_on, self._spent = places.handed_on, places.spent
        self.num_tensors = count = len(program.tensors)
        self.copier = _Copier(places.exposed)
        self._has_results = bool(program.results)
        # Dynamo's guards keep all that these depend on as it was at the first call.
        self._kernel: Launch | None = None
        # By whether what is saved must stay as it is.
        self.callees: list[Callee] = []
        self._backward: dict[tuple[bool, ...], tuple[list[int], list[int]]] = {}

        def run(*arguments: Any) -> Sequence[Tensor]:
            tensors = arguments[:count]
            is_direct = not is_intercepted()
            # A checkpoint must see the same tensors saved with and without a mode.
            if (
                is_direct or (has_saving_hooks() and not is_transformed())
            ) and PLAIN_TYPES.issuperset(map(type, tensors)):
                try:
                    kernel = self._kernel or self._bind(tensors)
                    if is_grad_enabled():
                        for tensor in tensors:
                            if tensor.requires_grad:
                                kept = (
                                    self.copier(tensors)
                                    if self.copier.places
                                    else tensors
                                )
                                return _Recorded.apply(self, arguments[count:], *kept)
                    if is_direct:
                        results: Sequence[Tensor] = kernel(*arguments)
                        return (
                            self._hand_on(results, tensors)
                            if self.handed_on
                            else results
                        )
                except REFUSALS:
                    pass
            return self._hand_on(self.dispatch(tensors, arguments[count:]), tensors)

        # A graph calls a function faster than an object.
        self.run = run

    def dispatch(
        self, tensors: Sequence[Tensor], numbers: Sequence[Any]
    ) -> Sequence[Tensor]:
        if not self._has_results:
            return ()
        if all(isinstance(each, int | float) for each in numbers):
            return call_on_any(self.program, list(tensors), list(map(float, numbers)))
        # What is tracing the call would otherwise take them for constants.
        one = torch.ones((), dtype=torch.float64, device=tensors[0].device)
        held = [*tensors, *(one * each for each in numbers)]
        return call_on_any(take_numbers_as_tensors(self.program), held, [])

    def _hand_on(
        self, results: Sequence[Tensor], tensors: Sequence[Tensor]
    ) -> list[Tensor]:
        pool = (*results, *tensors)
        return [*results, *[pool[place] for place in self.handed_on]]

    def _bind(self, tensors: Sequence[Tensor]) -> Launch:
        keys = describe(tensors)
        kernel = (
            find_kernel(self.program, *keys) if self._has_results else lambda *_: ()
        )
        dependencies = find_module(self.whole, keys).dependencies
        self.callees = [
            _Overwriting(self.whole, kernel, dependencies, spent)
            for spent in (self._spent, ())
        ]
        self._kernel = kernel
        return kernel

    def plan_backward(
        self, needed: tuple[bool, ...], tensors: Sequence[Tensor]
    ) -> tuple[list[int], list[int]]:
        """Returns the results without a gradient, and the tensors that none reads."""
        if needed not in self._backward:
            module = find_module(self.whole, describe(tensors))
            callee = self.callees[0]
            reached = callee.narrow(needed)[NUM_CONSTANTS:]
            wrt = [place for place, each in enumerate(reached) if each]
            places = [p for p in range(len(module.results)) if p not in callee.constant]
            unread = list(range(len(tensors)))
            if wrt:
                results = module.describe_results()
                cotangents = [_stand_in(*results[place]) for place in places]
                vjp = differentiate(self.whole, tuple(wrt))
                unread = find_sharing(vjp, [*cotangents, *tensors]).unread
                unread = [
                    p - len(places)
                    for p in unread
                    if 0 <= p - len(places) < len(tensors)
                ]
            self._backward[needed] = callee.find_idle(needed), unread
        return self._backward[needed]


@functools.lru_cache(REMEMBERED_SHAPES)
def _stand_in(dtype: torch.dtype, shape: Sequence[int], device: torch.device) -> Tensor:
    return _allocate_element(dtype, device).expand(shape)


@functools.cache
def _allocate_element(dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.empty((), dtype=dtype, device=device)


class _Copier:
    """Copies the tensors that will be written to before the backward pass reads them.

    A region saves its inputs, where PyTorch might have saved a result or a cast. So
    until a first backward pass shows which of them were written to, all are copied.
    """

    # Without a backward pass, so many calls are enough to go by.
    _MOST_WATCHED = 4096

    def __init__(self, places: Sequence[int]) -> None:
        self.places = list(places)
        self.watched: list[tuple[int, Tensor, int]] = []
        self._written: set[int] = set()
        self._is_settled = False

    def __call__(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        kept = list(tensors)
        for place in self.places:
            tensor, kept[place] = tensors[place], tensors[place].clone()
            if tensor.is_inference():
                self._written.add(place)
            elif not self._is_settled:
                # This shares the count of writes, and keeps no memory alive.
                witness = tensor.detach()
                witness.data = tensor.new_empty(0)
                self.watched.append((place, witness, witness._version))
        if len(self.watched) >= self._MOST_WATCHED:
            self.settle()
        return kept

    def settle(self) -> None:
        watched, self.watched = self.watched, []
        self._written.update(
            p for p, witness, then in watched if witness._version != then
        )
        self.places, self._is_settled = sorted(self._written), True


class _Overwriting(Callee):
    """In the last backward pass, writes the gradient of a spent tensor over it."""

    def __init__(
        self, program: str, kernel: Launch, facts: Dependencies, spent: Sequence[int]
    ) -> None:
        super().__init__(program, kernel, facts)
        self._spent = spent

    def launch_vjp(self, vjp: Callee, tensors: Sequence[Tensor]) -> Launch:
        kernel, program = vjp.kernel, load(vjp.program)
        assert isinstance(kernel, Kernel)
        sharing = find_sharing(vjp.program, tensors)
        first = len(tensors) - len(program.tensors)
        donors = [
            first + place
            if place in self._spent and first + place in {*allowed} - {*sharing.unread}
            else None
            for place, allowed in zip(
                program.gradients[-1], sharing.overwritable, strict=True
            )
        ]

        def launch(*arguments: Any) -> tuple[Tensor, ...]:
            if is_graph_kept():
                return kernel(*arguments)
            outs = [
                None if each is None else arguments[each].detach() for each in donors
            ]
            return kernel.into(tuple(outs), *arguments)

        return launch if any(donors) else kernel


class _Recorded(Act):
    """Saves only what the gradient reads, as PyTorch does for a sum or a rotation."""

    @staticmethod
    def forward(  # type: ignore[override]
        ctx: Any, region: Region, numbers: Sequence[float], *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        # A hook may keep what it is given to save.
        callee = region.callees[has_saving_hooks()]
        assert callee.kernel is not None
        idle, unread = region.plan_backward(ctx.needs_input_grad, tensors)
        if is_intercepted():
            results = tuple(region.dispatch(tensors, numbers))
        else:
            results = callee.kernel(*tensors, *numbers)
        saved: list[Tensor | None] = list(tensors)
        ctx.stand_ins = stand_ins = {}
        for place in unread:
            tensor, saved[place] = tensors[place], None
            stand_ins[place] = _stand_in(tensor.dtype, tensor.shape, tensor.device)
        ctx.call, ctx.region = (callee, numbers), region
        ctx.save_for_backward(*saved)
        ctx.materialize_grads = False
        if region.handed_on:
            pool = (*results, *tensors)
            results += tuple([pool[place].detach() for place in region.handed_on])
        if idle:
            ctx.mark_non_differentiable(*[results[place] for place in idle])
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        region: Region = ctx.region
        if region.copier.watched:
            region.copier.settle()
        # The gradient's own graph saves the same tensors, and may be run last.
        if is_grad_enabled():
            ctx.call = region.callees[True], ctx.call[1]
        inputs = list(ctx.saved_tensors)
        for place, stand_in in ctx.stand_ins.items():
            inputs[place] = stand_in
        return pull_back(ctx, cotangents, inputs)


_Recorded._backward_cls.apply = _Recorded.backward  # type: ignore[attr-defined]
