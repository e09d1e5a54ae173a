"""Language models and text encoders of `transformers`."""

from functools import partial
from typing import Any

import torch
import transformers
from torch import nn

from .architecture import HEADS, HIDDEN, LAYERS, Architecture, Inputs

# Real vocabularies are 8 to 60 times the hidden width, but over dozens of layers.
VOCABULARY = 4 * HIDDEN

ENCODER = {
    "hidden_size": HIDDEN,
    "intermediate_size": 4 * HIDDEN,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
}
_TOKENS = {
    "vocab_size": VOCABULARY,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
_PLAIN = ENCODER | _TOKENS
_GATED = _PLAIN | {
    "intermediate_size": 7 * HIDDEN // 2,
    "num_key_value_heads": HEADS // 2,
    "head_dim": HIDDEN // HEADS,
}
_ROUTED = _GATED | {"num_experts_per_tok": 2}
_WIDE_EXPERTS = _ROUTED | {"num_local_experts": 4, "intermediate_size": 2 * HIDDEN}
_NARROW_EXPERTS = _ROUTED | {"num_experts": 8, "moe_intermediate_size": HIDDEN // 2}
_SHARED_EXPERTS = _ROUTED | {
    "n_routed_experts": 8,
    "moe_intermediate_size": HIDDEN // 2,
    "first_k_dense_replace": 1,
    "n_group": 2,
    "topk_group": 1,
}
_ALTERNATING = {"layer_types": ["sliding_attention", "full_attention"]}


def build(head: str, family: str, options: dict[str, Any]) -> nn.Module:
    """Returns `transformers.<head>` of the model type `family`, without dropout."""
    config = transformers.AutoConfig.for_model(family, **options)
    for name, value in config.to_dict().items():
        if "drop" in name and isinstance(value, float):
            setattr(config, name, 0.0)
    model: nn.Module = getattr(transformers, head).from_config(config)
    return model


def _tokens(batch: int, length: int) -> Inputs:
    # The first three are padding, start and end.
    return {"input_ids": torch.randint(3, VOCABULARY, (batch, length))}


def _labelled(batch: int, length: int) -> Inputs:
    inputs = _tokens(batch, length)
    return inputs | {"labels": inputs["input_ids"].clone()}


_DENSE: dict[str, dict[str, Any]] = {
    "llama": _GATED,
    "mistral": _GATED,
    "qwen2": _GATED,
    "qwen3": _GATED,
    "gemma": _GATED,
    "gemma2": _GATED,
    "gemma3_text": _GATED | _ALTERNATING,
    "phi": _PLAIN,
    "phi3": _GATED,
    "olmo2": _GATED,
    "granite": _GATED | {"residual_multiplier": 0.22, "logits_scaling": 8.0},
    "cohere": _GATED,
    "glm4": _GATED,
    "stablelm": _GATED,
    "starcoder2": _PLAIN | {"num_key_value_heads": HEADS // 2},
    "gpt2": _PLAIN,
    "gpt_neox": _PLAIN,
    "opt": _PLAIN | {"ffn_dim": 4 * HIDDEN, "word_embed_proj_dim": HIDDEN},
    "falcon": _PLAIN,
}
_EXPERTS: dict[str, dict[str, Any]] = {
    "mixtral": _WIDE_EXPERTS,
    "gpt_oss": _WIDE_EXPERTS | {"intermediate_size": HIDDEN},
    "qwen2_moe": _NARROW_EXPERTS | {"shared_expert_intermediate_size": 2 * HIDDEN},
    "qwen3_moe": _NARROW_EXPERTS,
    "olmoe": _PLAIN
    | {"num_experts": 8, "num_experts_per_tok": 2, "intermediate_size": HIDDEN // 2},
    "glm4_moe": _SHARED_EXPERTS,
    "deepseek_v3": _SHARED_EXPERTS
    | {
        "num_key_value_heads": HEADS,
        "q_lora_rank": 48,
        "kv_lora_rank": 32,
        "qk_nope_head_dim": 32,
        "qk_rope_head_dim": 16,
        "head_dim": 16,
        "v_head_dim": 32,
    },
}
_ENCODERS: dict[str, dict[str, Any]] = {
    "bert": _PLAIN,
    "roberta": _PLAIN,
    "distilbert": _PLAIN | {"hidden_dim": 4 * HIDDEN},
    "modernbert": _PLAIN
    | {"intermediate_size": 3 * HIDDEN // 2, "cls_token_id": 1, "sep_token_id": 2},
}
_T5 = _TOKENS | {
    "d_model": HIDDEN,
    "d_kv": HIDDEN // HEADS,
    "d_ff": 5 * HIDDEN // 2,
    "num_layers": LAYERS,
    "num_heads": HEADS,
    "feed_forward_proj": "gated-gelu",
    "decoder_start_token_id": 0,
}

ARCHITECTURES = {
    family: Architecture(kind, partial(build, head, family, options), sample)
    for kind, head, sample, families in (
        ("dense", "AutoModelForCausalLM", _labelled, _DENSE),
        ("experts", "AutoModelForCausalLM", _labelled, _EXPERTS),
        ("encoder", "AutoModel", _tokens, _ENCODERS),
        ("encoder-decoder", "AutoModelForSeq2SeqLM", _labelled, {"t5": _T5}),
    )
    for family, options in families.items()
}
