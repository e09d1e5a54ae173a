"""Diffusion transformers of `diffusers`."""

import math
from functools import partial
from typing import Any

import diffusers
import torch
from torch import nn

from .architecture import HEADS, HIDDEN, LAYERS, Architecture, Inputs, grid

_CHANNELS, _PATCH = 4, 2
_TEXT_WIDTH, _TEXT_LENGTH = 64, 16
_COMMON = {
    "num_attention_heads": HEADS,
    "attention_head_dim": HIDDEN // HEADS,
    "num_layers": LAYERS,
    "in_channels": _CHANNELS,
}


def _build(name: str, options: dict[str, Any]) -> nn.Module:
    model: nn.Module = getattr(diffusers, name)(**_COMMON | options)
    # No option reaches the rate at which DiT drops its labels.
    for module in model.modules():
        if hasattr(module, "dropout_prob"):
            vars(module)["dropout_prob"] = 0.0
    return model


def _image(batch: int, length: int) -> Inputs:
    height, width = grid(length)
    return {
        "hidden_states": torch.randn(batch, _CHANNELS, _PATCH * height, _PATCH * width),
        "timestep": torch.randint(256, (batch,)),
    }


def _prompted(batch: int, length: int) -> Inputs:
    text = torch.randn(batch, _TEXT_LENGTH, _TEXT_WIDTH)
    return _image(batch, length) | {"encoder_hidden_states": text}


def _dit(batch: int, length: int) -> Inputs:
    # DiT takes only square images.
    inputs = _image(batch, math.isqrt(length) ** 2)
    return inputs | {"class_labels": torch.randint(1000, (batch,))}


def _pooled(batch: int, length: int) -> Inputs:
    pooled = torch.randn(batch, _TEXT_WIDTH)
    return _prompted(batch, length) | {"pooled_projections": pooled}


def _flux(batch: int, length: int) -> Inputs:
    positions = torch.cartesian_prod(*map(torch.arange, (1, *grid(length))))
    return _pooled(batch, length) | {
        "hidden_states": torch.randn(batch, length, _CHANNELS),
        # Flux multiplies this by 1000 in the model's type, which must not round.
        "timestep": 2.0 ** -torch.randint(4, (batch,)),
        "img_ids": positions.float(),
        "txt_ids": torch.zeros(_TEXT_LENGTH, 3),
    }


def _video(batch: int, length: int) -> Inputs:
    frames = 2 - length % 2
    inputs = _prompted(batch, length // frames)
    _, _, height, width = inputs["hidden_states"].shape
    video = torch.randn(batch, _CHANNELS, frames, height, width)
    return inputs | {"hidden_states": video}


_POOLED = {"joint_attention_dim": _TEXT_WIDTH, "pooled_projection_dim": _TEXT_WIDTH}
_CAPTIONED = {"caption_channels": _TEXT_WIDTH, "cross_attention_dim": HIDDEN}
_FAMILIES: dict[str, tuple[str, dict[str, Any], Any]] = {
    "dit": ("DiTTransformer2DModel", {"sample_size": 22}, _dit),
    "pixart": (
        "PixArtTransformer2DModel",
        _CAPTIONED | {"sample_size": 32, "use_additional_conditions": False},
        _prompted,
    ),
    "sd3": (
        "SD3Transformer2DModel",
        _POOLED | {"caption_projection_dim": HIDDEN, "out_channels": _CHANNELS},
        _pooled,
    ),
    "flux": (
        "FluxTransformer2DModel",
        _POOLED | {"num_single_layers": LAYERS, "axes_dims_rope": (4, 14, 14)},
        _flux,
    ),
    "wan": (
        "WanTransformer3DModel",
        {"text_dim": _TEXT_WIDTH, "ffn_dim": 4 * HIDDEN, "out_channels": _CHANNELS},
        _video,
    ),
}

ARCHITECTURES = {
    family: Architecture("diffusion", partial(_build, name, options), sample)
    for family, (name, options, sample) in _FAMILIES.items()
}
