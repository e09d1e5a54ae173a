"""Writes the workloads' figures as Markdown."""

from collections.abc import Callable

from harness.tables import format_time, write_rows

from .results import PEERS, Figures, Result

# The most that act's time outside products and attention may be of `torch.compile`'s.
_TARGETS = {
    "llama_training": 0.95,
    "qwen3_training": 0.90,
    "llama_decoding": 1.00,
    "flux_inference": 0.80,
    "flux_training": 0.55,
}
# The same for the first call.
_FIRST_CALL_TARGET = 0.5
_HEADINGS = {"act": "`act.patch`", "backend": "act backend"}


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


def _compare(result: Result, figure: Callable[[Figures], float]) -> float:
    return figure(result.figures["act"]) / figure(result.figures["compile"])


def _mark(cell: str, is_missed: bool) -> str:
    return f"**{cell}**" if is_missed else cell


def _write_peers(result: Result, cell: Callable[[Figures], str]) -> list[str]:
    figures = map(result.figures.get, PEERS)
    return [result.title, *(cell(each) if each else "" for each in figures)]


def _write_outside(name: str, result: Result) -> list[str]:
    def cell(each: Figures) -> str:
        launches = sum(k.launches for k in each.kernels if not k.is_product)
        return f"{format_time(each.outside)} / {launches:.0f}"

    ratio, target = _compare(result, lambda each: each.outside), _TARGETS.get(name)
    verdict = _mark(f"{ratio:.2f}", ratio > (target or 1))
    return [*_write_peers(result, cell), verdict, _cell(target, ".2f")]


def _write_time(each: Figures) -> str:
    return format_time(each.wall_microseconds / 1e3)


def _write_whole(result: Result) -> list[str]:
    def cell(each: Figures) -> str:
        peak = _cell(each.peak_bytes, ".0f", 2**20)
        return f"{_write_time(each)} / {peak} / {each.first_call_seconds:.1f}"

    ratio = _compare(result, lambda each: each.first_call_seconds)
    verdict = _mark(f"{ratio:.2f}", ratio > _FIRST_CALL_TARGET)
    return [*_write_peers(result, cell), verdict]


def write_summaries(results: dict[str, Result]) -> dict[str, str]:
    """Has a row for each layer that act and `torch.compile` both ran."""
    layers = {k: v for k, v in results.items() if {"act", "compile"} <= set(v.figures)}
    machine = dict(next(iter(layers.values())).machine) if layers else {}
    card, date = machine.pop("card", "CPU"), machine.pop("date", None)
    versions = ", ".join(v if k == "CPU" else f"{k} {v}" for k, v in machine.items())
    peers = [_HEADINGS.get(peer, peer) for peer in PEERS]
    return {
        "setup": f"Measured on {date} by `benchmarks/layers.py`: {card}, {versions}."
        if layers
        else "",
        "headline": write_rows(
            [f"Milliseconds a layer, {card}"],
            peers,
            (_write_peers(each, _write_time) for each in layers.values()),
        ),
        "outside": write_rows(
            ["Microseconds / launches"],
            [*peers, "`act.patch` over compile", "Target"],
            (_write_outside(*each) for each in layers.items()),
        ),
        "whole": write_rows(
            ["Milliseconds / peak MiB / first call, s"],
            [*peers, "First call over compile"],
            map(_write_whole, layers.values()),
        ),
    }
