"""What a call runs. JAX hashes and compares it, as a parameter of a primitive."""

import abc
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from .._build.dtypes import E2M1_PAIRS
from .._sharing import Sharing, read_sharing


class ArrayType(NamedTuple):
    dtype: str
    # Under `jax.export`, a size may be symbolic.
    shape: tuple[Any, ...]


Types = tuple[ArrayType, ...]


def describe(arrays: Iterable[Any]) -> Types:
    return tuple(ArrayType(each.dtype.name, each.shape) for each in arrays)


def describe_result(dtype: str, shape: Sequence[Any]) -> ArrayType:
    """Takes act's name for the type. Pairs of fp4 are bytes to XLA."""
    return ArrayType("uint8" if dtype == E2M1_PAIRS.name else dtype, tuple(shape))


class Function(NamedTuple):
    source: str
    entry: str
    options: str = ""


class Axes(NamedTuple):
    """For each dimension of each array, the number of its axis.

    Shards along an axis are independent, and a result that lacks it is their sum. A
    dimension with None must be whole.
    """

    arguments: list[list[int | None]]
    results: list[list[int | None]]


@dataclasses.dataclass(frozen=True)
class Callee(abc.ABC):
    """A function with its numbers filled in. What is left to pass are its arrays."""

    # For each argument, None if it is an array. A number is in `float.hex`, since
    # floats that are equal may differ in sign, and a NaN is equal to nothing.
    slots: tuple[str | None, ...]

    @property
    def array_places(self) -> list[int]:
        return [place for place, each in enumerate(self.slots) if each is None]

    def fill(self, types: Types) -> tuple[ArrayType | float, ...]:
        """Returns all the arguments, in order."""
        rest = iter(types)
        return tuple(float.fromhex(each) if each else next(rest) for each in self.slots)

    def find_sharing(self, types: Types) -> Sharing:
        """Its places are among the arrays."""
        source, entry, _ = self.find_function(types)
        sharing = read_sharing(source, entry, len(self.find_results(types)))
        index = {place: i for i, place in enumerate(self.array_places)}
        return Sharing(
            [None if each is None else index.get(each) for each in sharing.originals],
            [[index[place] for place in each] for each in sharing.overwritable],
            [index[place] for place in sharing.unread],
        )

    @abc.abstractmethod
    def find_function(self, types: Types) -> Function: ...

    @abc.abstractmethod
    def find_results(self, types: Types) -> Types:
        """Raises TypeError or ValueError if the arrays do not fit."""

    @abc.abstractmethod
    def differentiate(self, wrt: Sequence[int], num_results: int) -> Self:
        """Returns what takes cotangents and the arrays, and gives those gradients."""

    def add_batch(self, types: Types) -> tuple[Self, set[int]] | None:
        """Returns what takes arrays with a leading dimension more, if anything does.

        With it come the arrays in which that dimension may be 1.
        """
        return None

    def find_axes(self, types: Types) -> Axes:
        return Axes(
            [[None] * len(each.shape) for each in types],
            [[None] * len(each.shape) for each in self.find_results(types)],
        )
