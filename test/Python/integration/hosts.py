"""Runs `act-opt`, and IREE as the host compiler that takes its output."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

iree_compiler = pytest.importorskip("iree.compiler")
iree_runtime = pytest.importorskip("iree.runtime")

BUILT_TOOLS = Path(__file__).parents[3] / "build" / "bin"


def act_opt(source: str, *flags: str) -> tuple[str, str]:
    """Returns the module that `act-opt` prints, and its diagnostics."""
    path = os.pathsep.join([str(BUILT_TOOLS), *os.get_exec_path()])
    tool = shutil.which("act-opt", path=path)
    if tool is None:
        pytest.skip("act-opt is neither built nor on the PATH")
    result = subprocess.run(
        [tool, *flags], input=source, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout, result.stderr


def compile_with_iree(source: str) -> Callable[..., list[np.ndarray]]:
    """Lowers `source` for the CPU. The result calls a function by its name."""
    lowered, _ = act_opt(source, "--act-to-linalg-pipeline")
    binary = iree_compiler.compile_str(
        lowered,
        target_backends=["llvm-cpu"],
        input_type="none",
        extra_args=["--iree-llvmcpu-target-cpu=host"],
    )
    module = iree_runtime.load_vm_flatbuffer(binary, driver="local-sync")

    def call(name: str, *arguments: np.ndarray) -> list[np.ndarray]:
        results = module[name](*arguments)
        results = results if isinstance(results, tuple) else [results]
        return [result.to_host() for result in results]

    return call
