"""Finds the ops whose errors their callers catch. A graph has no `except`."""

import ast
import functools
import linecache

from torch import Tensor
from torch.fx import Graph

from .calls import get_value
from .report import Place, list_places


@functools.cache
def _list_guarded(file: str) -> frozenset[int]:
    """Returns the lines of each `try` block that has an `except`."""
    source = "".join(linecache.getlines(file))
    try:
        nodes = ast.walk(ast.parse(source if "except" in source else ""))
    except SyntaxError:
        # The file has changed since it was imported, or is a notebook's cell.
        return frozenset()
    return frozenset(
        line
        for node in nodes
        if isinstance(node, ast.Try) and node.handlers
        for line in range(node.lineno, node.handlers[0].lineno)
    )


def find_guarded(graph: Graph) -> Place | None:
    """Returns the place of an op on tensors that stands in such a block."""
    for node in graph.nodes:
        if node.op.startswith("call") and isinstance(get_value(node), Tensor | tuple):
            for place in list_places(node):
                if place.line in _list_guarded(place.file):
                    return place
    return None
