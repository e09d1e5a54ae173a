"""Freezes the text and the bytecode of ops that no frozen module has yet.

    python scripts/freeze_ops.py [--check]

The ops are those of docs/ops.md, and their uses come from the round-trip test. A
frozen file is never written again. With --check, this only names what is missing.
Set ACT_BUILD if act-opt is not under build/.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS = ROOT / "test" / "Dialect" / "Act"
FROZEN = TESTS / "Compatibility" / "Inputs"
EXAMPLES = TESTS / "IR" / "roundtrip.mlir"
ACT_OPT = Path(os.getenv("ACT_BUILD", ROOT / "build"), "bin", "act-opt")


def run_opt(module: bytes, *flags: str) -> bytes:
    return subprocess.check_output([ACT_OPT, *flags], input=module)


def find_ops(module: bytes) -> set[str]:
    generic = run_opt(module, "--mlir-print-op-generic").decode()
    return set(re.findall(r'"act\.([\w.]+)"\(', generic))


def find_unfrozen_ops() -> set[str]:
    manual = (ROOT / "docs" / "ops.md").read_text()
    ops = set(re.findall(r"^### `act\.([\w.]+)`", manual, re.MULTILINE))
    text, bytecode = (
        {op for path in FROZEN.glob(pattern) for op in find_ops(path.read_bytes())}
        for pattern in ("*.mlir", "*.mlirbc")
    )
    if not text <= ops:
        sys.exit(f"docs/ops.md has lost {', '.join(sorted(text - ops))}")
    return ops - (text & bytecode)


def compare_twins() -> None:
    for text in FROZEN.glob("since-*.mlir"):
        bytecode = text.with_suffix(".mlirbc")
        if run_opt(text.read_bytes()) != run_opt(bytecode.read_bytes()):
            sys.exit(f"{text} and its bytecode are no longer the same module")


def freeze(ops: set[str]) -> None:
    printed = run_opt(EXAMPLES.read_bytes(), "--mlir-print-local-scope")
    functions = re.findall(rb"^  func\.func .*?^  }\n", printed, re.M | re.S)
    module = run_opt(b"".join(each for each in functions if find_ops(each) & ops))
    if unused := ops - find_ops(module):
        sys.exit(f"add {', '.join(sorted(unused))} to {EXAMPLES} first")
    name = f"since-{min(ops).replace('.', '-')}"
    bytecode = run_opt(module, "--strip-debuginfo", "--emit-bytecode")
    for suffix, contents in ((".mlir", module), (".mlirbc", bytecode)):
        with (FROZEN / (name + suffix)).open("xb") as file:
            file.write(contents)
        print(f"wrote {file.name}")


def main() -> None:
    if sys.argv[1:] not in ([], ["--check"]):
        sys.exit(__doc__)
    compare_twins()
    ops = find_unfrozen_ops()
    if ops and sys.argv[1:]:
        sys.exit(f"not frozen: {', '.join(sorted(ops))}; run scripts/freeze_ops.py")
    if ops:
        freeze(ops)


if __name__ == "__main__":
    main()
