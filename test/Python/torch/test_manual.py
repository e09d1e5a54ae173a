"""The manual's Python examples run."""

import re
import runpy
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
import torch

import act_mlir.torch as act

ROOT = Path(__file__).parents[3]
manual = SimpleNamespace(**runpy.run_path(str(ROOT / "test/Docs/Inputs/manual.py")))


def list_examples():
    """Each example may rely on the first of its page, and on no other."""
    for page in manual.list_pages():
        blocks = [b for b in manual.read_blocks(page) if b.language == "python"]
        blocks = [block for block in blocks if not block.role]
        for index, block in enumerate(blocks):
            texts = [blocks[0].text, block.text] if index else [block.text]
            yield pytest.param(texts, id=f"{page.stem}-{index}")


@pytest.mark.parametrize("texts", list(list_examples()))
def test_example(texts, monkeypatch, tmp_path):
    for package in re.findall(r"^from (\w+) import", texts[-1], re.M):
        pytest.importorskip(package)
    if "import jax" in texts[0]:
        pytest.importorskip("jaxlib")
    monkeypatch.chdir(tmp_path)
    # Dynamo imports the module of a function that it traces, and remembers it by name.
    module = ModuleType(f"manual_{tmp_path.name}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for text in texts:
        exec(text, vars(module))


def test_the_wrapper_of_a_new_op_reaches_that_op():
    """This build has no act.mish, so act.silu stands in for it."""
    added = {
        Path(block.path).stem: block.text.replace("act.mish", "act.silu")
        for block in manual.read_blocks(ROOT / "docs" / "adding-an-op.md")
        if block.language == "python"
    }
    definitions = dict(vars(act._functions.definitions))
    exec(added["functions"], definitions)
    functions = vars(act._functions) | {"definitions": SimpleNamespace(**definitions)}
    exec(added["_functions"], functions)
    x = torch.linspace(-4, 4, 9)
    assert torch.equal(functions["mish"](x), act.silu(x))
