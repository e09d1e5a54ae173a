"""Checks and times one function on one shape, for every contestant."""

import contextlib
import dataclasses
import statistics
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial

import torch
import torch._functorch.config

from .cases import Case
from .check import ACT_TOLERANCE, PEER_TOLERANCE, Reference
from .devices import PRODUCTS, Batch, Device, subtract_products
from .functions import FUNCTIONS
from .limit import Copy, find_traffic, match_copy
from .operands import Maker, Operands, bind
from .peers import Contestant, list_contestants
from .results import Kind, Result, describe_error

_TURNS = 7
# A difference of two times has the noise of both.
_TURNS_BETWEEN_PRODUCTS = 15
_QUALIFYING_TURNS = 3
_CPU_TURNS = 5
# Another worker's start of a capture runs two tiny kernels, and so interrupts a
# timing. If a median is this far above its best turn, more turns outvote that.
_UNSTEADY = 1.02
_MAX_ROUNDS = 3
_LONG_ROW = 32768


class PeerCrashError(Exception):
    """A peer has left the device unusable. The arguments are its name and why."""


def _classify(case: Case, maker: Maker) -> Kind:
    kind = FUNCTIONS[case.function].kind
    if kind == "rotary" and case.is_vjp:
        return "rotary VJP"
    if case.entry == "rms_norm" and case.shape[-1] >= _LONG_ROW:
        return "long RMS norm"
    broadcasts = any(t.numel() < maker.outputs[0].numel() for t in maker.inputs)
    return "sum" if kind == "map" and case.is_vjp and broadcasts else kind


def _without_variant(name: str) -> str:
    return name.partition("/")[0]


class _Contest:
    def __init__(self, result: Result, device: Device, peers: Collection[str]) -> None:
        self.result, self.device, self.case = result, device, result.case
        self.maker = Maker(self.case, device.name)
        traffic = find_traffic(self.case, self.maker)
        self.copy: Copy = match_copy(traffic, self.case.dtype)
        has_limit = self.case.suite == "kernels"
        self.copy_kernels = self.copy.find_kernels(device.name) if has_limit else {}
        self.contestants, absent = list_contestants(self.case, device.name, peers)
        result.kind, result.bytes = _classify(self.case, self.maker), traffic.total
        result.absent |= absent

    @cached_property
    def shared(self) -> Operands:
        return self.maker.make()

    def find_operands(self, contestant: Contestant) -> Operands:
        return self.maker.make() if contestant.overwrites_inputs else self.shared

    def for_each(self, step: Callable[[Contestant], object]) -> None:
        """A peer for which `step` fails drops out, with the reason."""
        for contestant in list(self.contestants):
            try:
                step(contestant)
                self.device.synchronize()
            except Exception as error:
                if contestant.name == "act" or isinstance(
                    error, torch.OutOfMemoryError
                ):
                    raise
                reason = describe_error(error)
                try:
                    self.device.synchronize()
                except RuntimeError:
                    peer = _without_variant(contestant.name)
                    raise PeerCrashError(peer, reason) from error
                self.result.absent[contestant.name] = reason
                self.contestants.remove(contestant)

    def warm_up(self) -> None:
        """Compiles and autotunes. This holds little memory, since it often waits."""
        act = self.contestants[0]
        operands = self.find_operands(act)
        inputs = self.copy._replace(length=1024).make_inputs(self.device.name)
        copies = [partial(kernel, *inputs) for kernel in self.copy_kernels.values()]
        self.device.precompile([lambda: act.bind(operands)(), *copies])
        self.for_each(lambda each: each.bind(self.find_operands(each))())

    def check(self) -> None:
        reference = Reference(self.case, self.shared)

        def check(contestant: Contestant) -> None:
            tolerance = ACT_TOLERANCE if contestant.name == "act" else PEER_TOLERANCE
            operands = self.find_operands(contestant)
            with self.device.forbid_waiting():
                results = contestant.bind(operands)()
            reference.check(results, tolerance)

        self.for_each(check)

    def record(self) -> dict[str, Batch]:
        copies = range(self.device.count_copies(self.result.bytes))
        shared = [self.shared, *map(self.maker.make, copies[1:])]
        batches = {}

        def record(contestant: Contestant) -> None:
            rotation = shared
            if contestant.overwrites_inputs:
                count = self.device.count_copies(self.result.bytes, is_in_place=True)
                rotation = [self.maker.make(seed) for seed in range(count)]
            calls = [contestant.bind(operands) for operands in rotation]
            batches[contestant.name] = self.device.record(calls, 1)

        self.for_each(record)
        if self.copy_kernels:
            inputs = [self.copy.make_inputs(self.device.name) for _ in copies]
            for name, kernel in self.copy_kernels.items():
                calls = [partial(kernel, *each) for each in inputs]
                batches[name] = self.device.record(calls, 1)
        return batches

    def choose_variants(self, batches: dict[str, Batch]) -> dict[str, Batch]:
        """Keeps the fastest variant of each contestant, which is then timed anew."""
        varied = {_without_variant(name) for name in batches if "/" in name}
        rivals = {n: b for n, b in batches.items() if _without_variant(n) in varied}
        times = self.device.take_turns(rivals, _QUALIFYING_TURNS)
        for name in sorted(times, key=lambda name: statistics.median(times[name])):
            self.result.variants.setdefault(_without_variant(name), name)
        return {
            contestant: batches[self.result.variants.get(contestant, contestant)]
            for contestant in map(_without_variant, batches)
        }

    def time_steadily(
        self, batches: dict[str, Batch], turns: int
    ) -> dict[str, list[float]]:
        batches = self.choose_variants(batches)
        times: dict[str, list[float]] = {name: [] for name in batches}
        for _ in range(_MAX_ROUNDS):
            for name, more in self.device.take_turns(batches, turns).items():
                times[name] += more
            if all(statistics.median(t) <= _UNSTEADY * min(t) for t in times.values()):
                break
        return times

    def time(self) -> None:
        result, device, batches = self.result, self.device, self.record()
        if self.case.suite == "cpu":
            # Each call takes milliseconds, and nothing else is running.
            result.times = device.take_turns(batches, _CPU_TURNS)
        elif device.is_small(result.bytes):
            between = device.put_between_products(batches)
            times = self.time_steadily(between, _TURNS_BETWEEN_PRODUCTS)
            result.product = statistics.median(times[PRODUCTS])
            result.times = subtract_products(times)
        else:
            result.times = self.time_steadily(device.lengthen(batches), _TURNS)


def load_pytorch_kernels(cases: Iterable[Case], device: Device) -> None:
    """PyTorch loads a kernel at its first use, which others should not wait for."""
    device.product()
    small = {
        dataclasses.replace(case, shape=(2, 16, 256)[-len(case.shape) :])
        for case in cases
        if case.suite == "kernels"
    }
    for case in small:
        # The case itself will report what is wrong.
        with contextlib.suppress(Exception):
            operands = Maker(case, device.name).make()
            reference = Reference(case, operands)
            results = bind(FUNCTIONS[case.function].formula, operands)()
            reference.check(results, PEER_TOLERANCE)


def measure_kernel(result: Result, device: Device, peers: Collection[str]) -> None:
    """Fills in `result`. Raises an exception if act fails or is wrong."""
    contest = _Contest(result, device, peers)
    # A backward pass is repeated, so it may not overwrite what was saved.
    with torch._functorch.config.patch(donated_buffer=False), device.hold():
        contest.warm_up()
        with torch.compiler.set_stance("fail_on_recompile"):
            contest.check()
            contest.time()
        # Memory that is free by the end of `hold` goes back to the other workers.
        del contest
