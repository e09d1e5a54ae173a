"""The figures of one workload, and their table. This imports no PyTorch."""

from dataclasses import dataclass, field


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
    distance: float | None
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


def _cell(value: float | None, style: str, unit: float = 1.0) -> str:
    return "" if value is None else format(value / unit, style)


def write_table(result: Result) -> str:
    lines = [
        f"\n### {result.title}\n",
        "| | Outside products and attention, us | over compile | All kernels, us "
        "| Launches | Wall clock, us | Peak MiB | First call, s | From eager |",
        "|---|" + "--:|" * 8,
    ]
    compiled = result.figures.get("compile")
    for peer, each in result.figures.items():
        cells = [
            peer,
            f"{each.outside:.1f}",
            f"{each.outside / compiled.outside:.2f}" if compiled else "",
            f"{sum(kernel.microseconds for kernel in each.kernels):.0f}",
            f"{sum(kernel.launches for kernel in each.kernels):.0f}",
            f"{each.wall_microseconds:.0f}",
            _cell(each.peak_bytes, ".1f", 2**20),
            f"{each.first_call_seconds:.2f}",
            _cell(each.distance, ".1e"),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    lines += [f"\n{peer} did not run: {why}" for peer, why in result.absent.items()]
    lines += [f"\n{peer} failed: {why}" for peer, why in result.failed.items()]
    return "\n".join(lines)


def write_kernels(result: Result, peer: str) -> str:
    lines = [f"\n| Kernels of {peer} outside products | Launches | us |\n|---|--:|--:|"]
    kernels = sorted(result.figures[peer].kernels, key=lambda each: -each.microseconds)
    lines += [
        f"| `{each.name[:80]}` | {each.launches:.3g} | {each.microseconds:.1f} |"
        for each in kernels
        if not each.is_product
    ]
    return "\n".join(lines)
