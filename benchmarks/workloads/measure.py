"""Measures one workload, with its peers side by side."""

import contextlib
import gc
import importlib.util
import re
import statistics
import time
import traceback
from collections.abc import Collection, Iterator, Sequence

import torch
from harness.machine import describe_machine
from torch import Tensor
from torch._C._autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

import act_mlir

from .cases import DTYPE, WORKLOADS, Step
from .results import Figures, Kernel, Result

# The kernels of cuBLAS, cuDNN and FlashAttention, or on the CPU their ops. Inductor
# names its own kernels after the ops around them, attention among them.
_PRODUCT = re.compile(
    r"(?!triton_).*(gemm|gemv|nvjet|cublas|cutlass|splitk|cudnn|flash|fmha|sdpa|mm$)",
    re.IGNORECASE,
)
# Between two ways of rounding the dozens of ops of a layer, or a sum of 32 chunks.
_TOLERANCE = 8 * torch.finfo(DTYPE).eps
# Peers take turns, so that a card that warms up slows all of them alike.
_TURNS, _TURN_SECONDS = 5, 0.04
_PROFILED_STEPS = 3


def _wait(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def _time(step: Step, calls: int, device: str) -> float:
    """Returns the seconds of one of `calls` in a row, until the device is idle."""
    _wait(device)
    start = time.perf_counter()
    for _ in range(calls):
        step()
    _wait(device)
    return (time.perf_counter() - start) / calls


def _measure_peak(step: Step) -> int:
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    step()
    return torch.cuda.max_memory_allocated() - before


def _profile(step: Step, parts: int, device: str) -> list[Kernel]:
    on_gpu = device == "cuda"
    calls = -(-_PROFILED_STEPS // parts)
    activity = ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU
    with profile(activities=[activity]) as recorded:
        _time(step, calls, device)
    kernels: dict[str, Kernel] = {}
    for event in recorded.events():
        if event.is_user_annotation or (event.device_type == DeviceType.CUDA) != on_gpu:
            continue
        name = event.name
        kernel = kernels.setdefault(name, Kernel(name, bool(_PRODUCT.match(name))))
        spent = event.time_range.elapsed_us() if on_gpu else event.self_cpu_time_total
        kernel.launches += 1 / (calls * parts)
        kernel.microseconds += spent / (calls * parts)
    if {each.is_product for each in kernels.values()} != {False, True}:
        raise RuntimeError(f"cannot tell products from the rest in {list(kernels)}")
    return list(kernels.values())


def _find_distances(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> Tensor:
    def norm(x: Tensor) -> Tensor:
        result: Tensor = torch.linalg.vector_norm(x, dtype=torch.float32)
        return result

    pairs = zip(actual, expected, strict=True)
    return torch.stack([norm(a - b) / norm(b) for a, b in pairs])


def _is_as_good(actual: Sequence[Tensor], eager: Sequence[Tensor], exact: Step) -> bool:
    """Where a gradient nearly cancels, as that of a key's bias does, eager is noisy."""
    expected = exact()
    bounds = (2 * _find_distances(eager, expected)).clamp(min=_TOLERANCE)
    return bool((_find_distances(actual, expected) <= bounds).all())


def _find_obstacle(peer: str, device: str) -> str | None:
    if not peer.startswith("Liger"):
        return None
    if device != "cuda":
        return "it needs a GPU"
    return None if importlib.util.find_spec("liger_kernel") else "it is not installed"


def measure(name: str, peers: Collection[str], device: str, small: bool) -> Result:
    """A peer that fails is recorded, and the others go on."""
    torch.compiler.reset()
    gc.collect()
    torch.manual_seed(0)
    workload = WORKLOADS[name](device, small)
    result = Result(workload.title, describe_machine(device))
    steps: dict[str, Step] = {}

    @contextlib.contextmanager
    def attempt(peer: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            traceback.print_exc(limit=-6)
            result.failed[peer] = f"{type(error).__name__}: {error}"[:300]
            result.figures.pop(peer, None)
            steps.pop(peer, None)

    def start(peer: str, expected: Sequence[Tensor]) -> None:
        step = workload.prepare(peer)
        _wait(device)
        begun = time.perf_counter()
        outputs = step()
        _wait(device)
        first = time.perf_counter() - begun
        distance = _find_distances(outputs, expected).max().item()
        if not distance <= _TOLERANCE and not (
            workload.in_f32 and _is_as_good(outputs, expected, workload.in_f32)
        ):
            result.failed[peer] = f"its results are {distance:.1e} from eager's"
        del outputs
        act_mlir.wait_for_background_work()
        _time(step, 1, device)
        peak = _measure_peak(step) if device == "cuda" else None
        result.figures[peer], steps[peer] = Figures(first, distance, peak), step

    # This also spares the first peer the start of the libraries that all of them use.
    expected = workload.prepare("eager")()
    for peer in workload.peers:
        if peer.split()[0] not in peers:
            continue
        if obstacle := _find_obstacle(peer, device):
            result.absent[peer] = obstacle
            continue
        with attempt(peer):
            start(peer, expected)

    calls = dict.fromkeys(steps, 1)
    times: dict[str, list[float]] = {peer: [] for peer in steps}
    # The first turn only finds how many calls fill one.
    for _ in range(1 + _TURNS):
        for peer, step in list(steps.items()):
            with attempt(peer):
                times[peer].append(_time(step, calls[peer], device))
                calls[peer] = max(1, round(_TURN_SECONDS / times[peer][-1]))
    for peer, step in list(steps.items()):
        with attempt(peer):
            figures, seconds = result.figures[peer], statistics.median(times[peer][1:])
            figures.wall_microseconds = 1e6 * seconds / workload.parts
            figures.kernels = _profile(step, workload.parts, device)
    return result
