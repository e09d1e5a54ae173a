"""Image encoders of `transformers`."""

import math
from functools import partial
from typing import Any

import torch

from .architecture import HEADS, HIDDEN, LAYERS, Architecture, Inputs, grid
from .text import ENCODER, build

_PATCH = 4
# At the default length, no table of positions has to be interpolated.
_PATCHES = ENCODER | {"patch_size": _PATCH, "image_size": 11 * _PATCH}
_STAGES = {"patch_size": _PATCH, "depths": [LAYERS, LAYERS]}


def _image(batch: int, length: int) -> Inputs:
    height, width = grid(length)
    return {"pixel_values": torch.randn(batch, 3, _PATCH * height, _PATCH * width)}


def _square(batch: int, length: int) -> Inputs:
    return _image(batch, math.isqrt(length) ** 2)


def _square_of_any_size(batch: int, length: int) -> Inputs:
    return _square(batch, length) | {"interpolate_pos_encoding": True}


_FAMILIES: dict[str, tuple[dict[str, Any], Any]] = {
    "vit": (_PATCHES, _square_of_any_size),
    "clip_vision_model": (_PATCHES, _square_of_any_size),
    "siglip_vision_model": (_PATCHES, _square_of_any_size),
    "dinov2": (_PATCHES, _square),
    # Its windows need 64 patches or more.
    "swin": (
        _STAGES
        | {
            "embed_dim": HIDDEN // 2,
            "num_heads": [HEADS // 2, HEADS],
            "window_size": 4,
        },
        _image,
    ),
    "convnext": (
        _STAGES | {"num_stages": 2, "hidden_sizes": [HIDDEN // 2, HIDDEN]},
        _image,
    ),
}

ARCHITECTURES = {
    family.removesuffix("_vision_model"): Architecture(
        "vision", partial(build, "AutoModel", family, options), sample
    )
    for family, (options, sample) in _FAMILIES.items()
}
