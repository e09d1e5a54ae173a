"""Finds the kernel for a call.

A *program* is an encoded graph. It is a string so that PyTorch can trace, cache
and export it, and it names everything that a kernel is compiled from but the
pattern of broadcasting.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from ._graph import DTYPES, Graph
from ._kernel import Kernel
from ._layout import column_major_strides, dense_strides, pad_columns
from ._mlir import write_module
from ._shapes import Shapes, sizes

# How many recent shapes a lookup remembers. One that is forgotten is checked again,
# and not compiled again.
REMEMBERED_SHAPES = 4096

_Function = TypeVar("_Function", bound=Callable[..., object])

# What a call depends on, of a tensor.
TensorKey = tuple[torch.dtype, Sequence[int], torch.device]
# A result, with its strides.
Layout = tuple[TensorKey, Sequence[int]]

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


@functools.cache
def find_quantized(program: str) -> tuple[int, ...]:
    """Returns the places of the results that have no gradient."""
    graph = load(program)
    return graph.find_results(graph.quantized)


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


def lay_out_results(program: str, tensors: Sequence[Tensor]) -> list[Layout]:
    """Returns what a call allocates, without making one."""
    graph = load(program)
    column_major = graph.find_results(graph.column_major)
    results = describe_results(program, *describe(tensors))
    return [
        (key, column_major_strides(key[1]))
        if place in column_major
        else (key, dense_strides(key[1], tensors))
        for place, key in enumerate(results)
    ]


def allocate(layout: Layout) -> Tensor:
    (dtype, shape, device), strides = layout
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)


def check_out(
    program: str, outs: Sequence[TensorKey], tensors: Sequence[TensorKey]
) -> None:
    """Checks that `outs` can take the results."""
    function, results = load(program).name, describe_results(program, *tensors)
    if len(outs) != len(results):
        raise TypeError(
            f"{function}(): 'out' must have a tensor for each of {len(results)} "
            f"results, but has {len(outs)}"
        )
    for place, (expected, out) in enumerate(zip(results, outs, strict=True)):
        name = f"out[{place}]" if len(outs) > 1 else "out"
        given = (out[0], tuple(out[1]), out[2])
        for what, lhs, rhs in zip(
            ("dtype", "shape", "device"), expected, given, strict=True
        ):
            if lhs != rhs:
                raise RuntimeError(
                    f"{function}(): '{name}' must have {what} {lhs}, but has {rhs}"
                )


class _QuantizingKernel(Kernel):
    """Initialises the bytes of new results that `Kernel` knows nothing of.

    Those are the padding of column-major scales, which it allocates, and under `vmap`
    the dead rows, which that kernel computes.
    """

    def __init__(self, program: str, shapes: Shapes) -> None:
        graph = load(program)
        super().__init__(*write_module(graph, shapes))
        self._program = program
        self._batched_counts = graph.counts if graph.batch_rank else None

    def __call__(self, *arguments: Tensor | float) -> tuple[Tensor, ...]:
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        allocators = _plan_column_major(self._program, *describe(tensors))
        outs = [None if each is None else each() for each in allocators]
        results = self.into(tuple(outs), *arguments)
        if self._batched_counts is not None:
            for result in results:
                _clear_dead_rows(result, tensors[self._batched_counts])
        return results


def _clear_dead_rows(result: Tensor, counts: Tensor) -> None:
    tokens = torch.arange(result.size(counts.ndim), device=result.device)
    is_dead = tokens >= counts.unsqueeze(-1)
    is_dead = is_dead.view(*is_dead.shape, *[1] * (result.ndim - is_dead.ndim))
    # PyTorch does not mask fp8 on every device.
    elements = result.view(torch.uint8) if result.itemsize == 1 else result
    elements.masked_fill_(is_dead, 0)


@functools.lru_cache(REMEMBERED_SHAPES)
def _plan_column_major(
    program: str, *tensors: TensorKey
) -> list[Callable[[], Tensor] | None]:
    """Returns what allocates each result that is column-major."""
    graph = load(program)

    def plan(key: TensorKey) -> Callable[[], Tensor]:
        dtype, shape, device = key
        strides, length = column_major_strides(shape), math.prod(pad_columns(shape))
        if length == math.prod(shape) and graph.counts is None:
            return functools.partial(allocate, (key, strides))
        # `empty_strided` would end the storage before the last column's padding.
        zeros = functools.partial(torch.zeros, length, dtype=dtype, device=device)
        return lambda: zeros().as_strided_(shape, strides)

    results = zip(graph.results, describe_results(program, *tensors), strict=True)
    return [
        plan(key) if index in graph.column_major else None for index, key in results
    ]


@functools.lru_cache(REMEMBERED_SHAPES)
def find_kernel(program: str, *tensors: TensorKey) -> Kernel:
    graph, shapes = load(program), check_arguments(program, tensors)
    key = (program, shapes.pattern)
    if key not in _kernels:
        is_masked = graph.batch_rank and graph.counts is not None
        _kernels[key] = (
            _QuantizingKernel(program, shapes)
            if is_masked or graph.find_results(graph.column_major)
            else Kernel(*write_module(graph, shapes))
        )
    return _kernels[key]


@functools.lru_cache(REMEMBERED_SHAPES)
def find_kernel_for_out(
    program: str, outs: tuple[TensorKey, ...], *tensors: TensorKey
) -> Kernel:
    check_out(program, outs, tensors)
    return find_kernel(program, *tensors)
