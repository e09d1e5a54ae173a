"""Runs test_rows.py on the manual's L2 norm: check_l2_norm.py BUILD SOURCE.

BUILD and SOURCE are those of the example, whose mish-opt alone knows the op.
"""

import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from manual import ROOT

build, source = map(Path, sys.argv[1:])


def run_opt(module: str, flag: str) -> str:
    return subprocess.check_output([build / "mish-opt", flag], input=module, text=True)


def generate_vjp(module: str, entry: str, _wrt: list[int]) -> str:
    return run_opt(module, f"--act-generate-vjp=func={entry}")


def main() -> None:
    sys.path += [str(ROOT / "test/Python"), str(ROOT / "test/Python/regions")]
    import running

    def lower_and_run(module: str, *rest: Any) -> Any:  # noqa: ANN401
        return run(run_opt(module, "--convert-act-to-linalg"), *rest)

    run, running.run = running.run, lower_and_run
    running.act_mlir = SimpleNamespace(generate_vjp=generate_vjp)

    path = source / "test/Python/regions/test_rows.py"
    tests = SimpleNamespace(**runpy.run_path(str(path)))
    for op in set(tests.REFERENCES) - {"l2_norm"}:
        del tests.REFERENCES[op]
    for device in ("cpu", "emulated"):
        for width in (7, 128, 1000, 50257):
            for element in tests.BOUNDS:
                tests.test_values(width, element, device)
        for width in (7, 4096):
            tests.test_gradients("l2_norm", width, device)
    tests.test_second_derivatives("l2_norm")


if all(map(find_spec, ("act_mlir", "pytest", "torch"))):
    main()
else:
    print("without the Python package, pytest and PyTorch, not run")
