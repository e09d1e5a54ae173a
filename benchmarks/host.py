"""Measures what a call costs the host, and how long a first call takes, on a GPU.

    python benchmarks/host.py

Triton is the peer. Every cache starts empty: act's, Triton's and the driver's.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
import triton
import triton_peers as peers
from torch import Tensor

import act_mlir
import act_mlir.torch as act

# Few enough that the GPU's queue never fills, so the host does not wait.
CALLS = 250
ROUNDS = 81


class Timed(NamedTuple):
    result: Any
    seconds: float


def time_once(function: Callable[..., object], *args: object) -> Timed:
    torch.cuda.synchronize()
    start = time.perf_counter()
    result = function(*args)
    torch.cuda.synchronize()
    return Timed(result, time.perf_counter() - start)


def time_triton(
    folder: str, function: Callable[..., object], *args: object
) -> tuple[Timed, Timed]:
    """Times a kernel with a new signature, and then one with a known signature.

    Triton builds a launcher with the C compiler for each list of argument types.
    """
    os.environ["TRITON_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
    # This option makes it another kernel to Triton's caches, with the same code.
    twin = partial(function, num_stages=2)
    return time_once(function, *args), time_once(twin, *args)


def report_first_calls(x: Tensor, folder: str) -> None:
    def make(*shape: int) -> Tensor:
        return x.new_empty(shape).normal_().requires_grad_()

    # Each side's first kernel pays for its start-up, which is not the subject.
    warm = make(8)
    peers.gelu(warm.float())
    torch.autograd.grad(act.silu(warm), warm, warm)

    cases = {
        "gelu": [make(*x.shape)],
        "silu_mul": [make(*x.shape), make(*x.shape)],
        "modulate": [make(2, 256, 1152), make(2, 1, 1152), make(2, 1, 1152)],
    }
    # These follow each other at once, as in a model.
    ours = {}
    for name, inputs in cases.items():
        y, _ = ours[name] = time_once(getattr(act, name), *inputs)
        ours[f"{name}_vjp"] = time_once(torch.autograd.grad, y, inputs, inputs[0])
    background = time_once(act_mlir.wait_for_background_work)

    print(
        f"\n{'First call, ms':16}{'act':>8}{'Triton, new signature':>26}{'known':>16}"
    )
    for forward, inputs in cases.items():
        for name, args in {
            forward: inputs,
            f"{forward}_vjp": inputs[:1] + inputs,
        }.items():
            result, seconds = ours[name]
            line = f"{name:16}{seconds * 1e3:8.1f}{'':10}"
            for peer in time_triton(folder, getattr(peers, name), *args):
                torch.testing.assert_close(result, peer.result)
                line += f"{peer.seconds * 1e3:9.1f} ({seconds / peer.seconds:.2f})"
            print(line)
    print(f"All of act's other variants took {background.seconds:.2f} s more.")


def report_host_time(name: str, calls: dict[str, Callable[[], Tensor]]) -> None:
    for call in calls.values():
        torch.testing.assert_close(call(), calls["eager"]())
    act_mlir.wait_for_background_work()

    # Taking turns spreads any drift of the host's speed over all of them.
    samples: dict[str, list[float]] = {side: [] for side in calls}
    for _ in range(ROUNDS):
        for side, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(CALLS):
                call()
            samples[side].append((time.perf_counter() - start) / CALLS)

    eager = statistics.median(samples["eager"])
    print(f"\nHost time of {name}, us")
    for side, seconds in samples.items():
        median = statistics.median(seconds)
        print(f"{side:16}{median * 1e6:8.2f} ({median / eager:.2f})")


def differentiate(
    call: Callable[[], Tensor], inputs: tuple[Tensor, ...], cotangent: Tensor
) -> Tensor:
    return torch.autograd.grad(call(), inputs, cotangent)[0]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The driver reads its variable when it starts, so this comes first.
        for name in ("ACT_CACHE_DIR", "CUDA_CACHE_PATH", "TRITON_CACHE_DIR"):
            os.environ[name] = f"{folder}/{name}"
        if not torch.cuda.is_available():
            raise SystemExit("this benchmark needs a GPU")
        print(
            f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, "
            f"Triton {triton.__version__}"
        )
        torch.manual_seed(0)
        x, up = torch.randn(2, 16, 14336, dtype=torch.bfloat16, device="cuda")
        report_first_calls(x, folder)
        fused = act.fuse(lambda gate, up: F.silu(gate) * up)
        report_host_time(
            "gelu",
            {
                "eager": lambda: F.gelu(x),
                "act": lambda: act.gelu(x),
                "Triton": lambda: peers.gelu(x),
            },
        )
        report_host_time(
            "silu_mul",
            {
                "eager": lambda: F.silu(x) * up,
                "act": lambda: act.silu_mul(x, up),
                "act.fuse": lambda: fused(x, up),
                "Triton": lambda: peers.silu_mul(x, up),
            },
        )
        gate, up = x.detach().requires_grad_(), up.detach().requires_grad_()
        recorded = {
            "eager": lambda: F.silu(gate) * up,
            "act": lambda: act.silu_mul(gate, up),
        }
        report_host_time("silu_mul that records a gradient", recorded)
        report_host_time(
            "silu_mul and its gradient",
            {
                side: partial(differentiate, call, (gate, up), x)
                for side, call in recorded.items()
            },
        )


if __name__ == "__main__":
    main()
