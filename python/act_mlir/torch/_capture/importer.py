"""Writes the calls of some nodes as a program."""

# An argument of a call is of any type.
# ruff: noqa: ANN401

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch import SymInt, Tensor
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import guard_scalar, has_static_value

from ..._build.program import Order, Parameter, Program, Ref, map_refs
from .._module import widen
from .aten import group_dimensions, hint
from .calls import VIEWS, Call, Operand, Refusal, get_value
from .sizes import Symbolic, find_step


class Imported(NamedTuple):
    program: Program
    # A node, or a size that is passed as the first extent of an empty tensor.
    tensors: list[Node | SymInt]
    numbers: list[Symbolic]


def find_order(tensor: Tensor) -> Order:
    """Sorts by stride. A dimension that has none follows the one before it."""
    keys: list[float] = []
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        is_placed = hint(size) > 1 and hint(stride) > 0
        keys.append(-hint(stride) if is_placed else keys[-1] if keys else -sympy.oo)
    return sorted(range(tensor.ndim), key=keys.__getitem__)


def as_real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


class Importer:
    """`results` has what each node of the region is. Any other node is an input."""

    def __init__(
        self,
        results: Mapping[Node, Operand],
        inputs: Sequence[Node],
        rounds_once: bool,
        can_pass: Callable[[Symbolic], bool],
    ) -> None:
        self._results = results
        self._rounds_once = rounds_once
        self._can_pass = can_pass
        self._tensors: list[Node | SymInt] = list(inputs)
        self._numbers: list[Symbolic] = []
        self._steps: list[list[Any]] = []
        # Until all are known, the index of a reference says which of the three it is.
        self._places: list[tuple[list[Any], int]] = []
        self._known: dict[str, Ref] = {}
        # The latest value of everything that is no view.
        self._values: dict[Operand, Ref] = {
            node: self._refer(self._tensors, place) for place, node in enumerate(inputs)
        }
        self._sizes: dict[sympy.Expr, Callable[[], Ref]] = {}
        for node in reversed(inputs):
            for dim, size in enumerate(get_value(node).shape):
                if isinstance(size, SymInt):
                    step = functools.partial(
                        self.add, "extent", self._values[node], dim
                    )
                    self._sizes[size.node.expr] = step
        self._scalars: dict[sympy.Expr, Ref] = {}
        self._written: set[Call] = set()

    def _refer(self, items: list[Any], place: int) -> Ref:
        self._places.append((items, place))
        return Ref(len(self._places) - 1)

    def add(self, *step: Any) -> Ref:
        if (key := repr(step)) not in self._known:
            self._steps.append(list(step))
            self._known[key] = self._refer(self._steps, len(self._steps) - 1)
        return self._known[key]

    def add_gradient_of(self, node: Node, bias: Node) -> None:
        operands = (self._values[node], self._values[bias])
        self._values[node] = self.add("add_gradient_of", *operands)

    def finish(
        self, name: str, outputs: Sequence[Node], labels: Mapping[Node, str]
    ) -> Imported:
        results = [self.read(node) for node in outputs]
        examples = [as_real(get_value(node)) for node in outputs]
        if self._rounds_once:
            results = [
                self.add("convert", ref, example.dtype)
                for ref, example in zip(results, examples, strict=True)
            ]
        starts = {
            id(self._tensors): 0,
            id(self._numbers): len(self._tensors),
            id(self._steps): len(self._tensors) + len(self._numbers),
        }

        def renumber(ref: Ref) -> Ref:
            items, place = self._places[ref.index]
            return Ref(starts[id(items)] + place, ref.item)

        program = Program(
            name,
            [
                _describe(each, labels.get(each, f"arg{place}"))
                if isinstance(each, Node)
                else Parameter(f"size{place}")
                for place, each in enumerate(self._tensors)
            ],
            [f"number{place}" for place in range(len(self._numbers))],
            map_refs(renumber, self._steps),
            map_refs(renumber, results),
            list(map(find_order, examples)),
            has_wide_numbers=True,
        )
        return Imported(program, self._tensors, self._numbers)

    def read(self, operand: Operand) -> Ref:
        """Returns the present value. The first reading of a write carries it out."""
        if operand in self._values:
            return self._values[operand]
        if isinstance(operand, Node):
            return self.read(self._results[operand])
        if operand.step in VIEWS:
            return self._add_view(operand)
        if operand.step == "write":
            target, value = operand.arguments
            if operand not in self._written:
                self._written.add(operand)
                self._store(target, self.read(value))
            return self.read(target)
        self._values[operand] = self._add_call(operand)
        return self._values[operand]

    def _add_view(self, view: Call) -> Ref:
        x, *rest = self._encode(view.arguments)
        if view.step == "alias":
            return x  # type: ignore[no-any-return]
        if view.step == "expand":
            return self.add("full", *rest, x, self._widen(view.value.dtype.to_real()))
        return self.add(view.step, x, *rest)

    def _store(self, target: Operand, value: Ref) -> None:
        """Gives `target` a new value, and so whatever it is a view of."""
        if isinstance(target, Node) and target in self._results:
            return self._store(self._results[target], value)
        if isinstance(target, Call) and target.step == "write":
            return self._store(target.arguments[0], value)
        if isinstance(target, Node) or target.step not in VIEWS:
            self._values[target] = value
            return None
        base, *rest = target.arguments
        if target.step == "slice":
            dim, start, _, step = self._encode(rest)
            whole = self.read(base)
            if self._rounds_once:
                dtype = self._widen(target.value.dtype)
                whole, value = (self.add("convert", x, dtype) for x in (whole, value))
            value = self.add("insert", whole, value, dim, start, step)
        elif target.step == "permute":
            value = self.add(
                "permute", value, [rest[0].index(dim) for dim in range(len(rest[0]))]
            )
        elif target.step == "reshape":
            groups = group_dimensions(target.value.shape, get_value(base).shape)
            value = self.add("reshape", value, self._encode(groups))
        elif target.step in ("squeeze", "unsqueeze"):
            converse = "unsqueeze" if target.step == "squeeze" else "squeeze"
            value = self.add(converse, value, *rest)
        elif target.step != "alias":
            raise Refusal(f"it writes through {target.step}")
        return self._store(base, value)

    def _add_call(self, call: Call) -> Ref:
        if call.step == "map":
            operands: list[Ref] = []
            formula: list[list[Any]] = []
            self._add_to_formula(call, operands, formula, {})
            if not operands:
                operands.append(self.add("number", 0))
            # Until now the places of operands were counted down from -1.
            for step in formula:
                step[2] = [
                    [~x[0] if x[0] < 0 else len(operands) + x[0]]
                    if isinstance(x, list)
                    else x
                    for x in step[2]
                ]
            return self.add("map", operands, formula)
        if call.step == "copy":
            (x,) = call.arguments
            return self.read(x)
        if call.step == "item":
            return Ref(self.read(call.arguments[0]).index, call.arguments[1])
        if call.step == "concat":
            parts, dim, dtype = self._encode(call.arguments)
            parts = [self.add("convert", part, dtype) for part in parts]
            return self.add("concat", parts, dim)
        if call.step == "full":
            sizes, number, dtype = call.arguments
            return self.add(
                "full",
                self._encode(sizes),
                self._encode_number(number),
                self._widen(dtype),
            )
        if call.step == "call":
            program, arguments = call.arguments
            return self.add("call", program, list(map(self._encode_number, arguments)))
        return self.add(call.step, *self._encode(call.arguments))

    def _add_to_formula(
        self,
        call: Call,
        operands: list[Ref],
        formula: list[list[Any]],
        known: dict[Call, list[int]],
    ) -> list[int]:
        op, dtype, given, options, exact = call.arguments

        def place(argument: Any) -> Any:
            while isinstance(argument, Call) and argument.step == "copy":
                argument = argument.arguments[0]
            if isinstance(argument, Call) and argument.is_inlined:
                if argument not in known:
                    known[argument] = self._add_to_formula(
                        argument, operands, formula, known
                    )
                return known[argument]
            if not isinstance(encoded := self._encode_number(argument), Ref):
                return encoded
            if encoded not in operands:
                operands.append(encoded)
            return [~operands.index(encoded)]

        dtype, places = self._widen(dtype), list(map(place, given))
        if exact and widen(dtype) != dtype:
            for index, each in enumerate(given):
                if index not in exact and get_value(each).dtype != dtype:
                    formula.append(["convert", dtype, [places[index]], []])
                    places[index] = [len(formula) - 1]
            formula.append([op, widen(dtype), places, options])
            op, places, options = "convert", [[len(formula) - 1]], []
        formula.append([op, dtype, places, options])
        return [len(formula) - 1]

    def _widen(self, dtype: torch.dtype) -> torch.dtype:
        return widen(dtype) if self._rounds_once else dtype

    def _encode(self, argument: Any) -> Any:
        """A symbolic integer is taken for a size."""
        if isinstance(argument, list):
            return list(map(self._encode, argument))
        if isinstance(argument, Call | Node):
            return self.read(argument)
        if isinstance(argument, SymInt):
            return self._encode_size(argument.node.expr, argument)
        return self._widen(argument) if isinstance(argument, torch.dtype) else argument

    def _knows(self, expr: sympy.Expr) -> bool:
        if expr.is_Integer or expr in self._sizes:
            return True
        return bool(find_step(expr)) and all(map(self._knows, expr.args))

    def _encode_size(self, expr: sympy.Expr, like: SymInt) -> Ref | int:
        if expr.is_Integer:
            return int(expr)
        if expr in self._sizes:
            return self._sizes[expr]()
        if (op := find_step(expr)) and self._knows(expr):
            parts = [self._encode_size(each, like) for each in expr.args]
            return functools.reduce(functools.partial(self.add, "size", op), parts)
        environment: Any = like.node.shape_env
        size = environment.create_symintnode(expr, hint=None)
        if not self._can_pass(size):
            raise Refusal(f"act cannot compute the size {expr}")
        self._tensors.append(size)
        lender = self._refer(self._tensors, len(self._tensors) - 1)
        self._sizes[expr] = functools.partial(self.add, "extent", lender, 0)
        return self._sizes[expr]()

    def _encode_number(self, argument: Any) -> Any:
        if not isinstance(argument, Symbolic):
            if isinstance(argument, complex):
                raise Refusal("of complex numbers, act computes only products")
            return self._encode(argument)
        if has_static_value(argument) or not self._can_pass(argument):
            return guard_scalar(argument)
        if (expr := argument.node.expr) not in self._scalars:
            self._numbers.append(argument)
            self._scalars[expr] = self._refer(self._numbers, len(self._numbers) - 1)
        return self._scalars[expr]


def _describe(node: Node, label: str) -> Parameter:
    tensor = as_real(get_value(node))
    static = [d for d, n in enumerate(tensor.shape) if has_static_value(n) and n > 1]
    return Parameter(label, tuple(static), find_order(tensor))
