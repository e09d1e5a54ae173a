#!/usr/bin/env python3
"""Times small kernels where a model has them: between two matrix products, on a GPU.

A figure is the microseconds that the function adds to the pair in a CUDA graph.
"""

import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from harness.cases import Case
from harness.check import ACT_TOLERANCE, Reference
from harness.devices import Gpu
from harness.functions import FUNCTIONS
from harness.operands import Maker
from torch import Tensor
from torch.nn.functional import linear

NAMES = ("silu_mul", "silu_and_mul", "gelu_tanh", "rms_norm")
SHAPES = ((1, 2048), (128, 2048), (1, 14336), (16, 14336), (128, 14336))
HIDDEN = 1024
PASSES, TURNS = 40, 31


def measure(case: Case, gpu: Gpu) -> dict[str, float]:
    function = FUNCTIONS[case.function]
    operands = Maker(case, gpu.name).make()
    Reference(case, operands).check(function.act(*operands.inputs), ACT_TOLERANCE)
    first, *rest = operands.inputs
    width = case.shape[-1]
    hidden = first.new_empty(case.tokens, HIDDEN).normal_()
    up = first.new_empty(first.shape[-1], HIDDEN).normal_(0, HIDDEN**-0.5)
    down = first.new_empty(HIDDEN, width).normal_(0, width**-0.5)

    def surround(middle: Callable[..., Tensor]) -> Callable[[], Tensor]:
        return lambda: linear(middle(linear(hidden, up), *rest), down)

    steps = {
        "none": surround(lambda x, *_: x[:, :width]),
        "act": surround(function.act),
        "compile": surround(torch.compile(function.formula, dynamic=False)),
        "eager": surround(function.formula),
    }
    for step in steps.values():
        step()
    batches = {name: gpu.record([step], PASSES) for name, step in steps.items()}
    times = gpu.take_turns(batches, TURNS)
    alone = times.pop("none")
    return {
        name: statistics.median(a - b for a, b in zip(each, alone, strict=True))
        for name, each in times.items()
    }


def main() -> None:
    shapes = " | ".join(f"{tokens}x{width}" for tokens, width in SHAPES)
    print(f"| act / compile / eager, {torch.cuda.get_device_name()} | {shapes} |")
    print("|---|" + "--:|" * len(SHAPES))
    with tempfile.NamedTemporaryFile() as lock:
        gpu = Gpu(Path(lock.name))
        for name in NAMES:
            cells = []
            for shape in SHAPES:
                torch.compiler.reset()
                with gpu.hold():
                    added = measure(Case(name, shape), gpu).values()
                cells.append(" / ".join(f"{each:.2f}" for each in added))
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
