"""A sample of benchmarks/bytes_left.py, and the rules by which it counts."""

import functools
import importlib
import json
import runpy
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

pytest.importorskip("transformers")
pytest.importorskip("diffusers")

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
# One of each kind.
SAMPLE = ["llama", "qwen3_moe", "bert", "vit", "flux"]


@pytest.fixture(autouse=True)
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)


@functools.cache
def compare(name):
    from architectures import ARCHITECTURES, comparison

    return comparison.compare(ARCHITECTURES[name])


@pytest.mark.parametrize("name", SAMPLE)
def test_architecture(name):
    result = compare(name)
    assert result.is_accurate, result
    assert result.share <= 0.3, result.patched.reads


def test_median_of_the_sample():
    shares = {name: compare(name).share for name in SAMPLE}
    assert statistics.median(shares.values()) <= 0.1, shares


def test_each_op_counts_once_and_only_what_it_reads():
    from architectures.traffic import measure_reads

    x, table = torch.ones(4, 8, dtype=torch.bfloat16), torch.ones(100, 8)
    indices = torch.tensor([1, 2])

    def run():
        x.T.unsqueeze(0).to(x.dtype)
        torch.zeros_like(x).copy_(x)
        x.mean(-1)
        x.T.reshape(-1)
        x * x[:1].expand(4, 8)
        torch.cat([x, table[:4]])
        F.embedding(indices, table)
        F.linear(x.T[None].mT, x, x[:, 0])

    assert measure_reads(run) == {
        "copy_": 64,
        "mean": 64,
        "clone": 64,
        "mul": 64 + 16,
        "cat": 64 + 128,
        "embedding": 2 * 32 + 16,
    }


def test_gradient_of_a_bias_counts_and_that_of_attention_does_not():
    from architectures.traffic import measure_reads

    q, k, v = (torch.ones(1, 1, 4, 8, requires_grad=True) for _ in range(3))
    bias, cotangent = torch.ones(8, requires_grad=True), torch.ones(1, 1, 4, 8)

    def run():
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            y = F.scaled_dot_product_attention(q, k, v)
        y = F.linear(y.tanh(), torch.ones(8, 8), bias)
        torch.autograd.grad(y, (q, k, v, bias), cotangent)

    assert measure_reads(run) == {"tanh": 128, "tanh_backward": 256, "sum": 128}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_failure_hides_no_other_architecture(monkeypatch, capsys):
    architectures = importlib.import_module("architectures")
    broken = architectures.Architecture("dense", lambda: 1 / 0, lambda *_: {})
    monkeypatch.setitem(architectures.ARCHITECTURES, "broken", broken)
    monkeypatch.setenv("KINETO_LOG_LEVEL", "6")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    main = runpy.run_path(BENCHMARKS / "bytes_left.py")["main"]
    assert main(["--only", "broken", "bert", "--ops"]) == 1
    output = capsys.readouterr().out
    assert "| bert | encoder |" in output and "Of 1: median" in output
    assert output.endswith("Failed: broken\n")


def test_command_for_layers(tmp_path):
    """No time is judged."""
    from workloads.cases import WORKLOADS

    script, saved = BENCHMARKS / "layers.py", tmp_path / "layers.json"
    assert runpy.run_path(script)["NAMES"] == tuple(WORKLOADS)
    options = "--device cpu --small --keep-caches --peers eager act Liger"
    options += " --only llama_decoding linear_loss --json"
    subprocess.run([sys.executable, script, *options.split(), saved], check=True)
    results = json.loads(saved.read_text())
    assert list(results) == ["llama_decoding", "linear_loss"]
    for result in results.values():
        assert list(result["figures"]) == ["eager", "act"]
        assert result["absent"]["Liger"] == "it needs a GPU"


def test_tables_of_layers(tmp_path):
    from workloads.results import Figures, Kernel, Result, load, save
    from workloads.tables import write_summaries

    def make_figures(first, outside):
        kernels = [Kernel("gemm", True, 2, 900), Kernel("norm", False, 3, outside)]
        return Figures(first, 0, 5 << 20, 1250, kernels)

    figures = {"act": make_figures(1, 30), "compile": make_figures(4, 50)}
    result = Result("Flux", {"card": "X", "date": "today"}, figures)
    save({"flux_training": result}, tmp_path / "layers.json")
    tables = write_summaries(load(tmp_path / "layers.json"))
    assert tables["outside"].endswith(
        "| Flux |  | 30.0 / 3 |  |  | 50.0 / 3 | **0.60** | 0.55 |"
    )
    assert tables["whole"].endswith("| 1.25 / 5 / 1.0 |  |  | 1.25 / 5 / 4.0 | 0.25 |")
