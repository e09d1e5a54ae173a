#!/usr/bin/env python3
"""Times the mean cross-entropy beside Liger's, alone and with its gradient.

    benchmarks/cross_entropy.py

Liger waits for the GPU within a call, so no CUDA graph can hold it. Each side's time is
therefore the sum of its kernels' in PyTorch's profiler, which leaves that wait out.
Liger computes the gradient in its forward pass, so both passes are timed together.
"""

import importlib
from collections.abc import Callable
from functools import partial

import torch
from harness.check import check_distance
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.profiler import ProfilerActivity, profile

import act_mlir.torch as act

TOKENS = 2048
VOCABULARIES = (32000, 50257, 128256, 151936, 262144)
CALLS = 5

Loss = Callable[[Tensor, Tensor], Tensor]


def step(loss: Loss, logits: Tensor, labels: Tensor) -> list[Tensor]:
    value = loss(logits, labels)
    gradients = torch.autograd.grad(value, logits) if logits.requires_grad else ()
    return [value.detach(), *gradients]


def measure(loss: Loss, logits: Tensor, labels: Tensor, is_trained: bool) -> float:
    """Returns the microseconds of one step's kernels."""
    # Liger overwrites the logits with their gradient.
    checked, *timed = (
        logits.clone().requires_grad_(is_trained) for _ in range(CALLS + 1)
    )
    expected = step(cross_entropy, logits.float().requires_grad_(is_trained), labels)
    for pair in zip(step(loss, checked, labels), expected, strict=True):
        check_distance(pair[:1], pair[1:], 2 * torch.finfo(logits.dtype).eps)
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for each in timed:
            step(loss, each, labels)
        torch.cuda.synchronize()
    total: float = sum(each.self_device_time_total for each in profiler.key_averages())
    return total / CALLS


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a GPU")
    liger = importlib.import_module("liger_kernel.ops").LigerCrossEntropyFunction
    losses: list[Loss] = [
        act.cross_entropy,
        lambda logits, labels: liger.apply(logits, labels, None)[0],
    ]
    rows: dict[bool, list[str]] = {False: [], True: []}
    for size in VOCABULARIES:
        logits = 3 * torch.randn(TOKENS, size, dtype=torch.bfloat16, device="cuda")
        labels = torch.randint(size, (TOKENS,), device="cuda")
        for is_trained, cells in rows.items():
            time = partial(measure, logits=logits, labels=labels, is_trained=is_trained)
            cells.append(" / ".join(f"{time(loss):.0f}" for loss in losses))

    sizes = " | ".join(map(str, VOCABULARIES))
    print(f"| act / Liger, {torch.cuda.get_device_name()} | {sizes} |")
    print("|---|" + "--:|" * len(VOCABULARIES))
    for is_trained, cells in rows.items():
        title = "With its gradient" if is_trained else "The loss"
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
