"""What a call computes, as a list of steps that knows no size.

Encoded, a *program* is a string, so that a framework can trace, cache and export it.
"""

import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from .dtypes import find_dtype

# Exported programs hold this, so whatever an earlier reader would get wrong takes a
# new version, and `load` goes on reading the earlier ones.
VERSION = 2

# A step, a result or a size is made of plain data, lists, types and references.
Argument = Any
# The order of a tensor's dimensions in memory, outermost first.
Order = list[int]


@dataclasses.dataclass(frozen=True)
class Ref:
    """A value. Tensors are numbered first, then numbers, then the steps."""

    index: int
    # Which result it is, of a step that has several.
    item: int | None = None


class Parameter(NamedTuple):
    name: str
    # The dimensions whose extents are compiled into the kernel.
    static: tuple[int, ...] = ()
    # Of its gradient. None leaves that to the kernel.
    order: Order | None = None


class Program(NamedTuple):
    name: str
    tensors: list[Parameter]
    numbers: list[str]
    # Each is a name in the builder's table, and then its arguments.
    steps: list[list[Argument]]
    results: list[Ref]
    # Of each result. None leaves that to the kernel.
    orders: list[Order | None]
    # Whether numbers are float64 even where no tensor is.
    has_wide_numbers: bool = False
    # How many leading dimensions `vmap` has added to every tensor.
    batch_rank: int = 0
    # For each time that the function is differentiated, the arguments chosen.
    # Each time, the cotangents become the first arguments.
    gradients: tuple[tuple[int, ...], ...] = ()

    def encode(self) -> str:
        fields = {"version": VERSION, **self._asdict()}
        return json.dumps(fields, separators=(",", ":"), default=_encode_object)


def _encode_object(value: object) -> dict[str, object]:
    if isinstance(value, Ref):
        return {"ref": dataclasses.astuple(value)}
    return {"dtype": find_dtype(value).name}


def _decode_object(fields: dict[str, Any]) -> object:
    if "ref" in fields:
        return Ref(*fields["ref"])
    return find_dtype(fields["dtype"]) if "dtype" in fields else fields


@functools.cache
def load(program: str) -> Program:
    fields = json.loads(program, object_hook=_decode_object)
    # Release 0.1 wrote version 1, and did not say so.
    version = fields.pop("version", 1)
    if version == 1:
        from .migration import migrate

        return migrate(fields)
    if version != VERSION:
        raise RuntimeError(
            f"{fields.get('name', 'act')}(): the program has version {version!r}, "
            f"but this act-mlir reads versions up to {VERSION}; upgrade act-mlir, "
            "or export the model again with this one"
        )
    return Program(**fields)._replace(
        tensors=[Parameter(n, tuple(s), order) for n, s, order in fields["tensors"]],
        gradients=tuple(map(tuple, fields["gradients"])),
    )


def map_refs(function: Callable[[Ref], object], argument: Argument) -> Argument:
    if isinstance(argument, list):
        return [map_refs(function, each) for each in argument]
    return function(argument) if isinstance(argument, Ref) else argument


@functools.cache
def add_gradient(program: str, wrt: tuple[int, ...]) -> str:
    """Returns the program from cotangents and arguments to the gradients of `wrt`."""
    whole = load(program)
    return whole._replace(gradients=(*whole.gradients, wrt)).encode()


@functools.cache
def add_batch_dimension(program: str) -> str:
    whole = load(program)
    return whole._replace(batch_rank=whole.batch_rank + 1).encode()


@functools.cache
def take_numbers_as_tensors(program: str) -> str:
    """Returns the program that takes each number in a tensor of rank 0."""
    whole = load(program)
    first, count = len(whole.tensors), len(whole.numbers)

    def move(ref: Ref) -> Ref:
        return Ref(ref.index + count * (ref.index >= first), ref.item)

    conversions = [["number", Ref(first + place)] for place in range(count)]
    return whole._replace(
        tensors=[*whole.tensors, *map(Parameter, whole.numbers)],
        numbers=[],
        steps=conversions + map_refs(move, whole.steps),
        results=map_refs(move, whole.results),
    ).encode()
