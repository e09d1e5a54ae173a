"""The blocks of diffusion transformers, with their norms and gates fused.

Each function stands in for a method of a module of `diffusers`, and so names
its arguments as that does.
"""

# The modules are of classes that this file does not import.
# ruff: noqa: ANN401

from typing import Any

import torch
from torch import Tensor

from . import _definitions as definitions
from ._functions import Rounding, gated_residual, gelu, layer_norm_modulate
from ._fuse import fuse
from ._signature import as_option


@fuse
def residual_norm_modulate(
    x: Tensor, gate: Tensor, branch: Tensor, rounding: Rounding, *rest: Any
) -> tuple[Tensor, Tensor]:
    x = gated_residual(x, gate, branch, rounding=rounding)
    return x, definitions.layer_norm_modulate(x, *rest, rounding, None)


def _describe(norm: Any) -> tuple[Tensor | None, Tensor | None, str]:
    """Returns the `rest` that this file's fused functions end with."""
    return norm.weight, norm.bias, as_option("eps", norm.eps)


def _norm_modulate(
    norm: Any,
    rounding: Rounding,
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    return layer_norm_modulate(
        x,
        scale,
        shift,
        weight=norm.weight,
        bias=norm.bias,
        eps=norm.eps,
        rounding=rounding,
        out_dtype=out_dtype,
    )


def _join_and_feed(
    norm: Any,
    feed_forward: Any,
    rounding: Rounding,
    x: Tensor,
    attended: Tensor,
    conditioning: list[Tensor],
) -> Tensor:
    """Computes what follows attention in a block with adaLN-Zero."""
    attention_gate, shift, scale, gate = conditioning
    x, modulated = residual_norm_modulate(
        x, attention_gate, attended, rounding, scale, shift, *_describe(norm)
    )
    return gated_residual(x, gate, feed_forward(modulated), rounding=rounding)


def _keep_finite(x: Tensor) -> Tensor:
    largest = torch.finfo(torch.float16).max
    return x.clamp(-largest, largest) if x.dtype == torch.float16 else x


def projected_gelu(module: Any, rounding: Rounding, gate: Tensor) -> Tensor:
    return gelu(gate, module.approximate)


def ada_norm_zero(
    module: Any,
    rounding: Rounding,
    x: Tensor,
    timestep: Tensor | None = None,
    class_labels: Tensor | None = None,
    hidden_dtype: torch.dtype | None = None,
    emb: Tensor | None = None,
) -> tuple[Tensor, ...]:
    if module.emb is not None:
        emb = module.emb(timestep, class_labels, hidden_dtype=hidden_dtype)
    shift, scale, *rest = module.linear(module.silu(emb)).chunk(6, 1)
    x = _norm_modulate(module.norm, rounding, x, scale[:, None], shift[:, None])
    return x, *rest


def ada_norm_zero_single(
    module: Any, rounding: Rounding, x: Tensor, emb: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    shift, scale, gate = module.linear(module.silu(emb)).chunk(3, 1)
    x = _norm_modulate(module.norm, rounding, x, scale[:, None], shift[:, None])
    return x, gate


def ada_norm_continuous(
    module: Any, rounding: Rounding, x: Tensor, conditioning_embedding: Tensor
) -> Tensor:
    activated = module.silu(conditioning_embedding).to(x.dtype)
    scale, shift = module.linear(activated)[:, None].chunk(2, 2)
    return _norm_modulate(module.norm, rounding, x, scale, shift)


def dit(
    block: Any,
    rounding: Rounding,
    hidden_states: Tensor,
    attention_mask: Tensor | None = None,
    encoder_hidden_states: Tensor | None = None,
    encoder_attention_mask: Tensor | None = None,
    timestep: Tensor | None = None,
    cross_attention_kwargs: dict[str, Any] | None = None,
    class_labels: Tensor | None = None,
    added_cond_kwargs: dict[str, Tensor] | None = None,
) -> Tensor:
    x, options = hidden_states, dict(cross_attention_kwargs or {})
    if x.ndim != 3 or options.pop("gligen", None) is not None:
        raise NotImplementedError(
            "a patched DiT block takes [batch, tokens, channels], and no GLIGEN"
        )
    modulated, *conditioning = block.norm1(
        x, timestep, class_labels, hidden_dtype=x.dtype
    )
    context = encoder_hidden_states if block.only_cross_attention else None
    attended = block.attn1(
        modulated,
        encoder_hidden_states=context,
        attention_mask=attention_mask,
        **options,
    )

    def feed_in_chunks(x: Tensor) -> Tensor:
        chunks = torch.split(x, block._chunk_size, block._chunk_dim)
        return torch.cat([block.ff(chunk) for chunk in chunks], block._chunk_dim)

    feed = block.ff if block._chunk_size is None else feed_in_chunks
    return _join_and_feed(block.norm3, feed, rounding, x, attended, conditioning)


def flux(
    block: Any,
    rounding: Rounding,
    hidden_states: Tensor,
    encoder_hidden_states: Tensor,
    temb: Tensor,
    image_rotary_emb: tuple[Tensor, Tensor] | None = None,
    joint_attention_kwargs: dict[str, Any] | None = None,
) -> tuple[Tensor, Tensor]:
    image, text = hidden_states, encoder_hidden_states
    image_input, *for_image = block.norm1(image, emb=temb)
    text_input, *for_text = block.norm1_context(text, emb=temb)
    # An IP-Adapter adds a third result.
    image_output, text_output, *adapted = block.attn(
        hidden_states=image_input,
        encoder_hidden_states=text_input,
        image_rotary_emb=image_rotary_emb,
        **(joint_attention_kwargs or {}),
    )
    image = _join_and_feed(
        block.norm2, block.ff, rounding, image, image_output, for_image
    )
    text = _join_and_feed(
        block.norm2_context, block.ff_context, rounding, text, text_output, for_text
    )
    return _keep_finite(text), sum(adapted, image)


def flux_single(
    block: Any,
    rounding: Rounding,
    hidden_states: Tensor,
    encoder_hidden_states: Tensor,
    temb: Tensor,
    image_rotary_emb: tuple[Tensor, Tensor] | None = None,
    joint_attention_kwargs: dict[str, Any] | None = None,
) -> tuple[Tensor, Tensor]:
    x = torch.cat([encoder_hidden_states, hidden_states], 1)
    modulated, gate = block.norm(x, emb=temb)
    activated = block.act_mlp(block.proj_mlp(modulated))
    attended = block.attn(
        hidden_states=modulated,
        image_rotary_emb=image_rotary_emb,
        **(joint_attention_kwargs or {}),
    )
    branch = block.proj_out(torch.cat([attended, activated], 2))
    x = _keep_finite(gated_residual(x, gate, branch, rounding=rounding))
    num_text = encoder_hidden_states.shape[1]
    return x[:, :num_text], x[:, num_text:]


@fuse
def wan_residual_norm(
    x: Tensor, gate: Tensor, branch: Tensor, *rest: Any
) -> tuple[Tensor, Tensor]:
    x = gated_residual(x, gate, branch, out_dtype=x.dtype)
    return x, definitions.layer_norm(x, *rest)


@fuse
def wan_add_norm_modulate(
    x: Tensor, branch: Tensor, *rest: Any
) -> tuple[Tensor, Tensor]:
    x = x + branch
    return x, definitions.layer_norm_modulate(x, *rest, "once", x.dtype)


def wan(
    block: Any,
    rounding: Rounding,
    hidden_states: Tensor,
    encoder_hidden_states: Tensor,
    temb: Tensor,
    rotary_emb: Tensor,
) -> Tensor:
    """Ignores `rounding`: Wan computes in float32 and rounds once itself."""
    x, norm2, norm3 = hidden_states, block.norm2, block.norm3
    # Conditioning is [batch, tokens, 6, channels], or lacks the tokens.
    table = block.scale_shift_table + temb.float()
    table = table if table.ndim == 4 else table[:, None]
    shift1, scale1, gate1, shift3, scale3, gate3 = table.unbind(2)

    normed = _norm_modulate(block.norm1, "once", x, scale1, shift1, x.dtype)
    branch = block.attn1(normed, None, None, rotary_emb)
    if isinstance(norm2, torch.nn.Identity):
        x = normed = gated_residual(x, gate1, branch, out_dtype=x.dtype)
    else:
        x, normed = wan_residual_norm(x, gate1, branch, *_describe(norm2))
    branch = block.attn2(normed, encoder_hidden_states, None, None)
    x, normed = wan_add_norm_modulate(x, branch, scale3, shift3, *_describe(norm3))
    return gated_residual(x, gate3, block.ffn(normed), out_dtype=x.dtype)
