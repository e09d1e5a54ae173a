"""Files of release 0.1 still compute on a GPU. The lit tests cover the CPU."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

INPUTS = Path(__file__).parents[1] / "Artifact" / "Inputs"
ACT_RUN = "import sys, act_mlir._tools as tools; sys.exit(tools.act_run())"


@pytest.fixture(autouse=True)
def act_run(tmp_path, monkeypatch):
    """Puts the package's own act-run on the path, however it was installed."""
    command = shlex.join([sys.executable, "-c", ACT_RUN])
    (tmp_path / "act-run").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (tmp_path / "act-run").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


def test_ptx(cuda, tmp_path):
    command = [sys.executable, INPUTS / "run_frozen.py", cuda]
    subprocess.check_call(command, cwd=tmp_path)


@pytest.mark.parametrize("name", ["ops.mlir", "ops.mlirbc", "ops.act"])
def test_every_op(name, cuda, tmp_path):
    command = [sys.executable, INPUTS / "run_release.py", INPUTS / "release-0.1" / name]
    subprocess.check_call([*command, cuda], cwd=tmp_path)


def test_machine_code(cuda):
    command = ["act-run", INPUTS / "version-1-sm_90.act", f"--device={cuda}"]
    result = subprocess.run(
        [*command, "--input=2"], capture_output=True, text=True, check=False
    )
    if "needs sm_90 or later" in result.stderr:
        pytest.skip("the GPU is older than the artifact")
    assert "tensor<f32> [-2]" in result.stdout, result.stderr
