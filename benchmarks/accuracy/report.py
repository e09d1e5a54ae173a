"""Turns a run into the table and the plot of docs/numerics.md."""

import math
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .records import NUM_BINS, X_RANGE, Record, Run

BEGIN = "<!-- Written by `python -m benchmarks.accuracy`. -->\n"
END = "<!-- End of the measurements. -->\n"
PLOT_NAME = "accuracy.png"
COLOURS = {"PyTorch": "#d9822b", "act": "#1f5fa8"}


def format_error(error: float) -> str:
    """Rounds up to three digits, or two in scientific notation."""
    if error == 0:
        return "0"
    is_plain = 0.01 <= error < 1000
    exponent = math.floor(math.log10(error))
    step = 10.0 ** (exponent - (2 if is_plain else 1))
    rounded = math.ceil(round(error / step, 6)) * step
    if is_plain:
        return f"{rounded:#.3g}".removesuffix(".")
    mantissa, power = f"{rounded:.1e}".split("e")
    return f"{mantissa}e{int(power)}"


def format_cell(record: Record) -> str:
    counted, raw = format_error(record.counted.error), format_error(record.raw.error)
    cell = counted if raw == counted else f"{counted} ({raw})"
    return f"{cell} †" if record.num_lost else cell


def format_table(run: Run) -> str:
    lines = [
        f"On {run.device}, beside eager PyTorch {run.torch_version}:",
        "",
        "| Type | Op | Inputs | Value | Gradients | PyTorch's value | Its gradients |",
        "|---|---|---|--:|--:|--:|--:|",
    ]
    for key, group in groupby(run.records, lambda r: (r.element, r.op, r.inputs)):
        element, op, inputs = key
        cells = [element, f"`{op}`", inputs, *map(format_cell, group)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def draw_profile(axes: Axes, record: Record) -> None:
    low, high = np.arcsinh(X_RANGE)
    edges = np.sinh(np.linspace(low, high, NUM_BINS + 1))
    profile = np.array(record.profile)
    # A bin that holds no input, or only exact results, is left out.
    x, errors = ((edges[:-1] + edges[1:]) / 2)[profile > 0], profile[profile > 0]
    name = record.implementation
    axes.plot(x, errors, color=COLOURS[name], linewidth=1.1, label=name)
    if name == "act":
        axes.axhline(record.bound, color="0.35", linestyle=":", label="bound")


def draw_plot(run: Run, path: Path) -> None:
    records = [r for r in run.records if r.profile and r.element in ("bf16", "f32")]
    ops = list(dict.fromkeys(r.op for r in records))
    rows = list(dict.fromkeys((r.element, r.is_gradient) for r in records))
    figure = Figure(figsize=(9.6, 7.2), layout="constrained")
    grid = figure.subplots(
        len(rows), len(ops), sharex=True, sharey="row", squeeze=False
    )
    # PyTorch goes first, and so lies beneath.
    for record in reversed(records):
        row = rows.index((record.element, record.is_gradient))
        draw_profile(grid[row, ops.index(record.op)], record)

    ticks = [-100, -10, -1, 1, 10]
    for axes, (element, is_gradient) in zip(grid[:, 0], rows, strict=True):
        axes.set_ylabel(f"{element} {'gradient' if is_gradient else 'value'}")
        axes.set(xscale="asinh", xlim=X_RANGE, yscale="log")
        axes.set_ylim(0.1, 1e3 if element == "bf16" else 1e8)
        axes.set_xticks(
            ticks, [str(tick).replace("-", "\N{MINUS SIGN}") for tick in ticks]
        )
        axes.minorticks_off()
    for axes, op in zip(grid[0], ops, strict=True):
        axes.set_title(op)
    for axes in grid.flat:
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    grid[0, 0].legend(loc="upper right", frameon=False)
    figure.supxlabel("x")
    figure.suptitle(f"Largest error in ULP, on {run.device}")
    figure.savefig(path, dpi=100, metadata={"Software": None})


def split_page(page: Path) -> tuple[str, str]:
    """Returns what comes before the measurements, and what comes after."""
    before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"{page} lacks the lines {BEGIN.strip()} and {END.strip()}")
    return before + BEGIN, END + after


def write_page(run: Run, page: Path) -> None:
    before, after = split_page(page)
    draw_plot(run, page.with_name(PLOT_NAME))
    plot = f"![The largest error against x]({PLOT_NAME})"
    text = f"{before}\n{format_table(run)}\n{plot}\n\n{after}"
    page.write_text(text, encoding="utf-8")
