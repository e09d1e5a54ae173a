"""Activation functions for PyTorch, on CPU and CUDA tensors."""

import torch

from ._explain import explain
from ._functions import (
    gated_residual,
    gelu,
    gelu_,
    gelu_and_mul,
    gelu_backward,
    gelu_mul,
    gelu_tanh_and_mul,
    golu,
    layer_norm,
    layer_norm_modulate,
    modulate,
    rms_norm,
    rms_norm_modulate,
    silu,
    silu_and_mul,
    silu_and_mul_fwd,
    silu_and_mul_with_clamp,
    silu_and_mul_with_clamp_out,
    silu_mul,
    swigluoai_and_mul,
)
from ._fuse import Fused, fuse
from ._linear_loss import linear_cross_entropy
from ._modules import GoLU
from ._patch import patch, unpatch
from ._quantize import live_rows, quantize, silu_and_mul_quant
from ._row_functions import add_rms_norm, cross_entropy, log_softmax, rope, softmax

if torch.distributed.is_available():
    from . import _sharding  # noqa: F401

__all__ = [
    "Fused",
    "GoLU",
    "add_rms_norm",
    "cross_entropy",
    "explain",
    "fuse",
    "gated_residual",
    "gelu",
    "gelu_",
    "gelu_and_mul",
    "gelu_backward",
    "gelu_mul",
    "gelu_tanh_and_mul",
    "golu",
    "layer_norm",
    "layer_norm_modulate",
    "linear_cross_entropy",
    "live_rows",
    "log_softmax",
    "modulate",
    "patch",
    "quantize",
    "rms_norm",
    "rms_norm_modulate",
    "rope",
    "silu",
    "silu_and_mul",
    "silu_and_mul_fwd",
    "silu_and_mul_quant",
    "silu_and_mul_with_clamp",
    "silu_and_mul_with_clamp_out",
    "silu_mul",
    "softmax",
    "swigluoai_and_mul",
    "unpatch",
]
