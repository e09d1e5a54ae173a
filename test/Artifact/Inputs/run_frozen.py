"""Runs each function of version-1.act, and compares its results with NumPy's.

Usage: run_frozen.py DEVICE [--unchecked]
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

ARTIFACT = Path(__file__).with_name("version-1.act")


def check(entry: str, arguments: list[object], *expected: object, rtol: float) -> None:
    command = ["act-run", ARTIFACT, f"--device={sys.argv[1]}", f"--entry={entry}"]
    for place, argument in enumerate(arguments):
        if isinstance(argument, np.ndarray):
            np.save(f"x{place}.npy", argument)
            argument = f"x{place}.npy"
        command.append(f"--input={argument}")
    outputs = [f"y{place}.npy" for place in range(len(expected))]
    subprocess.check_call(command + [f"--output={name}" for name in outputs])
    if "--unchecked" not in sys.argv:
        for name, values in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(np.load(name), values, rtol=rtol)


check("clamped", [9, -8, 7], -49 / (1 + np.exp(-7)), rtol=2.0**-21)

# Sums of small integers are exact in any order.
x = np.arange(6000.0).reshape(3000, 2) % 7
dy = x[::-1] - 2
for order in (np.ascontiguousarray, np.asfortranarray):
    check("sums", [order(dy), order(x)], [(dy * x).sum(0) * [2, 3]], rtol=0)

for width in (6, 4096, 20000, 33):
    x = np.arange(3.0 * width).reshape(3, width) % 11
    check("norm", [x], x / np.sqrt((x * x).mean(1, keepdims=True) + 3.5), rtol=1e-14)

# The types keep three and two bits of a fraction, and the last row is dead.
x, counts = np.reshape([2.25, -2000, 5.25, 1], (2, 2, 1)), np.array([2, 1])
e4m3, e5m2 = np.reshape([[1.125, -448, 2.5, 0], [1, -1024, 2.5, 0]], (2, 2, 2, 1))
check("bytes", [x, counts, 2], e4m3, e5m2, rtol=0)
