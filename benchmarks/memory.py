#!/usr/bin/env python3
"""Prints the peak GPU memory of SwiGLU, forward and backward, beside eager's.

    benchmarks/memory.py [--tokens N] [--width N] [--hidden N]

The peak counts what one step allocates, and not its inputs or weights.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

import act_mlir.torch as act

Function = Callable[..., Tensor]


def eager_silu_mul(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def eager_silu_and_mul(packed: Tensor) -> Tensor:
    return eager_silu_mul(*packed.chunk(2, dim=-1))


def mlp(
    silu_mul: Function, x: Tensor, gate: Tensor, up: Tensor, down: Tensor
) -> Tensor:
    return silu_mul(x @ gate, x @ up) @ down


def measure(function: Function, shapes: list[tuple[int, int]]) -> float:
    """Returns the peak MiB of one forward and backward pass in bf16."""
    inputs = [
        torch.randn(shape, dtype=torch.bfloat16, device="cuda", requires_grad=True)
        for shape in shapes
    ]
    cotangent = torch.randn_like(function(*inputs))
    # The first pass makes cuBLAS take its workspaces.
    torch.autograd.grad(function(*inputs), inputs, cotangent)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    torch.autograd.grad(function(*inputs), inputs, cotangent)
    return (torch.cuda.max_memory_allocated() - before) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tokens", type=int, default=8192)
    parser.add_argument("--width", type=int, default=14336, help="of the gate")
    parser.add_argument("--hidden", type=int, default=4096, help="of the MLP's input")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "memory.py needs a GPU\n")

    tokens, width, hidden = options.tokens, options.width, options.hidden
    weights = [(hidden, width), (hidden, width), (width, hidden)]
    cases: list[tuple[str, Function, Function, list[tuple[int, int]]]] = [
        ("silu_mul", eager_silu_mul, act.silu_mul, [(tokens, width)] * 2),
        ("silu_and_mul", eager_silu_and_mul, act.silu_and_mul, [(tokens, 2 * width)]),
        (
            "whole MLP",
            partial(mlp, eager_silu_mul),
            partial(mlp, act.silu_mul),
            [(tokens, hidden), *weights],
        ),
    ]
    print(f"{torch.cuda.get_device_name()}, bf16, {tokens} x {width}\n")
    print("| Case | Eager, MiB | act, MiB |\n|---|--:|--:|")
    for name, eager, fused, shapes in cases:
        print(
            f"| {name} | {measure(eager, shapes):.0f} | {measure(fused, shapes):.0f} |"
        )


if __name__ == "__main__":
    main()
