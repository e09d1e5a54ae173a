"""Measures a list of cases, and keeps what it has whatever fails."""

import gc
import os
import random
import tempfile
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from .cases import Case
from .devices import Device, Gpu
from .kernels import PeerCrashError, load_pytorch_kernels, measure_kernel
from .peers import load_library
from .pool import WorkerError, run_jobs
from .results import Result, describe_error

# What another case, in another worker, can be to blame for.
_PASSING_ERRORS = (torch.OutOfMemoryError, WorkerError)


class _Job(NamedTuple):
    case: Case
    # The peers that an earlier attempt has ruled out, and why.
    absent: dict[str, str]
    is_retry: bool = False


def _measure(device: Device, peers: Sequence[str], job: _Job) -> Result:
    result = Result(job.case, absent=dict(job.absent))
    if job.case.threads:
        torch.set_num_threads(job.case.threads)
    torch.compiler.reset()
    # A collection inside a capture could free a graph, which spoils the capture.
    gc.collect()
    gc.disable()
    try:
        present = [peer for peer in peers if peer not in job.absent]
        measure_kernel(result, device, present)
    except (PeerCrashError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        traceback.print_exc()
        device.synchronize()
        result.error = describe_error(error)
    finally:
        gc.enable()
    return result


def _shorten_autotuning() -> None:
    """Triton would spend an eighth of a second on each candidate, with the GPU held."""
    import triton.testing

    triton.testing.do_bench = partial(triton.testing.do_bench, warmup=2, rep=10)


def _load(peer: str, device: Device) -> None:
    """Imports a library, and has it lend the GPU out while it compiles."""

    def lending(function: Callable[..., object]) -> Callable[..., object]:
        def call(*args: object, **kwargs: object) -> object:
            with device.lend():
                return function(*args, **kwargs)

        return call

    if not isinstance(library := load_library(peer, device.name), str):
        for owner, name in library.compilers:
            setattr(owner, name, lending(getattr(owner, name)))


def _start(
    device_name: str, cases: Sequence[Case], peers: Sequence[str], folder: Path
) -> Callable[[_Job], Result]:
    warnings.simplefilter("ignore")
    if device_name == "cpu":
        return partial(_measure, Device(), peers)

    torch.set_num_threads(1)
    torch.autograd.set_multithreading_enabled(False)
    # FlagGems' database does not bear several writers.
    os.environ["FLAGGEMS_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
    os.environ.setdefault("GEMS_VENDOR", "nvidia")
    # QuACK would hold its cache's lock while it waits to have the GPU back.
    os.environ["QUACK_CACHE_ENABLED"] = "0"
    device = Gpu(folder / "lock")
    _shorten_autotuning()
    load_pytorch_kernels(cases, device)
    x = torch.ones(8, device="cuda", requires_grad=True)
    for peer in peers:
        if peer == "compile":
            # Inductor's start-up runs kernels.
            torch.autograd.grad(torch.compile(lambda x: x.sin())(x), x, x)
        elif peer != "eager":
            _load(peer, device)
    gc.freeze()
    return partial(_measure, device, peers)


def _schedule(cases: Sequence[Case]) -> list[Case]:
    """Mixes large cases with small, and begins with those that compile longest."""
    mixed = random.Random(0).sample(cases, len(cases))
    return sorted(mixed, key=lambda c: c.function != "layer_norm")


def measure_cases(
    cases: Sequence[Case], device: str, peers: Sequence[str], workers: int
) -> Iterator[Result]:
    """Yields a result for each case, in any order."""
    # No thread or process may load kernels behind the back of the GPU's lock.
    os.environ["ACT_BACKGROUND_COMPILE"] = "0"
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # What one worker has tuned, the others need not.
    os.environ["TRITON_CACHE_AUTOTUNING"] = "1"
    jobs = deque(_Job(case, {}) for case in _schedule(cases))
    with tempfile.TemporaryDirectory() as folder:
        start = partial(_start, device, cases, peers, Path(folder))
        for job, value in run_jobs(jobs, start, workers):
            if isinstance(value, Result):
                yield value
            elif isinstance(value, PeerCrashError):
                peer, reason = value.args
                jobs.appendleft(job._replace(absent=job.absent | {peer: reason}))
            elif job.is_retry or not isinstance(value, _PASSING_ERRORS):
                yield Result(job.case, error=describe_error(value))
            else:
                # By the end, the other workers hold less memory.
                print(
                    f"{job.case} will be tried again: {describe_error(value)}",
                    flush=True,
                )
                jobs.append(job._replace(is_retry=True))
