"""Each op as docs/ops.md defines it, in mpmath, with gradients from differences.

This is slow, and needs neither a hand-made derivative nor a rearranged tail.
"""

from collections.abc import Callable, Sequence

import mpmath as mp
import torch
from torch import Tensor

Definition = Callable[..., mp.mpf]

# Differences over this step are right to about 2^-80 of the slope.
STEP_BITS = 96
# Enough for the step, and for a slope at the foot of f64 beside a value near 1.
PRECISION = 1400
# exp of more than this is beyond any product of floats, and slow to compute.
SATURATION = 10_000


def exp(z: mp.mpf) -> mp.mpf:
    return mp.exp(max(-SATURATION, min(z, SATURATION)))


def gelu(x: mp.mpf) -> mp.mpf:
    return x * (mp.ncdf(x) if x * x < SATURATION else x > 0)


def tanh_gelu(x: mp.mpf) -> mp.mpf:
    u = mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)
    return x / 2 * (1 + mp.tanh(u))


def silu(x: mp.mpf, alpha: mp.mpf = 1) -> mp.mpf:
    return x / (1 + exp(-alpha * x))


def golu(x: mp.mpf, alpha: mp.mpf = 1, beta: mp.mpf = 1, gamma: mp.mpf = 1) -> mp.mpf:
    return alpha * x * exp(-beta * exp(-gamma * x))


def gated(activation: Definition) -> Definition:
    return lambda gate, up: activation(gate) * up


def silu_mul_clamp(
    gate: mp.mpf, up: mp.mpf, limit: mp.mpf, alpha: mp.mpf, offset: mp.mpf
) -> mp.mpf:
    return silu(min(gate, limit), alpha) * (max(-limit, min(up, limit)) + offset)


def modulate(x: mp.mpf, scale: mp.mpf, shift: mp.mpf) -> mp.mpf:
    return x * (1 + scale) + shift


def evaluate_point(
    definition: Definition, cotangent: float, operands: Sequence[float]
) -> list[float]:
    point = [mp.mpf(operand) for operand in operands]
    value = definition(*point)
    results = [float(value)]
    for i, operand in enumerate(point):
        step = mp.ldexp(abs(operand) or mp.ldexp(1, -STEP_BITS), -STEP_BITS)
        moved = definition(*point[:i], operand + step, *point[i + 1 :])
        results.append(float(cotangent * (moved - value) / step))
    return results


def evaluate(definition: Definition, arguments: Sequence[Tensor]) -> Tensor:
    """Takes a finite cotangent and operands. Returns a row for each result."""
    with mp.workprec(PRECISION):
        rows = [
            evaluate_point(definition, cotangent, operands)
            for cotangent, *operands in torch.stack(list(arguments), 1).tolist()
        ]
    return torch.tensor(rows, dtype=torch.float64, device=arguments[0].device).T
