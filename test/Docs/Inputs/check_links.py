"""Checks the manual's links, and the passes that it names: check_links.py ROOT."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from manual import list_pages, read_prose


def list_anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def list_links(page: Path) -> Iterator[tuple[str, Path, str]]:
    """Yields the text, the file and the anchor of each link within the project."""
    prose = re.sub(r"`[^`\n]*`", "", read_prose(page))
    for link in re.findall(r"\]\((?!\w+:)([^) ]+)\)", prose):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def find_faults(root: Path) -> Iterator[str]:
    usage = subprocess.check_output(["act-opt", "--help"], text=True)
    flags = set(re.findall(r"--[\w-]+", usage))
    readme, *pages = list_pages(root)
    for page in (readme, *pages):
        for link, target, anchor in list_links(page):
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                yield f"{page.name}: the link to {link} is broken"
        passes = re.findall(r"`(--(?:act|convert)-[\w-]+)", read_prose(page))
        for flag in sorted(set(passes) - flags):
            yield f"{page.name}: act-opt has no {flag}"
    for page in sorted(set(pages) - {target for _, target, _ in list_links(readme)}):
        yield f"README.md: no link to {page.name}"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(sys.argv[1]).resolve())) or None)
