"""Runs the expanded math functions with act-run, and compares them with mpmath.

Usage: check_accuracy.py f32|f64 FOLDER

The bounds are those of the activations: 4 ULP in f32, and a relative error of
1e-12 in f64. Infinities, NaNs and the signs of zeros must be the C library's.
"""

import ctypes
import math
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import mpmath
import numpy as np

mpmath.mp.prec = 100

EXPONENTS = (-3, 0, 2, 5)
# As constants, these become roots, products and quotients.
REAL_EXPONENTS = (-1.0, -0.5, 0.0, 0.5, 0.75, 1.0, 2.0, 3.0)

# NumPy's power takes a square root for 0.5, which is wrong at -0 and -inf.
c_pow = ctypes.CDLL("libm.so.6").pow
c_pow.argtypes = [ctypes.c_double, ctypes.c_double]
c_pow.restype = ctypes.c_double

# The exact value of each op, and the C library's for the special cases.
FUNCTIONS = {
    "exp": (mpmath.exp, np.exp),
    "exp2": (lambda x: 2**x, np.exp2),
    "expm1": (mpmath.expm1, np.expm1),
    "log": (mpmath.log, np.log),
    "log1p": (mpmath.log1p, np.log1p),
    "log2": (lambda x: mpmath.log(x, 2), np.log2),
    "log10": (mpmath.log10, np.log10),
    "tanh": (mpmath.tanh, np.tanh),
    "erf": (mpmath.erf, math.erf),
    "erfc": (lambda x: mpmath.erfc(max(x, -100)), math.erfc),
    "rsqrt": (lambda x: 1 / mpmath.sqrt(x), lambda x: 1 / np.sqrt(x)),
}


def make_inputs(dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """Pairs every special value with every other, then samples all magnitudes."""
    info = np.finfo(dtype)
    positive = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 3, info.max, np.inf]
    special = np.array([*positive, *(-float(v) for v in positive), np.nan])
    random = np.random.default_rng(0)
    smallest, largest = math.log(info.smallest_subnormal), math.log(info.max)
    x = np.concatenate(
        [
            random.normal(0, 1, 200),
            random.uniform(-30, 30, 200),
            random.uniform(smallest, largest, 100),
            np.exp(random.uniform(smallest, largest, 200)),
            -np.exp(random.uniform(smallest, largest, 50)),
            1 + random.normal(0, 1e-4, 50),
        ]
    )
    y = random.uniform(-8, 8, x.size)
    y[::3] = np.round(y[::3])
    return (
        np.concatenate([np.repeat(special, special.size), x]).astype(dtype),
        np.concatenate([np.tile(special, special.size), y]).astype(dtype),
    )


def run(ops: list[str], element: str, size: int, folder: Path) -> list[np.ndarray]:
    """Returns the result of each op, given the files of x and y in `folder`."""
    types = ", ".join(["!t"] * len(ops))
    lines = [
        f"!t = tensor<?x{element}>",
        f"!s = tensor<{size}x{element}>",
        "!n = tensor<?xi32>",
        f"func.func @f(%x: !t, %y: !t) -> ({types}) {{",
        "%static = tensor.cast %x : !t to !s",
        "%c0 = arith.constant 0 : index",
        "%size = tensor.dim %x, %c0 : !t",
    ]
    for n in EXPONENTS:
        lines.append(f"%scalar{n} = arith.constant {n} : i32")
        lines.append(f"%n{n} = tensor.splat %scalar{n}[%size] : !n")
    lines += [f"%p{p} = arith.constant dense<{p}> : !s" for p in REAL_EXPONENTS]
    for i, op in enumerate(ops):
        if op.endswith("!s"):
            lines.append(f"%s{i} = math.{op}")
            lines.append(f"%{i} = tensor.cast %s{i} : !s to !t")
        else:
            lines.append(f"%{i} = math.{op}")
    lines.append(f"return {', '.join(f'%{i}' for i in range(len(ops)))} : {types}}}")
    (folder / "f.mlir").write_text("\n".join(lines))
    command = ["act-run", "f.mlir", "--device=cpu", "--input=x.npy", "--input=y.npy"]
    outputs = [f"{i}.npy" for i in range(len(ops))]
    subprocess.run(command + [f"--output={o}" for o in outputs], cwd=folder, check=True)
    return [np.load(folder / output) for output in outputs]


def measure(
    got: np.floating, exact: Callable, library: Callable, operands: list[float]
) -> float:
    """Returns the error of `got` as a fraction of the bound."""
    dtype = type(got)
    wide = library(*map(np.float64, operands))
    rounded = dtype(wide)
    if np.isnan(rounded):
        return 0 if np.isnan(got) else math.inf
    if np.isinf(rounded) or wide == 0 or not all(map(math.isfinite, operands)):
        is_same = got == rounded and np.signbit(got) == np.signbit(rounded)
        return 0 if is_same else math.inf
    if not np.isfinite(got):
        return math.inf
    ulp = float(np.spacing(min(abs(rounded), np.finfo(dtype).max * dtype(0.75))))
    bound = 4 * ulp if dtype is np.float32 else max(1e-12 * abs(wide), 4 * ulp)
    return float(abs(float(got) - exact(*map(mpmath.mpf, operands))) / bound)


def main() -> None:
    element, folder = sys.argv[1], Path(sys.argv[2])
    x, y = make_inputs({"f32": np.float32, "f64": np.float64}[element])
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", y)

    power = (mpmath.power, c_pow)
    cases = {f"{name} %x : !t": (pair, [x]) for name, pair in FUNCTIONS.items()}
    cases["powf %x, %y : !t"] = (power, [x, y])
    for n in EXPONENTS:
        cases[f"fpowi %x, %n{n} : !t, !n"] = (power, [x, np.full_like(x, n)])
    for p in REAL_EXPONENTS:
        cases[f"powf %static, %p{p} : !s"] = (power, [x, np.full_like(x, p)])

    failed = False
    results = run(list(cases), element, x.size, folder)
    for (op, (pair, arrays)), result in zip(cases.items(), results, strict=True):
        points = np.stack(arrays, axis=1).tolist()
        errors = [measure(r, *pair, p) for r, p in zip(result, points, strict=True)]
        worst = int(np.argmax(errors))
        failed |= errors[worst] > 1
        print(
            f"{op}: {errors[worst]:.3g} of the bound",
            f"at {points[worst]}, which gives {result[worst]}",
        )
    sys.exit(failed)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
