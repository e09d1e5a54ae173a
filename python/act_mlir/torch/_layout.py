"""The strides of new results. Sizes may be symbolic."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false

# The tensor memory accelerator loads columns that start at a multiple of this.
_COLUMN_BYTES = 16


def _dimension_order(shape: Sequence[int], tensors: Sequence[Tensor]) -> list[int]:
    """Returns a result's dimensions, outermost first, as `getResultStrides` does."""
    order = list(range(len(shape)))
    dims = [dim for dim in order if not guard_or_false(shape[dim] <= 1)]
    for tensor in tensors:
        if tensor.ndim != len(shape) or any(
            guard_or_false(tensor.size(dim) <= 1)
            or guard_or_false(tensor.stride(dim) == 0)
            for dim in dims
        ):
            continue
        for position, i in enumerate(dims):
            for j in dims[position + 1 :]:
                if guard_or_false(tensor.stride(order[j]) > tensor.stride(order[i])):
                    order[i], order[j] = order[j], order[i]
        break
    return order


def pack(shape: Sequence[int], order: Sequence[int]) -> list[int]:
    """Returns strides without gaps, for dimensions in `order`, outermost first."""
    strides, step = [0] * len(shape), 1
    for dim in reversed(order):
        strides[dim] = step
        step *= cast(int, torch.sym_max(shape[dim], 1))
    return strides


def dense_strides(shape: Sequence[int], tensors: Sequence[Tensor]) -> list[int]:
    """Returns the strides that a kernel gives to a result of `tensors`."""
    return pack(shape, _dimension_order(shape, tensors))


def pad_columns(shape: Sequence[int], dtype: torch.dtype) -> list[int]:
    """Returns the shape that column-major scales take up in memory."""
    *batch, rows, columns = shape
    step = _COLUMN_BYTES // dtype.itemsize
    return [*batch, (rows + step - 1) // step * step, columns]


def column_major_strides(shape: Sequence[int], dtype: torch.dtype) -> list[int]:
    """Returns strides with which each matrix is a run of aligned columns."""
    rank = len(shape)
    return pack(pad_columns(shape, dtype), [*range(rank - 2), rank - 1, rank - 2])
