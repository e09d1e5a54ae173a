"""Carries the shapes of a call through a graph, with PyTorch's broadcasting.

Sizes may be symbolic. Each extent remembers the dimensions of arguments that it
came from, which tells what must be static in MLIR and what may be sharded.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false

from . import _graph as ops
from ._graph import Graph, Node

# The number of a parameter, and one of its dimensions.
Dimension = tuple[int, int]

_ON_ROWS = {
    ops.LAYER_NORM,
    ops.RMS_NORM,
    ops.QUANTIZE,
    ops.SOFTMAX,
    ops.LOG_SOFTMAX,
    ops.ROPE,
}


class Extent(NamedTuple):
    size: int
    sources: frozenset[Dimension] = frozenset()


Shape = tuple[Extent, ...]


def sizes(shape: Shape) -> tuple[int, ...]:
    return tuple(extent.size for extent in shape)


class Shapes:
    """The shapes of one call. Raises if those of the arguments do not fit."""

    def __init__(self, graph: Graph, arguments: Sequence[Sequence[int]]) -> None:
        self._graph = graph
        self._sizes = arguments[-len(graph.tensors) :]
        # The dimensions that broadcast, with their sizes. A 1 that meets only other
        # 1s is not among them, so a batch of one needs no kernel of its own.
        self.broadcast: dict[Dimension, int] = {}
        # The dimensions along which the elements of a result are not independent.
        self.indivisible: set[Dimension] = set()

        # For each value of the undifferentiated function; None for a number.
        self.values: list[Shape | None] = [
            tuple(
                Extent(size, frozenset({(index, dim)}))
                for dim, size in enumerate(shape)
            )
            for index, shape in enumerate(self._sizes)
        ]
        self.values += [None] * (len(graph.parameters) - len(self.values))
        for node in graph.nodes:
            self.values += self._infer(node)

        self.arguments, self.results = graph.signature([s or () for s in self.values])
        self.forward_results = self._get(graph.outputs)

    @property
    def pattern(self) -> frozenset[tuple[Dimension, int]]:
        """What the MLIR depends on, of the sizes."""
        return frozenset((dim, int(size)) for dim, size in self.broadcast.items())

    def _get(self, operands: Sequence[int | str]) -> list[Shape]:
        """Returns the shapes of the tensors among `operands`."""
        shapes = (self.values[each] for each in operands if isinstance(each, int))
        return [shape for shape in shapes if shape is not None]

    def _infer(self, node: Node) -> Sequence[Shape | None]:
        shapes = self._get(node.operands)
        if not shapes:
            return [None]
        if node.op == ops.UNSQUEEZE:
            place = len(shapes[0]) + 1 + int(node.attribute)
            return [(*shapes[0][:place], Extent(1), *shapes[0][place:])]
        if node.op == ops.SPLIT:
            return [(*shapes[0][:-1], self._halve(shapes[0][-1]))] * 2
        if node.op == ops.LIVE_ROWS:
            return [self._mask(*shapes)]
        if node.op in (ops.SLICE, ops.CONCAT, ops.DOUBLE):
            return [(*shapes[0][:-1], self._resize(node, [s[-1] for s in shapes]))]
        if node.op == ops.SUM:
            return [shapes[0][: self._graph.batch_rank if node.attribute else -1]]
        if node.op == ops.CROSS_ENTROPY:
            return [self._label(*shapes)]
        shape = tuple(map(self._meet, zip(*shapes, strict=True)))
        if node.op not in _ON_ROWS:
            return [shape]
        # The other operands broadcast to the first, and not it to them.
        for extents in zip(shapes[0], shape, strict=True):
            self._check_equal(*extents, "match")
        if node.op == ops.ROPE:
            self._halve(shape[-1], "a rotated")
        elif node.op != ops.QUANTIZE:
            self.indivisible |= shape[-1].sources
        elif len(node.elements) == 2:
            return [shape, (*shape[:-1], self._count_scales(shape[-1], node))]
        return [shape]

    def _resize(self, node: Node, widths: Sequence[Extent]) -> Extent:
        first = widths[0]
        sources = first.sources.union(*(each.sources for each in widths))
        self.indivisible |= sources
        if node.op != ops.SLICE:
            return Extent(first.size + widths[-1].size, sources)
        start, stop = (int(each or 0) for each in node.attribute.split(":"))
        torch._check(
            first.size >= max(start, stop),
            lambda: (
                f"{self._graph.name}(): 'rotary_dim' {max(start, stop)} must be at "
                f"most the width, but got {self._describe(first)}"
            ),
        )
        return Extent(stop - start) if stop else Extent(first.size - start, sources)

    def _label(self, logits: Shape, labels: Shape) -> Shape:
        rows = list(zip(logits[:-1], labels[:-1], strict=True))
        for extents in rows:
            self._check_equal(*extents, "match")
        self.indivisible |= logits[-1].sources
        return (*map(self._meet, rows), Extent(1))

    def _count_scales(self, width: Extent, node: Node) -> Extent:
        self.indivisible |= width.sources
        if not (clause := re.match(r"group\((\d+)\)", node.attribute)):
            return Extent(1)
        group = int(clause[1])
        torch._check(
            width.size % group == 0,
            lambda: (
                f"{self._graph.name}(): 'group_size' {group} must divide the width, "
                f"but got {self._describe(width)}"
            ),
        )
        return Extent(width.size // group, width.sources)

    def _mask(self, shape: Shape, counts: Shape) -> Shape:
        leading = shape[: len(counts)]
        for extents in zip(leading, counts, strict=True):
            self._check_equal(*extents, "match")
        # A count is of all an expert's tokens, and not of a shard's.
        self.indivisible |= shape[len(counts)].sources
        experts = map(self._meet, zip(leading, counts, strict=True))
        return (*experts, *shape[len(counts) :])

    def _halve(self, width: Extent, kind: str = "a packed") -> Extent:
        torch._check(
            width.size % 2 == 0,
            lambda: (
                f"{self._graph.name}(): {kind} width must be even, "
                f"but got {self._describe(width)}"
            ),
        )
        self.indivisible |= width.sources
        return Extent(width.size // 2, width.sources)

    def _meet(self, extents: Sequence[Extent]) -> Extent:
        ones: list[Extent] = []
        others: list[Extent] = []
        for extent in extents:
            (ones if guard_or_false(extent.size == 1) else others).append(extent)
        if others:
            for index, dim in (source for one in ones for source in one.sources):
                self.broadcast[index, dim] = self._sizes[index][dim]
        first, *rest = others or ones
        for extent in rest:
            self._check_equal(first, extent, "match or be 1")
        return Extent(first.size, first.sources.union(*(e.sources for e in rest)))

    def _check_equal(self, lhs: Extent, rhs: Extent, rule: str) -> None:
        torch._check(
            lhs.size == rhs.size,
            lambda: (
                f"{self._graph.name}(): sizes must {rule}, "
                f"but got {self._describe(lhs)} and {self._describe(rhs)}"
            ),
        )

    def _describe(self, extent: Extent) -> str:
        text = str(extent.size)
        if extent.sources:
            index, dim = min(extent.sources)
            name = self._graph.parameters[index].name
            text += f" from dimension {dim - self._graph.batch_rank} of '{name}'"
        return text
