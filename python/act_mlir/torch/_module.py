"""A program as MLIR, for PyTorch's types, devices and symbolic sizes."""

from collections.abc import Sequence

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false

from .._build import dtypes, module
from .._build.builder import SizeRules
from .._build.dtypes import DType, find_dtype
from .._build.program import Program

# What a call depends on, of a tensor.
TensorKey = tuple[torch.dtype, Sequence[int], torch.device]

_SIZE_RULES = SizeRules(guard_or_false, torch._check, torch.sym_min, torch.sym_max)


def to_torch(dtype: DType) -> torch.dtype:
    found: torch.dtype = getattr(torch, dtype.name)
    return found


ALL_TYPES, FLOAT_TYPES, TINY_TYPES = (
    frozenset(map(to_torch, each))
    for each in (dtypes.ALL_TYPES, dtypes.FLOAT_TYPES, dtypes.TINY_TYPES)
)


def widen(dtype: torch.dtype) -> torch.dtype:
    """Returns the type that PyTorch computes a result of `dtype` in."""
    return to_torch(dtypes.widen(find_dtype(dtype)))


class Module(module.Module):
    def __init__(self, program: Program, tensors: Sequence[TensorKey]) -> None:
        _check_devices(program, tensors)
        self.device = tensors[0][2]
        types = [(find_dtype(dtype), shape) for dtype, shape, _ in tensors]
        super().__init__(program, types, _SIZE_RULES)

    def describe_results(self) -> list[TensorKey]:
        return [
            (to_torch(value.dtype), module.sizes(value.extents), self.device)
            for value in self.results
        ]


def _check_devices(program: Program, tensors: Sequence[TensorKey]) -> None:
    labels = [parameter.name for parameter in program.tensors]
    labels[:0] = ["grad_output"] * (len(tensors) - len(labels))
    first = tensors[0][2]
    for label, (_, _, device) in zip(labels, tensors, strict=True):
        if device != first:
            raise RuntimeError(
                f"{program.name}(): expected all tensors to be on the same device, "
                f"but '{labels[0]}' is on {first} and '{label}' is on {device}"
            )
