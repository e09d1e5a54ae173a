"""The figures of the workloads, and their file. This imports no PyTorch."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

PEERS = ("eager", "act", "backend", "Liger", "compile")


@dataclass
class Kernel:
    name: str
    is_product: bool
    launches: float = 0.0
    microseconds: float = 0.0


@dataclass
class Figures:
    first_call_seconds: float
    # Of the result that is farthest from eager's, relative to its norm.
    distance: float
    peak_bytes: int | None = None
    wall_microseconds: float = 0.0
    kernels: list[Kernel] = field(default_factory=list)

    @property
    def outside(self) -> float:
        return sum(each.microseconds for each in self.kernels if not each.is_product)


@dataclass
class Result:
    title: str
    machine: dict[str, str] = field(default_factory=dict)
    figures: dict[str, Figures] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


def save(results: dict[str, Result], path: Path) -> None:
    path.write_text(json.dumps({k: asdict(v) for k, v in results.items()}, indent=1))


def load(path: Path) -> dict[str, Result]:
    def revive(fields: dict[str, Any]) -> object:
        for kind, key in (
            (Kernel, "is_product"),
            (Figures, "kernels"),
            (Result, "title"),
        ):
            if key in fields:
                return kind(**fields)
        return fields

    results: dict[str, Result] = json.loads(path.read_text(), object_hook=revive)
    return results
