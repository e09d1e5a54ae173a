#!/usr/bin/env python3
"""Compiles a model for IREE twice: with its regions left to act, and whole."""

import argparse
import subprocess
from pathlib import Path

import iree.compiler
import models
import numpy as np
import torch

MODELS = {"gpt2": models.gpt2, "llama": models.llama, "flux": models.flux}


def act_opt(source: Path, output: Path, *flags: str) -> None:
    subprocess.run(["act-opt", source, *flags, "-o", output], check=True)


def split(folder: Path, raises: bool = True) -> None:
    """Parts model.mlir into regions.mlir, for act, and host.mlir, for IREE."""
    model, outlined = folder / "model.mlir", folder / "outlined.mlirbc"
    raising = ["--convert-linalg-to-act"] if raises else []
    act_opt(model, outlined, *raising, "--act-outline-regions", "--emit-bytecode")
    act_opt(outlined, folder / "regions.mlir", "--act-keep-regions")
    # The pipeline lowers any act op that stays, for having only constant operands.
    flags = ["--act-declare-regions=prefix=act.", "--act-to-linalg-pipeline"]
    act_opt(outlined, folder / "host.mlir", *flags)
    outlined.unlink()


def compile_with_iree(source: Path, chip: str | None) -> None:
    """Writes a .vmfb file beside `source`: for a GPU's `chip`, or for this CPU."""
    iree.compiler.compile_file(
        str(source),
        output_file=str(source.with_suffix(".vmfb")),
        input_type="none",
        target_backends=["cuda" if chip else "llvm-cpu"],
        extra_args=[
            f"--iree-cuda-target={chip}" if chip else "--iree-llvmcpu-target-cpu=host"
        ],
    )


def save_arrays(model: models.Model, folder: Path) -> None:
    with torch.no_grad():
        results = model(*model.inputs)
    np.savez(folder / "inputs.npz", *model.inputs)
    results = results if isinstance(results, tuple) else [results]
    np.savez(folder / "expected.npz", *results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("folder", type=Path, help="where to write, for compare.py")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--chip", help="a GPU's, such as sm_80; by default this CPU")
    options = parser.parse_args()

    torch.manual_seed(0)
    model = MODELS[options.model](options.tokens)
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    save_arrays(model, folder)
    (folder / "model.mlir").write_text(model.export())
    split(folder)
    for name in ("host.mlir", "model.mlir"):
        compile_with_iree(folder / name, options.chip)


if __name__ == "__main__":
    main()
