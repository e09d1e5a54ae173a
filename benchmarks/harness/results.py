"""What a run has measured, and its file."""

import dataclasses
import json
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .cases import Case, Suite

LIBRARIES = ("Liger", "FlagGems", "QuACK", "FlashInfer", "Helion", "vLLM")
PEERS = ("eager", "compile", *LIBRARIES)

Kind = Literal[
    "map",
    "sum",
    "norm",
    "long RMS norm",
    "rotary",
    "rotary VJP",
    "softmax",
    "quantisation",
    "norm to fp8",
    "fp4",
]


def describe_error(error: BaseException) -> str:
    # Some compilers colour their messages.
    first_line = re.sub(r"\x1b\[\d*m", "", str(error)).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"[:200]


@dataclass
class Result:
    case: Case
    kind: Kind = "map"
    # What any implementation must read and write.
    bytes: int = 0
    # Each contestant's microseconds a call, for each turn.
    times: dict[str, list[float]] = field(default_factory=dict)
    # The microseconds of a matrix product, if `times` are what a call adds to one.
    product: float = 0
    # The variant that was timed, of a contestant that has several.
    variants: dict[str, str] = field(default_factory=dict)
    # Why a peer has no time.
    absent: dict[str, str] = field(default_factory=dict)
    # Why act has none.
    error: str = ""

    def time(self, contestant: str) -> float:
        return statistics.median(self.times[contestant])

    def ratio(self, contestant: str, of: str = "act") -> float:
        return self.time(of) / self.time(contestant)

    @property
    def best_peer(self) -> str | None:
        present = [peer for peer in PEERS if peer in self.times]
        return min(present, key=self.time, default=None)


@dataclass
class Run:
    # The machine, the versions and the command.
    setup: dict[str, str]
    results: list[Result] = field(default_factory=list)

    def timed(self, suite: Suite) -> list[Result]:
        return [r for r in self.results if r.case.suite == suite and not r.error]

    def save(self, path: Path) -> None:
        """Writes a result a line. An interruption leaves the previous file whole."""
        lines = ",\n".join(
            json.dumps(vars(result), default=dataclasses.asdict)
            for result in self.results
        )
        partial = path.with_name(f"{path.name}.partial")
        partial.write_text(
            f'{{"setup": {json.dumps(self.setup)},\n"results": [\n{lines}\n]}}\n'
        )
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> "Run":
        data = json.loads(path.read_text())
        run = cls(data["setup"])
        for fields in data["results"]:
            case = fields.pop("case")
            case["shape"] = tuple(case["shape"])
            run.results.append(Result(Case(**case), **fields))
        return run
