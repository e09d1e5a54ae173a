"""The speed that act is meant to have, and how a run compares."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from .results import Kind, Result, Run

_MB = 1e6
# The kind, the least and the most megabytes, and the bound on the ratio to the limit.
# Below these sizes the launches outweigh the bytes, and the peers are the yardstick.
_LIMIT_TARGETS: list[tuple[str, Kind, float, float, float]] = [
    ("Maps of 100 MB and more", "map", 100, float("inf"), 1.02),
    ("Maps of 10 to 100 MB", "map", 10, 100, 1.05),
    ("VJPs with sums, 50 MB and more", "sum", 50, float("inf"), 1.10),
    ("Norms and their VJPs, 50 MB and more", "norm", 50, float("inf"), 1.10),
    ("RMS norm of long rows, 50 MB and more", "long RMS norm", 50, float("inf"), 1.05),
    ("Rotary embedding, 50 MB and more", "rotary", 50, float("inf"), 1.05),
    ("Its VJP, 50 MB and more", "rotary VJP", 50, float("inf"), 1.15),
    ("Softmax and cross-entropy, 50 MB and more", "softmax", 50, float("inf"), 1.10),
    ("Quantisation, 50 MB and more", "quantisation", 50, float("inf"), 1.05),
    ("RMS norm to fp8, 50 MB and more", "norm to fp8", 50, float("inf"), 1.10),
    # A GPU before Blackwell converts to fp4 in software.
    ("Quantisation to fp4, 50 MB and more", "fp4", 50, float("inf"), 1.30),
]
_PEER_BOUND = 1.02
_SPEEDUP_OVER_COMPILE = 1.25


class Ratio(NamedTuple):
    value: float
    case: str
    # The two figures that it is made of.
    detail: str


class Target(NamedTuple):
    title: str
    bound: float
    ratios: list[Ratio]

    @property
    def misses(self) -> list[Ratio]:
        return sorted((r for r in self.ratios if r.value > self.bound), reverse=True)


def _compare(result: Result, other: str, own: str = "act") -> Ratio:
    unit, scale = ("us", 1) if result.case.suite == "kernels" else ("ms", 1e3)
    ours, theirs = result.time(own) / scale, result.time(other) / scale
    detail = f"{ours:.2f} {unit}, {other} {theirs:.2f}"
    return Ratio(result.ratio(other, own), str(result.case), detail)


def _list_all(run: Run) -> Iterator[Target]:
    kernels = run.timed("kernels")
    for title, kind, least, most, bound in _LIMIT_TARGETS:
        some = [r for r in kernels if r.kind == kind and least <= r.bytes / _MB < most]
        ratios = [_compare(result, "limit") for result in some]
        yield Target(f"{title}, over the limit", bound, ratios)

    for title, some in (
        ("Under 10 MB, between products", [r for r in kernels if r.product]),
        ("Every other case", [r for r in kernels if not r.product]),
    ):
        ratios = [_compare(r, peer) for r in some if (peer := r.best_peer)]
        yield Target(f"{title}, over the best peer", _PEER_BOUND, ratios)

    if compiled := [r.ratio("compile") for r in kernels if "compile" in r.times]:
        mean = statistics.geometric_mean(compiled)
        ratio = Ratio(mean, f"{len(compiled)} cases", f"{1 / mean:.2f} times as fast")
        title = "Geometric mean, over `torch.compile`"
        yield Target(title, 1 / _SPEEDUP_OVER_COMPILE, [ratio])

    ratios = [_compare(r, "eager") for r in run.timed("cpu") if "eager" in r.times]
    yield Target("CPU, over eager PyTorch", 1, ratios)


def list_targets(run: Run) -> list[Target]:
    """Returns the targets that the run has a case for."""
    return [target for target in _list_all(run) if target.ratios]


def list_absences(run: Run) -> list[str]:
    """Says which cases failed, and which peers could not run and why."""
    lines = [f"{r.case} failed: {r.error}" for r in run.results if r.error]
    groups: dict[tuple[str, str], list[str]] = {}
    for result in run.results:
        for absence in result.absent.items():
            groups.setdefault(absence, []).append(str(result.case))
    for (peer, reason), (first, *rest) in sorted(groups.items()):
        more = f" and {len(rest)} more" if rest else ""
        lines.append(f"{peer} is absent from {first}{more}: {reason}")
    return lines


def summarize(run: Run) -> str:
    lines = []
    for target in list_targets(run):
        count, misses = len(target.ratios), target.misses
        lines.append(
            f"{target.title}: at most {target.bound:.2f}, worst "
            f"{max(target.ratios).value:.3f}, met by {count - len(misses)} of {count}"
        )
        lines += [f"  {m.value:6.3f}  {m.case}: {m.detail}" for m in misses]
    return "\n".join(lines + list_absences(run))
