"""Activation functions for JAX, on the CPU and on CUDA GPUs."""

from ._functions import (
    gated_residual,
    gelu,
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
    silu_and_mul_with_clamp,
    silu_mul,
    swigluoai_and_mul,
)
from ._linear_loss import linear_cross_entropy
from ._quantize import quantize, silu_and_mul_quant
from ._row_functions import add_rms_norm, cross_entropy, log_softmax, rope, softmax

__all__ = [
    "add_rms_norm",
    "cross_entropy",
    "gated_residual",
    "gelu",
    "gelu_and_mul",
    "gelu_backward",
    "gelu_mul",
    "gelu_tanh_and_mul",
    "golu",
    "layer_norm",
    "layer_norm_modulate",
    "linear_cross_entropy",
    "log_softmax",
    "modulate",
    "quantize",
    "rms_norm",
    "rms_norm_modulate",
    "rope",
    "silu",
    "silu_and_mul",
    "silu_and_mul_quant",
    "silu_and_mul_with_clamp",
    "silu_mul",
    "softmax",
    "swigluoai_and_mul",
]
