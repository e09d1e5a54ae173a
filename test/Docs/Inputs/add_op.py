"""Copies the dialect, with what docs/adding-an-op.md adds to it: add_op.py FOLDER."""

import shutil
import sys
from pathlib import Path

from manual import ROOT, read_blocks

folder = Path(sys.argv[1])
for part in ("include/act/Dialect", "lib/Dialect", "test/Unit/Execution/Support"):
    shutil.copytree(ROOT / part, folder / part)

for block in read_blocks(ROOT / "docs" / "adding-an-op.md"):
    if block.role != "add to":
        continue
    target = folder / block.path
    target.parent.mkdir(parents=True, exist_ok=True)
    old = (target if target.exists() else ROOT / block.path).read_text()
    body, guard, rest = old.partition("#endif //")
    target.write_text(f"{body}\n{block.text}{guard}{rest}")
