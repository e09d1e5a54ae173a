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
        for index, (actual, expected) in enumerate(pairs):
            allowed = tolerance * self._epsilon
            if expected.itemsize == 1:
                allowed = _FP8_TOLERANCE * torch.finfo(expected.dtype).eps
            error = _find_error(actual.reshape(expected.shape), expected)
            if not error <= allowed:
                raise WrongResultError(
                    f"result {index} is off by {error:.2g}, more than {allowed:.2g}"
                )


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
