"""Writes the files by which later versions are held to this release.

    python scripts/freeze_release.py MODULE FOLDER

MODULE uses every op; start from the last release's ops.mlir. FOLDER must be new, and
gets its text, bytecode and artifact, and the inputs and results of each function.
test/Artifact/Inputs/run_release.py says what the functions' names stand for.
The release's tools must be on the path. freeze_export.py adds an exported program.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
# The dynamic extents of a float tensor, counted from the last.
EXTENTS = (2, 3, 96)
COUNTS = (3, 1)
NUMBER = 0.75


def run_opt(module: Path, *flags: str) -> bytes:
    return subprocess.check_output(["act-opt", module, "--strip-debuginfo", *flags])


def check_every_op(module: Path) -> None:
    manual = (ROOT / "docs" / "ops.md").read_text()
    generic = run_opt(module, "--mlir-print-op-generic").decode()
    ops = re.findall(r"^### `(act\.[\w.]+)`", manual, re.MULTILINE)
    if missing := [op for op in ops if f'"{op}"(' not in generic]:
        sys.exit(f"{module} lacks {', '.join(missing)}")


def draw(type: str, generator: np.random.Generator) -> NDArray[Any]:
    if not type.startswith("tensor<"):
        return np.array(NUMBER)
    *extents, element = type.removeprefix("tensor<").removesuffix(">").split("x")
    if element == "i32":
        return np.array(COUNTS, np.int32)
    pairs = zip(extents, EXTENTS[-len(extents) :], strict=True)
    shape = [default if extent == "?" else int(extent) for extent, default in pairs]
    return (2 * generator.standard_normal(shape)).astype(np.float16)


def record(text: Path, scratch: Path) -> dict[str, Any]:
    """Returns the arguments and results of each function, by `name/x0` and so on."""
    generator, arrays = np.random.default_rng(0), {}
    signatures = re.findall(r"func\.func @(\w+)\((.*)\) -> (.*) {", text.read_text())
    for name, arguments, results in signatures:
        command = ["act-run", str(text), "--device=cpu", f"--entry={name}"]
        for place, type in enumerate(re.findall(r": ([^,]+)", arguments)):
            array = arrays[f"{name}/x{place}"] = draw(type, generator)
            np.save(scratch / f"x{place}", array)
            command.append(
                f"--input=x{place}.npy" if array.ndim else f"--input={array}"
            )
        elements = re.findall(r"([^x<]+)>", results)
        outputs = [f"y{place}" for place in range(len(elements))]
        command += [f"--output={output}.npy" for output in outputs]
        subprocess.check_call(command, cwd=scratch)
        for output in outputs:
            arrays[f"{name}/{output}"] = np.load(scratch / f"{output}.npy")
        arrays[f"{name}/elements"] = np.array(elements)
    return arrays


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    module, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    check_every_op(module)
    folder.mkdir()
    (folder / "ops.mlir").write_bytes(run_opt(module))
    (folder / "ops.mlirbc").write_bytes(run_opt(module, "--emit-bytecode"))
    subprocess.check_call(["act-compile", "ops.mlir", "-o", "ops.act"], cwd=folder)
    with tempfile.TemporaryDirectory() as scratch:
        arrays = record(folder / "ops.mlir", Path(scratch))
    np.savez_compressed(folder / "ops.npz", **arrays)


if __name__ == "__main__":
    main()
