"""Runs a command that must refuse its input, and prints what it said.

A refusal has status 1, writes nothing to standard output, and leaves every file
under the current folder as it was.
"""

import subprocess
import sys
from pathlib import Path


def snapshot() -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


before = snapshot()
run = subprocess.run(sys.argv[1:], capture_output=True, check=False)
sys.stdout.buffer.write(run.stderr)
assert run.returncode == 1, f"status {run.returncode}: {run.stderr!r}"
assert not run.stdout, f"wrote {run.stdout[:200]!r}"
assert snapshot() == before, "a file was written"
