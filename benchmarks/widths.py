#!/usr/bin/env python3
"""Looks for cliffs: times norms and gates at many widths, beside the limit.

    benchmarks/widths.py                        every 61st width from 64 to 40000
    benchmarks/widths.py rms_norm --step 488    one function, at widths that 8 divides

Each result is checked before it is timed. The table counts the widths over the target.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from harness.cases import Case
from harness.check import ACT_TOLERANCE, Reference
from harness.devices import Device, Gpu
from harness.functions import FUNCTIONS
from harness.limit import find_traffic, match_copy
from harness.operands import Call, Maker, bind

SWEPT = ("silu_and_mul", "rms_norm", "layer_norm_modulate")
ELEMENTS = 1 << 26
TARGET = 1.35
TURNS = 3
BANDS = ((64, 1024), (1025, 8192), (8193, 16384), (16385, 40000))


def make_case(function: str, is_vjp: bool, width: int, elements: int) -> Case:
    return Case(function, (1, max(elements // width, 1), width), is_vjp)


def time_calls(device: Device, calls: Sequence[Call]) -> float:
    with device.hold():
        (times,) = device.take_turns({"": device.record(calls, 2)}, TURNS).values()
    return statistics.median(times)


def time_limit(case: Case, device: Device) -> float:
    """Returns its microseconds a byte."""
    traffic = find_traffic(case, Maker(case, device.name))
    copy = match_copy(traffic, case.dtype)
    count = device.count_copies(traffic.total)
    inputs = [copy.make_inputs(device.name) for _ in range(count)]
    times = [
        time_calls(device, [partial(kernel, *each) for each in inputs])
        for name, kernel in copy.find_kernels(device.name).items()
        if name.startswith("limit")
    ]
    return min(times) / traffic.total


def time_act(case: Case, device: Device) -> float:
    """Returns its microseconds a byte."""
    maker = Maker(case, device.name)
    size = find_traffic(case, maker).total
    operands = [maker.make(seed) for seed in range(device.count_copies(size))]
    calls = [bind(FUNCTIONS[case.function].act, each) for each in operands]
    Reference(case, operands[0]).check(calls[0](), ACT_TOLERANCE)
    return time_calls(device, calls) / size


def describe(entry: str, ratios: dict[int, float]) -> Iterator[str]:
    for title, is_aligned in (("8 divides", True), ("others", False)):
        cells = []
        for least, most in BANDS:
            some = [
                ratio
                for width, ratio in ratios.items()
                if least <= width <= most and (width % 8 == 0) == is_aligned
            ]
            cells.append(
                f"{statistics.median(some):.2f} / {max(some):.2f}" if some else ""
            )
        kind = [r for width, r in ratios.items() if (width % 8 == 0) == is_aligned]
        misses = f"{sum(ratio > TARGET for ratio in kind)} of {len(kind)}"
        yield f"| `{entry}` | {title} | {' | '.join(cells)} | {misses} |"


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("functions", nargs="*", default=SWEPT, help="names that run.py --list shows")
    add("--step", type=int, default=61)
    add("--elements", type=int, default=ELEMENTS, help="of each result")
    add("--device", choices=("cuda", "cpu"), default="cuda")
    add("--output", type=Path, help="a JSON file for the ratio at each width")
    options = parser.parse_args(arguments)
    if unknown := set(options.functions) - set(FUNCTIONS):
        parser.error(f"there is no function {', '.join(sorted(unknown))}")
    if min(options.step, options.elements) < 1:
        parser.error("--step and --elements must be at least 1")

    bands = " | ".join(f"{least} to {most}" for least, most in BANDS)
    print(f"| Median / worst | Widths | {bands} | Over {TARGET} |")
    print("|---|---|" + "--:|" * (len(BANDS) + 1))
    ratios: dict[str, dict[int, float]] = {}
    with tempfile.NamedTemporaryFile() as lock:
        device = Gpu(Path(lock.name)) if options.device == "cuda" else Device()
        for function in options.functions:
            for is_vjp in (False, True):
                at = partial(make_case, function, is_vjp, elements=options.elements)
                entry = at(1).entry
                limit = time_limit(at(4096), device)
                ratios[entry] = {}
                for width in range(BANDS[0][0], BANDS[-1][1] + 1, options.step):
                    ratios[entry][width] = time_act(at(width), device) / limit
                print(*describe(entry, ratios[entry]), sep="\n", flush=True)
                if options.output:
                    options.output.write_text(json.dumps(ratios))


if __name__ == "__main__":
    main(sys.argv[1:])
