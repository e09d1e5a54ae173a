"""Finds the kernel for a call of a program, and the layout of its results."""

import functools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._build.program import load
from ._kernel import Kernel
from ._layout import column_major_strides, dense_strides, pack, pad_columns
from ._module import Module, TensorKey

# How many recent shapes a lookup remembers. One that is forgotten is checked again,
# and not compiled again.
REMEMBERED_SHAPES = 4096
# A module holds all of its text, and is seldom needed once its kernel is known.
_REMEMBERED_MODULES = 256

# A result, with its strides.
Layout = tuple[TensorKey, Sequence[int]]

_kernels: dict[object, Kernel] = {}


def describe(tensors: Sequence[Tensor]) -> list[TensorKey]:
    return [(tensor.dtype, tensor.shape, tensor.device) for tensor in tensors]


def find_module(program: str, tensors: Sequence[TensorKey]) -> Module:
    """Sizes may be symbolic."""
    is_hashable = all(type(size) is int for key in tensors for size in key[1])
    return (_build if is_hashable else _build.__wrapped__)(program, *tensors)


@functools.lru_cache(_REMEMBERED_MODULES)
def _build(program: str, *tensors: TensorKey) -> Module:
    return Module(load(program), tensors)


def lay_out_results(program: str, tensors: Sequence[Tensor]) -> list[Layout]:
    """Returns what a call allocates, without making one."""
    module = find_module(program, describe(tensors))
    layouts: list[Layout] = []
    for key, value, order in zip(
        module.describe_results(), module.results, module.orders, strict=True
    ):
        if value.is_column_major:
            layouts.append((key, column_major_strides(key[1], key[0])))
        elif order is None:
            layouts.append((key, dense_strides(key[1], tensors)))
        else:
            layouts.append((key, pack(key[1], order)))
    return layouts


def allocate(layout: Layout) -> Tensor:
    (dtype, shape, device), strides = layout
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)


def check_out(
    program: str, outs: Sequence[TensorKey], tensors: Sequence[TensorKey]
) -> None:
    """Checks that `outs` can take the results."""
    function = load(program).name
    results = find_module(program, tensors).describe_results()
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
    the dead rows, which that kernel computes. The kernel sees packed scales as bytes.
    """

    def __init__(self, program: str, module: Module) -> None:
        super().__init__(*module.function, orders=module.orders)
        self._program = program
        self._batched_counts = module.counts if load(program).batch_rank else None
        self._are_words = [value.has_packed_scales for value in module.results]

    def __call__(self, *arguments: Tensor | float) -> tuple[Tensor, ...]:
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        allocators = _plan_column_major(self._program, *describe(tensors))
        outs = [None if each is None else each() for each in allocators]
        results = self.into(tuple(outs), *arguments)
        if self._batched_counts is not None:
            for result in results:
                _clear_dead_rows(result, tensors[self._batched_counts])
        return results

    def into(
        self, results: tuple[Tensor | None, ...], /, *arguments: Tensor | float
    ) -> tuple[Tensor, ...]:
        if not any(self._are_words) or len(results) != len(self._are_words):
            return super().into(results, *arguments)
        pairs = list(zip(results, self._are_words, strict=True))
        views = [_view_bytes(out) if is_words else out for out, is_words in pairs]
        written = super().into(tuple(views), *arguments)
        return tuple(
            new if out is None else out
            for out, new in zip(results, written, strict=True)
        )


def _view_bytes(words: Tensor | None) -> Tensor:
    if words is None or words.dtype != torch.int32:
        raise TypeError("packed scales must be int32")
    return words.unsqueeze(-1).view(torch.float8_e8m0fnu)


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
    module = find_module(program, tensors)

    def plan(key: TensorKey) -> Callable[[], Tensor]:
        dtype, shape, device = key
        strides = column_major_strides(shape, dtype)
        length = math.prod(pad_columns(shape, dtype))
        if length == math.prod(shape) and module.counts is None:
            return functools.partial(allocate, (key, strides))
        # `empty_strided` would end the storage before the last column's padding.
        zeros = functools.partial(torch.zeros, length, dtype=dtype, device=device)
        return lambda: zeros().as_strided_(shape, strides)

    results = zip(module.results, module.describe_results(), strict=True)
    return [plan(key) if value.is_column_major else None for value, key in results]


@functools.lru_cache(REMEMBERED_SHAPES)
def find_kernel(program: str, *tensors: TensorKey) -> Kernel:
    module = find_module(program, tensors)
    is_masked = module.counts is not None and load(program).batch_rank
    if is_masked or any(value.is_column_major for value in module.results):
        key: object = (program, module.function)
        if key not in _kernels:
            _kernels[key] = _QuantizingKernel(program, module)
    else:
        key = (module.function, module.orders)
        if key not in _kernels:
            _kernels[key] = Kernel(*module.function, orders=module.orders)
    return _kernels[key]


@functools.lru_cache(REMEMBERED_SHAPES)
def find_kernel_for_out(
    program: str, outs: tuple[TensorKey, ...], *tensors: TensorKey
) -> Kernel:
    check_out(program, outs, tensors)
    return find_kernel(program, *tensors)
