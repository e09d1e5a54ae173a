"""What the compiler knows about memory that a call can do without."""

import enum
import functools
from typing import NamedTuple

from act_mlir import _native


class _Flag(enum.IntFlag):
    """As `ActSharing`."""

    IS_COPY = 1
    MAY_OVERWRITE = 2
    IS_UNREAD = 4


class Sharing(NamedTuple):
    """Places among the arguments of a function."""

    # For each result, the argument that it is a copy of.
    originals: list[int | None]
    # For each result, those that it may be written over if they have its shape.
    overwritable: list[list[int]]
    # Those of which only the shape is used.
    unread: list[int]


@functools.cache
def read_sharing(source: str, entry: str, num_results: int) -> Sharing:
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
