#!/usr/bin/env python3
"""Times each quantised format behind each kind of region, on a GPU.

Beside act are the limit, and `torch.compile` of the same steps in plain PyTorch, which
swizzles the scales of the block formats.
"""

import argparse
import functools
import itertools
import multiprocessing
import os
import statistics
import tempfile
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from harness.devices import Gpu
from harness.limit import Copy
from torch import Tensor

import act_mlir.torch as act
from act_mlir.torch._kernel import Kernel

TURNS = 9
FORMATS = ("mxfp8", "mxfp4", "nvfp4", "int8")
Function = Callable[..., Sequence[Tensor]]


class Region(NamedTuple):
    """The first result of either function is quantised."""

    shapes: Sequence[tuple[int, ...]]
    act: Function
    formula: Function


def gate(packed: Tensor) -> list[Tensor]:
    x, y = packed.float().chunk(2, -1)
    return [(F.silu(x) * y).bfloat16()]


def add_and_norm(x: Tensor, residual: Tensor, weight: Tensor) -> list[Tensor]:
    total = x + residual
    return [F.rms_norm(total, weight.shape, weight, 1e-6), total]


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    first, second = x.float().chunk(2, -1)
    return [(x.float() * cos + torch.cat([-second, first], -1) * sin).bfloat16()]


REGIONS = {
    "alone": Region([(16384, 4096)], lambda x: [x], lambda x: [x]),
    "gate": Region([(4096, 2 * 14336)], lambda x: [act.silu_and_mul(x)], gate),
    "norm": Region([(8192, 4096)] * 2 + [(4096,)], act.add_rms_norm, add_and_norm),
    "rope": Region(
        [(16384, 32, 128)] + [(16384, 1, 128)] * 2, lambda *xs: [act.rope(*xs)], rotate
    ),
}


def swizzle(scales: Tensor) -> Tensor:
    """For whole tiles."""
    tiles = scales.view(torch.uint8).view(len(scales) // 128, 4, 32, -1, 4)
    return tiles.transpose(1, 3).flatten()


def round_to_fp4(x: Tensor) -> Tensor:
    size = x.abs()
    code = torch.where(size < 4, size.round() + 2, (size / 2).round().clamp(max=3) + 4)
    code = torch.where(size < 2, (2 * size).round(), code).int() + 8 * x.signbit()
    return (code[..., ::2] + 16 * code[..., 1::2]).to(torch.uint8)


def quantize_plainly(x: Tensor, format: str, scale: Tensor | None) -> list[Tensor]:
    """Leaves out NaN and infinity."""
    block = {"int8": x.size(-1), "nvfp4": 16}.get(format, 32)
    blocks = x.float().unflatten(-1, (-1, block))
    amax = blocks.abs().amax(-1, keepdim=True).clamp(min=1e-10)
    if format == "int8":
        return [(blocks / (amax / 127)).round().to(torch.int8), amax / 127]
    if scale is not None:
        scales = (amax / 6 / scale).clamp(max=448).to(torch.float8_e4m3fn)
        return [round_to_fp4(blocks / (scales.float() * scale)), swizzle(scales)]
    wanted = amax / (448 if format == "mxfp8" else 6)
    exponents = (wanted.view(torch.int32) + (1 << 23) - 1) >> 23
    values = blocks * ((254 - exponents) << 23).view(torch.float32)
    return [
        values.to(torch.float8_e4m3fn) if format == "mxfp8" else round_to_fp4(values),
        swizzle(exponents.to(torch.uint8)),
    ]


def quantize_by_act(
    x: Tensor, format: str, scale: Tensor | None, swizzles: bool = True
) -> Sequence[Tensor]:
    if format == "int8":
        return act.quantize(x, dtype=torch.int8)
    return act.quantize(x, format=format, scale=scale, swizzled_scales=swizzles)


def join(region: Function, quantize: Function, format: str) -> Function:
    def function(*inputs: Tensor) -> list[Tensor]:
        scale = inputs[-1] if format == "nvfp4" else None
        y, *others = region(*(inputs if scale is None else inputs[:-1]))
        # int8 has a scale for each token, or for each head.
        rows = y if format == "int8" else y.flatten(1)
        return [*others, *quantize(rows, format, scale)]

    return function


def check(results: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    """PyTorch divides by a number's reciprocal, and so moves some ties."""
    values, wanted = (
        each[-2].view(torch.uint8).flatten() for each in (results, expected)
    )
    if (share := (values != wanted).float().mean().item()) > 0.01:
        raise RuntimeError(f"{share:.1%} of the bytes are wrong")


def draw(region: Region, format: str, device: str = "cuda") -> list[Tensor]:
    inputs = [
        torch.randn(s, dtype=torch.bfloat16, device=device) for s in region.shapes
    ]
    return inputs + [torch.tensor(0.013, device=device)] * (format == "nvfp4")


def find_kernel(region: Region, format: str, swizzles: bool) -> Kernel:
    """Unlike a fused function, this can compile while another process is timed."""
    quantize = functools.partial(quantize_by_act, swizzles=swizzles)
    fused = act.fuse(join(region.act, quantize, format))
    return Kernel(fused.ir(*draw(region, format, "meta")), "function")


@functools.cache
def open_gpu(lock: Path) -> Gpu:
    return Gpu(lock)


def measure(lock: Path, name: str, format: str) -> dict[str, float]:
    """Returns microseconds."""
    gpu, region = open_gpu(lock), REGIONS[name]
    torch.compiler.reset()
    kernels = {
        "rows": find_kernel(region, format, swizzles=False),
        "swizzled": find_kernel(region, format, swizzles=True),
    }
    formula = join(region.formula, quantize_plainly, format)
    functions: dict[str, Function] = {
        **kernels,
        "compile": torch.compile(formula, dynamic=False),
    }
    with gpu.hold():
        inputs = draw(region, format)
        expected = join(region.act, quantize_plainly, format)(*inputs)
        gpu.precompile([functools.partial(each, *inputs) for each in kernels.values()])
        for kernel in kernels.values():
            check(kernel(*inputs), expected)
        # It may skip the rounding before the quantiser, so its bytes are not compared.
        functions["compile"](*inputs)

        read, written = (sum(x.nbytes for x in each) for each in (inputs, expected))
        reads, writes = Fraction(read, written).limit_denominator(3).as_integer_ratio()
        length = (read + written) // (2 * (reads + writes)) // 8 * 8
        copy = Copy(reads, writes, length, "bf16")
        count = max(gpu.count_copies(read + written), 2)
        operands = [draw(region, format) for _ in range(count)]
        sources = [copy.make_inputs("cuda") for _ in range(count)]
        limits = copy.find_kernels("cuda")
        gpu.precompile(
            [functools.partial(each, *sources[0]) for each in limits.values()]
        )
        batches = {}
        for key, function in (functions | limits).items():
            arguments = operands if key in functions else sources
            calls = [functools.partial(function, *each) for each in arguments]
            batches[key] = gpu.record(calls, passes=4)
        turns = gpu.take_turns(batches, TURNS)
    times = {key: statistics.median(each) for key, each in turns.items()}
    return {key: times.pop(key) for key in functions} | {"limit": min(times.values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=4, help="that compile at once")
    workers = parser.parse_args().workers
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a GPU")
    # No thread may load kernels behind the back of the GPU's lock.
    os.environ["ACT_BACKGROUND_COMPILE"] = "0"
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    cases = list(itertools.product(REGIONS, FORMATS))
    with (
        tempfile.NamedTemporaryFile() as lock,
        multiprocessing.get_context("spawn").Pool(workers) as pool,
    ):
        times = pool.starmap(functools.partial(measure, Path(lock.name)), cases, 1)
    print(f"Microseconds on {torch.cuda.get_device_name()}, and over the limit\n")
    print("| Region | Format | Limit | Scales in rows | Swizzled | `torch.compile` |")
    print("|---|---|--:|--:|--:|--:|")
    for (name, format), each in zip(cases, times, strict=True):
        limit = each.pop("limit")
        cells = {key: f"{time:.1f} / {time / limit:.2f}" for key, time in each.items()}
        if format == "int8":
            cells["swizzled"] = ""
        print(f"| {name} | {format} | {limit:.1f} | {' | '.join(cells.values())} |")


if __name__ == "__main__":
    main()
