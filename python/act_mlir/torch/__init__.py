"""Activation functions for PyTorch, on CPU and CUDA tensors."""

import torch

from ._functions import (
    gelu,
    gelu_,
    gelu_and_mul,
    gelu_backward,
    gelu_mul,
    gelu_tanh_and_mul,
    golu,
    modulate,
    silu,
    silu_and_mul,
    silu_and_mul_fwd,
    silu_and_mul_with_clamp,
    silu_and_mul_with_clamp_out,
    silu_mul,
    swigluoai_and_mul,
)
from ._fuse import Fused, fuse
from ._modules import GoLU
from ._patch import patch, unpatch

if torch.distributed.is_available():
    from . import _sharding  # noqa: F401

__all__ = [
    "Fused",
    "GoLU",
    "fuse",
    "gelu",
    "gelu_",
    "gelu_and_mul",
    "gelu_backward",
    "gelu_mul",
    "gelu_tanh_and_mul",
    "golu",
    "modulate",
    "patch",
    "silu",
    "silu_and_mul",
    "silu_and_mul_fwd",
    "silu_and_mul_with_clamp",
    "silu_and_mul_with_clamp_out",
    "silu_mul",
    "swigluoai_and_mul",
    "unpatch",
]
