"""A training step of a whole block, with and without `act.patch`."""

import copy
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import act_mlir.torch as act

from .cases import Shape
from .check import check_distance
from .devices import Device
from .operands import DTYPES, Call
from .results import Result

# Matrix products dwarf the differences that are sought.
_TURNS = 31
# In epsilons, between two ways of rounding the dozens of ops of a block.
_TOLERANCE = 4

# A module, and the arguments that follow its input.
Block = tuple[nn.Module, dict[str, Tensor]]


def _make_llama_mlp(shape: Shape) -> Block:
    from transformers.models.llama import modeling_llama

    llama: Any = modeling_llama
    width = shape[-1]
    config = llama.LlamaConfig(hidden_size=width, intermediate_size=width * 7 // 2)
    return llama.LlamaMLP(config), {}


def _make_dit_block(shape: Shape) -> Block:
    from diffusers.models.attention import BasicTransformerBlock

    batch, _, width = shape
    heads, classes = 16, 1000
    block = BasicTransformerBlock(
        width,
        heads,
        width // heads,
        activation_fn="gelu-approximate",
        num_embeds_ada_norm=classes,
        attention_bias=True,
        norm_elementwise_affine=False,
        norm_type="ada_norm_zero",
    )
    timestep, class_labels = torch.randint(classes, (2, batch))
    return block, {"timestep": timestep, "class_labels": class_labels}


_BLOCKS = {"llama_mlp": _make_llama_mlp, "dit_block": _make_dit_block}


def _time_steps(result: Result, device: Device, steps: dict[str, Call]) -> None:
    for step in steps.values():
        step()
    with torch.compiler.set_stance("fail_on_recompile"):
        output, *gradients = steps["eager"]()
        allowed = _TOLERANCE * torch.finfo(output.dtype).eps
        for step in steps.values():
            actual = step()
            check_distance(actual[:1], [output], allowed)
            check_distance(actual[1:], gradients, allowed)
        for name, step in steps.items():
            if (peak := device.measure_peak_bytes(step)) is not None:
                result.peak_bytes[name] = peak
        batches = {name: device.record([step], 1) for name, step in steps.items()}
        result.times = device.take_turns(batches, _TURNS)


def measure_block(result: Result, device: Device, peers: Collection[str]) -> None:
    """Fills in `result`. Its peak memory leaves out the input and the weights."""
    case, dtype = result.case, DTYPES[result.case.dtype]
    torch.manual_seed(0)
    plain, arguments = _BLOCKS[case.function](case.shape)
    # In training, DiT drops labels at random, and no two steps would agree.
    patched = copy.deepcopy(plain.to(dtype).eval())
    if not act.patch(patched):
        raise RuntimeError("act.patch changed nothing")

    def step(
        function: Callable[..., Tensor], module: nn.Module, x: Tensor, cotangent: Tensor
    ) -> list[Tensor]:
        y = function(x, **arguments)
        gradients = torch.autograd.grad(y, [x, *module.parameters()], cotangent)
        return [y.detach(), *gradients]

    with device.hold():
        arguments = {name: each.to(device.name) for name, each in arguments.items()}
        x, cotangent = (
            torch.randn(case.shape, dtype=dtype, device=device.name) for _ in range(2)
        )
        x.requires_grad_()
        steps: dict[str, Call] = {}
        for prefix, module in {"": plain, "patched ": patched}.items():
            module.to(device.name)
            steps[f"{prefix}eager"] = partial(step, module, module, x, cotangent)
            if "compile" in peers:
                compiled = torch.compile(module, fullgraph=True, dynamic=False)
                steps[f"{prefix}compile"] = partial(
                    step, compiled, module, x, cotangent
                )
        _time_steps(result, device, steps)
