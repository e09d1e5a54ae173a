"""The examples of docs/pytorch.md and the README run."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[3]
EXAMPLES = [
    example
    for page in (ROOT / "docs" / "pytorch.md", ROOT / "README.md")
    for example in re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.M | re.S)
]


@pytest.mark.parametrize("index", range(len(EXAMPLES)))
def test_example(index, monkeypatch):
    for package in re.findall(r"^from (\w+) import", EXAMPLES[index], re.M):
        pytest.importorskip(package)
    # Dynamo imports the module of a function that it traces.
    module = ModuleType("manual")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    # Each example relies on the first for its imports, and on no other.
    exec(EXAMPLES[0], vars(module))
    exec(EXAMPLES[index], vars(module))
