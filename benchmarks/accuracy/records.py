"""What a run measured, and its form in JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

# The profile of an error has this many bins, of equal width in asinh(x).
NUM_BINS = 240
X_RANGE = (-128.0, 16.0)


@dataclass
class Worst:
    """An error, and the arguments and results where it is."""

    error: float = 0
    where: str = ""


@dataclass
class Record:
    """The errors of one implementation, in the value or the gradients of one op."""

    op: str
    element: str
    implementation: str
    is_gradient: bool
    inputs: str
    bound: float
    raw: Worst = field(default_factory=Worst)
    counted: Worst = field(default_factory=Worst)
    num_lost: int = 0
    first_lost: str = ""
    # The largest counted error in each bin. Empty for a random sample.
    profile: list[float] = field(default_factory=list)

    @property
    def is_miss(self) -> bool:
        return self.counted.error > self.bound or self.num_lost > 0


@dataclass
class Run:
    device: str
    torch_version: str
    records: list[Record]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @staticmethod
    def load(path: Path) -> "Run":
        run = json.loads(path.read_text())
        records = [
            Record(**r | {key: Worst(**r[key]) for key in ("raw", "counted")})
            for r in run["records"]
        ]
        return Run(**run | {"records": records})
