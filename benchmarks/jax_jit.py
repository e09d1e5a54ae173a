#!/usr/bin/env python3
"""Times act under `jax.jit`, beside act alone and XLA's own fusion.

    benchmarks/jax_jit.py [PATTERN]

Alone, act's kernels are replayed from a CUDA graph, on the same memory. Each side is
timed by the wall clock over a queue of calls, which hides the wait for the last one.
The operands are far larger than any cache.
"""

import argparse
import os
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import torch
from harness.check import WrongResultError, check_distance
from harness.devices import Batch, Device, Gpu
from harness.operands import Operands, as_list, bind
from jax import Array
from torch.utils.dlpack import from_dlpack

import act_mlir.jax
import act_mlir.torch

QUEUE = 96
# A model is one `jit` with many calls, which share the cost of starting it.
CALLS_IN_ONE_JIT = 8
TURNS = 5


def rms_norm(x: Array, weight: Array) -> Array:
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight


def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    return jax.nn.standardize(x, epsilon=1e-6) * weight + bias


# What XLA fuses, in f32, and the rank of each operand.
FORMULAS: dict[str, tuple[Callable[..., Array], Sequence[int]]] = {
    "gelu": (partial(jax.nn.gelu, approximate=False), [2]),
    "silu_mul": (lambda gate, up: jax.nn.silu(gate) * up, [2, 2]),
    "rms_norm": (rms_norm, [2, 1]),
    "layer_norm": (layer_norm, [2, 1, 1]),
    "softmax": (jax.nn.softmax, [2]),
}


def queue(call: Callable[[], object], calls: int, wait: Callable[[Any], Any]) -> Batch:
    """`call` makes `calls` calls of the function that is timed."""

    def run() -> None:
        for _ in range(QUEUE // calls - 1):
            call()
        wait(call())

    return Batch([call], QUEUE, run)


def measure(
    device: Device, name: str, is_vjp: bool, shape: Sequence[int]
) -> dict[str, float]:
    formula, ranks = FORMULAS[name]
    keys = jax.random.split(jax.random.key(0), len(ranks) + 1)
    whole = jax.random.normal(keys[0], shape, jnp.bfloat16)
    inputs = [
        jax.random.normal(key, shape[-rank:], jnp.bfloat16)
        for key, rank in zip(keys[1:], ranks, strict=True)
    ]
    operands = jax.block_until_ready((inputs, [whole] * is_vjp))

    def fused(*arrays: Array) -> Array:
        return formula(*(x.astype(jnp.float32) for x in arrays)).astype(jnp.bfloat16)

    def step(function: Callable[..., Array], pair: tuple[Any, Any]) -> Sequence[Array]:
        result, pull_back = jax.vjp(function, *pair[0])
        return pull_back(*pair[1]) if is_vjp else [result]

    def to_torch(arrays: Any) -> Any:  # noqa: ANN401
        return jax.tree.map(from_dlpack, jax.block_until_ready(arrays))

    ours = partial(step, getattr(act_mlir.jax, name))
    jitted = partial(jax.jit(ours), operands)
    many = partial(
        jax.jit(lambda *all: [*map(ours, all)]), *[operands] * CALLS_IN_ONE_JIT
    )
    xla = partial(jax.jit(partial(step, fused)), operands)
    alone = bind(getattr(act_mlir.torch, name), Operands(*to_torch(operands)))

    expected = as_list(alone())
    for found in (jitted(), many()[-1]):
        if not all(map(torch.equal, to_torch(found), expected)):
            raise WrongResultError(f"{name} has other bits under jit")
    check_distance(to_torch(xla()), expected, torch.finfo(torch.bfloat16).eps)

    with device.hold():
        replay = device.record([alone], CALLS_IN_ONE_JIT).run
        batches = {
            "alone": queue(replay, CALLS_IN_ONE_JIT, lambda _: device.synchronize()),
            "jit": queue(jitted, 1, jax.block_until_ready),
            "many": queue(many, CALLS_IN_ONE_JIT, jax.block_until_ready),
            "xla": queue(xla, 1, jax.block_until_ready),
        }
        times = Device().take_turns(batches, TURNS)
    return {side: statistics.median(each) for side, each in times.items()}


def tabulate(device: Device, pattern: str, shape: Sequence[int]) -> Iterator[str]:
    card = jax.devices()[0].device_kind
    yield f"bf16, {shape[0]} x {shape[1]}, on {card} with JAX {jax.__version__}\n"
    yield (
        "| Microseconds | act alone | act under `jit` | "
        f"{CALLS_IN_ONE_JIT} calls in one `jit`, each | XLA's fusion |"
    )
    yield "|---|--:|--:|--:|--:|"
    for name in FORMULAS:
        for title in (name, f"{name}_vjp"):
            if re.search(pattern, title):
                times = measure(device, name, title != name, shape)
                alone = times.pop("alone")
                cells = (
                    f"{each:.0f} ({each / alone:.3f} x)" for each in times.values()
                )
                yield f"| `{title}` | {alone:.0f} | {' | '.join(cells)} |"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pattern", nargs="?", default="", help="of the names to time")
    parser.add_argument("--shape", type=int, nargs=2, default=(16384, 8192))
    options = parser.parse_args(argv)
    # JAX would leave PyTorch little memory, and act's compiler would share the host.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("ACT_BACKGROUND_COMPILE", "0")
    with tempfile.TemporaryDirectory() as folder:
        is_cpu = jax.default_backend() == "cpu"
        device = Device() if is_cpu else Gpu(Path(folder, "lock"))
        for line in tabulate(device, options.pattern, tuple(options.shape)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
