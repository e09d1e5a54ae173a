"""For each function: the call of act, its formula, and the roles of its operands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import act_mlir.torch as act

from . import formulas
from .cases import FORMATS
from .formulas import (
    DEEPSEEK_LIMIT,
    GOLU_COEFFICIENTS,
    GPT_OSS_LIMIT,
    GROUP,
    ROTARY_DIM,
)
from .results import Kind


@dataclass(frozen=True)
class Function:
    act: Callable[..., Any]
    formula: Callable[..., Any]
    # A word for each operand. operands.py says what they mean.
    roles: str
    kind: Kind = "map"
    is_in_place: bool = False
    # The operands that the VJP need not read.
    unread: tuple[int, ...] = ()
    # The operands whose gradient is the cotangent, so the VJP need not write it.
    passed: tuple[int, ...] = ()
    # The operands that get no gradient.
    fixed: tuple[int, ...] = ()
    # Where it clamps, so that its gradient there is a matter of convention.
    limit: float | None = None


@act.fuse
def _bias_geglu(x: Tensor, bias: Tensor, up: Tensor) -> Tensor:
    return act.gelu(x + bias) * up


def _gated_residual(x: Tensor, gate: Tensor, branch: Tensor) -> Tensor:
    return act.gated_residual(x, gate, branch, out_dtype=x.dtype)


def _layer_norm_modulate(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return act.layer_norm_modulate(x, scale, shift, out_dtype=x.dtype)


@act.fuse
def _residual_norm(
    x: Tensor, gate: Tensor, branch: Tensor, scale: Tensor, shift: Tensor
) -> tuple[Tensor, Tensor]:
    x = _gated_residual(x, gate, branch)
    return x, _layer_norm_modulate(x, scale, shift)


@act.fuse
def _rope_qk(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    return act.rope(q, cos, sin), act.rope(k, cos, sin)


@act.fuse
def _norm_rope_qk(
    q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, q_weight: Tensor, k_weight: Tensor
) -> tuple[Tensor, Tensor]:
    q, k = act.rms_norm(q, q_weight), act.rms_norm(k, k_weight)
    return act.rope(q, cos, sin), act.rope(k, cos, sin)


@act.fuse
def _partial_rope_qk(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    return [act.rope(x, cos, sin, rotary_dim=ROTARY_DIM) for x in (q, k)]


@act.fuse
def _rms_norm_quant_group(x: Tensor, weight: Tensor) -> Sequence[Tensor]:
    return act.quantize(act.rms_norm(x, weight), GROUP)


@act.fuse
def _rms_norm_quant_token(x: Tensor, weight: Tensor) -> Sequence[Tensor]:
    return act.quantize(act.rms_norm(x, weight))


def _quantize_to(
    format: str, x: Tensor, scale: Tensor | None = None
) -> Sequence[Tensor]:
    if format == "int8":
        return act.quantize(x, dtype=torch.int8)
    return act.quantize(x, format=format, scale=scale, swizzled_scales=True)


def _quantized(region: Function, format: str) -> Function:
    """Quantises the first result of `region`, which then comes last."""
    count = len(region.roles.split())

    def join(
        first: Callable[..., Any], quantize: Callable[..., Sequence[Tensor]]
    ) -> Callable[..., list[Tensor]]:
        def function(*inputs: Tensor) -> list[Tensor]:
            results = first(*inputs[:count])
            y, *others = results if isinstance(results, tuple) else [results]
            # int8 has a scale for each token, or for each head.
            rows = y if format == "int8" else y.flatten(1)
            return [*others, *quantize(format, rows, *inputs[count:])]

        return function

    return Function(
        act.fuse(join(region.act, _quantize_to)),
        join(region.formula, formulas.quantize_to),
        region.roles + " scale" * (format == "nvfp4"),
        "fp4" if format.endswith("fp4") else "quantisation",
    )


FUNCTIONS = {
    "gelu": Function(act.gelu, formulas.gelu, "full"),
    "gelu_": Function(act.gelu_, formulas.gelu_, "full", is_in_place=True),
    "gelu_backward": Function(act.gelu_backward, formulas.gelu_backward, "full full"),
    "gelu_tanh": Function(
        partial(act.gelu, approximate="tanh"), formulas.gelu_tanh, "full"
    ),
    "silu": Function(act.silu, formulas.silu, "full"),
    "golu": Function(act.golu, formulas.golu, "full"),
    "golu_learned": Function(
        act.golu, formulas.golu_learned, "full scalar scalar scalar"
    ),
    "golu_with_numbers": Function(
        lambda x: act.golu(x, *GOLU_COEFFICIENTS),
        lambda x: formulas.golu_learned(x, *GOLU_COEFFICIENTS),
        "full",
    ),
    "silu_mul": Function(act.silu_mul, formulas.silu_mul, "full full"),
    "gelu_mul": Function(act.gelu_mul, formulas.gelu_mul, "full full"),
    "gelu_tanh_mul": Function(
        partial(act.gelu_mul, approximate="tanh"), formulas.gelu_tanh_mul, "full full"
    ),
    "silu_and_mul": Function(act.silu_and_mul, formulas.silu_and_mul, "packed"),
    "silu_and_mul_fwd": Function(
        act.silu_and_mul_fwd, formulas.silu_and_mul_fwd, "packed", is_in_place=True
    ),
    "gelu_and_mul": Function(act.gelu_and_mul, formulas.gelu_and_mul, "packed"),
    "gelu_tanh_and_mul": Function(
        act.gelu_tanh_and_mul, formulas.gelu_tanh_and_mul, "packed"
    ),
    "silu_and_mul_with_clamp": Function(
        partial(act.silu_and_mul_with_clamp, limit=DEEPSEEK_LIMIT),
        formulas.silu_and_mul_with_clamp,
        "full full",
        limit=DEEPSEEK_LIMIT,
    ),
    "swigluoai_and_mul": Function(
        act.swigluoai_and_mul, formulas.swigluoai_and_mul, "packed", limit=GPT_OSS_LIMIT
    ),
    "fused_bias_geglu": Function(_bias_geglu, formulas.bias_geglu, "full row full"),
    "modulate": Function(
        act.modulate, formulas.modulate, "full chunk chunk", unread=(2,)
    ),
    "gated_residual": Function(
        _gated_residual,
        formulas.gated_residual,
        "full chunk full",
        unread=(0,),
        passed=(0,),
    ),
    "layer_norm": Function(
        act.layer_norm, formulas.layer_norm, "full row row", "norm", unread=(2,)
    ),
    "rms_norm": Function(act.rms_norm, formulas.rms_norm, "full row", "norm"),
    "group_norm_silu": Function(
        act.fuse(formulas.group_norm_silu),
        formulas.group_norm_silu,
        "full channel channel",
        "norm",
    ),
    "layer_norm_modulate": Function(
        _layer_norm_modulate,
        formulas.layer_norm_modulate,
        "full chunk chunk",
        "norm",
        unread=(2,),
    ),
    "rms_norm_modulate": Function(
        act.rms_norm_modulate,
        formulas.rms_norm_modulate,
        "full chunk chunk",
        "norm",
        unread=(2,),
    ),
    "fused_residual_norm": Function(
        _residual_norm,
        formulas.residual_norm,
        "full chunk full chunk chunk",
        "norm",
        unread=(4,),
    ),
    "add_rms_norm": Function(
        act.add_rms_norm, formulas.add_rms_norm, "full full row", "norm"
    ),
    "rope_qk": Function(
        _rope_qk,
        formulas.rope_qk,
        "query key table table",
        "rotary",
        unread=(0, 1),
        fixed=(2, 3),
    ),
    "partial_rope_qk": Function(
        _partial_rope_qk,
        formulas.partial_rope_qk,
        "query key short_table short_table",
        "rotary",
        unread=(0, 1),
        fixed=(2, 3),
    ),
    "norm_rope_qk": Function(
        _norm_rope_qk,
        formulas.norm_rope_qk,
        "query key table table row row",
        "rotary",
        fixed=(2, 3),
    ),
    "softmax": Function(act.softmax, formulas.softmax, "scores", "softmax"),
    "cross_entropy": Function(
        partial(act.cross_entropy, reduction="none", out_dtype=torch.float32),
        formulas.cross_entropy,
        "full label",
        "softmax",
        fixed=(1,),
    ),
    "quantize_group": Function(
        partial(act.quantize, group_size=GROUP),
        formulas.quantize_group,
        "full",
        "quantisation",
    ),
    "quantize_token": Function(
        act.quantize, formulas.quantize_token, "full", "quantisation"
    ),
    "rms_norm_quant_group": Function(
        _rms_norm_quant_group, formulas.rms_norm_quant_group, "full row", "norm to fp8"
    ),
    "rms_norm_quant_token": Function(
        _rms_norm_quant_token, formulas.rms_norm_quant_token, "full row", "norm to fp8"
    ),
    "silu_and_mul_quant_group": Function(
        partial(act.silu_and_mul_quant, group_size=GROUP),
        formulas.silu_and_mul_quant_group,
        "packed",
        "quantisation",
    ),
    "silu_and_mul_quant_clamp": Function(
        partial(act.silu_and_mul_quant, group_size=GROUP, limit=DEEPSEEK_LIMIT),
        formulas.silu_and_mul_quant_clamp,
        "packed",
        "quantisation",
    ),
    "silu_and_mul_quant_token": Function(
        act.silu_and_mul_quant,
        formulas.silu_and_mul_quant_token,
        "packed",
        "quantisation",
    ),
}
_QUANTIZED_REGIONS = {
    "quantize": Function(lambda x: x, lambda x: x, "full"),
    "silu_and_mul": FUNCTIONS["silu_and_mul"],
    "add_rms_norm": FUNCTIONS["add_rms_norm"],
    "rope": Function(act.rope, formulas.rope, "full table table"),
}
FUNCTIONS |= {
    f"{name}_{format}": _quantized(region, format)
    for name, region in _QUANTIZED_REGIONS.items()
    for format in FORMATS
}
