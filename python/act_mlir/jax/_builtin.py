"""Calls of the built-in functions."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Self

import jax
import jax.numpy as jnp

from .._build.axes import Axis, dims_along, find_axis
from .._build.builder import SizeRules, Value
from .._build.dtypes import E8M0, I32, DType, find_dtype
from .._build.module import Module, sizes
from .._build.program import add_batch_dimension, add_gradient, load
from .._definitions.definition import Definition, Kind
from ._arguments import to_array
from ._callee import ArrayType, Axes, Callee, Function, Types, describe_result
from ._primitives import call

# A module that is forgotten is built again, and not compiled again.
_REMEMBERED_MODULES = 1024


def _check(condition: bool, explain: Callable[[], str]) -> None:
    if not condition:
        raise ValueError(explain())


_SIZE_RULES = SizeRules(bool, _check, jax.core.min_dim, jax.core.max_dim)


@functools.lru_cache(_REMEMBERED_MODULES)
def _find_module(program: str, types: Types) -> Module:
    tensors = [(find_dtype(dtype), shape) for dtype, shape in types]
    # The definitions raise what PyTorch does for a wrong type and a wrong shape.
    try:
        return Module(load(program), tensors, _SIZE_RULES)
    except NotImplementedError as error:
        raise TypeError(*error.args) from None
    except RuntimeError as error:
        raise ValueError(*error.args) from None


def _describe(value: Value) -> ArrayType:
    if value.has_packed_scales:
        return ArrayType(E8M0.name, (*sizes(value.extents), I32.bits // E8M0.bits))
    return describe_result(value.dtype.name, sizes(value.extents))


@dataclasses.dataclass(frozen=True)
class _Builtin(Callee):
    program: str
    # Where the function's first array is. A norm's results have its shape.
    leader: int

    def __str__(self) -> str:
        program = load(self.program)
        return program.name + "_vjp" * len(program.gradients)

    def find_function(self, types: Types) -> Function:
        return Function(*_find_module(self.program, types).function)

    def find_results(self, types: Types) -> Types:
        results = _find_module(self.program, types).results
        return tuple(map(_describe, results))

    def differentiate(self, wrt: Sequence[int], num_results: int) -> Self:
        slots = (None,) * num_results + self.slots
        program = add_gradient(self.program, tuple(wrt))
        return type(self)(slots, program, num_results + self.leader)

    def add_batch(self, types: Types) -> tuple[Self, set[int]] | None:
        module = _find_module(self.program, types)
        # `act.live_rows` has no batch dimension.
        if module.counts is not None:
            return None
        batched = dataclasses.replace(self, program=add_batch_dimension(self.program))
        # The gradient of what is broadcast would be summed over the batch.
        if load(self.program).gradients:
            return batched, set()
        floats = {i for i, x in enumerate(module.arguments) if x.dtype.is_float}
        return batched, floats - {0, self.leader}

    def find_axes(self, types: Types) -> Axes:
        module = _find_module(self.program, types)
        found = (find_axis(e, module) for e in module.forward_results[0].extents)
        axes: list[Axis] = list(filter(None, found))

        def number(value: Value) -> list[int | None]:
            dims = {
                d: i for i, axis in enumerate(axes) for d in dims_along(axis, value)
            }
            return [dims.get(dim) for dim in range(len(_describe(value).shape))]

        return Axes([*map(number, module.arguments)], [*map(number, module.results)])


_write_program = functools.cache(Definition.write_program)


def _is_weak(array: jax.Array) -> bool:
    """Whether it stands for Python numbers, as an argument of `jit` may."""
    return bool(jax.typeof(array).weak_type) and array.dtype.kind in "fi"


def _is_strong_float(array: jax.Array) -> bool:
    return find_dtype(array.dtype).is_float and not _is_weak(array)


def call_builtin(definition: Definition, *arguments: object) -> list[jax.Array]:
    """Options are strings, booleans, `DType` or None, as the definition wants."""
    names = [
        f"{definition.title}(): argument '{name}'"
        for name in definition.name_arguments(len(arguments))
    ]
    kinds: list[Kind] = []
    arrays: dict[int, jax.Array] = {}
    numbers: dict[int, float] = {}
    for place, argument in enumerate(arguments):
        if place and (argument is None or isinstance(argument, str | bool | DType)):
            kinds.append(("option", argument))
        elif isinstance(argument, Real):
            kinds.append(("number",))
            numbers[place] = float(argument)
        else:
            arrays[place] = to_array(names[place], argument)
            kinds.append(("symbol",) if _is_weak(arrays[place]) else ("tensor",))

    # Without anything to yield to, numbers have JAX's default type.
    if not arrays:
        arrays[0] = jnp.asarray(numbers.pop(0))
    first = min(arrays)
    if kinds[first] != ("tensor",) and not any(map(_is_strong_float, arrays.values())):
        kinds[first], arrays[first] = ("tensor",), arrays[first].astype(float)
    tensors = [place for place in arrays if kinds[place] == ("tensor",)]
    symbols = [place for place in arrays if place not in tensors]
    is_wide = any(arrays[place].dtype == jnp.float64 for place in tensors)
    for place in symbols:
        arrays[place] = arrays[place].astype(jnp.float64 if is_wide else jnp.float32)

    places = tensors + symbols
    callee = _Builtin(
        (*[None] * len(places), *map(float.hex, numbers.values())),
        _write_program(definition, tuple(kinds)),
        leader=places.index(first),
    )
    return call(callee, [arrays[place] for place in places])
