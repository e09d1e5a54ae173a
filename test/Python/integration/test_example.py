"""examples/iree runs models in IREE with act's kernels, and they match PyTorch."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hosts import BUILT_TOOLS, act_opt, iree_compiler

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")
pytest.importorskip("torch_mlir")

EXAMPLE = Path(__file__).parents[3] / "examples" / "iree"
TOSA = "tosa-to-linalg-named, tosa-to-linalg, tosa-to-arith, tosa-to-tensor"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setenv("PATH", str(BUILT_TOOLS), prepend=os.pathsep)
    torch.manual_seed(0)


def make_model(name, **options):
    return getattr(importlib.import_module("models"), name)(**options)


def assert_host_has_no_arithmetic(host):
    """A product has no body in the text, and a gather computes nothing."""
    assert not re.findall(r"math\.\w+|arith\.\w+f\b|linalg\.(?:softmax|reduce)", host)


def check(model, source, folder, raises):
    build, compare = map(importlib.import_module, ("build", "compare"))
    (folder / "model.mlir").write_text(source)
    build.split(folder, raises)
    assert_host_has_no_arithmetic((folder / "host.mlir").read_text())
    build.compile_with_iree(folder / "host.mlir", None)
    build.save_arrays(model, folder)
    device = compare.open_device("cpu")

    def call(main):
        results = main(*np.load(folder / "inputs.npz").values())
        return [x.to_host() for x in (results if type(results) is tuple else [results])]

    expected = np.load(folder / "expected.npz").values()
    if "math.tanh" in source and not raises:
        # torch-mlir's GELU takes pi as 22 / 7, so IREE alone says what it means.
        build.compile_with_iree(folder / "model.mlir", None)
        expected = call(compare.load(folder / "model.vmfb", device))
    results = call(compare.load_with_act(folder, device, "cpu"))
    for result, exact in zip(results, expected, strict=True):
        bound = 1e-5 * abs(exact).max()
        np.testing.assert_allclose(result, exact, 0, bound, strict=True)


@pytest.mark.parametrize("raises", [False, True], ids=["as_written", "raised"])
@pytest.mark.parametrize("name", ["llama", "flux"])
def test_blocks(name, raises, tmp_path):
    model = make_model(name, tokens=8, head=8)
    check(model, model.export(), tmp_path, raises)


def test_dynamic_extents(tmp_path):
    any_size = torch.export.Dim.AUTO
    dims = [dict.fromkeys(each, any_size) for each in ([1], [1], [1], [2, 3])]
    model = make_model("llama", tokens=6, layers=1, head=8)
    source = model.export(dynamic_shapes=(tuple(dims),))
    model.inputs = make_model("llama", tokens=11, layers=1, head=8).inputs
    check(model, source, tmp_path, raises=True)


@pytest.mark.parametrize("dialect", ["tosa", "stablehlo"])
def test_other_front_ends(dialect, tmp_path):
    model = make_model("llama", tokens=8, layers=1, head=8)
    source = model.export(output_type=dialect)
    if dialect == "tosa":
        pipeline = f"builtin.module(func.func({TOSA}), canonicalize, cse)"
        source, _ = act_opt(source, f"--pass-pipeline={pipeline}")
    else:
        tool = iree_compiler.tools.binaries.find_tool("iree-opt")
        command = [tool, "--iree-stablehlo-input-transformation-pipeline", "--cse"]
        source = subprocess.check_output(command, input=source, text=True)
    _, remarks = act_opt(source, "--convert-linalg-to-act")
    assert sorted(re.findall(r"raised to act\.(\w+)", remarks)) == [
        *["rms_norm"] * 2,
        *["rope"] * 2,
        *["silu_mul", "softmax"],
    ]
    check(model, source, tmp_path, raises=False)


def test_layers_share_their_regions():
    def count_regions(layers):
        source = make_model("llama", tokens=8, layers=layers, head=8).export()
        outlined, _ = act_opt(source, "--act-outline-regions")
        return outlined.count("{act.region}"), outlined.count("call @region")

    assert count_regions(2) == (6, 11)
    assert count_regions(8) == (6, 41)


def test_gpt2_with_its_weights(tmp_path):
    def call(script, *arguments):
        command = [sys.executable, EXAMPLE / script, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout

    try:
        call("build.py", "gpt2", tmp_path, "--tokens=16")
        with (tmp_path / "host.mlir").open() as host:
            text = "".join(iter(host.readline, "{-#\n"))
        assert text.count("call @act.region") == 1 + 5 * 12
        assert_host_has_no_arithmetic(text)
        error = re.search(
            r"with act: .* and (\S+) from", call("compare.py", tmp_path, "--turns=1")
        )
        assert float(error[1]) < 1e-5
    finally:
        # Pytest would keep these 3 GB.
        for path in tmp_path.iterdir():
            path.unlink()
