"""Each op and its gradients in f64, derived by hand so that no tail cancels.

Nothing here comes from the compiler. `exact.py` checks these formulas.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Exact(NamedTuple):
    value: Tensor
    # If the value is a sum that may cancel, the magnitude of its largest term.
    largest_term: Tensor | None = None
    # Where a clamp has cut the gradient, which no cotangent revives.
    is_cut: Tensor | None = None

    def times(self, factor: Tensor) -> "Exact":
        value = self.value * factor
        if self.is_cut is not None:
            value.masked_fill_(self.is_cut, 0)
        if self.largest_term is None:
            return Exact(value)
        return Exact(value, self.largest_term * factor.abs())


# Gives the op's value, and then its derivative by each operand.
Reference = Callable[..., list[Exact]]


def add(lhs: Tensor, rhs: Tensor) -> Exact:
    return Exact(lhs + rhs, torch.maximum(lhs.abs(), rhs.abs()))


def times_tail(value: Tensor, tail: Tensor) -> Tensor:
    """Multiplies by an exponentially small factor, which at infinity wins."""
    return (value * tail).masked_fill_(tail == 0, 0)


def logistic(z: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the sigmoid and its slope."""
    decay = torch.exp(-z.abs())
    upper = 1 / (1 + decay)
    lower = decay * upper
    return torch.where(z < 0, lower, upper), lower * upper


def gelu(x: Tensor) -> list[Exact]:
    cdf = torch.erfc(x * -math.sqrt(0.5)) / 2
    pdf = torch.exp(x * x / -2) / math.sqrt(2 * math.pi)
    return [Exact(times_tail(x, cdf)), add(cdf, times_tail(x, pdf))]


def tanh_gelu(x: Tensor) -> list[Exact]:
    # (1 + tanh(u)) / 2 is sigmoid(2 * u).
    linear = x * (2 * math.sqrt(2 / math.pi))
    cubic = linear * x * x * 0.044715
    gate, slope = logistic(linear + cubic)
    return [
        Exact(times_tail(x, gate)),
        add(gate, times_tail(linear + 3 * cubic, slope)),
    ]


def silu(x: Tensor, alpha: Tensor | None = None) -> list[Exact]:
    z = x if alpha is None else alpha * x
    gate, slope = logistic(z)
    results = [Exact(times_tail(x, gate)), add(gate, times_tail(z, slope))]
    return results if alpha is None else [*results, Exact(times_tail(x * x, slope))]


def golu(x: Tensor, *parameters: Tensor) -> list[Exact]:
    alpha, beta, gamma = parameters or [x.new_ones(())] * 3
    decay = torch.exp(-gamma * x)
    gate = torch.exp(-beta * decay)
    gated = times_tail(x, gate)
    both = times_tail(decay, gate)
    by_beta = -times_tail(x, both)
    results = [
        Exact(alpha * gated),
        add(gate, -beta * gamma * by_beta).times(alpha),
    ]
    if parameters:
        by_gamma = -beta * times_tail(x, by_beta)
        results += [Exact(gated), Exact(alpha * by_beta), Exact(alpha * by_gamma)]
    return results


def gated(activation: Reference) -> Reference:
    def product(gate: Tensor, up: Tensor) -> list[Exact]:
        value, slope = activation(gate)
        return [value.times(up), slope.times(up), value]

    return product


def silu_mul_clamp(
    gate: Tensor, up: Tensor, limit: Tensor, alpha: Tensor, offset: Tensor
) -> list[Exact]:
    is_gate_cut = gate > limit
    side = (up > limit).double() - (up < -limit).double()
    value, slope, by_alpha = silu(torch.minimum(gate, limit), alpha)
    factor = torch.clamp(up, -limit, limit) + offset
    by_gate = slope.times(factor)
    assert by_gate.largest_term is not None
    through_gate = by_gate.value.masked_fill(gate <= limit, 0)
    through_up = (side * value.value).masked_fill(up.abs() <= limit, 0)
    by_limit = Exact(
        through_gate + torch.where(up.isnan(), up, through_up),
        torch.fmax(by_gate.largest_term * is_gate_cut, through_up.abs()),
        is_cut=(gate <= limit) & (up.abs() <= limit),
    )
    return [
        value.times(factor),
        by_gate._replace(is_cut=is_gate_cut),
        Exact(torch.where(up.isnan(), up, value.value), is_cut=side != 0),
        by_limit,
        by_alpha.times(factor),
        value,
    ]


def modulate(x: Tensor, scale: Tensor, shift: Tensor) -> list[Exact]:
    factor = 1 + scale
    return [add(x * factor, shift), Exact(factor), Exact(x), Exact(torch.ones_like(x))]
