"""A model's traffic and accuracy in bf16, before and after `act.patch`."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import torch

import act_mlir.torch as act

from .architecture import Architecture, Pass, distance
from .traffic import measure_reads

# Two ways of rounding draw two samples of one error. They differ most where a router's
# near tie sends a token to another expert.
_ERROR_MARGIN = 1.5


@dataclass(frozen=True)
class Measurement:
    reads: Counter[str]
    output_error: float
    gradient_error: float


@dataclass(frozen=True)
class Comparison:
    eager: Measurement
    patched: Measurement

    @property
    def share(self) -> float:
        return self.patched.reads.total() / self.eager.reads.total()

    @property
    def is_accurate(self) -> bool:
        return (
            self.patched.output_error <= _ERROR_MARGIN * self.eager.output_error
            and self.patched.gradient_error <= _ERROR_MARGIN * self.eager.gradient_error
        )


def compare(
    architecture: Architecture,
    device: str = "cpu",
    batch: int = 2,
    length: int = 128,
    rounding: Literal["eager", "once"] = "eager",
) -> Comparison:
    def prepare(dtype: torch.dtype) -> Pass:
        inputs = architecture.make_inputs(dtype, device, batch, length)
        return Pass(architecture.make_model(dtype, device), inputs)

    exact_outputs, exact_gradients = prepare(torch.float32)()
    run = prepare(torch.bfloat16)

    def measure() -> Measurement:
        outputs, gradients = run()
        errors = distance(outputs, exact_outputs), distance(gradients, exact_gradients)
        return Measurement(measure_reads(run), *errors)

    eager = measure()
    act.patch(run.model, rounding=rounding)
    return Comparison(eager, measure())
