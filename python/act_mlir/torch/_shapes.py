"""Carries the shapes of a call through a graph, with PyTorch's broadcasting.

Sizes may be symbolic. Each extent remembers the dimensions of arguments that it
came from, which tells what must be static in MLIR and what may be sharded.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false

from ._graph import SPLIT, UNSQUEEZE, Graph, Node

# The number of a parameter, and one of its dimensions.
Dimension = tuple[int, int]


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
        self.forward_results = self._get(graph.results)

    def _get(self, operands: Sequence[int | str]) -> list[Shape]:
        """Returns the shapes of the tensors among `operands`."""
        shapes = (self.values[each] for each in operands if isinstance(each, int))
        return [shape for shape in shapes if shape is not None]

    def _infer(self, node: Node) -> Sequence[Shape | None]:
        shapes = self._get(node.operands)
        if not shapes:
            return [None]
        if node.op == UNSQUEEZE:
            place = len(shapes[0]) + 1 + int(node.attribute)
            return [(*shapes[0][:place], Extent(1), *shapes[0][place:])]
        if node.op == SPLIT:
            return [(*shapes[0][:-1], self._halve(shapes[0][-1]))] * 2
        return [tuple(map(self._meet, zip(*shapes, strict=True)))]

    def _halve(self, width: Extent) -> Extent:
        torch._check(
            width.size % 2 == 0,
            lambda: (
                f"{self._graph.name}(): a packed width must be even, "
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
            self._check_equal(first, extent)
        return Extent(first.size, first.sources.union(*(e.sources for e in rest)))

    def _check_equal(self, lhs: Extent, rhs: Extent) -> None:
        torch._check(
            lhs.size == rhs.size,
            lambda: (
                f"{self._graph.name}(): sizes must match or be 1, "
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
