"""Tells a wrong result from a rounded one, so that no wrong result is timed.

The tests hold act to its error bounds. This only has to catch a kernel that computes
something else or skips elements.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .cases import Case
from .functions import FUNCTIONS
from .operands import Operands, as_list, bind

# In epsilons of the case's type. A peer may round after each of a dozen ops.
ACT_TOLERANCE = 4
PEER_TOLERANCE = 16
# What long sums in f32 and fast exponentials leave of the epsilon of f32.
_FINEST_EPSILON = 1e-5
# Slightly different quotients may round to neighbouring fp8 values.
_FP8_TOLERANCE = 1.25
# Where a block's scale has no bits to spare, a rounding before it may change all of the
# block. So such formats are judged by the share of bytes that differ, for each epsilon.
_BYTES_FOR_EACH_EPSILON = 0.025
# Keeps a comparison's temporaries small.
_ELEMENTS_AT_ONCE = 1 << 26


class WrongResultError(Exception):
    pass


class Reference:
    """The results of the case's formula in a wider type."""

    def __init__(self, case: Case, operands: Operands) -> None:
        dtype = operands.inputs[0].dtype
        self._epsilon = max(torch.finfo(dtype).eps, _FINEST_EPSILON)
        wide = torch.float64 if dtype == torch.float32 else torch.float32
        widened = operands._replace(
            inputs=[
                t.to(wide) if t.is_floating_point() else t for t in operands.inputs
            ],
            cotangents=[t.to(wide) for t in operands.cotangents],
        )
        self._results = as_list(bind(FUNCTIONS[case.function].formula, widened)())

    def check(self, results: Tensor | Sequence[Tensor], tolerance: float) -> None:
        pairs = zip(as_list(results), self._results, strict=True)
        has_blocks = self._results[-1].dtype == torch.uint8
        for index, (actual, expected) in enumerate(pairs):
            allowed, find_error = tolerance * self._epsilon, _find_error
            if expected.dtype == torch.int8:
                find_error = _find_int8_error
            elif expected.itemsize == 1 and has_blocks:
                allowed, find_error = tolerance * _BYTES_FOR_EACH_EPSILON, _find_share
                actual = actual.view(torch.uint8)
            elif expected.itemsize == 1:
                allowed = _FP8_TOLERANCE * torch.finfo(expected.dtype).eps
            error = find_error(actual.reshape(expected.shape), expected)
            if not error <= allowed:
                raise WrongResultError(
                    f"result {index} is off by {error:.2g}, more than {allowed:.2g}"
                )


def _find_int8_error(actual: Tensor, expected: Tensor) -> float:
    """Returns the largest error, relative to the largest value."""
    return (actual.short() - expected.short()).abs_().amax().item() / 127


def _find_share(actual: Tensor, expected: Tensor) -> float:
    """Returns the share of the bytes that differ."""
    return (actual != expected.view(torch.uint8)).sum().item() / expected.numel()


def _find_error(actual: Tensor, expected: Tensor) -> float:
    """Returns the largest error, relative to its element plus a typical one."""
    width = expected.size(-1) if expected.ndim else 1
    rows = max(_ELEMENTS_AT_ONCE // width, 1)
    pieces = (torch.split(t.reshape(-1, width), rows) for t in (actual, expected))
    errors = []
    for got, wanted in zip(*pieces, strict=True):
        got, wanted = got.float(), wanted.float()
        typical = torch.linalg.vector_norm(wanted) / math.sqrt(wanted.numel())
        errors.append((got - wanted).div_(wanted.abs().add_(typical)).abs_().amax())
    return torch.stack(errors).amax().item()


def check_distance(
    actual: Sequence[Tensor], expected: Sequence[Tensor], allowed: float
) -> None:
    """Compares by the Euclidean norm over all tensors, as suits a whole block."""

    def norm(tensors: Sequence[Tensor]) -> float:
        return math.hypot(*(torch.linalg.vector_norm(t.float()) for t in tensors))

    differences = [a - b for a, b in zip(actual, expected, strict=True)]
    distance = norm(differences) / norm(expected)
    if not distance <= allowed:
        raise WrongResultError(f"it is off by {distance:.2g}, more than {allowed:.2g}")
