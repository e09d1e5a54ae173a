"""What the compiler knows about memory that a call can do without."""

import enum
import functools
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from act_mlir import _native

from ._lookup import describe, find_module


class _Flag(enum.IntFlag):
    """As `ActSharing`."""

    IS_COPY = 1
    MAY_OVERWRITE = 2
    IS_UNREAD = 4


class Sharing(NamedTuple):
    """Places among the tensor arguments of a program."""

    # For each result, the argument that it is a copy of.
    originals: list[int | None]
    # For each result, those that it may be written over if they have its shape.
    overwritable: list[list[int]]
    # Those of which only the shape is used.
    unread: list[int]


def find_sharing(program: str, tensors: Sequence[Tensor]) -> Sharing:
    """Sizes may be symbolic. Raises ValueError if the compiler refuses the program."""
    module = find_module(program, describe(tensors))
    return _ask_compiler(*module.function, len(module.results))


@functools.cache
def _ask_compiler(source: str, entry: str, num_results: int) -> Sharing:
    table = _native.find_sharing(source, entry)
    width = len(table) // num_results

    def select(flag: _Flag) -> list[list[int]]:
        return [
            [place for place in range(width) if table[start + place] & flag]
            for start in range(0, len(table), width)
        ]

    return Sharing(
        [places[0] if places else None for places in select(_Flag.IS_COPY)],
        select(_Flag.MAY_OVERWRITE),
        select(_Flag.IS_UNREAD)[0],
    )
