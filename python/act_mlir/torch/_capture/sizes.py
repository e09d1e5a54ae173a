"""Computes sizes and numbers from a graph's inputs, as their tensors may be gone."""

# A node's arguments are of any type.
# ruff: noqa: ANN401

import functools
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch import SymBool, SymFloat, SymInt, Tensor
from torch.fx import Graph, Node

Symbolic = SymInt | SymFloat | SymBool

# By the name of SymPy's class: the op on the host, and in a program if it has one.
_OPS: dict[str, tuple[Callable[[Any, Any], Any], str | None]] = {
    "Add": (operator.add, "+"),
    "Mul": (operator.mul, "*"),
    "FloorDiv": (operator.floordiv, "//"),
    "CleanDiv": (operator.floordiv, "//"),
    "Min": (torch.sym_min, "min"),
    "Max": (torch.sym_max, "max"),
    "Mod": (operator.mod, None),
    "PythonMod": (operator.mod, None),
    "Pow": (operator.pow, None),
    "PowByNatural": (operator.pow, None),
}


def find_step(expr: sympy.Expr) -> str | None:
    """Returns the op with which a program computes `expr` from its arguments."""
    # A program's quotient is unsigned.
    is_signed = "Div" in type(expr).__name__ and not expr.args[0].is_nonnegative
    return None if is_signed else _OPS.get(type(expr).__name__, (None, None))[1]


def _to_expr(size: Any) -> sympy.Expr:
    return sympy.sympify(size.node.expr if isinstance(size, Symbolic) else size)


class Sizes:
    """Appends to `graph`."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._symbols: dict[sympy.Expr, Callable[[], Node]] = {}
        self._numbers: dict[sympy.Expr, Callable[[], Node]] = {}

    def add_input(self, node: Node, value: object) -> None:
        if isinstance(value, Symbolic):
            self._symbols[value.node.expr] = lambda: node
        for dim, size in enumerate(value.shape) if isinstance(value, Tensor) else ():
            if isinstance(size, SymInt) and not size.node.is_nested_int():
                measure = functools.partial(
                    self._graph.call_method, "size", (node, dim)
                )
                self._symbols.setdefault(size.node.expr, functools.cache(measure))

    def add_number(self, value: Symbolic, get: Callable[[], Node]) -> None:
        """Notes a node of the old graph, which computes `value` in its own way."""
        self._numbers.setdefault(value.node.expr, get)

    def can_compute(self, size: Any) -> bool:
        expr = _to_expr(size)
        if isinstance(size, SymFloat | SymBool):
            return expr in self._numbers or expr in self._symbols
        return bool(expr.is_Integer or expr in self._symbols) or (
            type(expr).__name__ in _OPS and all(map(self.can_compute, expr.args))
        )

    def compute(self, size: Any) -> Any:
        expr = _to_expr(size)
        if expr in self._symbols:
            return self._symbols[expr]()
        if isinstance(size, SymFloat | SymBool):
            return self._numbers[expr]()
        if expr.is_Integer:
            return int(expr)
        op, _ = _OPS[type(expr).__name__]
        return functools.reduce(
            lambda *both: self._graph.call_function(op, both),
            map(self.compute, expr.args),
        )

    def imitate(self, like: object) -> Node | None:
        """Stands in for a tensor of which only the shape and the type are used."""
        if not isinstance(like, Tensor):
            return None
        layout = (tuple(like.shape), like.stride())
        if not all(self.can_compute(size) for each in layout for size in each):
            return None
        return self._graph.call_function(
            torch.empty_strided,
            tuple(tuple(map(self.compute, each)) for each in layout),
            {"dtype": like.dtype, "device": like.device},
        )
