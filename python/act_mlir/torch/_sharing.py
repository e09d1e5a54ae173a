"""What the compiler knows about memory that a call can do without."""

import enum
import functools
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from act_mlir import _native

from ._mlir import write_module
from ._program import REMEMBERED_SHAPES, load
from ._shapes import Shapes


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


_by_pattern: dict[object, Sharing] = {}


def find_sharing(program: str, tensors: Sequence[Tensor]) -> Sharing:
    """Sizes may be symbolic. The answer depends only on what broadcasts."""
    sizes = [tensor.shape for tensor in tensors]
    is_hashable = all(type(size) is int for shape in sizes for size in shape)
    return (_find if is_hashable else _find.__wrapped__)(program, *sizes)


@functools.lru_cache(REMEMBERED_SHAPES)
def _find(program: str, *sizes: Sequence[int]) -> Sharing:
    shapes = Shapes(load(program), sizes)
    key = (program, shapes.pattern)
    if key not in _by_pattern:
        _by_pattern[key] = _ask_compiler(program, shapes)
    return _by_pattern[key]


def _ask_compiler(program: str, shapes: Shapes) -> Sharing:
    table = _native.find_sharing(*write_module(load(program), shapes))
    width = len(table) // len(shapes.results)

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
