"""Steps of a program to be, whose operands are still the nodes of a graph."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

# The steps whose result shares the memory of their first argument.
VIEWS = {"alias", "expand", "permute", "reshape", "slice", "squeeze", "unsqueeze"}
VIEWS |= {"detach"}
# With views, the steps that are not worth a kernel alone.
MOVES = VIEWS | {"concat", "copy", "count_up", "full", "write"}


class Refusal(Exception):
    """Says why an op stays with PyTorch."""


class NotWorthIt(Refusal):
    """Is for ops that act could take, and would gain nothing by."""


@dataclasses.dataclass(eq=False)
class Call:
    """A tensor among the arguments is a call or a node. A number may be symbolic."""

    step: str
    arguments: list[Any]
    # A fake tensor, or for a program's results a list of them.
    value: Any
    # Whether it is a map inside another's formula.
    is_inlined: bool = False


Operand = Call | Node


def get_value(operand: Operand) -> Any:  # noqa: ANN401
    """Returns the fake tensor, or whatever else the operand is."""
    if isinstance(operand, Call):
        return operand.value
    return operand.meta.get("example_value")


def list_operands(argument: object) -> Iterator[Operand]:
    if isinstance(argument, list):
        for each in argument:
            yield from list_operands(each)
    elif isinstance(argument, Call | Node):
        yield argument


def walk(argument: object, seen: set[Operand] | None = None) -> Iterator[Operand]:
    """Yields each call that `argument` needs, and the nodes where those end."""
    seen = set() if seen is None else seen
    for operand in list_operands(argument):
        if operand not in seen:
            seen.add(operand)
            if isinstance(operand, Call):
                yield from walk(operand.arguments, seen)
            yield operand


def find_base(operand: Operand) -> Operand:
    """Returns what `operand` is a view of, as far as its own node tells."""
    while isinstance(operand, Call) and operand.step in VIEWS | {"write"}:
        operand = operand.arguments[0]
    return operand


def identify_storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def is_dense(tensor: Tensor) -> bool:
    """Returns whether a fake tensor stands for a plain one, and not for a subclass."""
    return hasattr(tensor, "fake_mode") and tensor.layout == torch.strided
