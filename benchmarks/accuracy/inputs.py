"""The inputs of a measurement, in batches of a cotangent and the operands."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from .contract import TYPES
from .ops import Op

INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}
# Operands other than the first lie within this many binades of 1.
OCTAVES = 12
# No op has a tail beyond this, even in f64.
TAIL_END = 800
# Beside a factor of 0 or a negative beta, no tail absorbs a power of x that leaves
# the range of f32. There x stays within this many binades of 1, and the exponent of
# GoLU's gate below the growth.
MODERATE_OCTAVES = 40
LARGEST_GROWTH = 40

Batch = list[Tensor]


def list_specials(dtype: torch.dtype, device: str) -> Tensor:
    info = torch.finfo(dtype)
    positive = [0.0, info.smallest_normal * info.eps, info.max, math.inf]
    specials = [*positive, *(-x for x in positive), math.nan]
    return torch.tensor(specials, dtype=dtype, device=device)


def sweep(element: str, stride: int, size: int, device: str) -> Iterator[Batch]:
    """Yields every `stride`th bit pattern in order, with a cotangent of 1."""
    dtype = TYPES[element]
    end = 1 << (8 * dtype.itemsize - 1)
    for first in range(-end, end, size * stride):
        last = min(first + size * stride, end)
        bits = torch.arange(first, last, stride, device=device)
        x = bits.to(INTEGERS[dtype.itemsize]).view(dtype)
        yield [torch.ones_like(x), x]
    if stride > 1:
        x = list_specials(dtype, device)
        yield [torch.ones_like(x), x]


class Sampler:
    """Draws the same numbers at each run on one kind of device."""

    def __init__(self, element: str, size: int, device: str) -> None:
        self.dtype = TYPES[element]
        self.size = size
        self.generator = torch.Generator(device).manual_seed(0)

    def draw(self, op: Op) -> Batch:
        cotangent, x = self.draw_parameter(), self.draw_input()
        others = {name: self.draw_parameter() for name in op.operands[1:]}
        is_degenerate = torch.stack([cotangent, *others.values()]).eq(0).any(0)
        if (limit := others.get("limit")) is not None:
            limit.abs_().masked_fill_(~(limit > 0), math.inf)
        beta = others.get("beta")
        if beta is not None:
            is_degenerate |= beta < 0
        is_extreme = (x.abs().log2().abs() > MODERATE_OCTAVES) & (x != 0)
        x.masked_fill_(is_degenerate & is_extreme, 1)
        if beta is not None:
            growth = (1 - beta) * torch.exp(-others["gamma"].double() * x)
            beta.masked_fill_((beta <= 0) & (growth > LARGEST_GROWTH), 1)
        return [cotangent, x, *others.values()]

    def draw_input(self) -> Tensor:
        """Mixes the ordinary range, the tails, all magnitudes and special values."""
        info = torch.finfo(self.dtype)
        smallest = math.log2(info.smallest_normal * info.eps)
        specials = list_specials(self.dtype, str(self.generator.device))
        x = self.uniform(-8, 8)
        x = self.mix(x, 1 / 2, -self.uniform(-1, math.log2(TAIL_END)).exp2())
        x = self.mix(x, 1 / 3, self.signed(-OCTAVES, OCTAVES))
        x = self.mix(x, 1 / 4, self.signed(smallest, math.log2(info.max)))
        x = self.mix(x, 1 / 32, specials[self.uniform(0, len(specials)).long()])
        return x.to(self.dtype)

    def draw_parameter(self) -> Tensor:
        x = self.mix(self.uniform(0.5, 2), 1 / 2, self.signed(-OCTAVES, OCTAVES))
        return self.mix(self.mix(x, 1 / 64, 0), 1 / 256, math.nan).to(self.dtype)

    def mix(self, x: Tensor, share: float, other: Tensor | float) -> Tensor:
        return torch.where(self.uniform(0, 1) < share, other, x)

    def signed(self, low: float, high: float) -> Tensor:
        return self.uniform(low, high).exp2().copysign(self.uniform(-1, 1))

    def uniform(self, low: float, high: float) -> Tensor:
        x = torch.empty(self.size, dtype=torch.float64, device=self.generator.device)
        return x.uniform_(low, high, generator=self.generator)
