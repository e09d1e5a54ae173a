"""Writes a run as Markdown, and puts that into a page of the manual."""

import re
import statistics
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from .cases import DIT, TOKENS, Case, list_cases
from .results import PEERS, Result, Run
from .targets import list_absences, list_targets

HEADLINE = {
    Case("gelu", (8192, 14336)): "GELU",
    Case("silu_and_mul", (8192, 14336)): "SwiGLU, packed",
    Case("silu_and_mul", (8192, 14336), True): "SwiGLU, packed, backward",
    Case("silu_and_mul_quant_group", (8192, 14336)): "SwiGLU to fp8",
    Case("swigluoai_and_mul", (8192, 2880)): "Interleaved gate, clamped",
    Case("modulate", DIT, True): "Modulate, backward",
    Case("layer_norm_modulate", DIT): "Layer norm and modulate",
    Case("layer_norm_modulate", DIT, True): "Layer norm and modulate, backward",
}

_SIZES = {
    "Under 10 MB": (0, 10),
    "10 to 100 MB": (10, 100),
    "100 MB and more": (100, float("inf")),
}
# What follows a ratio to the best peer.
_INITIALS = {peer: peer[0] for peer in PEERS} | {"FlashInfer": "I"}


def write_rows(
    left: Sequence[str], right: Sequence[str], rows: Iterable[list[str]]
) -> str:
    """The `left` columns hold words, and the `right` ones figures."""
    header, *lines = (f"| {' | '.join(row)} |" for row in [[*left, *right], *rows])
    rule = "|" + "---|" * len(left) + "--:|" * len(right)
    return "\n".join([header, rule, *lines]) if lines else ""


def format_time(microseconds: float) -> str:
    digits = 2 if microseconds < 10 else 1 if microseconds < 100 else 0
    return f"{microseconds:.{digits}f}"


def _time_of(result: Result, contestant: str) -> str:
    return format_time(result.time(contestant)) if contestant in result.times else ""


def _list_sides(results: Collection[Result]) -> list[str]:
    """Leaves out the peers that have no time."""
    peers = (peer for peer in PEERS if any(peer in r.times for r in results))
    return ["act", "limit", *peers]


def _setup(run: Run) -> str:
    setup = dict(run.setup)
    command, date = setup.pop("command"), setup.pop("date")
    parts = (
        value if key in ("card", "CPU") else f"{key} {value}"
        for key, value in setup.items()
    )
    count = len(run.results)
    # The CPU suite depends on the machine.
    known = {c for c in list_cases() if c.suite != "cpu" and run.timed(c.suite)}
    lacking = known - {result.case for result in run.results}
    cases = f"{count} of {count + len(lacking)}" if lacking else f"All {count}"
    return f"{cases} cases, measured on {date} by `{command}`: {', '.join(parts)}."


def _targets(run: Run) -> str:
    rows = []
    for target in list_targets(run):
        count, worst = len(target.ratios), max(target.ratios)
        median = statistics.median(ratio.value for ratio in target.ratios)
        figures = [f"{target.bound:.2f}", f"{median:.3f}", f"{worst.value:.3f}"]
        verdict = f"met by all {count}" if count > 1 else "met"
        if target.misses:
            verdict = f"**missed** by {len(target.misses)} of {count}"
        rows.append([target.title, verdict, f"{worst.case}: {worst.detail}", *figures])
    words = ["Ratio", "Target is", "Worst case"]
    return write_rows(words, ["Target", "Median", "Worst"], rows)


def _by_size(run: Run) -> str:
    others, rows = _list_sides(run.timed("kernels"))[1:], []
    for title, (least, most) in _SIZES.items():
        some = [r for r in run.timed("kernels") if least <= r.bytes / 1e6 < most]
        columns = ([r.ratio(each) for r in some if each in r.times] for each in others)
        means = [f"{statistics.geometric_mean(c):.2f}" if c else "" for c in columns]
        if some:
            rows.append([title, str(len(some)), *means])
    return write_rows(["Bytes moved"], ["Cases", *others], rows)


def _find_missed(results: Sequence[Result]) -> set[str]:
    return {miss.case for t in list_targets(Run({}, [*results])) for miss in t.misses}


def _pivot(
    results: Sequence[Result],
    left: Sequence[str],
    right: Sequence[str],
    locate: Callable[[Case], tuple[str, str, str]],
) -> str:
    """`locate` gives a case's function, its size, and its column of `right`."""
    missed = _find_missed(results)
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for result in results:
        case, peer = result.case, result.best_peer
        function, size, column = locate(case)
        dtype = "" if case.dtype == "bf16" else case.dtype
        notes = filter(None, [size, dtype, case.layout])
        cell = f"{_time_of(result, 'act')} / {result.ratio('limit'):.2f}"
        if peer:
            cell += f" / {result.ratio(peer):.2f}{_INITIALS[peer]}"
        row = rows.setdefault((f"`{function}`", ", ".join(notes)), {})
        row[column] = f"**{cell}**" if str(case) in missed else cell
    # A function's rows stay together, and in the order of the cases.
    functions = list(dict.fromkeys(function for function, _ in rows))
    keys = sorted(rows, key=lambda key: functions.index(key[0]))
    cells = ([*key, *(rows[key].get(column, "") for column in right)] for key in keys)
    return write_rows(left, right, cells)


def _by_tokens(run: Run) -> str:
    columns = {count: f"{count} token{'s' * (count > 1)}" for count in TOKENS}
    return _pivot(
        [result for result in run.timed("kernels") if result.case.tokens in columns],
        ["Function", "Width"],
        list(columns.values()),
        lambda case: (case.entry, str(case.shape[-1]), columns[case.tokens]),
    )


def _by_shape(run: Run) -> str:
    columns = ["Forward", "VJP"]
    return _pivot(
        [result for result in run.timed("kernels") if result.case.tokens not in TOKENS],
        ["Function", "Shape"],
        columns,
        lambda case: (case.function, case.extents, columns[case.is_vjp]),
    )


def _cpu(run: Run) -> str:
    results = run.timed("cpu")
    missed = _find_missed(results)
    threads = sorted({result.case.threads for result in results})
    rows: dict[tuple[str, ...], dict[int, str]] = {}
    for result in results:
        case, sides = result.case, filter(result.times.__contains__, ("act", "eager"))
        row = rows.setdefault((f"`{case.entry}`", case.extents, case.dtype), {})
        cell = " / ".join(format_time(result.time(side) / 1e3) for side in sides)
        row[case.threads] = f"**{cell}**" if str(case) in missed else cell
    return write_rows(
        ["Function", "Shape", "Type"],
        [f"{count} thread{'s' * (count > 1)}: act / eager, ms" for count in threads],
        (
            [*key, *(row.get(count, "") for count in threads)]
            for key, row in rows.items()
        ),
    )


def find_headline(run: Run) -> dict[str, Result]:
    results = {result.case: result for result in run.timed("kernels")}
    return {title: results[case] for case, title in HEADLINE.items() if case in results}


def _headline(run: Run) -> str:
    sides = _list_sides(find_headline(run).values())
    card = run.setup.get("card", "CPU")
    rows = (
        [title, result.case.extents, *(_time_of(result, side) for side in sides)]
        for title, result in find_headline(run).items()
    )
    return write_rows([f"Microseconds, {card}", "Shape"], sides, rows)


def write_tables(run: Run) -> dict[str, str]:
    """docs/performance.md says how to read them."""
    tables = {
        "setup": _setup(run),
        "headline": _headline(run),
        "targets": _targets(run),
        "sizes": _by_size(run),
        "tokens": _by_tokens(run),
        "shapes": _by_shape(run),
        "cpu": _cpu(run),
        "absent": "\n".join(f"- {line}" for line in list_absences(run))
        or "Every peer ran every case for which it has a function.",
    }
    if run.timed("cpu"):
        tables["cpu"] = f"{tables['setup']}\n\n{tables['cpu']}"
    if run.timed("cpu") and not run.timed("kernels"):
        # The GPU's figures may be from another machine, and stay as they are.
        return dict.fromkeys(tables, "") | {"cpu": tables["cpu"]}
    return tables


def update_page(page: Path, tables: dict[str, str], marker: str = "table") -> list[str]:
    """Fills each `<!-- MARKER NAME -->` up to its `<!-- end -->`. Returns the names.

    What the run has no case for is left as it is.
    """
    names = []

    def fill(match: re.Match[str]) -> str:
        name = match[1]
        if name not in tables:
            raise SystemExit(
                f"{page}: no table '{name}'; there are {', '.join(tables)}"
            )
        if not tables[name]:
            return match[0]
        names.append(name)
        return f"<!-- {marker} {name} -->\n\n{tables[name]}\n\n<!-- end -->"

    pattern = rf"<!-- {marker} (\w+) -->(?:(?!<!--).)*<!-- end -->"
    page.write_text(re.sub(pattern, fill, page.read_text(), flags=re.DOTALL))
    return names
