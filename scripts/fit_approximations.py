#!/usr/bin/env python3
"""Fits the polynomials behind the scalar functions and prints them as C++.

    scripts/fit_approximations.py > lib/Codegen/Math/Coefficients.h

All arithmetic is mpmath's, so the output is the same on every machine.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import mpmath as mp

mp.mp.dps = 50

Function = Callable[[mp.mpf], mp.mpf]

GRID_POINTS = 400
EXCHANGE_ROUNDS = 8

# t = m / (a + m) maps the normal tail onto (0, 1]. This m needs the fewest terms.
TAIL_MAP_SHIFT = 3.5
# With this k the tail's polynomial stays small and flat, so that neither its own
# rounding nor that of t counts for much.
TAIL_SHIFT = 1.125
# Beyond these the tail is zero even before its scale is applied.
TAIL_END = {"F32": 19, "F64": 54}
# f16 results vanish beyond the first, and bf16 results beyond the second, even
# with a cotangent and a gate's other operand that together reach 2^30.
F16_TAIL_END = 8.5
BF16_TAIL_END = 15
# Up to this angle, three floats hold enough of pi / 2. The quadrant that an f32
# product chooses is then so far off that this much of the angle may be left.
LARGEST_PLAIN_ANGLE = 2**20
LARGEST_REST = mp.pi / 4 + LARGEST_PLAIN_ANGLE * mp.mpf(2) ** -24


@dataclass(frozen=True)
class Table:
    """A polynomial that minimises the largest weighted error on an interval."""

    name: str
    comment: str
    function: Function
    interval: tuple[mp.mpf, mp.mpf]
    degree: int
    weight: Function


def evaluate(coefficients: Sequence[mp.mpf], x: mp.mpf) -> mp.mpf:
    return mp.polyval(list(reversed(coefficients)), x)


def fit(table: Table) -> tuple[list[mp.mpf], mp.mpf]:
    """Runs the Remez exchange on a grid. Returns coefficients and their error."""
    low, high = table.interval
    grid = [
        low + (high - low) * (1 - mp.cospi((i + 0.5) / GRID_POINTS)) / 2
        for i in range(GRID_POINTS)
    ]
    values = [table.function(x) for x in grid]
    weights = [table.weight(x) for x in grid]
    size = table.degree + 2
    nodes = [(2 * i + 1) * GRID_POINTS // (2 * size) for i in range(size)]

    for _ in range(EXCHANGE_ROUNDS):
        rows = [
            [grid[node] ** power for power in range(size - 1)]
            + [(-1) ** i / weights[node]]
            for i, node in enumerate(nodes)
        ]
        solution = mp.lu_solve(mp.matrix(rows), [values[node] for node in nodes])
        coefficients = list(solution)[:-1]
        errors = [
            (evaluate(coefficients, x) - value) * weight
            for x, value, weight in zip(grid, values, weights, strict=True)
        ]
        nodes = find_extrema(errors, size)
    return coefficients, max(abs(error) for error in errors)


def find_extrema(errors: Sequence[mp.mpf], count: int) -> list[int]:
    """Returns the positions of `count` extrema of alternating sign."""
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    extrema = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(extrema) > count:
        extrema.pop(0 if abs(errors[extrema[0]]) < abs(errors[extrema[-1]]) else -1)
    return extrema


def tail(a: mp.mpf) -> mp.mpf:
    return mp.ncdf(-a)


def slope(a: mp.mpf) -> mp.mpf:
    """The derivative of x * Phi(x) at x = -a."""
    return tail(a) - a * mp.npdf(a)


SLOPE_ROOT = mp.findroot(slope, 0.75)


def exp_table(name: str, degree: int) -> Table:
    radius = mp.ln2 / 2 * mp.mpf("1.001")
    return Table(
        name,
        "q in exp(r) = 1 + r + r^2 / 2 + r^3 * q(r), for |r| <= ln(2) / 2.",
        lambda r: (mp.exp(r) - 1 - r - r * r / 2) / r**3,
        (-radius, radius),
        degree,
        lambda r: radius**3 / mp.exp(r),
    )


def exp2_table(degree: int) -> Table:
    return Table(
        "kExp2Estimate",
        "q in exp2(f) = 1 + f * q(f), for |f| <= 1 / 2.",
        lambda f: (2**f - 1) / f,
        (mp.mpf(-0.5), mp.mpf(0.5)),
        degree,
        lambda f: 2 ** (-1 - f),
    )


def tail_table(suffix: str, degree: int) -> Table:
    def function(u: mp.mpf) -> mp.mpf:
        a = TAIL_MAP_SHIFT / (u + 0.5) - TAIL_MAP_SHIFT
        return tail(a) * mp.exp(a * a / 2) * (a + TAIL_SHIFT) - 0.5

    end = mp.mpf(TAIL_END[suffix])
    return Table(
        f"kTail{suffix}",
        "p in Phi(-a) = exp(-a^2 / 2) * (1 / 2 + p(m / (a + m) - 1 / 2)) / (a + k).",
        function,
        (TAIL_MAP_SHIFT / (end + TAIL_MAP_SHIFT) - 0.5, mp.mpf(0.5)),
        degree,
        lambda u: 1 / (function(u) + 0.5),
    )


def coarse_table(name: str, formula: str, function: Function, degree: int) -> Table:
    # An error e in the exponent is a relative error of 2 ln(2) e. Where only
    # bf16 has results, which is three bits shorter, it counts an eighth.
    return Table(
        name,
        f"p in {formula}.",
        lambda a: mp.log(function(a), 2) / 2,
        (mp.mpf(0), mp.mpf(BF16_TAIL_END)),
        degree,
        lambda a: 2 * mp.ln2 / (1 if a <= F16_TAIL_END else 8),
    )


def odd_table(name: str, f: Function, end: mp.mpf, degree: int) -> Table:
    return Table(
        f"k{name.capitalize()}F32",
        f"q in {name}(r) = r + r^3 * q(r^2), for |r| <= {float(end):.2f}.",
        lambda s: (f(mp.sqrt(s)) / mp.sqrt(s) - 1) / s,
        (mp.mpf(0), end**2),
        degree,
        lambda s: s * mp.sqrt(s) / f(mp.sqrt(s)),
    )


def cos_table(degree: int) -> Table:
    return Table(
        "kCosF32",
        f"q in cos(r) = 1 + r^2 * q(r^2), for |r| <= {float(LARGEST_REST):.2f}.",
        lambda s: (mp.cos(mp.sqrt(s)) - 1) / s,
        (mp.mpf(0), LARGEST_REST**2),
        degree,
        lambda s: s / mp.cos(mp.sqrt(s)),
    )


def print_angle_constants() -> None:
    print("/// The largest angle that kHalfPiParts can reduce.")
    print(f"inline constexpr double kLargestPlainAngle = {LARGEST_PLAIN_ANGLE};")
    print("\n/// pi / 2 as a sum of f32 numbers.")
    print("inline constexpr double kHalfPiParts[] = {")
    rest = mp.pi / 2
    for _ in range(3):
        with mp.workprec(24):
            part = +rest
        print(f"    {float(part)!r},")
        rest -= part
    print("};\n\n/// The binary digits of 2 / pi, from that of weight 2^23 down.")
    print("inline constexpr uint64_t kTwoOverPiWords[] = {")
    with mp.workprec(300):
        digits = int(mp.ldexp(2 / mp.pi, 4 * 64 - 24))
    for word in reversed(range(4)):
        print(f"    {digits >> 64 * word & 2**64 - 1:#018x},")
    print("};")


TABLES = [
    exp_table("kExpF32", 3),
    exp_table("kTwofoldExpF32", 4),
    exp_table("kExpF64", 8),
    exp2_table(5),
    tail_table("F32", 9),
    tail_table("F64", 20),
    coarse_table("kCoarseTail", "Phi(-a) = exp2(p(a))^2", tail, 9),
    coarse_table(
        "kCoarseSlope",
        "Phi(-a) - a * phi(a) = (root - a) * exp2(p(a))^2",
        lambda a: slope(a) / (SLOPE_ROOT - a),
        9,
    ),
    odd_table("sin", mp.sin, LARGEST_REST, 2),
    cos_table(3),
    odd_table("atan", mp.atan, mp.mpf(1), 7),
]

PROLOGUE = """\
//===- Coefficients.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Polynomials, from the constant term up, with the relative error that each
// leaves. Generated by scripts/fit_approximations.py; do not edit.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_COEFFICIENTS_H
#define ACT_LIB_CODEGEN_MATH_COEFFICIENTS_H

#include <cstdint>

namespace mlir::act {
"""

EPILOGUE = """\
} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_COEFFICIENTS_H"""


def main() -> None:
    print(PROLOGUE)
    print("/// m and k below.")
    print(f"inline constexpr double kTailMapShift = {TAIL_MAP_SHIFT};")
    print(f"inline constexpr double kTailShift = {TAIL_SHIFT};")
    print("\n/// The a at which Phi(-a) = a * phi(a).")
    print(f"inline constexpr double kSlopeRoot = {float(SLOPE_ROOT)!r};\n")
    print("// clang-format off\n")
    print_angle_constants()
    for table in TABLES:
        coefficients, error = fit(table)
        print(f"\n/// {table.comment}\n/// Error: {float(error):.1e}.")
        print(f"inline constexpr double {table.name}[] = {{")
        for coefficient in coefficients:
            print(f"    {float(coefficient)!r},")
        print("};")
    print("\n// clang-format on\n")
    print(EPILOGUE)


if __name__ == "__main__":
    main()
