"""Sources, references and child processes for the tests of `act_mlir`."""

import math
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

SOURCE = """
!t = tensor<?x?xf32>
!row = tensor<1x?xf32>

func.func @gelu(%x: !t) -> !t {
  %y = act.gelu %x : !t
  return %y : !t
}
func.func @silu(%x: !t, %alpha: f32) -> !t {
  %y = act.silu %x, %alpha : (!t, f32) -> !t
  return %y : !t
}
func.func @clamped(%gate: !t, %up: !t, %limit: f32) -> !t {
  %y = act.silu_mul_clamp %gate, %up, %limit : (!t, !t, f32) -> !t
  return %y : !t
}
func.func @modulate(%x: !t, %scale: !row) -> !t {
  %y = act.modulate %x, %scale : (!t, !row) -> !t
  return %y : !t
}
func.func @modulate_vjp(%dy: !t, %x: !t, %scale: !row) -> (!t, !row) {
  %dx, %dscale = act.modulate_vjp %dy, %x, %scale : (!t, !t, !row) -> (!t, !row)
  return %dx, %dscale : !t, !row
}
func.func @weigh(%x: tensor<3xf32>) -> tensor<3xf32> {
  %weights = arith.constant dense<[1.0, 2.0, 4.0]> : tensor<3xf32>
  %y = arith.mulf %x, %weights : tensor<3xf32>
  return %y : tensor<3xf32>
}
"""


def import_torch():
    """Returns PyTorch, or skips. Without it, the name finds a folder of tests."""
    import pytest

    pytest.importorskip("torch.nn", reason="needs PyTorch")
    return sys.modules["torch"]


def build_library(name, path, *flags):
    """Compiles a stand-in of the C API's tests to a shared library, or skips."""
    import pytest

    if not shutil.which("cc"):
        pytest.skip(f"{name} needs a C compiler")
    source = Path(__file__).parents[1] / "CAPI" / "Inputs" / name
    subprocess.check_call(["cc", "-shared", "-fPIC", *flags, source, "-o", path])
    return path


def sample(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def gelu(x):
    x = np.asarray(x, np.float64)
    return x * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2


def silu(x, alpha=1.0):
    x = np.asarray(x, np.float64)
    return x / (1 + np.exp(-alpha * x))


def assert_close(actual, expected):
    """Allows eight units in the last place of an f32."""
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=2.0**-20)


def start(code, stdin=subprocess.DEVNULL, **environment):
    """Starts Python on `code`, with NumPy, `act_mlir` and this module imported."""
    prelude = "import os, sys, act_mlir, numpy as np\nfrom support import *\n"
    path = [str(Path(__file__).parent), *filter(None, [os.getenv("PYTHONPATH")])]
    environment["PYTHONPATH"] = os.pathsep.join(path)
    return subprocess.Popen(
        [sys.executable, "-c", prelude + textwrap.dedent(code)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """Returns the output of a process, which must succeed."""
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run(code, **environment):
    return finish(start(code, **environment))
