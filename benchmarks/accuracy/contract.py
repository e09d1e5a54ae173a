"""The bounds of docs/numerics.md, and the error of a result by them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .reference import Exact

TYPES = {
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f32": torch.float32,
    "f64": torch.float64,
}
F64_BOUND = 1e-12
CANCELLATION_ULPS = 8
F64_EXPONENT_FIELD = 0x7FF << 52


def get_bound(op: str, element: str, *, is_gradient: bool) -> float:
    """Returns the bound in the type's unit: ULP, or for f64 the result itself."""
    if element == "f64":
        return F64_BOUND
    if element == "f32":
        return 8 if is_gradient else 4
    return 0.501 if (op, element, is_gradient) == ("silu", "bf16", False) else 1


def get_ulp(values: Tensor, element: str) -> Tensor:
    info = torch.finfo(TYPES[element])
    highest = math.ldexp(0.5, math.frexp(info.max)[1])
    binade = (values.view(torch.int64) & F64_EXPONENT_FIELD).view(torch.float64)
    return binade.clamp_(info.smallest_normal, highest).mul_(info.eps)


def get_unit(values: Tensor, element: str) -> Tensor:
    return values.abs() if element == "f64" else get_ulp(values, element)


@dataclass(frozen=True)
class Errors:
    """An error for each element. All are 0 where `is_lost`."""

    raw: Tensor
    # Divided by the allowance in units of the bound, so never more than `raw`.
    counted: Tensor
    # An infinity or NaN is there that should not be, or is missing.
    is_lost: Tensor


class Expectation:
    """What one result should be. `slack` is added to the error that it may have."""

    def __init__(
        self, exact: Exact, element: str, bound: float, slack: Tensor | None = None
    ) -> None:
        self.value = exact.value
        self.unit = self.allowance = get_unit(exact.value, element)
        if exact.largest_term is not None:
            if element == "f64":
                cancelled = get_unit(exact.largest_term, "f64")
            else:
                cancelled = get_unit(exact.largest_term, "f32")
                cancelled *= CANCELLATION_ULPS / bound
            self.allowance = torch.fmax(self.unit, cancelled)
        if slack is not None:
            self.allowance = self.allowance + slack.nan_to_num(0, 0) / bound
        # Beyond the largest number, infinity is as good as that number.
        overflows = exact.value.abs() > torch.finfo(TYPES[element]).max
        self.infinity = torch.where(overflows, exact.value * math.inf, 0)

    def judge(self, result: Tensor) -> Errors:
        error = (result - self.value).abs_()
        is_special = ~error.isfinite()
        is_right = (result == self.infinity) & result.isinf()
        is_right |= result.isnan() & self.value.isnan()
        # In f64, no subnormal can be nearer than its spacing.
        error.masked_fill_(is_special | (error <= math.ulp(0)), 0)
        return Errors(
            (error / self.unit).nan_to_num_(0),
            (error / self.allowance).nan_to_num_(0),
            is_special & ~is_right,
        )
