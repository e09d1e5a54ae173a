"""Holds the manual's Mish to its reference: check_mish.py BUILD_OF_THE_EXAMPLE."""

import ctypes
import os
import subprocess
import sys

import numpy as np

SOURCE = """
func.func @f(%x: tensor<?xT>) -> tensor<?xT> {
  %y = act.mish %x : tensor<?xT>
  return %y : tensor<?xT>
}
"""
# The bits after the point, the least normal exponent, and the bounds in ULP of a
# value and of a gradient.
TYPES = {"bf16": (7, -126, 1, 1), "f16": (10, -14, 1, 1), "f32": (23, -126, 4, 8)}


def list_inputs(name: str) -> np.ndarray:
    bits = np.arange(1 << 16, dtype=np.uint32)
    if name == "f16":
        return bits.astype(np.uint16).view(np.float16)
    every_bf16 = (bits << 16).view(np.float32)
    if name == "bf16":
        return every_bf16
    return np.append(every_bf16, np.linspace(-112, 20, 1 << 17, dtype=np.float32))


def get_ulp(value: np.ndarray, name: str) -> np.ndarray:
    bits, least, *_ = TYPES[name]
    return 2 ** (np.maximum(np.floor(np.log2(np.abs(value))), least) - bits)


def check(name: str) -> None:
    x = list_inputs(name).astype(np.float64)
    np.save("x.npy", x)
    np.save("ones.npy", np.ones_like(x))
    exact = np.empty((x.size, 3))
    ctypes.CDLL("./libreference.so").evaluate(
        ctypes.c_size_t(x.size), x.ctypes, exact.ctypes
    )
    value, slope, largest_term = exact.T
    *_, value_ulps, slope_ulps = TYPES[name]
    slope_bound = np.maximum(
        slope_ulps * get_ulp(slope, name), 8 * get_ulp(largest_term, "f32")
    )
    cases = (
        ("f", ["x.npy"], value, value_ulps * get_ulp(value, name)),
        ("f_vjp", ["ones.npy", "x.npy"], slope, slope_bound),
    )

    lower = ["./mish-opt", "--act-generate-vjp", "--convert-act-to-linalg"]
    module = subprocess.check_output(lower, input=SOURCE.replace("T", name).encode())
    for device in ("cpu", "emulated"):
        for entry, inputs, wanted, bound in cases:
            flags = [f"--device={device}", f"--entry={entry}", "--output=y.npy"]
            flags += [f"--input={each}" for each in inputs]
            subprocess.run(["act-run", "-", *flags], input=module, check=True)
            y = np.load("y.npy")
            is_right = np.where(
                np.isfinite(wanted),
                np.abs(y - wanted) <= bound,
                (y == wanted) | (np.isnan(y) & np.isnan(wanted)),
            )
            assert is_right.all(), f"{entry} in {name} on {device} at {x[~is_right]}"


os.chdir(sys.argv[1])
np.seterr(all="ignore")
for each in TYPES:
    check(each)
