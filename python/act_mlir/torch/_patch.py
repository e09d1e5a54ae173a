"""Makes a model of `transformers` or `diffusers` call act, and undoes that.

A patch is an attribute of one module that hides a method of its class. The
module's parameters, children, hooks and class stay as they are.
"""

# The modules are of classes that this file does not import.
# ruff: noqa: ANN401

import functools
import warnings
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from ._definitions import check_rounding
from ._diffusers import find_block, find_obstacle
from ._functions import Rounding, gelu, gelu_mul, silu, silu_mul, swigluoai_and_mul

# Classes are matched by name, so that transformers need not be installed, and exactly,
# because a subclass or a look-alike may compute something else.
_PACKAGES = ("torch.nn.", "transformers.")
_ACTIVATIONS = {
    "SiLU": "silu",
    "SiLUActivation": "silu",
    "GELUActivation": "gelu",
    "AccurateGELUActivation": "gelu_tanh",
    "FastGELUActivation": "gelu_tanh",
    "GELUTanh": "gelu_tanh",
    "NewGELUActivation": "gelu_tanh",
    "PytorchGELUTanh": "gelu_tanh",
}
# Each computes down_proj(act_fn(gate_proj(x)) * up_proj(x)).
_GATED_MLPS = {
    "GemmaMLP",
    "Gemma2MLP",
    "Gemma3MLP",
    "LlamaMLP",
    "MistralMLP",
    "Qwen2MLP",
    "Qwen2MoeMLP",
    "Qwen2_5_VLMLP",
    "Qwen3MLP",
    "Qwen3MoeMLP",
    "Qwen3VLTextMLP",
}


class _Patch(functools.partial[Tensor]):
    """Marks an attribute as ours. Unlike a closure, it can be copied and pickled."""


def _activate(activation: str, input: Tensor) -> Tensor:
    if activation == "silu":
        return silu(input)
    return gelu(input, "tanh" if activation == "gelu_tanh" else "none")


def _gated_mlp(mlp: Any, activation: str, rounding: Rounding, x: Tensor) -> Tensor:
    gate, up = mlp.gate_proj(x), mlp.up_proj(x)
    if activation == "silu":
        gated = silu_mul(gate, up, rounding=rounding)
    else:
        approximate = "tanh" if activation == "gelu_tanh" else "none"
        gated = gelu_mul(gate, up, approximate, rounding=rounding)
    output: Tensor = mlp.down_proj(gated)
    return output


def _gpt_oss_gate(experts: Any, rounding: Rounding, gate_up: Tensor) -> Tensor:
    return swigluoai_and_mul(
        gate_up, alpha=experts.alpha, limit=experts.limit, rounding=rounding
    )


def _class_name(module: object) -> str:
    cls = type(module)
    return cls.__name__ if cls.__module__.startswith(_PACKAGES) else ""


def _find_activation(module: Any) -> str | None:
    name = _class_name(module)
    if name == "GELU":
        return "gelu_tanh" if module.approximate == "tanh" else "gelu"
    # The caller of an in-place module may rely on its argument changing.
    return None if name == "SiLU" and module.inplace else _ACTIVATIONS.get(name)


def _find_patch(
    module: nn.Module, rounding: Rounding
) -> tuple[str, Callable[..., Tensor], str] | None:
    """Returns the method to hide, what hides it, and its name in the report."""
    if activation := _find_activation(module):
        return "forward", _Patch(_activate, activation), activation
    name = _class_name(module)
    if name in _GATED_MLPS and (activation := _find_activation(module.act_fn)):
        replacement = _Patch(_gated_mlp, module, activation, rounding)
        return "forward", replacement, f"{activation}_mul"
    if name == "GptOssExperts" and hasattr(module, "_apply_gate"):
        replacement = _Patch(_gpt_oss_gate, module, rounding)
        return "_apply_gate", replacement, "swigluoai_and_mul"
    if block := find_block(module):
        return block.method, _Patch(block.forward, module, rounding), block.description
    return None


def _find_obstacle(module: nn.Module, method: str) -> str | None:
    if method in vars(module):
        return f"its {method} is already replaced"
    block = find_block(module)
    return find_obstacle(module, block) if block else None


def patch(model: nn.Module, *, rounding: Rounding = "once") -> dict[str, str]:
    """Makes the activations, gates and modulated norms of `model` run on act, in place.

    Returns the name of each module that changed, with what it now calls.
    `rounding` applies to the gates and to modulation.
    """
    check_rounding(rounding)
    unpatch(model)
    report = {}
    for name, module in model.named_modules():
        if not (found := _find_patch(module, rounding)):
            continue
        method, replacement, description = found
        if obstacle := _find_obstacle(module, method):
            warnings.warn(f"act.patch leaves '{name}' alone: {obstacle}", stacklevel=2)
            continue
        setattr(module, method, replacement)
        report[name] = description
    if not report:
        warnings.warn("act.patch found nothing to change", stacklevel=2)
    return report


def unpatch(model: nn.Module) -> list[str]:
    """Undoes `patch`. Returns the names of the modules that changed."""
    report = []
    for name, module in model.named_modules():
        for method, value in list(vars(module).items()):
            if isinstance(value, _Patch):
                delattr(module, method)
                report.append(name)
    return report
