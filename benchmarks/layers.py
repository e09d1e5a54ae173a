#!/usr/bin/env python3
"""Times real layers in bf16: eager, with Liger, compiled, and with act.

    benchmarks/layers.py --json layers.json         every workload
    benchmarks/layers.py --only flux_training --kernels act
    benchmarks/layers.py --load layers.json --docs  the manual's tables

The peer "act" is `act.patch`, and "backend" is `torch.compile(backend="act")`. Also
times `generate`, and the last product with its loss. The manual has the method.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness.tables import update_page
from workloads.results import PEERS, Result, load, save
from workloads.tables import write_kernels, write_summaries, write_table

# The keys of `workloads.cases.WORKLOADS`, which takes seconds to import.
NAMES = (
    *(
        f"{family}_{mode}"
        for family in ("llama", "qwen3", "qwen3_moe")
        for mode in ("training", "prefill", "decoding")
    ),
    *("flux_training", "flux_inference", "wan_training", "wan_inference"),
    "generate",
    "linear_loss",
)
ROOT = Path(__file__).resolve().parents[1]
_CACHES = ("ACT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--kernels", nargs="+", choices=PEERS, default=(), help="list these peers' ones"
    )
    parser.add_argument("--json", type=Path, help="save all figures and kernels here")
    parser.add_argument(
        "--load", type=Path, metavar="JSON", help="report on an earlier run"
    )
    parser.add_argument(
        "--docs", action="store_true", help="update README.md and docs/"
    )
    parser.add_argument("--keep-caches", action="store_true", help="use the usual ones")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--small", action="store_true", help="only to check the script")
    return parser.parse_args(argv)


def _measure(name: str, options: argparse.Namespace) -> Result:
    from workloads.measure import measure

    return measure(name, options.peers, options.device, options.small)


def _measure_all(options: argparse.Namespace) -> Iterator[tuple[str, Result]]:
    """One process runs the workloads, and a new one takes over if it is broken."""
    remaining = list(options.only)
    while remaining:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            while remaining:
                name = remaining.pop(0)
                try:
                    result = worker.submit(_measure, name, options).result()
                except Exception as error:
                    traceback.print_exception(error.__cause__ or error)
                    result = Result(name, failed={"The workload": repr(error)[:300]})
                yield name, result
                # After a fault on the device, every peer fails.
                if result.failed and not result.figures:
                    break


def _run(options: argparse.Namespace) -> dict[str, Result]:
    # Otherwise the profiler logs each of its starts and stops.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    results: dict[str, Result] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if not options.keep_caches:
            os.environ.update({name: str(Path(folder, name)) for name in _CACHES})
        for name, result in _measure_all(options):
            if result.machine and not any(each.machine for each in results.values()):
                print(", ".join(f"{k} {v}" for k, v in result.machine.items()))
            results[name] = result
            listed = [peer for peer in options.kernels if peer in result.figures]
            kernels = (write_kernels(result, peer) for peer in listed)
            print(write_table(result), *kernels, sep="\n", flush=True)
            if options.json:
                save(results, options.json)
    return results


def main(argv: list[str] | None = None) -> int:
    options = _parse(argv)
    results = load(options.load) if options.load else _run(options)
    summaries = write_summaries(results)
    print("", *filter(None, summaries.values()), sep="\n\n")
    if options.docs:
        for page in (ROOT / "README.md", ROOT / "docs" / "performance.md"):
            update_page(page, summaries, marker="models")
    return 1 if any(result.failed for result in results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
