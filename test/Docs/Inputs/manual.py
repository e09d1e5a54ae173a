"""Reads the code blocks of the manual, and the comments that say what they are."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[3]
BLOCK = re.compile(
    r"^(?:<!-- (file|from|add to|output) ?(\S*) -->\n)?```(\w*)\n(.*?)^```$",
    re.M | re.S,
)


class Block(NamedTuple):
    role: str
    path: str
    language: str
    text: str
    line: int


def list_pages(root: Path = ROOT) -> list[Path]:
    return [root / "README.md", *sorted((root / "docs").glob("*.md"))]


def read_blocks(page: Path) -> list[Block]:
    text = page.read_text()
    return [
        Block(*match.groups(default=""), text.count("\n", 0, match.start()) + 1)
        for match in BLOCK.finditer(text)
    ]


def read_prose(page: Path) -> str:
    return BLOCK.sub("", page.read_text())
