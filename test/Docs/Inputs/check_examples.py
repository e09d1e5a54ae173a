"""Runs the manual's commands and IR: check_examples.py ROOT BUILD [PAGE...].

docs/testing.md says how each kind of block is checked.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from manual import Block, list_pages, read_blocks

TOOL = re.compile(r"(build/bin/)?(act-opt|act-compile|act-run|mlir-opt)\b")
PROJECT_PATH = re.compile(r"(?<![\w/.-])(?:benchmarks|examples|scripts|test)/[\w./-]+")
# The data that a reader is taken to have.
ARRAYS = ("x.npy", "gate.npy", "up.npy")
LARGEST_EXTENT = 128
# Its blocks show a pass's input and output together, and are no module.
SKETCHES = "passes.md"


class StaleExample(Exception):
    pass


def normalize(line: str) -> str:
    """Drops the spacing, and the names that MLIR's printer makes up."""
    return " ".join(re.sub(r"%[\w#-]+|\^bb\d+|#map\d*", "%", line).split())


def check_excerpt(excerpt: str, whole: str) -> None:
    """A line `...` stands for any lines, and `...` in a line for any text."""
    lines = "".join(
        f"\n{normalize(each)}" for each in whole.split("\n") if each.strip()
    )
    position = 0
    for run in re.split(r"^\s*\.\.\.$", excerpt, flags=re.M):
        pattern = ""
        for line in filter(str.strip, run.split("\n")):
            pieces = map(re.escape, normalize(line).split("..."))
            pattern += "\n" + ".*".join(pieces) + "$"
            if not re.compile(pattern, re.M).search(lines, position):
                raise StaleExample(f"no line '{line.strip()}' here in:\n{whole}")
        position = re.compile(pattern, re.M).search(lines, position).end()


def shrink(command: str) -> str:
    """Makes random inputs small, since the tests may have no GPU."""

    def limit(extent: re.Match[str]) -> str:
        return str(min(int(extent[0]), LARGEST_EXTENT))

    return re.sub(r"random:[\dx]+", lambda m: re.sub(r"\d+", limit, m[0]), command)


def run_commands(block: Block, root: Path, folder: Path) -> str:
    """Returns what the tools print. Other commands would install, build or measure."""
    printed = ""
    for command in block.text.replace("\\\n", " ").splitlines():
        for path in PROJECT_PATH.findall(command):
            if not (root / path).exists():
                raise StaleExample(f"there is no {path}")
        if not TOOL.match(command):
            continue
        if "--machine-code" in command and not shutil.which("fatbinary"):
            print(f"without the CUDA Toolkit, not run: {command}")
            continue
        # Only Debian's name for it has the version.
        command = re.sub(r"^mlir-opt-\d+", "mlir-opt", shrink(command))
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        if done.returncode:
            raise StaleExample(f"{command}\n{done.stdout}")
        printed += done.stdout
    return printed


def verify_ir(text: str) -> None:
    """Ops outside a function get one, whose argument types the parser names."""
    free = set(re.findall(r"%\w+", text))
    for names in re.findall(r"^ *(%[^=\n]*) = |\^bb\w*\((.*)\)", text, re.M):
        free -= set(re.findall(r"%\w+", " ".join(names)))
    types = dict.fromkeys(sorted(free), "none")
    while True:
        arguments = ", ".join(f"{name}: {type_}" for name, type_ in types.items())
        function = f"func.func @example({arguments}) {{\n{text}return\n}}"
        is_whole = "func.func" in text or (text.startswith("#") and not free)
        module = text if is_whole else function
        done = subprocess.run("act-opt", input=module, capture_output=True, text=True)
        if not done.returncode:
            return
        use = re.search(r"value '(%\w+)' expects .*: '(.*)' vs 'none'", done.stderr)
        if not use or types.get(use[1]) != "none":
            raise StaleExample(done.stderr)
        types[use[1]] = use[2]


def check_page(page: Path, root: Path, folder: Path) -> int:
    """Returns the number of stale blocks."""
    failures, printed = 0, ""
    for block in read_blocks(page):
        try:
            if block.role == "file":
                (folder / block.path).write_text(block.text)
            if block.role in ("from", "add to") and not (root / block.path).exists():
                raise StaleExample(f"there is no {block.path}")
            if block.role == "add to":
                continue
            if block.role == "from":
                check_excerpt(block.text, (root / block.path).read_text())
            elif block.role == "output":
                check_excerpt(block.text, printed)
            elif block.language == "sh":
                printed = ""
                printed = run_commands(block, root, folder)
            elif block.language == "mlir" and page.name != SKETCHES:
                verify_ir(block.text)
        except StaleExample as error:
            print(f"{page.relative_to(root)}:{block.line}: error: {error!s:.3000}")
            failures += 1
    return failures


def main() -> int:
    root, build, *pages = (Path(each).resolve() for each in sys.argv[1:])
    failures = 0
    for page in pages or list_pages(root):
        with TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "build").symlink_to(build)
            (folder / "examples").symlink_to(root / "examples")
            for array in ARRAYS:
                np.save(folder / array, np.linspace(-4, 4, 256).reshape(4, 64))
            failures += check_page(page, root, folder)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
