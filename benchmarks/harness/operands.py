"""Makes a case's tensors, laid out as in its model, and calls a function on them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .cases import CHANNELS_LAST, F32_PER_TOKEN, F32_ROWS, SLICED, Case, Shape
from .formulas import ROTARY_DIM
from .functions import FUNCTIONS

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}

Call = Callable[[], Any]


class Operands(NamedTuple):
    inputs: list[Tensor]
    # Empty unless the case is a VJP.
    cotangents: list[Tensor]
    # The inputs that get no gradient.
    fixed: tuple[int, ...] = ()


def as_list(results: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return [results] if isinstance(results, Tensor) else list(results)


def _make_inputs(case: Case, new: Callable[..., Tensor]) -> list[Tensor]:
    *leading, width = case.shape
    roles = FUNCTIONS[case.function].roles.split()

    def make_chunks() -> Sequence[Tensor]:
        tokens = leading[1] if case.layout == F32_PER_TOKEN else 1
        is_f32 = case.layout in (F32_ROWS, F32_PER_TOKEN)
        dtype = torch.float32 if is_f32 else DTYPES[case.dtype]
        return new((leading[0], tokens, 6 * width), 0, 0.5, dtype).chunk(6, -1)

    chunks = iter(make_chunks() if "chunk" in roles else ())

    def make_heads() -> Sequence[Tensor]:
        """One projection holds q, and k and v with an eighth of its heads."""
        tokens, heads = leading
        counts = [heads, heads // 8, heads // 8]
        return new((tokens, sum(counts), width)).split_with_sizes(counts, 1)

    heads = make_heads() if "query" in roles else ()

    def make(role: str) -> Tensor:
        match role:
            case "query" | "key":
                return heads[role == "key"]
            case "scores":
                return new(case.shape, 0, 1)
            case "table" | "short_table":
                pairs = (width if role == "table" else ROTARY_DIM) // 2
                # Both elements of a pair have one angle.
                return new((leading[0], 1, pairs), 0, 0.7).repeat(1, 1, 2)
            case "label":
                return new(tuple(leading), 0, width, torch.float32).long() % width
            case "full":
                return new(case.shape)
            case "packed" if case.layout == SLICED:
                return new((*leading, 3 * width))[..., width:]
            case "packed":
                return new((*leading, 2 * width))
            case "row":
                return new((width,), 1, 0.25)
            case "channel":
                return new((case.shape[1],), 1, 0.25)
            case "scale":
                # With this, no block's scale saturates in NVFP4.
                return new((), 0.13, 0, torch.float32)
            case "scalar":
                return new((), 1, 0.05, torch.float32)
            case "chunk":
                return next(chunks)
        raise ValueError(f"there is no role '{role}'")

    return [make(role) for role in roles]


class Maker:
    """Makes random operands for one case. Equal seeds give equal values."""

    def __init__(self, case: Case, device: str) -> None:
        self._case, self._device = case, device
        # These two have types and shapes, but no values.
        self.inputs = _make_inputs(case, partial(self._new, None))
        self.outputs = as_list(FUNCTIONS[case.function].formula(*self.inputs))

    def _new(
        self,
        generator: torch.Generator | None,
        shape: Shape,
        mean: float = 0,
        # Wide enough to reach the clamps.
        deviation: float = 3,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        dtype = dtype or DTYPES[self._case.dtype]
        if generator is None:
            return torch.empty(shape, dtype=dtype, device="meta")
        tensor = torch.empty(shape, dtype=dtype, device=self._device)
        if self._case.layout == CHANNELS_LAST and tensor.ndim == 4:
            tensor = torch.empty_like(tensor, memory_format=torch.channels_last)
        return tensor.normal_(mean, deviation, generator=generator)

    def make(self, seed: int = 0) -> Operands:
        new = partial(self._new, torch.Generator(self._device).manual_seed(seed))
        outputs = self.outputs if self._case.is_vjp else []
        # With a mean, a gradient's sum does not cancel to its rounding errors.
        cotangents = [new(each.shape, 0.25, 0.5, each.dtype) for each in outputs]
        inputs = _make_inputs(self._case, new)
        if cotangents and (limit := FUNCTIONS[self._case.function].limit):
            for each in inputs:
                each.masked_fill_(each.abs() == limit, 0)
        return Operands(inputs, cotangents, FUNCTIONS[self._case.function].fixed)


def bind(function: Callable[..., Any], operands: Operands) -> Call:
    """Returns a call of `function`, or with cotangents its backward pass alone."""
    inputs, cotangents, fixed = operands
    if not cotangents:
        return partial(function, *inputs)
    inputs = [
        each.detach().requires_grad_(i not in fixed) for i, each in enumerate(inputs)
    ]
    leaves = [each for each in inputs if each.requires_grad]
    outputs = as_list(function(*inputs))
    return partial(torch.autograd.grad, outputs, leaves, cotangents, retain_graph=True)
