"""Calls of the functions of `act_mlir.compile`."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from typing import Self

import jax

from .. import _native
from .._build.dtypes import find_dtype
from .._compiler import generate_vjp
from ._arguments import to_array
from ._callee import Callee, Function, Types, describe_result
from ._primitives import call


@dataclasses.dataclass(frozen=True)
class _Compiled(Callee):
    function: Function

    def __str__(self) -> str:
        return self.function.entry

    def find_function(self, types: Types) -> Function:
        return self.function

    def find_results(self, types: Types) -> Types:
        for place, (dtype, shape) in zip(self.array_places, types, strict=True):
            name = f"argument {place} of '{self}'"
            if any(map(jax.export.is_symbolic_dim, shape)):
                raise ValueError(f"{name} must have a constant shape, not {shape}")
            if not find_dtype(dtype).element:
                raise TypeError(f"{name} has {dtype} elements, which act lacks")
        results, _ = _native.plan_xla_call(*self.function, self.fill(types))
        return tuple(describe_result(*each) for each in results)

    def differentiate(self, wrt: Sequence[int], num_results: int) -> Self:
        places = tuple(self.array_places[index] for index in wrt)
        slots = (None,) * num_results + self.slots
        return type(self)(slots, _add_vjp(self.function, places))


@functools.cache
def _add_vjp(function: Function, wrt: tuple[int, ...]) -> Function:
    source, entry, options = function
    name = spare = f"{entry}_vjp"
    # The module's own function of that name may give any other gradients.
    while spare in source:
        spare += "_"
    source = re.sub(rf"@{re.escape(name)}(?![\w$.])", f"@{spare}", source)
    return Function(generate_vjp(source, entry, wrt), name, options)


def call_compiled(
    source: str, entry: str, options: str, arguments: Sequence[object]
) -> tuple[jax.Array, ...]:
    slots = tuple(x.hex() if isinstance(x, float) else None for x in arguments)
    callee = _Compiled(slots, Function(source, entry, options))
    arrays = [
        to_array(f"argument {place} of '{entry}'", arguments[place])
        for place in callee.array_places
    ]
    return tuple(call(callee, arrays))
