"""Runs each function of a file that a release wrote, against the results it stored.

Usage: run_release.py FILE DEVICE [--unchecked]

The first word of a function's name says how far its results may move:

    bits    Not at all.
    maps    Not at all on the CPU. A GPU has an exponential of its own.
    sums    The order of additions is no part of the format.

What may move stays within docs/numerics.md.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Of each type: the bits of a fraction, and the exponent of the least normal number.
FORMATS = {
    "f8E4M3FN": (3, -6),
    "f8E5M2": (2, -14),
    "bf16": (7, -126),
    "f16": (10, -14),
    "f32": (23, -126),
}


def get_ulp(values: Array, element: str) -> Array:
    bits, least = FORMATS[element]
    exponents = np.frexp(np.maximum(np.abs(values), 2.0**least))[1] - 1
    return 2.0 ** (exponents - bits)


def compare(name: str, actual: Array, stored: Array, element: str, device: str) -> None:
    assert (actual.dtype, actual.shape) == (stored.dtype, stored.shape), name
    kind = name.partition("_")[0]
    if kind == "bits" or (kind == "maps" and device == "cpu"):
        assert actual.tobytes() == stored.tobytes(), f"{name} has other bits"
        return
    # The largest result stands for the largest term of a sum that cancels.
    stored = stored.astype(np.float64)
    largest = np.abs(stored).max()
    if element == "f64":
        bound = 1e-12 * largest
    else:
        bound = np.maximum(get_ulp(stored, element), 8 * get_ulp(largest, "f32"))
    # Each of the two may be that far from the exact result.
    excess = np.abs(actual - stored) / (2 * bound)
    assert (excess <= 1).all(), f"{name} is off by {excess.max():.3g} times its bound"


def main() -> None:
    file, device = Path(sys.argv[1]), sys.argv[2]
    stored = np.load(file.with_suffix(".npz"))
    for function in sorted({key.partition("/")[0] for key in stored}):
        command = ["act-run", file, f"--device={device}", f"--entry={function}"]
        for place in range(sum(key.startswith(f"{function}/x") for key in stored)):
            array = stored[f"{function}/x{place}"]
            np.save(f"x{place}.npy", array)
            command += ["--input", f"x{place}.npy" if array.ndim else str(array)]
        elements = stored[f"{function}/elements"]
        command += [f"--output=y{place}.npy" for place in range(len(elements))]
        subprocess.check_call(command)
        if "--unchecked" not in sys.argv:
            for place, element in enumerate(elements):
                name = f"{function}/y{place}"
                compare(name, np.load(f"y{place}.npy"), stored[name], element, device)
        print(function, flush=True)


if __name__ == "__main__":
    main()
