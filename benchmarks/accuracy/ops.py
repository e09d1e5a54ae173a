"""The ops that are measured, each in act, in eager PyTorch and in both references."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

import act_mlir

from . import exact, reference
from .reference import Exact, Reference

# Takes the cotangent and the operands. Gives the value and each gradient.
Implementation = Callable[..., Sequence[Tensor]]


@dataclass(frozen=True)
class Op:
    mnemonic: str
    operands: tuple[str, ...]
    reference: Reference
    definition: exact.Definition
    eager: Callable[..., Tensor]
    clause: str = ""

    @property
    def name(self) -> str:
        operands = f"({', '.join(self.operands)})" if len(self.operands) > 1 else ""
        return f"{self.mnemonic}{operands}{' tanh' if self.clause else ''}"

    def compile(self, element: str) -> Implementation:
        """Every operand is a full tensor, so that no gradient is a sum."""
        operands = ", ".join(f"%{name}" for name in self.operands)
        parameters = ", ".join(f"%{name}: !t" for name in self.operands)
        gradients = ", ".join(f"%d{name}" for name in self.operands)
        types = ", ".join(["!t"] * (1 + len(self.operands)))
        return act_mlir.compile(f"""
            !t = tensor<?x{element}>
            func.func @f(%dy: !t, {parameters}) -> ({types}) {{
              %y = act.{self.mnemonic} {operands} {self.clause} : !t
              {gradients} = act.{self.mnemonic}_vjp %dy, {operands} {self.clause} : !t
              return %y, {gradients} : {types}
            }}""").f

    def run_eagerly(self, cotangent: Tensor, *operands: Tensor) -> Sequence[Tensor]:
        leaves = [operand.detach().requires_grad_() for operand in operands]
        value = self.eager(*leaves)
        return [value.detach(), *torch.autograd.grad(value, leaves, cotangent)]

    def evaluate(self, cotangent: Tensor, *operands: Tensor) -> list[Exact]:
        value, *slopes = self.reference(*operands)
        return [value, *(slope.times(cotangent) for slope in slopes)]


def golu(x: Tensor, alpha: Tensor, beta: Tensor, gamma: Tensor) -> Tensor:
    return alpha * x * torch.exp(-beta * torch.exp(-gamma * x))


def silu(x: Tensor, alpha: Tensor) -> Tensor:
    return x * torch.sigmoid(alpha * x)


def silu_mul_clamp(
    gate: Tensor, up: Tensor, limit: Tensor, alpha: Tensor, offset: Tensor
) -> Tensor:
    return silu(gate.clamp(max=limit), alpha) * (up.clamp(-limit, limit) + offset)


def add_gate(op: Op) -> Op:
    return Op(
        f"{op.mnemonic}_mul",
        ("gate", "up"),
        reference.gated(op.reference),
        exact.gated(op.definition),
        lambda gate, up: op.eager(gate) * up,
        op.clause,
    )


GELU = Op("gelu", ("x",), reference.gelu, exact.gelu, functional.gelu)
TANH_GELU = Op(
    "gelu",
    ("x",),
    reference.tanh_gelu,
    exact.tanh_gelu,
    partial(functional.gelu, approximate="tanh"),
    "approximate(tanh)",
)
SILU = Op("silu", ("x",), reference.silu, exact.silu, functional.silu)
GOLU = Op("golu", ("x",), reference.golu, exact.golu, lambda x: x * (-(-x).exp()).exp())

OPS = [
    GELU,
    TANH_GELU,
    SILU,
    GOLU,
    Op("silu", ("x", "alpha"), reference.silu, exact.silu, silu),
    Op("golu", ("x", "alpha", "beta", "gamma"), reference.golu, exact.golu, golu),
    *map(add_gate, (GELU, TANH_GELU, SILU)),
    Op(
        "silu_mul_clamp",
        ("gate", "up", "limit", "alpha", "offset"),
        reference.silu_mul_clamp,
        exact.silu_mul_clamp,
        silu_mul_clamp,
    ),
    Op(
        "modulate",
        ("x", "scale", "shift"),
        reference.modulate,
        exact.modulate,
        lambda x, scale, shift: x * (1 + scale) + shift,
    ),
]
