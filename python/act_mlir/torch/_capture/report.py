"""What `explain` sees while a model runs, and how it prints that."""

import collections
import dataclasses
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from act_mlir import _native

from .._lookup import describe, find_module
from .._region import Region

# With the slash, as torchvision's files are not PyTorch's.
ACT_FOLDER = f"{Path(__file__).parents[2]}/"
_LIBRARIES = (f"{Path(torch.__file__).parent}/", ACT_FOLDER)
_FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)\n(?:    (.*))?')


class Place(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int
    function: str
    code: str = ""

    def __str__(self) -> str:
        return f"{Path(self.file).name}:{self.line}"

    def quote(self) -> str:
        frame = f'\n  File "{self.file}", line {self.line}, in {self.function}'
        return f"{frame}\n    {self.code}" if self.code else frame


def choose_place(places: Sequence[Place]) -> Place | None:
    """Returns the innermost that is neither PyTorch's nor act's, if there is one."""
    own = [each for each in places if not each.file.startswith(_LIBRARIES)]
    not_ours = [each for each in places if not each.file.startswith(ACT_FOLDER)]
    return next(reversed(own or not_ours), None)


def list_places(node: Node) -> list[Place]:
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    return [Place(file, int(line), name, code) for file, line, name, code in frames]


def locate(node: Node) -> Place | None:
    return choose_place(list_places(node))


@dataclasses.dataclass
class Row:
    """Ops at one place, over all the times that they ran in the forward pass."""

    where: str
    ops: str
    # Why they stayed with PyTorch. Empty for a region.
    reason: str = ""
    calls: int = 0
    # Of a region, in each call.
    kernels: int = 0
    # Of the tensors that were read, and in a region of those that were written too.
    bytes: int = 0


@dataclasses.dataclass
class Explanation:
    regions: list[Row]
    # The ops that PyTorch ran between regions.
    left: list[Row]
    # Where a capture ended, and the functions that ran without one.
    uncaptured: list[Row]

    def __str__(self) -> str:
        tables = [
            ("In act", self.regions, "where calls kernels bytes ops"),
            ("With PyTorch", self.left, "where calls bytes ops reason"),
            ("Not captured", self.uncaptured, "where calls ops reason"),
        ]
        return "\n\n".join(
            f"{title}\n{_tabulate(rows, columns.split())}"
            for title, rows, columns in tables
            if rows or title == "In act"
        )


def _tabulate(rows: Sequence[Row], columns: Sequence[str]) -> str:
    if not rows:
        return "  nothing"
    cells = [[getattr(row, name) for name in columns] for row in rows]
    texts = [
        columns,
        *([f"{x:,}" if isinstance(x, int) else x for x in r] for r in cells),
    ]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join(
        "".join(
            "  " + (text.rjust if isinstance(like, int) else text.ljust)(width)
            for text, like, width in zip(line, cells[0], widths, strict=True)
        ).rstrip()
        for line in texts
    )


def _count_bytes(values: object) -> int:
    """An expanded tensor counts once."""
    return sum(
        min(each.nbytes, each.untyped_storage().nbytes())
        for each in tree_leaves(values)
        if type(each) in (Tensor, torch.nn.Parameter) and each.layout == torch.strided
    )


class Observer:
    """Gives the functions that a graph calls to count what runs."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[tuple[str, ...], Row]] = collections.defaultdict(
            dict
        )

    def _find(self, table: str, place: Place | None, ops: str, reason: str = "") -> Row:
        key = (str(place or ""), ops, reason)
        return self._rows[table].setdefault(key, Row(*key))

    def note_region(
        self, region: Region, ops: Sequence[str], place: Place | None
    ) -> Callable[..., Sequence[Tensor]]:
        row = self._find("regions", place, " ".join(ops))

        def run_region(*arguments: Any) -> Sequence[Tensor]:  # noqa: ANN401
            results, tensors = region.run(*arguments), arguments[: region.num_tensors]
            module = find_module(region.program, describe(tensors))
            row.kernels = row.kernels or _native.count_kernels(*module.function)
            row.calls += 1
            row.bytes += _count_bytes((tensors, results[: len(module.results)]))
            return results

        return run_region

    def note_op(self, op: str, reason: str, place: Place | None) -> Callable[..., None]:
        row = self._find("left", place, op, reason)

        def count(*inputs: object) -> None:
            row.calls += 1
            row.bytes += _count_bytes(inputs)

        return count

    def note_uncaptured(self, what: str, reason: str, place: Place | None) -> None:
        self._find("uncaptured", place, what, reason).calls += 1

    def explain(self) -> Explanation:
        return Explanation(
            *(
                sorted(
                    (row for row in self._rows[table].values() if row.calls),
                    key=lambda row: -row.bytes,
                )
                for table in ("regions", "left", "uncaptured")
            )
        )
