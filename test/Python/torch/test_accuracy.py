"""The accuracy command, on the CPU with a small sample."""

import importlib
import json
import sys
from pathlib import Path

import pytest
import torch

pytest.importorskip("matplotlib")
pytest.importorskip("mpmath")

ROOT = Path(__file__).parents[3]
SMALL = ["--device=cpu", "--stride=262147", "--samples=8192", "--mpmath-samples=40"]


@pytest.fixture
def accuracy(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("benchmarks.accuracy.__main__")


@pytest.fixture
def page(tmp_path):
    page = tmp_path / "numerics.md"
    page.write_bytes((ROOT / "docs" / "numerics.md").read_bytes())
    return page


@pytest.fixture
def command(accuracy, page, monkeypatch):
    def run(*options):
        monkeypatch.setattr(sys, "argv", ["accuracy", f"--page={page}", *options])
        accuracy.main()

    return run


def test_every_op_meets_its_bounds(command, page, tmp_path):
    before = page.read_text()
    saved = tmp_path / "run.json"
    command(*SMALL, f"--save={saved}")
    after = page.read_text()
    assert "On a CPU" in after and "On a CPU" not in before
    assert after.count("\n") == before.count("\n")
    assert page.with_name("accuracy.png").read_bytes().startswith(b"\x89PNG")

    # PyTorch's GELU cancels in the negative tail, so the measure can see an error.
    errors = {
        record["implementation"]: record["counted"]["error"]
        for record in json.loads(saved.read_text())["records"]
        if (record["op"], record["element"]) == ("gelu", "bf16")
        and not record["is_gradient"]
    }
    assert 0.49 < errors["act"] < 1 and errors["PyTorch"] > 100

    page.write_text(before)
    command(f"--load={saved}")
    assert page.read_text() == after


@pytest.mark.parametrize(
    "spoil",
    [
        lambda y: y * (1 + 2**-6),
        lambda y: y.masked_fill(y.abs() < 1e-38, 0),
        lambda y: y.nan_to_num(0, torch.inf, -torch.inf),
    ],
    ids=["two ULP", "flushed subnormals", "hidden NaN"],
)
def test_wrong_value_is_a_miss(accuracy, command, monkeypatch, spoil):
    compile_op = accuracy.Op.compile

    def compile_wrongly(op, element):
        def run(*arguments):
            value, gradient = compile_op(op, element)(*arguments)
            return spoil(value), gradient

        return run

    monkeypatch.setattr(accuracy.Op, "compile", compile_wrongly)
    monkeypatch.setattr(accuracy, "OPS", [accuracy.OPS[2]])
    monkeypatch.setattr(accuracy, "TYPES", {"bf16": torch.bfloat16})
    with pytest.raises(SystemExit, match="1 of 2 results miss"):
        command(*SMALL)


def test_wrong_reference_is_noticed(accuracy, command, monkeypatch):
    gelu, tanh_gelu, *_ = accuracy.OPS
    wrong = accuracy.Op(**vars(gelu) | {"reference": tanh_gelu.reference})
    monkeypatch.setattr(accuracy, "OPS", [wrong])
    with pytest.raises(SystemExit, match="reference of gelu disagrees"):
        command(*SMALL)


def test_page_without_a_place_for_the_table_is_refused(command, page):
    page.write_text("# Numerics\n")
    with pytest.raises(SystemExit, match="lacks the lines"):
        command(*SMALL)
