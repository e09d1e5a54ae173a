"""Asks the compiler what memory a call of a program can do without."""

from collections.abc import Sequence

from torch import Tensor

from .._sharing import Sharing, read_sharing
from ._lookup import describe, find_module


def find_sharing(program: str, tensors: Sequence[Tensor]) -> Sharing:
    """Sizes may be symbolic. Raises ValueError if the compiler refuses the program."""
    module = find_module(program, describe(tensors))
    return read_sharing(*module.function, len(module.results))
