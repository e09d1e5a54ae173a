"""Writes a graph as an MLIR function, for one pattern of broadcasting."""

import itertools
import math
import re
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import act_mlir

from ._graph import (
    CONCAT,
    CONVERT,
    DIFFERS,
    DOUBLE,
    LIVE_ROWS,
    SLICE,
    SUM,
    UNSQUEEZE,
    Graph,
    Node,
)
from ._shapes import Shape, Shapes


class _Value(NamedTuple):
    name: str
    element: str
    # Each extent as MLIR spells it. None for a scalar.
    shape: tuple[str, ...] | None = None

    @property
    def type(self) -> str:
        if self.shape is None:
            return self.element
        return f"tensor<{'x'.join((*self.shape, self.element))}>"


def _names(values: Iterable[_Value]) -> str:
    return ", ".join(value.name for value in values)


def _types(values: Iterable[_Value]) -> str:
    return ", ".join(value.type for value in values)


def _declare(values: Iterable[_Value]) -> str:
    return ", ".join(f"{value.name}: {value.type}" for value in values)


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _literal(number: float, element: str) -> str:
    if not math.isfinite(number):
        return "0x" + struct.pack(">d" if element == "f64" else ">f", number).hex()
    # MLIR needs a point in a float.
    return re.sub(r"^(-?\d+)e", r"\1.0e", repr(number))


class _Writer:
    """Appends ops to a function body. An operand may be a float, for a constant."""

    def __init__(self, is_batched: bool) -> None:
        self._is_batched = is_batched
        self.lines: list[str] = []
        self._indent = "  "
        self._numbers = itertools.count()

    def write_node(
        self,
        node: Node,
        operands: list[_Value | float],
        shapes: Sequence[tuple[str, ...] | None],
    ) -> list[_Value]:
        """Returns the results of `node`, which have the given shapes."""
        values = [each for each in operands if isinstance(each, _Value)]
        elements = [*node.elements, *(value.element for value in values)]
        compute = "f64" if "f64" in elements else "f32"
        if node.op == LIVE_ROWS:
            return [self._write_live_rows(*values)]
        if node.op.startswith("act.") and not node.op.startswith("act.scalar."):
            values = [self._constant(each, compute) for each in operands]
            results = list(map(self._new, node.elements, shapes))
            op = f"{node.op} {_names(values)} {node.attribute}".strip()
            signature = f"({_types(values)}) -> ({_types(results)})"
            self._write(f"{_names(results)} = {op} : {signature}")
            return results
        (shape,) = shapes
        if shape is None:
            return [self._compute(node, operands, compute)]

        result = self._new(node.elements[0], shape)
        is_uniform = [value.type for value in values] == [result.type] * len(operands)
        if node.op == UNSQUEEZE:
            self._write_unsqueeze(values[0], result, int(node.attribute))
        elif node.op == SLICE:
            self._write_slice(values[0], result, int(node.attribute.split(":")[0]))
        elif node.op == CONCAT:
            op = f"tensor.concat dim({len(shape) - 1}) {_names(values)}"
            self._write(f"{result.name} = {op} : ({_types(values)}) -> {result.type}")
        elif node.op == DOUBLE:
            self._write_double(values[0], result, node.attribute)
        elif node.op == SUM:
            self._write_sum(values[0], result)
        elif node.op == CONVERT and values[0].type == result.type:
            return values[:1]
        elif is_uniform and node.op.startswith(("arith.", "math.")):
            self._write(f"{result.name} = {node.op} {_names(values)} : {result.type}")
        else:
            self._write_generic(node, operands, result, compute)
        return [result]

    def _write(self, line: str) -> None:
        self.lines.append(self._indent + line)

    def _new(self, element: str, shape: tuple[str, ...] | None = None) -> _Value:
        return _Value(f"%{next(self._numbers)}", element, shape)

    def _define(self, text: str, element: str) -> _Value:
        value = self._new(element)
        self._write(f"{value.name} = {text}")
        return value

    def _constant(self, operand: _Value | float, element: str) -> _Value:
        if isinstance(operand, _Value):
            return operand
        literal = _literal(operand, element)
        return self._define(f"arith.constant {literal} : {element}", element)

    def _extent(self, tensor: _Value, dim: int) -> str:
        index = self._define(f"arith.constant {dim} : index", "index")
        text = f"tensor.dim {tensor.name}, {index.name} : {tensor.type}"
        return self._define(text, "index").name

    def _extents(self, tensor: _Value) -> list[str]:
        """Returns a number or the name of a value for each."""
        return [
            self._extent(tensor, dim) if extent == "?" else extent
            for dim, extent in enumerate(tensor.shape or ())
        ]

    def _empty(self, like: _Value, extents: Sequence[str]) -> _Value:
        dynamic = ", ".join(each for each in extents if each.startswith("%"))
        name = self._define(f"tensor.empty({dynamic}) : {like.type}", "").name
        return like._replace(name=name)

    def _write_slice(self, source: _Value, result: _Value, start: int) -> None:
        assert result.shape is not None
        *rows, width = self._extents(source)
        if result.shape[-1] == "?":
            first = self._define(f"arith.constant {start} : index", "").name
            width = self._define(f"arith.subi {width}, {first} : index", "").name
        else:
            width = result.shape[-1]
        self._write(
            f"{result.name} = tensor.extract_slice {source.name}"
            f"{[*[0] * len(rows), start]} [{', '.join([*rows, width])}] "
            f"{[1] * len(result.shape)} : {source.type} to {result.type}"
        )

    def _write_double(self, source: _Value, result: _Value, layout: str) -> None:
        *rows, width = self._extents(source)
        if width.startswith("%"):
            width = self._define(f"arith.addi {width}, {width} : index", "").name
        parts = [source, source, self._empty(result, [*rows, width])]
        op = f"act.split_vjp {_names(parts)} {layout}"
        self._write(f"{result.name} = {op} : ({_types(parts)}) -> {result.type}")

    def _write_sum(self, source: _Value, result: _Value) -> None:
        """Sums over the last dimensions, which `result` lacks."""
        extents, rank = self._extents(source), len(result.shape or ())
        zero, init = (
            self._constant(0.0, result.element),
            self._empty(result, extents[:rank]),
        )
        fill = f"linalg.fill ins({_declare([zero])}) outs({_declare([init])})"
        zeros = result._replace(name=self._define(f"{fill} -> {init.type}", "").name)
        self._write(
            f"{result.name} = linalg.reduce {{ arith.addf }} ins({_declare([source])}) "
            f"outs({_declare([zeros])}) dimensions = {[*range(rank, len(extents))]}"
        )

    def _convert(self, value: _Value, element: str) -> _Value:
        """Converts a scalar to or from the type that an op computes in."""
        if value.element == element:
            return value
        order = ["i1", "f16", "bf16", "f32", "f64"]
        is_wider = order.index(element) > order.index(value.element)
        op = "uitofp" if value.element == "i1" else "extf" if is_wider else "truncf"
        text = f"arith.{op} {value.name} : {value.type} to {element}"
        return self._define(text, element)

    def _write_live_rows(self, source: _Value, counts: _Value) -> _Value:
        if self._is_batched:
            # The op has no batch dimension. `vmap` takes no `out`, so the dead rows
            # may be computed, and are cleared afterwards.
            return source
        result = self._new(source.element, source.shape)
        operands = f"{_names([source, counts])} : {_types([source, counts])}"
        self._write(f"{result.name} = {LIVE_ROWS} {operands}")
        return result

    def _write_unsqueeze(self, source: _Value, result: _Value, place: int) -> None:
        extents = self._extents(source)
        place += len(extents) + 1
        # The new dimension shares a group with its neighbour.
        groups = [[dim + (dim >= place)] for dim in range(len(extents))]
        if groups:
            neighbour = groups[min(place, len(groups) - 1)]
            neighbour[:] = sorted([*neighbour, place])
        extents.insert(place, "1")
        self._write(
            f"{result.name} = tensor.expand_shape {source.name} {groups} output_shape "
            f"[{', '.join(extents)}] : {source.type} into {result.type}"
        )

    def _compute(
        self, node: Node, operands: Sequence[_Value | float], compute: str
    ) -> _Value:
        """Applies the op of `node` to scalars, and rounds."""
        values = [self._constant(each, compute) for each in operands]
        if node.op == CONVERT:
            return self._convert(self._convert(values[0], compute), node.elements[0])
        if node.op == DIFFERS:
            (label,) = values
            if label.element != "i64":
                label = self._define(f"arith.extsi {label.name} : i32 to i64", "i64")
            other = self._define(f"arith.constant {node.attribute} : i64", "i64")
            differs = self._define(
                f"arith.cmpi ne, {_names([label, other])} : i64", "i1"
            )
            return self._convert(differs, node.elements[0])
        kept = 1 if node.op == "arith.select" else 0
        values[kept:] = [self._convert(value, compute) for value in values[kept:]]
        if node.op == "arith.cmpf":
            text = f"arith.cmpf {node.attribute}, {_names(values)} : {compute}"
            return self._define(text, "i1")
        exact = self._define(f"{node.op} {_names(values)} : {compute}", compute)
        return self._convert(exact, node.elements[0])

    def _write_generic(
        self, node: Node, operands: list[_Value | float], result: _Value, compute: str
    ) -> None:
        """Writes an op that broadcasts or mixes types, as `arith` and `math` cannot."""
        assert result.shape is not None
        inputs = [each for each in operands if isinstance(each, _Value)]
        extents = [
            self._extent(
                next(v for v in inputs if v.shape and v.shape[dim] == "?"), dim
            )
            for dim, extent in enumerate(result.shape)
            if extent == "?"
        ]
        init = self._define(f"tensor.empty({', '.join(extents)}) : {result.type}", "")
        maps = ", ".join(_indexing_map(v, result.shape) for v in (*inputs, result))
        iterators = ", ".join(['"parallel"'] * len(result.shape))
        scalars = [
            self._new(v.element) if isinstance(v, _Value) else v for v in operands
        ]
        arguments = [each for each in scalars if isinstance(each, _Value)]

        self._write(f"{result.name} = linalg.generic {{indexing_maps = [{maps}],")
        self._write(f"    iterator_types = [{iterators}]}}")
        self._write(f"    ins({_names(inputs)} : {_types(inputs)})")
        self._write(f"    outs({init.name} : {result.type}) {{")
        self._write(f"^bb0({_declare([*arguments, self._new(result.element)])}):")
        self._indent += "  "
        element = self._compute(node, scalars, compute)
        self._write(f"linalg.yield {element.name} : {element.type}")
        self._indent = self._indent[:-2]
        self._write(f"}} -> {result.type}")


def _indexing_map(value: _Value, space: Sequence[str]) -> str:
    loops = [f"d{dim}" for dim in range(len(space))]
    indices = [
        "0" if extent == "1" != space[dim] else loops[dim]
        for dim, extent in enumerate(value.shape or ())
    ]
    return f"affine_map<({', '.join(loops)}) -> ({', '.join(indices)})>"


def _spell(shape: Shape, shapes: Shapes) -> tuple[str, ...]:
    """Makes static only what broadcasts, since a dynamic extent never does."""
    return tuple(
        str(int(extent.size)) if extent.sources.issubset(shapes.broadcast) else "?"
        for extent in shape
    )


def write_module(graph: Graph, shapes: Shapes) -> tuple[str, str]:
    """Returns a module, and the name of the function in it that `graph` stands for."""
    spelled = [None if s is None else _spell(s, shapes) for s in shapes.values]
    values = [
        _Value(f"%{_identifier(parameter.name)}", parameter.element, spelled[index])
        for index, parameter in enumerate(graph.parameters)
    ]
    arguments = _declare(values)
    writer = _Writer(graph.batch_rank > 0)
    for node in graph.nodes:
        operands = [
            values[i] if isinstance(i, int) else float(i) for i in node.operands
        ]
        first = len(values)
        values += writer.write_node(
            node, operands, spelled[first : first + len(node.elements)]
        )
    results = [values[index] for index in graph.outputs]

    entry = _identifier(graph.name)
    source = "\n".join(
        [
            f"func.func @{entry}({arguments}) -> ({_types(results)}) {{",
            *writer.lines,
            f"  return {_names(results)} : {_types(results)}",
            "}\n",
        ]
    )
    for wrt in graph.gradients:
        source = act_mlir.generate_vjp(source, entry, wrt)
        entry += "_vjp"
    return source, entry
