#!/usr/bin/env python3
"""Measures act beside the limit and its peers, and reports on the targets.

    benchmarks/run.py                               every case
    benchmarks/run.py 'gelu|quant' --peers eager    some cases, and one peer
    benchmarks/run.py --load results.json --docs    the manual's tables and plots

The exit status is 1 if act fails or is wrong on a case. A missed target is no error.
"""

import argparse
import os
import re
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from harness.cases import Case, Suite, list_cases
from harness.results import PEERS, Result, Run
from harness.targets import summarize

ROOT = Path(__file__).resolve().parents[1]
PAGES = ("README.md", "docs/performance.md", "docs/cases.md")
# Each worker has a CUDA context, and holds a case's operands while it compiles.
MAX_WORKERS = 15


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, suites = parser.add_argument, get_args(Suite)
    add("pattern", nargs="?", default="", help="a regular expression for case names")
    add("--list", action="store_true", help="print the cases' names, and stop")
    add("--suites", nargs="+", choices=suites, default=suites)
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="by default all")
    add("--device", choices=("cuda", "cpu"), default="cuda")
    add(
        "--workers",
        type=int,
        default=min(len(os.sched_getaffinity(0)) - 1, MAX_WORKERS) or 1,
        help="processes that compile at once, and take turns on the GPU",
    )
    add(
        "--output",
        type=Path,
        default=ROOT / "build" / "benchmarks",
        help="the folder for results.json, tables.md and the plots",
    )
    add("--load", type=Path, metavar="JSON", help="report on an earlier run")
    add("--resume", type=Path, metavar="JSON", help="measure what a run lacks")
    add("--docs", action="store_true", help="also update README.md and docs/")
    return parser


def describe(result: Result) -> str:
    if result.error:
        return f"FAILED: {result.error}"
    return ", ".join(f"{name} {result.time(name):.2f}" for name in result.times)


def load(path: Path) -> Run:
    try:
        return Run.load(path)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"cannot load a run from {path}: {error!r}")


def resume(run: Run, path: Path, cases: list[Case]) -> None:
    earlier = load(path)
    for key in sorted(run.setup.keys() - {"command", "date"}):
        if (then := earlier.setup.get(key)) != (now := run.setup[key]):
            sys.exit(f"cannot resume {path}: its {key} is {then}, and this is {now}")
    run.setup = earlier.setup
    run.results = [r for r in earlier.results if r.case in cases and not r.error]


def spell_command(options: argparse.Namespace) -> str:
    """Leaves out the options that have no bearing on the figures."""
    words = ["benchmarks/run.py", *filter(None, [options.pattern])]
    for name in ("suites", "peers"):
        if (values := getattr(options, name)) != make_parser().get_default(name):
            words += [f"--{name}", *values]
    return shlex.join(words + ["--device=cpu"] * (options.device == "cpu"))


def measure(cases: list[Case], options: argparse.Namespace) -> Run:
    # Reports need no PyTorch, which takes seconds to import.
    import torch
    from harness.machine import describe_machine
    from harness.runner import measure_cases

    device = options.device if any(case.suite != "cpu" for case in cases) else "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU; try `--suites cpu` or `--device cpu`")

    run = Run(describe_machine(device) | {"command": spell_command(options)})
    if options.resume:
        resume(run, options.resume, cases)
    done = {result.case for result in run.results}
    on_cpu = [case for case in cases if case not in done and case.suite == "cpu"]
    rest = [case for case in cases if case not in done and case.suite != "cpu"]
    places, start = {case: index for index, case in enumerate(cases)}, time.monotonic()
    # On the CPU, nothing may compile beside a timing.
    workers = options.workers if device == "cuda" else 0
    eager = [peer for peer in options.peers if peer == "eager"]
    for results in (
        measure_cases(rest, device, options.peers, workers),
        measure_cases(on_cpu, "cpu", eager, 0),
    ):
        for result in results:
            run.results.append(result)
            run.results.sort(key=lambda each: places[each.case])
            run.save(options.output / "results.json")
            progress = (
                f"{len(run.results)}/{len(cases)}, {time.monotonic() - start:.0f} s"
            )
            print(f"[{progress}] {result.case}: {describe(result)}", flush=True)
    return run


def report(run: Run, options: argparse.Namespace) -> None:
    from harness.plots import draw_plots
    from harness.tables import update_page, write_tables

    print(f"\n{summarize(run)}", flush=True)
    tables = write_tables(run)
    (options.output / "tables.md").write_text("\n\n".join(tables.values()) + "\n")
    draw_plots(run, options.output)
    if options.docs:
        draw_plots(run, ROOT / "docs")
        for page in map(ROOT.joinpath, PAGES):
            print(f"Tables written to {page.name}: {update_page(page, tables)}")


def main(arguments: Sequence[str]) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if options.workers < 1:
        parser.error("--workers must be at least 1")
    try:
        pattern = re.compile(options.pattern)
    except re.error as error:
        parser.error(f"the pattern is no regular expression: {error}")

    def is_wanted(case: Case) -> bool:
        return case.suite in options.suites and bool(pattern.search(str(case)))

    cases = list(filter(is_wanted, list_cases()))
    if not cases and not options.load:
        parser.error(f"no case matches '{options.pattern}'; see --list")
    if options.list:
        print(*cases, sep="\n")
        return 0

    options.output.mkdir(parents=True, exist_ok=True)
    if options.load:
        run = load(options.load)
        run.results = [result for result in run.results if is_wanted(result.case)]
    else:
        run = measure(cases, options)
        run.save(options.output / "results.json")
    report(run, options)
    return int(any(result.error for result in run.results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
