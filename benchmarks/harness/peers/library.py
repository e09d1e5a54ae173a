"""How a library's functions are offered to the harness."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..operands import Call, Operands, bind

Function = Callable[..., Any]
Binder = Callable[[Operands], Call]
Method = tuple[type, str]


class Library(NamedTuple):
    # By "entry" or "entry/variant".
    binders: dict[str, Binder]
    # The entries that write over their operands, though act's function does not.
    overwriting: Sequence[str] = ()
    # These take long and run nothing on the GPU. Triton's need not be named.
    compilers: Sequence[Method] = ()


def forward(function: Function, prepare: Function = lambda *inputs: inputs) -> Binder:
    """`prepare` converts what a model would keep converted, and is not timed."""
    return lambda given: bind(function, given._replace(inputs=prepare(*given.inputs)))


def backward(function: Function) -> Binder:
    """`function` takes the cotangents and then the inputs."""
    return lambda operands: partial(function, *operands.cotangents, *operands.inputs)


def both(name: str, function: Function) -> dict[str, Binder]:
    """Returns the entries for a function that autograd can differentiate."""
    return dict.fromkeys((name, f"{name}_vjp"), forward(function))


def widen_weights(x: Tensor, *weights: Tensor) -> list[Tensor]:
    return [x.flatten(0, -2), *(weight.float() for weight in weights)]


def halve_table(table: Tensor) -> Tensor:
    """Returns a row for each token, with an element for each pair."""
    return table[:, 0, : table.size(-1) // 2].contiguous()


def join_tables(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    """Returns q, k, one table for both functions, and each token's row in that."""
    table = torch.cat((halve_table(cos), halve_table(sin)), -1)
    return [q, k, table, torch.arange(len(q), device=q.device)]


def find_cute_compiler() -> Method:
    return type(import_module("cutlass.cute").compile), "__call__"
