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

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

import act_mlir
import act_mlir.torch as act
from act_mlir.torch._kernel import Kernel

# Few enough that the GPU's queue never fills, so the host does not wait.
CALLS = 500
ROUNDS = 41
BLOCK = 1024

GELU = """
func.func @gelu(%x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %y = act.gelu %x : tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
"""


@triton.jit  # type: ignore[untyped-decorator]
def activation(x, y, length, is_gelu: tl.constexpr, block: tl.constexpr):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
    index = tl.program_id(0) * block + tl.arange(0, block)
    value = tl.load(x + index, index < length).to(tl.float32)
    factor = (1 + tl.erf(value * 0.5**0.5)) / 2 if is_gelu else tl.sigmoid(value)
    tl.store(y + index, value * factor, index < length)


def run_triton(x: Tensor, is_gelu: bool) -> Tensor:
    y = torch.empty_like(x)
    activation[(triton.cdiv(x.numel(), BLOCK),)](x, y, x.numel(), is_gelu, BLOCK)
    return y


def time_once(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def report_first_calls(x: Tensor) -> None:
    # Each side's first kernel pays for its start-up, which is not the subject.
    run_triton(x, is_gelu=False)
    peer = time_once(partial(run_triton, x, is_gelu=True))
    print(f"\nFirst call{'ms':>26}  of Triton's\n{'Triton gelu':28}{peer * 1e3:8.1f}")

    def report(name: str, call: Callable[[], object]) -> None:
        seconds = time_once(call)
        print(f"{name:28}{seconds * 1e3:8.1f}{seconds / peer:13.2f}")

    def make(*shape: int) -> Tensor:
        return x.new_ones(shape).requires_grad_()

    warm = make(8)
    torch.autograd.grad(act.silu(warm), warm, warm)
    tokens, row = make(2, 256, 1152), make(2, 1, 1152)
    cases: dict[str, tuple[Callable[..., Tensor], list[Tensor]]] = {
        "gelu": (act.gelu, [make(*x.shape)]),
        "silu_mul": (act.silu_mul, [make(*x.shape), make(*x.shape)]),
        "modulate": (act.modulate, [tokens, row, make(*row.shape)]),
    }
    # These follow each other at once, as in a model, so each meets the background
    # work that the last one left.
    for name, (function, inputs) in cases.items():
        report(name, partial(function, *inputs))
        y = function(*inputs)
        report(f"{name} VJP", partial(torch.autograd.grad, y, inputs, y))

    seconds = time_once(act_mlir.wait_for_background_work)
    print(f"All other variants were ready {seconds:.2f} s later.")


def report_host_time(x: Tensor) -> None:
    kernel = Kernel(GELU, "gelu")
    calls: dict[str, Callable[[], Tensor]] = {
        "eager F.gelu": lambda: F.gelu(x),
        "act.gelu": lambda: act.gelu(x),
        "its kernel alone": lambda: kernel(x)[0],
        "Triton": lambda: run_triton(x, is_gelu=True),
    }
    for call in calls.values():
        torch.testing.assert_close(call(), F.gelu(x))
    act_mlir.wait_for_background_work()

    # Taking turns spreads any drift of the host's speed over all of them.
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(CALLS):
                call()
            samples[name].append((time.perf_counter() - start) / CALLS)

    eager = statistics.median(samples["eager F.gelu"])
    print(f"\nHost time of a call{'us':>17}   of eager's")
    for name, seconds in samples.items():
        median = statistics.median(seconds)
        print(f"{name:28}{median * 1e6:8.2f}{median / eager:13.2f}")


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
        x = torch.randn(16, 14336, dtype=torch.bfloat16, device="cuda")
        report_first_calls(x)
        report_host_time(x)


if __name__ == "__main__":
    main()
