#!/usr/bin/env python3
"""Prints the table of docs/performance.md for this machine's GPU.

    benchmarks/run.py [--act-run PATH] [PATTERN]

Each case of ops.mlir is timed by `act-run --bench`, and in eager PyTorch if that
is installed. The fusions with statistics are also timed under `torch.compile`.
"""

import argparse
import importlib.util
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOKENS = 8192
WIDTH = 14336
DIFFUSION_SHAPES = [(256, 256, 1152), (1, 4608, 3072), (1, 32760, 5120)]

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    """A function of ops.mlir, and a shape or a number for each argument."""

    entry: str
    arguments: tuple[Shape | float, ...]
    has_statistics: bool = False


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def list_cases() -> list[Case]:
    full = (TOKENS, WIDTH)
    forward: list[tuple[str, tuple[Shape | float, ...]]] = [
        ("gelu", (full,)),
        ("gelu_tanh", (full,)),
        ("silu", (full,)),
        ("golu", (full,)),
        ("golu_scalars", (full, 1.1, 0.9, 1.2)),
        ("silu_mul", (full, full)),
        ("gelu_mul", (full, full)),
        ("silu_mul_clamp", (full, full, 7.0, 1.702, 1.0)),
        ("modulate_full", (full, full, full)),
        ("halves", ((TOKENS, 2 * WIDTH),)),
        ("interleaved", ((TOKENS, 2 * WIDTH),)),
    ]
    cases = []
    for entry, arguments in forward:
        cases += [Case(entry, arguments), Case(f"{entry}_vjp", (full, *arguments))]
    for entry in ("halves", "interleaved"):
        cases += [Case(entry, ((TOKENS, 2 * width),)) for width in (3420, 1710, 855)]
    for shape in DIFFUSION_SHAPES:
        row = (shape[0], 1, shape[2])
        cases.append(Case("modulate", (shape, row, row)))
        cases.append(Case("modulate_vjp", (shape, shape, row, row)))
    cases.append(Case("silu_alpha_vjp", (full, full, 1.702)))
    for entry, tokens in [
        ("halves_quant", TOKENS),
        ("halves_quant", 16),
        ("halves_quant_token", TOKENS),
    ]:
        cases.append(Case(entry, ((tokens, 2 * WIDTH),), has_statistics=True))
    for shape in DIFFUSION_SHAPES:
        row = (shape[0], 1, shape[2])
        for entry, tensors in [("norm_modulate", 1), ("norm_modulate_vjp", 2)]:
            arguments = (*[shape] * tensors, row, row)
            cases.append(Case(entry, arguments, has_statistics=True))
    return cases


def run_act(act_run: Path, case: Case) -> dict[str, str]:
    """Returns the fields that `--bench` prints."""
    command = [str(act_run), str(HERE / "ops.mlir"), "--device=cuda", "--bench"]
    command.append(f"--entry={case.entry}")
    for argument in case.arguments:
        if isinstance(argument, tuple):
            command.append(f"--input=random:{format_shape(argument)}")
        else:
            command.append(f"--input={argument}")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr.strip())
    return dict(re.findall(r"^(\w+): +(.*)$", result.stdout, re.MULTILINE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--act-run", type=Path, default=HERE / "../build/bin/act-run")
    parser.add_argument(
        "pattern", nargs="?", default="", help="picks by 'function shape'"
    )
    options = parser.parse_args()
    has_torch = importlib.util.find_spec("torch") is not None

    columns = ["act", "limit", "ratio", "overlap", "eager", "compile", "workspace"]
    print("| function | shape |", " | ".join(columns), "|")
    print("|---|---|" + "--:|" * len(columns))
    device = "no case matched"
    for case in list_cases():
        shape = next(a for a in case.arguments if isinstance(a, tuple))
        if not re.search(options.pattern, f"{case.entry} {format_shape(shape)}"):
            continue
        fields = run_act(options.act_run, case)
        device = fields["device"]
        peers = ["not installed", ""]
        if has_torch:
            from peers import time_peer

            for compiled in (False, True)[: 1 + case.has_statistics]:
                time = time_peer(case.entry, case.arguments, compiled=compiled)
                peers[compiled] = f"{time:.1f}"
        *numbers, workspace = (
            fields[key].split()[0]
            for key in ("time", "limit", "ratio", "overlap", "workspace")
        )
        cells = [f"`{case.entry}`", format_shape(shape), *numbers, *peers, workspace]
        print("|", " | ".join(cells), "|", flush=True)
    print(f"\n{device}. Times in microseconds, workspace in bytes.")


if __name__ == "__main__":
    main()
