"""Runs a program and its gradient with act-run, which has all three devices."""

import subprocess
import sys
import tempfile
from pathlib import Path
from shutil import which
from typing import NamedTuple

import numpy as np
from programs import DTYPES, torch

import act_mlir

ACT_RUN = which("act-run") or str(Path(sys.executable).with_name("act-run"))


class Run(NamedTuple):
    results: list
    launches: list
    remarks: str

    @property
    def main_launches(self):
        return [each for each in self.launches if "adds the partial sums" not in each]


def run_in_iree(source, entry, inputs):
    """The program's floats must be f32. Skips where there is no IREE."""
    from integration.hosts import compile_with_iree

    arrays = [
        (each.float() if each.is_floating_point() else each).detach().numpy()
        for each in inputs
    ]
    return Run([*map(torch.tensor, compile_with_iree(source)(entry, *arrays))], [], "")


def run(source, entry, inputs, num_results, device, options=""):
    if device == "iree":
        return run_in_iree(source, entry, inputs)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "f.mlir").write_text(source)
        command = [ACT_RUN, folder / "f.mlir", "--entry", entry, f"--device={device}"]
        for i, tensor in enumerate(inputs):
            np.save(folder / f"{i}.npy", tensor.detach().numpy())
            command += ["--input", folder / f"{i}.npy"]
        outputs = [folder / f"out{i}.npy" for i in range(num_results)]
        command += [f"--output={path}" for path in outputs]
        command += ["--remarks", f"--options={options}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{done.stderr[-3000:]}\n{source}")
        lines = done.stderr.splitlines()
        return Run(
            [torch.from_numpy(np.load(path)) for path in outputs],
            [line for line in lines if "remark: launch" in line],
            done.stderr,
        )


def forward(program, results, device, options=""):
    """Returns the run, and what it should give."""
    inputs = [each.data for each in program.arguments]
    done = run(program.source(results), "f", inputs, len(results), device, options)
    return done, [each.data.detach() for each in results]


def backward(program, results, device, options="", wrt=None, order=1):
    """The same for the gradients of the float arguments, or their gradients."""
    source, entry = program.source(results), "f"
    inputs = [each.data for each in program.arguments]
    elements = [each.element for each in program.arguments]
    outputs = [(each.data, each.element) for each in results]
    for _ in range(order):
        wrt = wrt or [i for i, each in enumerate(inputs) if each.is_floating_point()]
        source, entry = act_mlir.generate_vjp(source, entry, wrt), entry + "_vjp"
        seeds = [
            program.random(*y.shape).to(DTYPES[element]).double().requires_grad_()
            for y, element in outputs
        ]
        total = sum(
            (y * seed).sum() for (y, _), seed in zip(outputs, seeds, strict=True)
        )
        gradients = torch.autograd.grad(
            total, [inputs[i] for i in wrt], create_graph=True, materialize_grads=True
        )
        inputs, elements, outputs, wrt = (
            seeds + inputs,
            [element for _, element in outputs] + elements,
            [(each, elements[i]) for each, i in zip(gradients, wrt, strict=True)],
            None,
        )
    done = run(source, entry, inputs, len(outputs), device, options)
    return done, [y.detach() for y, _ in outputs]


def count_ulps(actual, exact, element, floor=0.0):
    """Returns the largest error in ULP, of the exact value or of `floor` if larger."""
    info = torch.finfo(DTYPES[element])
    size = torch.maximum(exact.abs(), torch.as_tensor(floor)).clamp(min=info.tiny)
    errors = (actual.double() - exact).abs() / (size.log2().floor().exp2() * info.eps)
    same = (actual.double() == exact.to(DTYPES[element])) | (
        actual.isnan() & exact.isnan()
    )
    errors = errors.nan_to_num(torch.inf, torch.inf).masked_fill(
        same & ~exact.isfinite(), 0
    )
    return errors.max().item() if errors.numel() else 0.0


def assert_near(done, expected, element, ulps):
    """Judges each result by its largest element, as suits sums that may cancel."""
    for actual, exact in zip(done.results, expected, strict=True):
        assert actual.shape == exact.shape
        finite = exact[exact.isfinite()].abs()
        largest = max(finite.max().item() if finite.numel() else 0, 1)
        assert count_ulps(actual, exact, element, largest) <= ulps
