"""Appends ops to a function, and carries the sizes of one call through them.

Sizes may be symbolic. An extent is dynamic in MLIR unless something needs it static,
so the same text serves other sizes.
"""

import dataclasses
import itertools
import math
import operator
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from .dtypes import BOOL, FLOAT_TYPES, I32, DType


class SizeRules(NamedTuple):
    """How a library reasons about its symbolic sizes."""

    # Whether a comparison is known to hold.
    holds: Callable[[Any], bool]
    # Raises, with the message that it asks for, unless a comparison may hold.
    check: Callable[[Any, Callable[[], str]], None]
    least: Callable[[Any, Any], Any]
    greatest: Callable[[Any, Any], Any]


# The number of a tensor parameter, and one of its dimensions.
Dimension = tuple[int, int]


class Extent(NamedTuple):
    size: int
    # The dimensions of arguments that it comes from.
    sources: frozenset[Dimension] = frozenset()
    # Writes the ops that compute it, and returns its name. None if it is static.
    write: Callable[[], str] | None = None

    def __str__(self) -> str:
        """Returns a number, or the name of an index."""
        return self.write() if self.write else str(int(self.size))

    @property
    def is_unit(self) -> bool:
        """Whether it is 1 in the type, and so broadcasts."""
        return self.write is None and bool(self.size == 1)


Shape = tuple[Extent, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    """A tensor or a scalar of the function."""

    builder: "Builder"
    name: str
    dtype: DType
    # With the dimensions that `vmap` added. None for a scalar.
    shape: Shape | None = None
    # The tensor parameters that a gradient can reach through it.
    sources: frozenset[int] = frozenset()
    # Whether it yields to any tensor in type promotion, as a Python number does.
    is_number: bool = False
    # What errors call it.
    label: str = ""
    is_quantized: bool = False
    is_column_major: bool = False
    # The parameter that counts its live rows, if one does.
    counts: int | None = None
    # Its type in MLIR, if several of those elements are one of the array's.
    unpacked_type: str = ""

    @property
    def extents(self) -> Shape:
        return self.shape or ()

    @property
    def ndim(self) -> int:
        """The rank as the caller sees it, inside `vmap`."""
        return 0 if self.shape is None else len(self.shape) - len(self.builder.batch)

    @property
    def has_packed_scales(self) -> bool:
        """Whether it holds words, of which the kernel sees the bytes."""
        return self.is_quantized and self.dtype == I32

    @property
    def type(self) -> str:
        return self.unpacked_type or spell_type(self.dtype, self.shape)


def spell_type(dtype: DType, shape: Shape | None) -> str:
    if shape is None:
        return dtype.element
    extents = ["?" if extent.write else str(extent) for extent in shape]
    return f"tensor<{'x'.join([*extents, dtype.element])}>"


def join(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def names(values: Iterable[Value]) -> str:
    return join(value.name for value in values)


def types(values: Iterable[Value]) -> str:
    return join(value.type for value in values)


def declare(values: Iterable[Value]) -> str:
    return join(f"{value.name}: {value.type}" for value in values)


def identifier(name: str) -> str:
    return re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)


class Builder:
    def __init__(
        self, name: str, number_type: DType, has_gradient: bool, rules: SizeRules
    ) -> None:
        self.name = name
        self.number_type = number_type
        # If not, what only shapes a gradient is left out.
        self.has_gradient = has_gradient
        self.parameters: list[Value] = []
        self.batch: Shape = ()
        # The dimensions that broadcast, and so must be static. A 1 that meets only
        # other 1s is not among them, so a batch of one needs no kernel of its own.
        self.broadcast: set[Dimension] = set()
        # The dimensions along which the elements of a result are not independent.
        self.indivisible: set[Dimension] = set()
        # Those that decide where the parts of a row meet.
        self.seams: set[Dimension] = set()
        self.lines: list[str] = []
        self.depth = 1
        self._rules = rules
        self._numbers = itertools.count()
        self._indices: dict[str, str] = {}

    def add_parameter(
        self,
        label: str,
        dtype: DType,
        sizes: Sequence[int] | None,
        static: Iterable[int] = (),
    ) -> None:
        index, name = len(self.parameters), f"%{identifier(label)}"
        while any(name == each.name for each in self.parameters):
            name += "_"

        def measure(dim: int) -> Callable[[], str] | None:
            return lambda: self._index(
                f"tensor.dim {name}, {self.index(Extent(dim))} : {value.type}"
            )

        shape = tuple(
            Extent(size, frozenset({(index, d)}), None if d in static else measure(d))
            for d, size in enumerate(sizes or ())
        )
        is_variable = sizes is not None and dtype in FLOAT_TYPES
        value: Value = Value(
            self,
            name,
            dtype,
            None if sizes is None else shape,
            frozenset({index} if is_variable else ()),
            is_number=sizes is None,
            label=label,
        )
        self.parameters.append(value)

    def write(self, line: str) -> None:
        self.lines.append("  " * self.depth + line)

    def new(
        self,
        dtype: DType,
        shape: Shape | None = None,
        operands: Sequence[Value] = (),
    ) -> Value:
        """Names a result of `operands`."""
        if any(each.is_quantized for each in operands):
            raise NotImplementedError(
                f"{self.name}(): quantised values and scales can only be returned"
            )
        if any(each.counts is not None for each in operands):
            raise NotImplementedError(
                f"{self.name}(): what live_rows() gives can only be returned"
            )
        varying = [each.sources for each in operands if dtype in FLOAT_TYPES]
        sources = frozenset[int]().union(*varying)
        return Value(self, f"%{next(self._numbers)}", dtype, shape, sources)

    def define(
        self,
        text: str,
        dtype: DType,
        shape: Shape | None = None,
        operands: Sequence[Value] = (),
    ) -> Value:
        """Writes an op whose `text` lacks only the type of its one result."""
        result = self.new(dtype, shape, operands)
        self.write(f"{result.name} = {text} {result.type}")
        return result

    def constant(self, number: float, dtype: DType) -> Value:
        """Returns a scalar of an integer type, float32 or float64."""
        if not dtype.is_float:
            text = str(int(bool(number)) if dtype == BOOL else int(number))
        elif math.isfinite(number):
            # MLIR needs a point in a float.
            text = re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(number)))
        else:
            text = "0x" + struct.pack(">d" if dtype.bits == 64 else ">f", number).hex()
        return self.define(f"arith.constant {text} :", dtype)

    def empty(self, dtype: DType, shape: Shape) -> Value:
        dynamic = join(extent for extent in shape if extent.write)
        return self.define(f"tensor.empty({dynamic}) :", dtype, shape)

    def _index(self, text: str) -> str:
        if text not in self._indices:
            self._indices[text] = f"%{next(self._numbers)}"
            self.write(f"{self._indices[text]} = {text}")
        return self._indices[text]

    def index(self, extent: Extent) -> str:
        """Returns the name of an index, even for a static extent."""
        if extent.write:
            return extent.write()
        return self._index(f"arith.constant {extent} : index")

    def combine(self, op: str, lhs: Extent, rhs: Extent) -> Extent:
        ops: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
            "+": ("arith.addi", operator.add),
            "-": ("arith.subi", operator.sub),
            "*": ("arith.muli", operator.mul),
            "//": ("arith.divui", operator.floordiv),
            "min": ("arith.minsi", self._rules.least),
            "max": ("arith.maxsi", self._rules.greatest),
        }
        name, evaluate = ops[op]
        sources = lhs.sources | rhs.sources
        self.indivisible |= sources

        def write() -> str:
            return self._index(f"{name} {self.index(lhs)}, {self.index(rhs)} : index")

        is_dynamic = lhs.write or rhs.write
        return Extent(
            evaluate(lhs.size, rhs.size), sources, write if is_dynamic else None
        )

    def meet(self, extents: Sequence[Extent]) -> Extent:
        """Broadcasts as NumPy does."""
        ones = [extent for extent in extents if self._rules.holds(extent.size == 1)]
        others = [
            extent for extent in extents if not self._rules.holds(extent.size == 1)
        ]
        if others:
            self.broadcast.update(*(one.sources for one in ones if one.write))
        dynamic = [one for one in ones if one.write]
        return self.match(others or dynamic or ones, "match or be 1")

    def match(self, extents: Sequence[Extent], rule: str = "match") -> Extent:
        """Checks that `extents` are equal. The result is static if any is."""
        first = min(extents, key=lambda extent: extent.write is not None)
        for extent in extents[1:]:
            self.check(
                extents[0].size == extent.size,
                f"sizes must {rule}",
                extents[0],
                extent,
            )
        sources = first.sources.union(*(extent.sources for extent in extents))
        # A literal is not divided when an argument is.
        if not all(extent.sources or extent.is_unit for extent in extents):
            self.indivisible |= sources
        return first._replace(sources=sources)

    def check(self, condition: bool, rule: str, *extents: Extent) -> None:
        self._rules.check(
            condition,
            lambda: (
                f"{self.name}(): {rule}, "
                f"but got {' and '.join(map(self._describe, extents))}"
            ),
        )

    def _describe(self, extent: Extent) -> str:
        if not extent.sources:
            return str(extent.size)
        index, dim = min(extent.sources)
        label = self.parameters[index].label
        return f"{extent.size} from dimension {dim - len(self.batch)} of '{label}'"
