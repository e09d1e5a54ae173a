"""Runs act and PyTorch on batches of inputs, and keeps the worst of each."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from . import exact
from .contract import Errors, Expectation, get_bound, get_ulp
from .inputs import MODERATE_OCTAVES, Batch, Sampler
from .ops import Op
from .records import NUM_BINS, X_RANGE, Record, Worst
from .reference import Exact

# A result of the reference may be this many f32 ULP from mpmath's.
REFERENCE_BOUND = 1e-3
# Consecutive inputs are put into a bin together, in at most this many runs.
RUNS_PER_BATCH = 1 << 16


def evaluate_with_mpmath(op: Op, arguments: Batch) -> list[Exact]:
    """The reference still gives the limits, the NaNs and the largest terms."""
    results = op.evaluate(*arguments)
    is_finite = torch.stack(arguments).isfinite().all(0)
    values = exact.evaluate(op.definition, [a[is_finite] for a in arguments])
    return [
        Exact(result.value.masked_scatter(is_finite, value), result.largest_term)
        for result, value in zip(results, values, strict=True)
    ]


def get_slack(op: Op, element: str, arguments: Batch) -> list[Tensor]:
    """Returns what each result of an op with several operands is also allowed."""
    cotangent, x, *others = arguments
    factors = torch.stack([cotangent, *others]).abs().add(1).nan_to_num(1, 1).prod(0)
    smallest = get_ulp(torch.zeros_like(x), "f64" if element == "f64" else "f32")
    underflow = torch.where(x.abs() < 2.0**-MODERATE_OCTAVES, smallest * factors, 0)
    results = op.evaluate(*arguments)
    slack = [underflow.clone() for _ in results]
    for i in range(1, len(arguments)) if element == "f32" else ():
        moved = arguments.copy()
        moved[i] = moved[i] + get_ulp(moved[i], element)
        for most, old, new in zip(slack, results, op.evaluate(*moved), strict=True):
            torch.fmax(most, (new.value - old.value).abs(), out=most)
    return slack


def describe(arguments: Batch, result: Tensor, expected: Tensor, index: int) -> str:
    cotangent, *operands = (f"{a[index].item():.9g}" for a in arguments)
    return (
        f"({', '.join(operands)}) with cotangent {cotangent}"
        f" gives {result[index].item():.9g} for {expected[index].item():.9g}"
    )


def add_errors(
    record: Record, errors: Errors, arguments: Batch, result: Tensor, expected: Tensor
) -> None:
    def keep_worse(worst: Worst, errors: Tensor) -> Worst:
        error, index = errors.max(0)
        if error <= worst.error:
            return worst
        return Worst(float(error), describe(arguments, result, expected, int(index)))

    record.raw = keep_worse(record.raw, errors.raw)
    record.counted = keep_worse(record.counted, errors.counted)
    if num_lost := int(errors.is_lost.count_nonzero()):
        index = int(errors.is_lost.byte().argmax())
        record.num_lost += num_lost
        record.first_lost = record.first_lost or describe(
            arguments, result, expected, index
        )


def add_profile(record: Record, errors: Tensor, x: Tensor) -> None:
    """`x` must be in the order of its bits."""
    length = math.gcd(len(x), 1 << (len(x) // RUNS_PER_BATCH).bit_length() >> 1 or 1)
    low, high = map(math.asinh, X_RANGE)
    bins = ((x[::length].asinh() - low) * (NUM_BINS / (high - low))).floor()
    is_shown = (bins >= 0) & (bins < NUM_BINS)
    profile = errors.new_tensor(record.profile or [0] * NUM_BINS)
    largest = errors.view(-1, length).amax(1)
    profile.scatter_reduce_(0, bins[is_shown].long(), largest[is_shown], "amax")
    record.profile = profile.tolist()


def measure(
    op: Op, element: str, batches: Iterable[Batch], inputs: str, *, is_sweep: bool
) -> list[Record]:
    implementations = {"act": op.compile(element), "PyTorch": op.run_eagerly}
    bounds = [get_bound(op.name, element, is_gradient=g) for g in (False, True)]
    records = {
        (name, is_gradient): Record(
            op.name, element, name, is_gradient, inputs, bounds[is_gradient]
        )
        for name in implementations
        for is_gradient in (False, True)
    }
    for batch in batches:
        wide = [argument.double() for argument in batch]
        exacts = (
            evaluate_with_mpmath(op, wide) if element == "f64" else op.evaluate(*wide)
        )
        slack: Sequence[Tensor | None] = [None] * len(exacts)
        if len(op.operands) > 1:
            slack = get_slack(op, element, wide)
        results = {name: run(*batch) for name, run in implementations.items()}
        for i, expected in enumerate(exacts):
            expectation = Expectation(expected, element, bounds[i > 0], slack[i])
            for name in implementations:
                record, result = records[name, i > 0], results[name][i]
                errors = expectation.judge(result)
                add_errors(record, errors, wide, result, expected.value)
                if is_sweep:
                    add_profile(record, errors.counted, wide[1])
    return list(records.values())


def check_reference(op: Op, size: int, device: str) -> Record:
    """Measures the reference itself against mpmath, on f32 inputs."""
    record = Record(op.name, "f32", "the reference", False, "", REFERENCE_BOUND)
    wide = [a.double() for a in Sampler("f32", size, device).draw(op)]
    for result, expected in zip(
        op.evaluate(*wide), evaluate_with_mpmath(op, wide), strict=True
    ):
        # Results beyond f32 are compared as what they round to.
        value = torch.where(
            result.value.float().isinf(), result.value * math.inf, result.value
        )
        errors = Expectation(expected, "f32", 8).judge(value)
        add_errors(record, errors, wide, value, expected.value)
    return record
