"""vLLM's CUDA kernels, which have no gradients and write to tensors they are given."""

from functools import partial
from importlib import import_module

import torch
from torch import Tensor

from ..formulas import EPSILON, GROUP
from .library import Library, forward, join_tables

_FP8 = torch.float8_e4m3fn
# An op is looked up at its call, so that a version without it loses only that entry.
_ops = torch.ops._C


def _halve(packed: Tensor) -> tuple[int, ...]:
    return (*packed.shape[:-1], packed.size(-1) // 2)


def _new_quantized(
    like: Tensor, shape: tuple[int, ...], group: int = 0, dtype: torch.dtype = _FP8
) -> tuple[Tensor, Tensor]:
    groups = shape[-1] // group if group else 1
    scales = like.new_empty((*shape[:-1], groups), dtype=torch.float32)
    return like.new_empty(shape, dtype=dtype), scales


def _gate(name: str, packed: Tensor) -> Tensor:
    out = packed.new_empty(_halve(packed))
    getattr(_ops, name)(out, packed.contiguous())
    return out


def _rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    out = torch.empty_like(x)
    _ops.rms_norm(out, x, weight, EPSILON)
    return out


def _add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> list[Tensor]:
    _ops.fused_add_rms_norm(x, residual, weight, EPSILON)
    return [x, residual]


def _rope(q: Tensor, k: Tensor, table: Tensor, positions: Tensor) -> list[Tensor]:
    _ops.rotary_embedding(positions, q, k, q.size(-1), table, True)
    return [q, k]


def _quantize_token(name: str, dtype: torch.dtype, x: Tensor) -> list[Tensor]:
    values, scales = _new_quantized(x, x.shape, dtype=dtype)
    getattr(_ops, name)(values, x, scales, None)
    return [values, scales]


def _quantize_group(x: Tensor) -> list[Tensor]:
    values, scales = _new_quantized(x, x.shape, GROUP)
    most = torch.finfo(_FP8).max
    _ops.per_token_group_fp8_quant(
        x, values, scales, GROUP, 1e-10, -most, most, False, False, False
    )
    return [values, scales]


def _silu_and_mul_quant_group(packed: Tensor) -> list[Tensor]:
    values, scales = _new_quantized(packed, _halve(packed), GROUP)
    _ops.silu_and_mul_per_block_quant(values, packed, scales, GROUP)
    return [values, scales]


def _rms_norm_quant_token(x: Tensor, weight: Tensor) -> list[Tensor]:
    values, scales = _new_quantized(x, x.shape)
    _ops.rms_norm_dynamic_per_token_quant(
        values, x, weight, scales, EPSILON, None, None
    )
    return [values, scales]


def _rms_norm_quant_group(x: Tensor, weight: Tensor) -> list[Tensor]:
    values, scales = _new_quantized(x, x.shape, GROUP)
    _ops.rms_norm_per_block_quant(
        values, x, weight, scales, EPSILON, None, None, GROUP, False
    )
    return [values, scales]


def load() -> Library:
    import_module("vllm._custom_ops")
    gates = ("silu_and_mul", "gelu_and_mul", "gelu_tanh_and_mul", "swigluoai_and_mul")
    rotations = ("rope_qk", "partial_rope_qk")
    binders = {
        **{name: forward(partial(_gate, name)) for name in gates},
        "rms_norm": forward(_rms_norm),
        "add_rms_norm": forward(_add_rms_norm),
        **dict.fromkeys(rotations, forward(_rope, join_tables)),
        "quantize_token": forward(
            partial(_quantize_token, "dynamic_per_token_scaled_fp8_quant", _FP8)
        ),
        "quantize_int8": forward(
            partial(_quantize_token, "dynamic_scaled_int8_quant", torch.int8)
        ),
        "quantize_group": forward(_quantize_group),
        "silu_and_mul_quant_group": forward(_silu_and_mul_quant_group),
        "rms_norm_quant_token": forward(_rms_norm_quant_token),
        "rms_norm_quant_group": forward(_rms_norm_quant_group),
    }
    return Library(binders, ["add_rms_norm", *rotations])
