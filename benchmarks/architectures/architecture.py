"""What an entry of the table is, and a forward and backward pass of its model."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

Inputs = dict[str, Any]

HIDDEN, HEADS, LAYERS = 128, 4, 2
# With this much noise a product of `HIDDEN` terms has a deviation of about 0.6, so
# activations leave their nearly linear part.
_NOISE = 0.05


@dataclass(frozen=True)
class Architecture:
    kind: str
    build: Callable[[], nn.Module]
    # Of a batch and a sequence length.
    sample: Callable[[int, int], Inputs]

    def make_model(self, dtype: torch.dtype, device: str = "cpu") -> nn.Module:
        """Returns the model in training mode, with the same weights every time.

        They are numbers of bf16, so that the model is the same in f32 too.
        """
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(0)
            model = self.build()
            # No weight stays 1 and no bias 0, where losing it would change nothing.
            for parameter in model.parameters():
                parameter.add_(torch.randn_like(parameter), alpha=_NOISE)
        # The method of `diffusers` would warn of modules that it keeps in f32.
        return nn.Module.to(model.bfloat16(), device, dtype).train()

    def make_inputs(
        self, dtype: torch.dtype, device: str = "cpu", batch: int = 2, length: int = 128
    ) -> Inputs:
        """Returns keyword arguments. An image has about `length` patches."""

        def convert(value: object) -> object:
            if isinstance(value, dict):
                return {name: convert(each) for name, each in value.items()}
            if not isinstance(value, Tensor):
                return value
            if value.is_floating_point():
                return value.bfloat16().to(device, dtype)
            return value.to(device)

        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(1)
            inputs = self.sample(batch, length)
        return {name: convert(each) for name, each in inputs.items()}


def grid(length: int) -> tuple[int, int]:
    """Returns the height and width nearest to a square with `length` cells."""
    height = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
    return height, length // height


class Pass:
    """Runs a model forward, then backward from its loss or a fixed cotangent."""

    def __init__(self, model: nn.Module, inputs: Inputs) -> None:
        self.model, self.inputs = model, inputs
        self._cotangent: Tensor | None = None

    def __call__(self) -> tuple[list[Tensor], list[Tensor]]:
        """Returns the outputs and the gradients. Only the first call does more work."""
        self.model.zero_grad()
        result = self.model(**self.inputs)
        if "labels" in self.inputs:
            outputs = [result.loss, result.logits]
            result.loss.backward()
        else:
            outputs = [result[0]]
            if self._cotangent is None:
                generator = torch.Generator().manual_seed(2)
                values = torch.randn(result[0].shape, generator=generator)
                self._cotangent = values.bfloat16().to(result[0])
            result[0].backward(self._cotangent)
        gradients = [
            torch.zeros_like(each) if each.grad is None else each.grad
            for each in self.model.parameters()
        ]
        return [each.detach() for each in outputs], gradients


def distance(tensors: Iterable[Tensor], references: Iterable[Tensor]) -> float:
    """Returns the error of all `tensors` together, relative to their norm."""
    error = norm = 0.0
    for tensor, reference in zip(tensors, references, strict=True):
        error += (tensor.double() - reference).square().sum().item()
        norm += reference.double().square().sum().item()
    return math.sqrt(error / norm)
