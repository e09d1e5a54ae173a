"""Checks the notices against what a build links: check_notices.py ROOT BUILD."""

import re
import sys
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path


def find_faults(root: Path, build: Path) -> Iterator[str]:
    table = (root / "licenses/README.md").read_text()
    rules = (build / "build.ninja").read_text()
    # The extension holds the tools, and so links what act-run does.
    link = re.search(
        r"^build bin/act-run:.*?LINK_LIBRARIES =(.*?)$", rules, re.M | re.S
    )
    archives = set(re.findall(r"lib[^/ ]+\.a\b", link[1]))
    known = ["libAct*", "libact-*", *re.findall(r"`(lib.*?\.a)`", table)]
    assert "libMLIRIR.a" in archives
    for archive in sorted(archives):
        if not any(fnmatch(archive, pattern) for pattern in known):
            yield f"{archive} is linked, but licenses/README.md does not list it"

    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    shipped = {path for each in project["license-files"] for path in root.glob(each)}
    for notice in re.findall(r"\]\((.*?)\)", table):
        if root / "licenses" / notice not in shipped:
            yield f"the wheel would not have {notice}"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(*map(Path, sys.argv[1:]))) or None)
