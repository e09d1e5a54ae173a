#!/usr/bin/env python3
"""Prints how the time and memory of lowering, raising and outlining grow with a module.

    benchmarks/scaling.py [--small N] [--large N]

Each figure is that of a whole `act-opt` process on one thread, less that of the
same command on an empty module, and the fastest of three runs. Growth is linear if
the ratios are large / small.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

ACT_OPT = Path(__file__).parents[1] / "build" / "bin" / "act-opt"
TYPE = "tensor<4x64xf32>"

# An activation's text, given the name of its result and that of its operand.
Activation = Callable[[str, str], str]


def act_gelu(result: str, x: str) -> str:
    return f"%{result} = act.gelu %{x} : {TYPE}\n"


def gpt2_gelu(result: str, x: str) -> str:
    """Spells GELU in eight ops, each of which is to become a generic."""
    constants = {"half": 0.5, "one": 1.0, "three": 3.0, "k": 0.044715, "c": 0.7978846}
    steps = [
        *(f"%@{name} = arith.constant dense<{c}>" for name, c in constants.items()),
        f"%@a = arith.mulf %{x}, %@half",
        f"%@cube = math.powf %{x}, %@three",
        "%@b = arith.mulf %@cube, %@k",
        f"%@sum = arith.addf %{x}, %@b",
        "%@u = arith.mulf %@sum, %@c",
        "%@tanh = math.tanh %@u",
        "%@gate = arith.addf %@tanh, %@one",
        "%@ = arith.mulf %@a, %@gate",
    ]
    return "".join(f"{step.replace('@', result)} : {TYPE}\n" for step in steps)


def layer(result: str, x: str) -> str:
    """A product between a norm and an activation, beside a residual."""
    steps = [
        "%@weight = arith.constant dense<0.5> : tensor<64x64xf32>",
        f"%@norm = act.rms_norm %{x} : !t",
        "%@product = linalg.matmul ins(%@norm, %@weight : !t, tensor<64x64xf32>)",
        "outs(%v0 : !t) -> !t",
        gpt2_gelu(f"{result}gelu", f"{result}product"),
        f"%@ = arith.addf %{x}, %@gelu : !t\n",
    ]
    return "\n".join(steps).replace("@", result).replace("!t", TYPE)


def write_module(activation: Activation, functions: int, depth: int) -> str:
    """Each function applies `depth` activations, one to the result of another."""
    body = "".join(activation(f"v{i + 1}", f"v{i}") for i in range(depth))
    return "".join(
        f"func.func @f{i}(%v0: {TYPE}) -> {TYPE} {{\n{body}"
        f"return %v{depth} : {TYPE}\n}}\n"
        for i in range(functions)
    )


def measure(flag: str, source: Path, output: Path) -> tuple[float, float]:
    """Returns the CPU seconds and the peak MiB of `act-opt`."""
    command = [str(ACT_OPT), str(source), flag, "--mlir-disable-threading"]
    process = subprocess.Popen([*command, "-o", output], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure_best(flag: str, source: Path, output: Path) -> tuple[float, float]:
    return min(measure(flag, source, output) for _ in range(3))


def run(flag: str, functions: int, depth: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "source.mlir"), Path(folder, "output.mlir")
        if flag != "--convert-linalg-to-act":
            unit = layer if flag == "--act-outline-regions" else act_gelu
            source.write_text(write_module(unit, functions, depth))
            return measure_best(flag, source, output)

        output.write_text(write_module(gpt2_gelu, functions, depth))
        measure("--convert-elementwise-to-linalg", output, source)
        figures = measure_best(flag, source, output)
        if output.read_text().count("act.gelu") != functions * depth:
            raise SystemExit("not every activation was raised")
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", type=int, default=1_000)
    parser.add_argument("--large", type=int, default=10_000)
    options = parser.parse_args()
    counts = [options.small, options.large]

    headings = [
        f"{unit} at {counts[0]:,} | At {counts[1]:,} | Ratio"
        for unit in ("Seconds", "MiB")
    ]
    print(f"| Pass | Functions | {' | '.join(headings)} |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for flag in (
        "--convert-act-to-linalg",
        "--act-to-linalg-pipeline",
        "--convert-linalg-to-act",
        "--act-outline-regions",
    ):
        empty = run(flag, 0, 0)
        for layout in ("one", "many"):
            small, large = (
                run(flag, 1, count) if layout == "one" else run(flag, count, 1)
                for count in counts
            )
            cells = [
                f"{a - base:.2f} | {b - base:.2f} | {(b - base) / (a - base):.1f}"
                for base, a, b in zip(empty, small, large, strict=True)
            ]
            print(f"| `{flag}` | {layout} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
