"""Negates arrays with act-run, saved in each way NumPy can, and compares."""

import io
import subprocess
from pathlib import Path

import numpy as np


def negate_file(data: bytes, rank: int, element: str) -> np.ndarray:
    tensor = f"tensor<{'?x' * rank}{element}>"
    source = f"""func.func @f(%x: {tensor}) -> {tensor} {{
      %y = arith.negf %x : {tensor}
      return %y : {tensor}
    }}"""
    Path("in put.npy").write_bytes(data)
    command = ["act-run", "-", "--device=cpu", "--input", "in put.npy", "-o", "y.npy"]
    subprocess.run(command, input=source.encode(), check=True)
    return np.load("y.npy")


def save(array: np.ndarray, version: tuple[int, int] = (1, 0)) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def negate(array: np.ndarray, element: str) -> np.ndarray:
    return negate_file(save(array), array.ndim, element)


def expect(actual: np.ndarray, expected: np.ndarray) -> None:
    np.testing.assert_array_equal(actual, expected, strict=True)


wide = np.random.default_rng(0).standard_normal((2, 3, 5))
x = wide.astype(np.float32)

for version in [(1, 0), (2, 0), (3, 0)]:
    expect(negate_file(save(x, version), 3, "f32"), -x)

# Each float type, in each byte order, to each type that NumPy can round to.
for stored in ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "<g", ">g"]:
    for element, dtype in [("f16", "f2"), ("f32", "f4"), ("f64", "f8")]:
        array = wide.astype(stored)
        expect(negate(array, element), -array.astype(dtype))

expect(negate(np.asfortranarray(x), "f32"), -x)
expect(negate(np.asfortranarray(wide), "f16"), -wide.astype(np.float16))

for shape in [(), (0,), (0, 8), (4, 0), (1,)]:
    expect(negate(np.full(shape, 2.0, "f4"), "f32"), np.full(shape, -2.0, "f4"))

# ml_dtypes' bfloat16 is saved as '<V2', and bf16 results come back as float32.
upper_halves = (x.view(np.uint32) >> 16).astype("<u2")
truncated = (upper_halves.astype(np.uint32) << 16).view(np.float32)
raw = save(upper_halves).replace(b"'<u2'", b"'<V2'")
expect(negate_file(raw, 3, "bf16"), -truncated)
expect(negate_file(raw, 3, "f32"), -truncated)

swapped = save(upper_halves.astype(">u2")).replace(b"'>u2'", b"'>V2'")
expect(negate_file(swapped, 3, "bf16"), -truncated)

# Its float8_e5m2 is saved as '<f1', and is the upper half of a float16.
upper_bytes = (x.astype(np.float16).view(np.uint16) >> 8).astype(np.uint8)
raw = save(upper_bytes).replace(b"'|u1'", b"'<f1'")
expect(negate_file(raw, 3, "f16"), -(upper_bytes.astype("u2") << 8).view(np.float16))

# Just above a tie. By way of float32 it would become the tie, and round down.
expect(negate(np.array([1 + 2**-8 + 2**-40]), "bf16"), np.float32([-1 - 2**-7]))
expect(negate(np.array([1 + 2**-11 + 2**-40]), "f16"), np.float16([-1 - 2**-10]))
# The same for a long double, by way of float64.
above, below = (np.longdouble(1 + 2**-24) + sign * 2.0**-60 for sign in (1, -1))
expect(negate(np.array([above, below]), "f32"), np.float32([-1 - 2**-23, -1]))
expect(negate(np.array([above, below]), "f64"), np.full(2, -1 - 2**-24))

special = np.array([np.inf, -np.inf, np.nan, 1e300, 2.0**-149])
expect(negate(special, "f32"), -np.float32([*special[:3], np.inf, special[4]]))

# Other writers quote, order and space the header in their own ways.
header = b'{"shape":(2L,),"fortran_order":False,"descr":"<f4"}\n'
foreign = b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header
expect(negate_file(foreign + x.tobytes()[:8], 1, "f32"), -x[0, 0, :2])

# A pipe's size is unknown, and this is more than is read for the header.
long = np.random.default_rng(1).standard_normal((600, 1000), np.float32)
module = Path(__file__).with_name("negate.mlir")
command = ["act-run", module, "--device=cpu", "--input", "-", "-o", "-"]
expect(np.load(io.BytesIO(subprocess.check_output(command, input=save(long)))), -long)
