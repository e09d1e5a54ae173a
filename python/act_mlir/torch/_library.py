"""The two ops that PyTorch's dispatcher sees, each of which runs any program.

`act::call` returns the results. `act::call_into` writes them into `outs`.
"""

import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.autograd_function import VmapInfo

from .._build.program import add_batch_dimension, load
from ._lookup import (
    allocate,
    check_out,
    describe,
    find_kernel,
    find_kernel_for_out,
    lay_out_results,
)

library: Any = torch.library.Library("act", "DEF")  # type: ignore[no-untyped-call]
# A result's layout follows its arguments', so Inductor must not change theirs.
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)
library.define(
    "call(str program, Tensor[] tensors, float[] numbers) -> Tensor[]", tags=_TAGS
)
library.define(
    "call_into(str program, Tensor(a!)[] outs, Tensor[] tensors, float[] numbers)"
    " -> ()",
    tags=_TAGS,
)
call: Callable[..., list[Tensor]] = torch.ops.act.call.default
call_into = torch.ops.act.call_into.default


def _launch(program: str, tensors: list[Tensor], numbers: list[float]) -> list[Tensor]:
    # Weights that are mapped from a file may start at any byte.
    aligned = [x.clone() if x.data_ptr() % x.itemsize else x for x in tensors]
    return list(find_kernel(program, *describe(tensors))(*aligned, *numbers))


def _launch_into(
    program: str, outs: list[Tensor], tensors: list[Tensor], numbers: list[float]
) -> None:
    kernel = find_kernel_for_out(program, tuple(describe(outs)), *describe(tensors))
    if any(map(Tensor.is_inference, outs)) and not torch.is_inference_mode_enabled():
        raise RuntimeError(
            f"{load(program).name}(): 'out' is an inference tensor, "
            "which cannot be written outside inference mode"
        )
    try:
        kernel.into(tuple(outs), *tensors, *numbers)
    except ValueError as error:
        raise RuntimeError(f"cannot write to 'out': {error}") from None
    torch.autograd.graph.increment_version(outs)


def _fake(program: str, tensors: list[Tensor], numbers: list[float]) -> list[Tensor]:
    # Inductor traces a graph before it lowers it.
    if "torch._inductor.lowering" in sys.modules:
        importlib.import_module("._inductor", __package__)
    return [allocate(layout) for layout in lay_out_results(program, tensors)]


def _fake_into(
    program: str, outs: list[Tensor], tensors: list[Tensor], numbers: list[float]
) -> None:
    check_out(program, describe(outs), describe(tensors))


def _vmap(
    info: VmapInfo,
    dims: Sequence[Sequence[int | None]],
    program: str,
    tensors: list[Tensor],
    numbers: list[float],
) -> tuple[list[Tensor], list[int]]:
    # A shared tensor is expanded and not broadcast, so that its gradient is
    # kept for each sample and not summed.
    batched = [
        tensor.expand(info.batch_size, *tensor.shape)
        if dim is None
        else tensor.movedim(dim, 0)
        for tensor, dim in zip(tensors, dims[1], strict=True)
    ]
    results = call(add_batch_dimension(program), batched, numbers)
    return results, [0] * len(results)


for _device in ("CPU", "CUDA"):
    library.impl("call", _launch, _device)
    library.impl("call_into", _launch_into, _device)
torch.library.register_fake("act::call", _fake, lib=library)
torch.library.register_fake("act::call_into", _fake_into, lib=library)
torch.library.register_vmap("act::call", _vmap, lib=library)
