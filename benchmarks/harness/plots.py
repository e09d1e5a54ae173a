"""Draws a run: a few cases as bars, and every case as a point."""

import textwrap
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from .results import PEERS, Kind, Result, Run
from .tables import find_headline

# The colours of Okabe and Ito, which the colour-blind can tell apart, and a grey.
_COLOURS = [
    *("#0072B2", "#999999", "#E69F00", "#009E73", "#CC79A7"),
    *("#D55E00", "#56B4E9", "#F0E442", "#000000"),
]
_LABELS = {"eager": "eager PyTorch", "compile": "torch.compile"}
_KINDS: dict[str, tuple[Kind, ...]] = {
    "maps": ("map",),
    "VJPs with sums": ("sum",),
    "norms": ("norm", "long RMS norm"),
    "quantisation": ("quantisation", "norm to fp8", "fp4"),
    "rotary embedding": ("rotary", "rotary VJP"),
    "softmax and loss": ("softmax",),
}
_DPI = 100


def _draw_headline(results: dict[str, Result], card: str) -> Figure:
    figure = Figure((9, 3.6), layout="constrained")
    axes = figure.subplots()
    sides = ("act", *PEERS)
    width = 0.85 / max(sum(side in r.times for side in sides) for r in results.values())
    bars: dict[str, list[tuple[float, float]]] = {side: [] for side in sides}
    for index, result in enumerate(results.values()):
        present = [side for side in sides if side in result.times]
        for place, side in enumerate(present):
            position = index + (place - (len(present) - 1) / 2) * width
            bars[side].append((position, 100 * result.ratio(side, of="limit")))
    for side, colour in zip(sides, _COLOURS, strict=True):
        if bars[side]:
            positions, heights = zip(*bars[side], strict=True)
            label = _LABELS.get(side, side)
            drawn = axes.bar(positions, heights, width, color=colour, label=label)
            axes.bar_label(drawn, fmt="%.0f", fontsize=6)
    titles = [textwrap.fill(title, 14) for title in results]
    axes.set_xticks(range(len(results)), titles, fontsize=9)
    axes.set_ylabel("Speed, % of a copy of the same bytes")
    axes.margins(x=0.01, y=0.08)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(axes.containers), frameon=False)
    axes.set_title(f"{card}, bf16", fontsize=10)
    return figure


def _scatter(axes: Axes, points: list[tuple[Result, str]], title: str) -> None:
    colours = [_COLOURS[0], *_COLOURS[2:]]
    for (label, kinds), colour in zip(_KINDS.items(), colours, strict=False):
        some = [
            (r.bytes / 1e6, r.ratio(other)) for r, other in points if r.kind in kinds
        ]
        sizes, ratios = [size for size, _ in some], [ratio for _, ratio in some]
        axes.scatter(sizes, ratios, s=12, color=colour, alpha=0.7, lw=0, label=label)
    axes.axhline(1, color="black", linewidth=0.7)
    axes.set(xscale="log", xlabel="Megabytes moved")
    axes.set_yscale("log", base=2)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_title(title, fontsize=10)
    axes.grid(alpha=0.25)


def _draw_cases(results: list[Result]) -> Figure:
    figure = Figure((9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    _scatter(left, [(r, "limit") for r in results], "Time of act over the limit")
    figure.legend(loc="outside lower center", ncols=len(_KINDS), frameon=False)
    if against_peers := [(r, peer) for r in results if (peer := r.best_peer)]:
        _scatter(right, against_peers, "Time of act over the best peer's")
    else:
        right.remove()
    return figure


def draw_plots(run: Run, folder: Path) -> None:
    """Writes speed.png and cases.png, each if the run has a case for it."""
    if headline := find_headline(run):
        figure = _draw_headline(headline, run.setup.get("card", "CPU"))
        figure.savefig(folder / "speed.png", dpi=_DPI)
    if results := run.timed("kernels"):
        _draw_cases(results).savefig(folder / "cases.png", dpi=_DPI)
