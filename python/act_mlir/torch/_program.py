"""Finds the kernel for a call.

A *program* is an encoded graph. It is a string so that PyTorch can trace, cache
and export it, and it names everything that a kernel is compiled from but the
pattern of broadcasting.
"""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from ._graph import DTYPES, Graph
from ._kernel import Kernel
from ._mlir import write_module
from ._shapes import Shapes, sizes

# How many recent shapes a lookup remembers. One that is forgotten is checked again,
# and not compiled again.
REMEMBERED_SHAPES = 4096

_Function = TypeVar("_Function", bound=Callable[..., object])

# What a call depends on, of a tensor.
TensorKey = tuple[torch.dtype, Sequence[int], torch.device]

load = functools.cache(Graph.decode)
_kernels: dict[object, Kernel] = {}


def constant_when_compiling(function: _Function) -> _Function:
    """As `torch.compiler.assume_constant_result`, which takes a second to import."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@constant_when_compiling
def differentiate(program: str, wrt: tuple[int, ...]) -> str:
    """Returns the program from cotangents and arguments to the gradients of `wrt`."""
    return _differentiate(program, wrt)


@functools.cache
def _differentiate(program: str, wrt: tuple[int, ...]) -> str:
    graph = load(program)
    return graph._replace(gradients=(*graph.gradients, wrt)).encode()


@functools.cache
def add_batch_dimension(program: str) -> str:
    graph = load(program)
    return graph._replace(batch_rank=graph.batch_rank + 1).encode()


def describe(tensors: Sequence[Tensor]) -> list[TensorKey]:
    return [(tensor.dtype, tensor.shape, tensor.device) for tensor in tensors]


def check_arguments(program: str, tensors: Sequence[TensorKey]) -> Shapes:
    graph = load(program)
    names = [parameter.name for parameter in graph.tensors]
    names[:0] = ["grad_output"] * (len(tensors) - len(names))
    _, shapes, devices = zip(*tensors, strict=True)
    for name, device in zip(names, devices, strict=True):
        if device != devices[0]:
            raise RuntimeError(
                f"{graph.name}(): expected all tensors to be on the same device, "
                f"but '{names[0]}' is on {devices[0]} and '{name}' is on {device}"
            )
    return Shapes(graph, shapes)


def describe_results(program: str, *tensors: TensorKey) -> list[TensorKey]:
    graph = load(program)
    elements = [parameter.element for parameter in graph.parameters]
    elements += [element for node in graph.nodes for element in node.elements]
    shapes = check_arguments(program, tensors).results
    return [
        (DTYPES[element], sizes(shape), tensors[0][2])
        for element, shape in zip(graph.signature(elements)[1], shapes, strict=True)
    ]


def check_out(program: str, out: TensorKey, *tensors: TensorKey) -> None:
    """Checks that `out` can take the first result."""
    expected = describe_results(program, *tensors)[0]
    given = (out[0], tuple(out[1]), out[2])
    for what, lhs, rhs in zip(
        ("dtype", "shape", "device"), expected, given, strict=True
    ):
        if lhs != rhs:
            raise RuntimeError(
                f"{load(program).name}(): 'out' must have {what} {lhs}, but has {rhs}"
            )


@functools.lru_cache(REMEMBERED_SHAPES)
def find_kernel(program: str, *tensors: TensorKey) -> Kernel:
    shapes = check_arguments(program, tensors)
    key = (program, frozenset(shapes.broadcast.items()))
    if key not in _kernels:
        _kernels[key] = Kernel(*write_module(load(program), shapes))
    return _kernels[key]


@functools.lru_cache(REMEMBERED_SHAPES)
def find_kernel_for_out(program: str, out: TensorKey, *tensors: TensorKey) -> Kernel:
    check_out(program, out, *tensors)
    return find_kernel(program, *tensors)
