#!/usr/bin/env python3
"""Measures the share of a model's memory-bound work that `act.patch` leaves to PyTorch.

The work is the bytes that PyTorch's own ops read in one forward and backward pass in
bf16, outside matrix products, convolutions and attention. PyTorch's profiler records it
after a warm-up pass, before and after patching; act's own report is never asked. Each
op counts once, and views and allocations not at all: architectures/traffic.py has the
rules. The errors are relative distances from the unpatched model in f32.
"""

import argparse
import os
import statistics
import sys
import time
import traceback
from collections import Counter

import torch
from architectures import ARCHITECTURES
from architectures.comparison import Comparison, compare

_HEADER = (
    "| Architecture | Kind | MB read by eager | Left | Output error, eager | patched "
    "| Gradient error, eager | patched | Seconds |\n|---|---|" + "--:|" * 7
)


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ARCHITECTURES, metavar="NAME")
    parser.add_argument("--list", action="store_true", help="print the names, and stop")
    parser.add_argument("--ops", action="store_true", help="list what is left, by op")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--length", type=int, default=128)
    parser.add_argument("--rounding", choices=("eager", "once"), default="eager")
    return parser.parse_args(argv)


def _print_ops(results: dict[str, Comparison]) -> None:
    print("\n| Architecture | Ops left, in % of eager's bytes |\n|---|---|")
    mean: Counter[str] = Counter()
    for name, result in results.items():
        total = result.eager.reads.total()
        shares = {op: n / total for op, n in result.patched.reads.most_common()}
        mean.update({op: share / len(results) for op, share in shares.items()})
        print(f"| {name} | {_list_shares(shares)} |")
    print(f"| mean | {_list_shares(dict(mean.most_common()))} |")


def _list_shares(shares: dict[str, float]) -> str:
    return ", ".join(f"{op} {100 * n:.1f}" for op, n in shares.items() if n >= 0.001)


def main(argv: list[str] | None = None) -> int:
    options = _parse(argv)
    if options.list:
        print(*ARCHITECTURES)
        return 0
    # Otherwise the profiler logs each of its starts and stops.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    # The reference is f32, where cuDNN would convolve in TF32.
    torch.backends.cudnn.allow_tf32 = False

    results, failed = {}, []
    print(_HEADER)
    for name in options.only or ARCHITECTURES:
        architecture, start = ARCHITECTURES[name], time.perf_counter()
        try:
            result = compare(
                architecture,
                options.device,
                options.batch,
                options.length,
                options.rounding,
            )
        except Exception as error:
            traceback.print_exc(limit=-8)
            print(f"| {name} | failed: {type(error).__name__} |", flush=True)
            failed.append(name)
            continue
        results[name], eager, patched = result, result.eager, result.patched
        print(
            f"| {name} | {architecture.kind} | {eager.reads.total() / 1e6:.1f} "
            f"| {result.share:.1%} "
            f"| {eager.output_error:.1e} | {patched.output_error:.1e} "
            f"| {eager.gradient_error:.1e} | {patched.gradient_error:.1e} "
            f"| {time.perf_counter() - start:.1f} |",
            flush=True,
        )
        if not result.is_accurate:
            failed.append(f"{name} (less accurate than eager)")

    if results:
        if options.ops:
            _print_ops(results)
        shares = {name: result.share for name, result in results.items()}
        worst = max(shares, key=shares.__getitem__)
        print(
            f"\nOf {len(shares)}: median {statistics.median(shares.values()):.1%}, "
            f"worst {shares[worst]:.1%} ({worst})"
        )
    if failed:
        print(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
