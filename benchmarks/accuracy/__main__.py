"""Measures the error of every op and gradient, and rewrites docs/numerics.md.

    python -m benchmarks.accuracy

A GPU tries every 16-bit and every f32 input of the one-operand ops. A CPU takes a
strided sample of f32. The exit status is 1 if act misses a bound.
"""

import argparse
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch

from . import inputs, report
from .contract import TYPES
from .measure import check_reference, measure
from .ops import OPS, Op
from .records import Record, Run

PAGE = Path(__file__).resolve().parents[2] / "docs" / "numerics.md"
BATCH_SIZES = {"cpu": 1 << 16, "cuda": 1 << 26}
# These are odd, so that the last bits of the inputs vary.
F32_STRIDES = {"cpu": 1021, "cuda": 1}
SAMPLE_SIZES = {"cpu": 1 << 18, "cuda": 1 << 24}


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "--device",
        choices=["cpu", "cuda"],
        help="the default is a GPU, if there is one",
    )
    add("--stride", type=positive, help="between the bit patterns of f32 inputs")
    add("--samples", type=positive, help="of each op with several operands")
    add(
        "--mpmath-samples",
        type=positive,
        default=500,
        help="of f64, and of the reference",
    )
    add(
        "--page",
        type=Path,
        default=PAGE,
        help="the page to rewrite; the plot goes beside it",
    )
    add("--save", type=Path, metavar="JSON", help="keep the measurements")
    add(
        "--load",
        type=Path,
        metavar="JSON",
        help="take them from there, and measure nothing",
    )
    options = parser.parse_args()
    if not options.load:
        has_gpu = torch.cuda.is_available()
        if options.device == "cuda" and not has_gpu:
            parser.error("--device=cuda, but PyTorch finds no GPU")
        options.device = options.device or ("cuda" if has_gpu else "cpu")
        options.stride = options.stride or F32_STRIDES[options.device]
        options.samples = options.samples or SAMPLE_SIZES[options.device]
    return options


def show_progress(
    batches: Iterable[inputs.Batch], total: int, label: str
) -> Iterator[inputs.Batch]:
    done = 0
    for batch in batches:
        if sys.stderr.isatty():
            print(f"{label}: {done / total:.0%}", end="\r", file=sys.stderr)
        yield batch
        done += len(batch[0])


def measure_row(op: Op, element: str, options: argparse.Namespace) -> list[Record]:
    is_sweep = len(op.operands) == 1 and element != "f64"
    batches: Iterable[inputs.Batch]
    if is_sweep:
        stride = options.stride if element == "f32" else 1
        total = (1 << 8 * TYPES[element].itemsize) // stride
        description = "all" if stride == 1 else f"1 in {stride:,}"
        batches = inputs.sweep(
            element, stride, BATCH_SIZES[options.device], options.device
        )
    else:
        total = options.mpmath_samples if element == "f64" else options.samples
        description = f"{total:,}"
        batches = [inputs.Sampler(element, total, options.device).draw(op)]
    batches = show_progress(batches, total, f"{element} {op.name}")
    return measure(op, element, batches, description, is_sweep=is_sweep)


def print_record(record: Record) -> None:
    kind = "gradient" if record.is_gradient else "value"
    print(
        f"{'MISS' if record.is_miss else 'ok  '} {record.element} {record.op} {kind}:",
        f"{record.counted.error:.4g} of {record.bound:g}; {record.counted.where}",
    )
    if record.raw.error > record.counted.error:
        print(f"     raw: {record.raw.error:.4g}; {record.raw.where}")
    if record.num_lost:
        print(f"     {record.num_lost} wrong inf or NaN; {record.first_lost}")


def measure_all(options: argparse.Namespace) -> Run:
    start = time.monotonic()
    print("Checking the reference against mpmath", file=sys.stderr)
    for op in OPS:
        record = check_reference(op, options.mpmath_samples, options.device)
        if record.is_miss:
            print_record(record)
            sys.exit(f"the reference of {op.name} disagrees with mpmath")

    rows = [(op, element) for element in TYPES for op in OPS]
    records = []
    for i, (op, element) in enumerate(rows):
        seconds = time.monotonic() - start
        print(
            f"[{i + 1}/{len(rows)}, {seconds:.0f} s] {element} {op.name}",
            file=sys.stderr,
        )
        records += measure_row(op, element, options)
    is_gpu = options.device == "cuda"
    device = f"an {torch.cuda.get_device_name()}" if is_gpu else "a CPU"
    return Run(device, torch.__version__.partition("+")[0], records)


def main() -> None:
    options = parse_options()
    try:
        # A page that cannot take the table is found before the long part.
        report.split_page(options.page)
        run = Run.load(options.load) if options.load else measure_all(options)
        if options.save:
            run.save(options.save)
        report.write_page(run, options.page)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")

    own = [record for record in run.records if record.implementation == "act"]
    for record in own:
        print_record(record)
    print(f"\n{report.format_table(run)}")
    if num_misses := sum(record.is_miss for record in own):
        sys.exit(f"{num_misses} of {len(own)} results miss their bounds")
    print(f"All {len(own)} results are within their bounds.")


if __name__ == "__main__":
    main()
