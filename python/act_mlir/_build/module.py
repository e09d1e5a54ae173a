"""A program as MLIR, for the types and shapes of one call."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from .._compiler import generate_vjp
from . import steps
from .builder import (
    Builder,
    Dimension,
    Shape,
    SizeRules,
    Value,
    declare,
    identifier,
    names,
    types,
)
from .dtypes import E2M1_PAIRS, F32, F64, FLOAT_TYPES, DType
from .program import Order, Program

TensorType = tuple[DType, Sequence[int]]

_T = TypeVar("_T")

_generate_vjp = functools.cache(generate_vjp)


class Dependencies(NamedTuple):
    """What autograd must know of a program's results."""

    # The places of those that have no gradient: integers, and quantised values.
    constant: tuple[int, ...]
    # For each of the others, the tensors that it may vary with.
    sources: tuple[tuple[int, ...], ...]


def sizes(shape: Shape) -> tuple[int, ...]:
    return tuple(extent.size for extent in shape)


def _has_gradient(value: Value) -> bool:
    return value.dtype in FLOAT_TYPES and not value.is_quantized


class Module:
    """Raises if the tensors do not fit the program. Sizes may be symbolic."""

    def __init__(
        self, program: Program, tensors: Sequence[TensorType], rules: SizeRules
    ) -> None:
        self._program = program
        tensors = tensors[-len(program.tensors) :]
        # What must be static is known only once all the steps have been seen.
        static: set[Dimension] = set()
        builder, values = _build(program, tensors, static, rules)
        while not builder.broadcast <= static:
            static |= builder.broadcast
            builder, values = _build(program, tensors, static, rules)
        self._builder = builder
        self.broadcast = static
        self.indivisible = builder.indivisible

        if len({value.counts for value in values}) > 1:
            raise NotImplementedError(
                f"{program.name}(): all results must have the same 'counts', or none"
            )
        # The parameter that counts the live rows of every result, if one does.
        self.counts = values[0].counts
        kept = [
            place
            for place, value in enumerate(values)
            if _has_gradient(value) or not program.gradients
        ]
        # Of the function that is differentiated.
        self.forward_results = [values[place] for place in kept]
        self.arguments, self.results = self._follow_gradients(
            builder.parameters[: len(tensors)], self.forward_results
        )
        orders = self._follow_gradients(
            [parameter.order for parameter in program.tensors],
            [program.orders[place] for place in kept],
        )[1]
        self.orders = tuple(_add_batch(each, program.batch_rank) for each in orders)

    def _follow_gradients(
        self, arguments: list[_T], results: list[_T]
    ) -> tuple[list[_T], list[_T]]:
        """A cotangent is like its result, and a gradient is like its argument."""
        for wrt in self._program.gradients:
            arguments, results = results + arguments, [arguments[i] for i in wrt]
        return arguments, results

    @functools.cached_property
    def dependencies(self) -> Dependencies:
        sources = [v.sources for v in self.forward_results if _has_gradient(v)]
        for wrt in self._program.gradients:
            # A result adds to each source's gradient a term of its cotangent and its
            # sources.
            terms = [
                (each, {place, *(len(sources) + index for index in each)})
                for place, each in enumerate(sources)
            ]
            sources = [
                frozenset[int]().union(*(term for each, term in terms if index in each))
                for index in wrt
            ]
        return Dependencies(
            tuple(
                i for i, value in enumerate(self.results) if not _has_gradient(value)
            ),
            tuple(tuple(sorted(each)) for each in sources),
        )

    @functools.cached_property
    def function(self) -> tuple[str, str]:
        """The text of a module, and the name of the program's function in it."""
        entry, results = identifier(self._program.name), self.forward_results
        parameters = declare(self._builder.parameters)
        source = "\n".join(
            [
                f"func.func @{entry}({parameters}) -> ({types(results)}) {{",
                *self._builder.lines,
                f"  return {names(results)} : {types(results)}",
                "}\n",
            ]
        )
        for wrt in self._program.gradients:
            source = _generate_vjp(source, entry, wrt)
            entry += "_vjp"
        return source, entry


def _add_batch(order: Order | None, rank: int) -> tuple[int, ...] | None:
    return None if order is None else (*range(rank), *(rank + dim for dim in order))


def _build(
    program: Program,
    tensors: Sequence[TensorType],
    static: set[Dimension],
    rules: SizeRules,
) -> tuple[Builder, list[Value]]:
    is_wide = program.has_wide_numbers or any(t[0] == F64 for t in tensors)
    number_type = F64 if is_wide else F32
    builder = Builder(program.name, number_type, bool(program.gradients), rules)
    for index, (dtype, shape) in enumerate(tensors):
        name, fixed, _ = program.tensors[index]
        if not dtype.element or dtype == E2M1_PAIRS:
            raise NotImplementedError(
                f"{program.name}(): argument '{name}' must not be {dtype}"
            )
        dims = {program.batch_rank + dim for dim in fixed}
        dims |= {dim for each, dim in static if each == index}
        builder.add_parameter(name, dtype, shape, dims)
    builder.batch = builder.parameters[0].extents[: program.batch_rank]
    for name in program.numbers:
        builder.add_parameter(name, number_type, None)
    return builder, steps.run(program, builder, builder.parameters)
