"""Times calls: replayed from CUDA graphs on a GPU, and by the wall clock on the CPU."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch.nn import functional

from .operands import Call

# A model runs a kernel this small, such as a decoding step's, between two matrix
# products, and its operands are in the cache.
SMALL_BYTES = 10_000_000
# The name of the batch that has the products alone.
PRODUCTS = "products"
# Tokens, inputs and outputs. It spreads over a whole GPU as a model's products do, but
# is too shallow to be split into two kernels or to drown a microsecond.
_PRODUCT_SHAPE = (16, 256, 8192)
# The same for each batch, so that the start of a graph cancels in a difference.
_CALLS_BETWEEN_PRODUCTS = 100
# No launch adds less. A smaller difference is noise, and would spoil every ratio.
_LEAST_MICROSECONDS = 0.1
# A cache does not evict strictly in order, so a rotation exceeds it well.
_CACHE_MULTIPLE = 4
# Long enough to hide the few microseconds between two graphs.
_BATCH_MICROSECONDS = 1000
_MAX_CALLS = 500
_BRIEF_MICROSECONDS = 30


class Batch(NamedTuple):
    """Goes `passes` times through `calls`, each of which has its own operands."""

    calls: Sequence[Call]
    passes: int
    run: Callable[[], object]

    @property
    def size(self) -> int:
        return self.passes * len(self.calls)


def _rotate(calls: Sequence[Call], passes: int) -> None:
    # A result lives until its call comes round again. If it were freed at once, the
    # allocator would give every call the same memory, which stays in the cache.
    results: list[object] = [None] * len(calls)
    for _ in range(passes):
        for index, call in enumerate(calls):
            results[index] = None
            results[index] = call()


def _after(product: Call, call: Call) -> object:
    product()
    return call()


def subtract_products(times: dict[str, list[float]]) -> dict[str, list[float]]:
    """Returns what each of the other batches adds to the products of the same turn."""
    return {
        name: [
            max(round(both - alone, 3), _LEAST_MICROSECONDS)
            for both, alone in zip(turns, times[PRODUCTS], strict=True)
        ]
        for name, turns in times.items()
        if name != PRODUCTS
    }


class Device:
    """The CPU, and what a GPU has in common with it."""

    name = "cpu"

    def hold(self) -> AbstractContextManager[None]:
        """Nothing else runs on the device inside this context."""
        return contextlib.nullcontext()

    def lend(self) -> AbstractContextManager[None]:
        """Interrupts `hold`, for work that runs nothing on the device."""
        return contextlib.nullcontext()

    def synchronize(self) -> None:
        """Raises an exception if a kernel has left the device unusable."""

    def precompile(self, calls: Sequence[Call]) -> None:
        """Lets `calls` compile their kernels, if that can be done without `hold`."""

    def forbid_waiting(self) -> AbstractContextManager[None]:
        """Makes it an error to wait for the device, which no graph can record."""
        return contextlib.nullcontext()

    def is_small(self, bytes_per_call: int) -> bool:
        """Whether the time of such a call depends on the kernels around it."""
        return False

    @cached_property
    def product(self) -> Call:
        tokens, inputs, outputs = _PRODUCT_SHAPE
        new = partial(torch.randn, dtype=torch.bfloat16, device=self.name)
        return partial(functional.linear, new(tokens, inputs), new(outputs, inputs))

    def count_copies(self, bytes_per_call: int, is_in_place: bool = False) -> int:
        """Returns how many sets of operands to rotate through."""
        return 1

    def record(self, calls: Sequence[Call], passes: int) -> Batch:
        return Batch(calls, passes, partial(_rotate, calls, passes))

    def _time_each(self, batches: Sequence[Batch]) -> list[float]:
        stamps = [time.perf_counter()]
        for batch in batches:
            batch.run()
            stamps.append(time.perf_counter())
        return [(end - start) * 1e6 for start, end in itertools.pairwise(stamps)]

    def take_turns(
        self, batches: dict[str, Batch], turns: int
    ) -> dict[str, list[float]]:
        """Returns each batch's microseconds a call, for each turn.

        Taking turns spreads any drift of the clocks over all of them. One more turn
        comes first, which warms up and lets the host get ahead of a GPU.
        """
        count = len(batches)
        times = self._time_each([*batches.values()] * (turns + 1))[count:]
        return {
            name: [round(each / batch.size, 3) for each in times[index::count]]
            for index, (name, batch) in enumerate(batches.items())
        }

    def lengthen(self, batches: dict[str, Batch]) -> dict[str, Batch]:
        """Returns the batches with as many passes as a steady timing needs."""
        longer = dict(batches)
        estimates = self.take_turns(batches, 1)
        # Recording many calls takes long and runs nothing, and the first recording
        # has allocated all that it needs. Large cases would hold much while they wait.
        is_brief = min(estimates.values())[0] < _BRIEF_MICROSECONDS
        with self.lend() if is_brief else contextlib.nullcontext():
            for name, (calls, passes, _) in batches.items():
                wanted = min(_BATCH_MICROSECONDS / estimates[name][0], _MAX_CALLS)
                if (needed := round(wanted / len(calls))) > passes:
                    longer[name] = self.record(calls, needed)
        return longer

    def put_between_products(self, batches: dict[str, Batch]) -> dict[str, Batch]:
        """Returns the batches with a product before each call, and `PRODUCTS`.

        The stream's order makes each wait for the other, so no data need flow.
        """
        steps: dict[str, Call] = {PRODUCTS: self.product}
        for name, batch in batches.items():
            (call,) = batch.calls
            steps[name] = partial(_after, self.product, call)
        # cuBLAS must have its workspace before a capture.
        self.product()
        with self.lend():
            return {
                name: self.record([step], _CALLS_BETWEEN_PRODUCTS)
                for name, step in steps.items()
            }


class Gpu(Device):
    name = "cuda"

    def __init__(self, lock_file: Path) -> None:
        # This needs Triton, which a PyTorch without CUDA lacks.
        from .gpu_lock import GpuLock

        self._lock = GpuLock(lock_file)
        self._pool = torch.cuda.graph_pool_handle()
        self._is_stuck_in_capture = False
        self._cache_bytes: int = torch.cuda.get_device_properties(0).L2_cache_size
        # The default stream cannot be captured, and a backward pass runs on the
        # stream of its forward pass.
        torch.cuda.set_stream(torch.cuda.Stream())

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        # A case's graphs run one at a time and nobody reads their results, so they
        # share memory. A pool ends with its last graph.
        self._pool = torch.cuda.graph_pool_handle()
        with self._lock.hold():
            yield

    def lend(self) -> AbstractContextManager[None]:
        return self._lock.lend()

    def synchronize(self) -> None:
        if self._is_stuck_in_capture:
            raise RuntimeError("the capture of a CUDA graph failed")
        torch.cuda.synchronize()

    @contextlib.contextmanager
    def forbid_waiting(self) -> Iterator[None]:
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")

    def precompile(self, calls: Sequence[Call]) -> None:
        with self.lend():
            self._capture(calls, 1, torch.cuda.graph_pool_handle())

    def is_small(self, bytes_per_call: int) -> bool:
        return bytes_per_call < SMALL_BYTES

    def count_copies(self, bytes_per_call: int, is_in_place: bool = False) -> int:
        if self.is_small(bytes_per_call):
            return 1
        footprint = bytes_per_call / (2 if is_in_place else 1)
        return math.ceil(_CACHE_MULTIPLE * self._cache_bytes / footprint)

    def _capture(
        self, calls: Sequence[Call], passes: int, pool: "torch.cuda._POOL_HANDLE"
    ) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        # PyTorch's allocator and generator do not recover if the end fails.
        self._is_stuck_in_capture = True
        graph.capture_begin(pool)
        try:
            _rotate(calls, passes)
        finally:
            graph.capture_end()
            self._is_stuck_in_capture = False
        return graph

    def record(self, calls: Sequence[Call], passes: int) -> Batch:
        return Batch(calls, passes, self._capture(calls, passes, self._pool).replay)

    def _time_each(self, batches: Sequence[Batch]) -> list[float]:
        events = [torch.cuda.Event(enable_timing=True) for _ in range(len(batches) + 1)]
        events[0].record()
        for batch, event in zip(batches, events[1:], strict=True):
            batch.run()
            event.record()
        events[-1].synchronize()
        return [a.elapsed_time(b) * 1e3 for a, b in itertools.pairwise(events)]
