"""Decides which modules of `diffusers` a function of `_blocks` may stand in for."""

# The modules are of classes that this file does not import.
# ruff: noqa: ANN401

import ast
import functools
import hashlib
import inspect
import textwrap
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from torch import nn

from . import _blocks as blocks


class Block(NamedTuple):
    forward: Callable[..., Any]
    # Of the method that it stands in for, as of diffusers 0.43.
    fingerprint: str
    # The children whose work it does.
    norms: tuple[str, ...]
    description: str
    method: str = "forward"


_NORM = "layer_norm_modulate"
_BOTH = "gated_residual, layer_norm_modulate"
_BLOCKS = {
    "AdaLayerNormContinuous": Block(
        blocks.ada_norm_continuous, "e726ac101e2e", ("norm",), _NORM
    ),
    "AdaLayerNormZero": Block(blocks.ada_norm_zero, "9eba45fecd8d", ("norm",), _NORM),
    "AdaLayerNormZeroSingle": Block(
        blocks.ada_norm_zero_single, "118cbd58ae44", ("norm",), _NORM
    ),
    "BasicTransformerBlock": Block(blocks.dit, "cf5516ef0a48", ("norm3",), _BOTH),
    "FluxSingleTransformerBlock": Block(
        blocks.flux_single, "0a93e2fa6115", (), "gated_residual"
    ),
    "FluxTransformerBlock": Block(
        blocks.flux, "fdc9f3e9be89", ("norm2", "norm2_context"), _BOTH
    ),
    "GELU": Block(blocks.projected_gelu, "56d9d1aece53", (), "gelu", "gelu"),
    "WanTransformerBlock": Block(
        blocks.wan, "3b8f3c2431ce", ("norm1", "norm2", "norm3"), _BOTH
    ),
}
_FP32_LAYER_NORM = "f29efee577fa"


@functools.cache
def _fingerprint(code: CodeType) -> str | None:
    """Hashes a function's parameters and statements, but no comment or annotation."""
    try:
        function = ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
    except (OSError, SyntaxError):
        return None
    if not isinstance(function, ast.FunctionDef):
        return None
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            node.annotation = None
    text = "\n".join(map(ast.unparse, [function.args, *function.body]))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _is_known(module: Any, method: str, fingerprint: str) -> bool:
    code = getattr(getattr(type(module), method, None), "__code__", None)
    return code is not None and _fingerprint(code) == fingerprint


def _is_layer_norm(norm: Any) -> bool:
    is_plain = type(norm) is nn.LayerNorm or _is_known(
        norm, "forward", _FP32_LAYER_NORM
    )
    return is_plain and len(norm.normalized_shape) == 1 and "forward" not in vars(norm)


def find_block(module: Any) -> Block | None:
    """Returns what is meant for the class of `module`. See also `find_obstacle`."""
    cls = type(module)
    block = (
        _BLOCKS.get(cls.__name__) if cls.__module__.startswith("diffusers.") else None
    )
    if block is None or block.forward is not blocks.dit:
        return block
    # Other models share the class of DiT's block, and have other norms.
    is_zero = getattr(module, "norm_type", "ada_norm_zero") == "ada_norm_zero"
    return block if is_zero else None


def find_obstacle(module: Any, block: Block) -> str | None:
    """Returns why `block` might not compute what `module` does."""
    if not _is_known(module, block.method, block.fingerprint):
        return f"its {block.method} is not the one that act knows, from diffusers 0.43"
    if block.forward is blocks.dit and not (module.attn2 is module.pos_embed is None):
        return "it has cross-attention or a positional embedding"
    for name in block.norms:
        norm = getattr(module, name)
        is_absent = (block.forward, name, type(norm)) == (
            blocks.wan,
            "norm2",
            nn.Identity,
        )
        if not (is_absent or _is_layer_norm(norm)):
            return f"its {name} is not a plain layer norm"
    return None
