"""The examples of docs/pytorch.md run."""

import re
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[3] / "docs" / "pytorch.md"
EXAMPLES = re.findall(r"^```python\n(.*?)^```$", MANUAL.read_text(), re.M | re.S)


@pytest.mark.parametrize("index", range(len(EXAMPLES)))
def test_example(index):
    if "transformers" in EXAMPLES[index]:
        pytest.importorskip("transformers")
    scope = {"__name__": "manual"}
    # Each example relies on the first for its imports, and on no other.
    exec(EXAMPLES[0], scope)
    exec(EXAMPLES[index], scope)
