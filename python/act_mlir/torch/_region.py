"""Calls a program that was captured, on tensors like those that it was captured for."""

# A context takes any attribute, and so has no better type than Any.
# ruff: noqa: ANN401

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from ._autograd import Act, Callee, Launch, pull_back
from ._build.module import Dependencies, sizes
from ._jagged import call_on_any
from ._kernel import Kernel
from ._lookup import REMEMBERED_SHAPES, describe, find_kernel, find_module
from ._program import Program, differentiate, load
from ._routes import (
    PLAIN_TYPES,
    REFUSALS,
    has_saving_hooks,
    is_graph_kept,
    is_intercepted,
)
from ._sharing import find_sharing


class Region:
    """`whole` is `program` with more results, each a result or a tensor once again.

    `handed_on` has the place of each among those two. They cost no copy, and the
    region's gradient adds their cotangents, which autograd would in kernels of its own.
    `spent` has the places of the tensors that only this region ever reads.
    """

    def __init__(
        self,
        program: Program,
        whole: str,
        handed_on: Sequence[int],
        spent: Sequence[int],
    ) -> None:
        self.program, self.whole = program.encode(), whole
        self.handed_on, self._spent = handed_on, spent
        self.num_tensors = len(program.tensors)
        # Dynamo's guards keep all that these depend on as it was at the first call.
        self._kernel: Launch | None = None
        self._has_results = bool(program.results)
        self.callees: list[Callee] = []
        self._backward: dict[tuple[bool, ...], tuple[list[int], list[int]]] = {}

        def run(*arguments: Any) -> Sequence[Tensor]:
            tensors = arguments[: self.num_tensors]
            if not is_intercepted() and PLAIN_TYPES.issuperset(map(type, tensors)):
                try:
                    kernel = self._kernel or self._bind(tensors)
                    if is_grad_enabled():
                        for tensor in tensors:
                            if tensor.requires_grad:
                                numbers = arguments[self.num_tensors :]
                                return _Recorded.apply(self, numbers, *tensors)
                    results: Sequence[Tensor] = kernel(*arguments)
                    return self._hand_on(results, tensors) if handed_on else results
                except REFUSALS:
                    pass
            floats = [float(each) for each in arguments[self.num_tensors :]]
            results = ()
            if self._has_results:
                results = call_on_any(self.program, list(tensors), floats)
            return self._hand_on(results, tensors)

        # A graph calls a function faster than an object.
        self.run = run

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
            constant, sources = module.dependencies
            wrt = [place for place, is_needed in enumerate(needed[2:]) if is_needed]
            places = [p for p in range(len(module.results)) if p not in constant]
            idle = [
                p
                for p, each in zip(places, sources, strict=True)
                if set(wrt).isdisjoint(each)
            ]
            unread = list(range(len(tensors)))
            if places:
                cotangents = [
                    _stand_in(value.dtype, sizes(value.extents), module.device)
                    for value in (module.results[place] for place in places)
                ]
                vjp = differentiate(self.whole, tuple(wrt))
                unread = find_sharing(vjp, [*cotangents, *tensors]).unread
                unread = [
                    p - len(places)
                    for p in unread
                    if 0 <= p - len(places) < len(tensors)
                ]
            self._backward[needed] = [*constant, *idle], unread
        return self._backward[needed]


@functools.lru_cache(REMEMBERED_SHAPES)
def _stand_in(dtype: torch.dtype, shape: Sequence[int], device: torch.device) -> Tensor:
    return _allocate_element(dtype, device).expand(shape)


@functools.cache
def _allocate_element(dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.empty((), dtype=dtype, device=device)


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
        sharing, first = (
            find_sharing(vjp.program, tensors),
            len(tensors) - len(program.tensors),
        )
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
        results = callee.kernel(*tensors, *numbers)
        saved: list[Tensor | None] = list(tensors)
        ctx.stand_ins = stand_ins = {}
        for place in unread:
            tensor, saved[place] = tensors[place], None
            stand_ins[place] = _stand_in(tensor.dtype, tensor.shape, tensor.device)
        ctx.call = (callee, numbers)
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
        inputs = list(ctx.saved_tensors)
        for place, stand_in in ctx.stand_ins.items():
            inputs[place] = stand_in
        return pull_back(ctx, cotangents, inputs)


_Recorded._backward_cls.apply = _Recorded.backward  # type: ignore[attr-defined]
