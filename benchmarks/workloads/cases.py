"""Layers, generation and a loss at real sizes, and how each peer runs them."""

import copy
import importlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

import act_mlir.torch as act

DTYPE = torch.bfloat16

# One call of a workload, which returns what must agree between peers.
Step = Callable[[], Sequence[Tensor]]


@dataclass(frozen=True)
class Workload:
    title: str
    peers: tuple[str, ...]
    prepare: Callable[[str], Step]
    # Figures are for one of this many parts of a step.
    parts: int = 1
    # The same step, to judge results by that are far from eager's.
    in_f32: Step | None = None


_LLAMA_8B = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
}
_DECODERS = {
    "llama": ("Llama 3.1 8B", _LLAMA_8B),
    "qwen3": ("Qwen3 8B", _LLAMA_8B | {"intermediate_size": 12288}),
    "qwen3_moe": (
        "Qwen3 30B-A3B",
        _LLAMA_8B
        | {"hidden_size": 2048, "num_key_value_heads": 4, "moe_intermediate_size": 768}
        | {"num_experts": 128, "num_experts_per_tok": 8, "norm_topk_prob": True},
    ),
}
_SMALL_DECODER = {
    "hidden_size": 64,
    "intermediate_size": 160,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "moe_intermediate_size": 32,
    "num_experts": 4,
    "num_experts_per_tok": 2,
}
_LAYER_PEERS = ("eager", "act", "backend", "compile")


def _random(*shape: int, device: str) -> Tensor:
    return torch.randn(shape, dtype=DTYPE, device=device)


def _build_decoder(
    family: str, layers: int, vocabulary: int, device: str, small: bool
) -> nn.Module:
    sizes = _SMALL_DECODER if small else _DECODERS[family][1]
    config = transformers.AutoConfig.for_model(
        family, num_hidden_layers=layers, vocab_size=vocabulary, **sizes
    )
    head: Any = transformers.AutoModelForCausalLM
    with torch.device(device):
        model: nn.Module = head.from_config(config, dtype=DTYPE)
    return model


def _with_liger(family: str, model: nn.Module, step: Step) -> Step:
    """Gives `model` Liger's layer kernels, and returns what runs `step` with them."""
    liger = importlib.import_module("liger_kernel.transformers")
    # Liger also replaces names in the model's module, which the other peers share.
    names = vars(sys.modules[type(model).__module__])
    before = names.copy()
    try:
        apply = getattr(liger, f"apply_liger_kernel_to_{family}")
        # Its experts hold the matrix products too, which would count as outside them.
        is_dense = "num_experts" not in _DECODERS[family][1]
        apply(fused_linear_cross_entropy=False, swiglu=is_dense, model=model)
        replaced = {k: names[k] for k in before if names[k] is not before[k]}
    finally:
        names.update(before)
    originals = {name: before[name] for name in replaced}

    def run() -> Sequence[Tensor]:
        names.update(replaced)
        try:
            return step()
        finally:
            names.update(originals)

    return run


def _make_step(
    peer: str,
    layer: nn.Module,
    streams: list[Tensor],
    options: dict[str, Any],
    cotangents: list[Tensor] | None,
) -> Step:
    """With `cotangents` the step goes backward too, to the streams and the weights."""
    if peer == "act":
        act.patch(layer)
    layer.train(cotangents is not None)
    backend = {"backend": "act", "compile": "inductor"}.get(peer)
    call = torch.compile(layer, backend=backend, dynamic=False) if backend else layer
    leaves = [*streams, *layer.parameters()]

    def forward() -> list[Tensor]:
        result = call(*streams, **options)
        return [result] if isinstance(result, Tensor) else list(result)

    def train() -> list[Tensor]:
        outputs = forward()
        gradients = torch.autograd.grad(outputs, leaves, cotangents)
        return [*(each.detach() for each in outputs), *gradients]

    return train if cotangents else torch.no_grad()(forward)


def _decoder_layer(family: str, mode: str, device: str, small: bool) -> Workload:
    training = mode == "training"
    batch, length = (16, 1) if mode == "decoding" else (4, 16 if small else 2048)
    original: Any = _build_decoder(family, 1, 16, device, small)
    shape = batch, length, original.config.hidden_size
    x = _random(*shape, device=device).requires_grad_(training)
    cotangents = [_random(*shape, device=device)] if training else None
    positions = torch.arange(length, device=device)[None]
    options = {"position_embeddings": original.model.rotary_emb(x, positions)}

    def prepare(peer: str) -> Step:
        model = copy.deepcopy(original)
        step = _make_step(peer, model.model.layers[0], [x], options, cotangents)
        return _with_liger(family, model, step) if peer == "Liger" else step

    title = f"{_DECODERS[family][0]}, {mode}, {batch} x {length}"
    return Workload(title, (*_LAYER_PEERS, "Liger"), prepare)


def _diffusion_block(
    title: str,
    original: nn.Module,
    streams: list[Tensor],
    options: dict[str, Any],
    cotangents: list[Tensor] | None,
) -> Workload:
    for stream in streams:
        stream.requires_grad_(cotangents is not None)

    def prepare(peer: str) -> Step:
        return _make_step(peer, copy.deepcopy(original), streams, options, cotangents)

    def in_f32() -> Sequence[Tensor]:
        wide = [x.detach().float().requires_grad_(x.requires_grad) for x in streams]
        seeds = cotangents and [each.float() for each in cotangents]
        block = copy.deepcopy(original).float()
        return _make_step("eager", block, wide, options, seeds)()

    return Workload(title, _LAYER_PEERS, prepare, in_f32=in_f32)


def _make_tables(tokens: int, head: int, device: str) -> tuple[Tensor, Tensor]:
    angles = torch.randn(tokens, head // 2, device=device).repeat_interleave(2, 1)
    return angles.cos(), angles.sin()


def _flux_block(mode: str, device: str, small: bool) -> Workload:
    flux = importlib.import_module("diffusers.models.transformers.transformer_flux")
    heads, head, image, text = (2, 16, 24, 8) if small else (24, 128, 4096, 512)
    width = heads * head
    with torch.device(device):
        original = flux.FluxTransformerBlock(width, heads, head).to(DTYPE)
    shapes = [(1, image), (1, text), (1,)]
    # The block returns the text first.
    cotangents = [_random(1, n, width, device=device) for n in (text, image)]
    return _diffusion_block(
        f"Flux, {mode}, {image} + {text}",
        original,
        [_random(*shape, width, device=device) for shape in shapes],
        {"image_rotary_emb": _make_tables(text + image, head, device)},
        cotangents if mode == "training" else None,
    )


def _wan_block(mode: str, device: str, small: bool) -> Workload:
    wan = importlib.import_module("diffusers.models.transformers.transformer_wan")
    sizes = (2, 16, 64, 24, 8) if small else (40, 128, 13824, 4680, 512)
    heads, head, inner, video, text = sizes
    width = heads * head
    with torch.device(device):
        block = wan.WanTransformerBlock(width, inner, heads, cross_attn_norm=True)
    tables = [each[None, :, None] for each in _make_tables(video, head, device)]
    return _diffusion_block(
        f"Wan 2.1 14B, {mode}, {video} + {text}",
        block.to(DTYPE),
        [_random(1, n, width, device=device) for n in (video, text, 6)],
        {"rotary_emb": tuple(tables)},
        [_random(1, video, width, device=device)] if mode == "training" else None,
    )


def _generate(device: str, small: bool) -> Workload:
    layers, tokens, vocabulary = (2, 4, 64) if small else (8, 32, 32000)
    original = _build_decoder("llama", layers, vocabulary, device, small).eval()
    prompt = torch.randint(3, vocabulary, (1, 16), device=device)

    def prepare(peer: str) -> Step:
        model: Any = copy.deepcopy(original)
        if peer == "act":
            act.patch(model)

        def step() -> list[Tensor]:
            result = model.generate(
                prompt,
                attention_mask=torch.ones_like(prompt),
                do_sample=False,
                min_new_tokens=tokens,
                max_new_tokens=tokens,
                pad_token_id=0,
                return_dict_in_generate=True,
                output_logits=True,
            )
            # A random model's later tokens part ways at the first near tie.
            return [result.logits[0]]

        return _with_liger("llama", model, step) if peer == "Liger" else step

    title = (
        f"`generate`, {layers} layers of Llama 3.1 8B, for each of {tokens} tokens "
        f"after a prompt of {prompt.shape[1]}"
    )
    return Workload(title, ("eager", "act", "Liger"), prepare, tokens)


def _linear_loss(device: str, small: bool) -> Workload:
    rows, width, classes = (64, 32, 100) if small else (8192, 4096, 128256)
    x = _random(rows, width, device=device).requires_grad_()
    weight = (_random(classes, width, device=device) * width**-0.5).requires_grad_()
    target = torch.randint(classes, (rows,), device=device)

    def prepare(peer: str) -> Step:
        find_loss: Callable[[], Tensor]
        if peer == "act":
            find_loss = partial(act.linear_cross_entropy, x, weight, target)
        elif peer == "eager":
            # As the models of `transformers` have it.
            def find_loss() -> Tensor:
                return F.cross_entropy(F.linear(x, weight).float(), target)
        else:
            liger = importlib.import_module("liger_kernel.transformers")
            # By default Liger sums the weight's gradient in bf16, and act in f32.
            module = liger.LigerFusedLinearCrossEntropyLoss(
                accum_dtype=None if peer == "Liger" else torch.float32
            )
            find_loss = partial(module, weight, x, target)

        def step() -> list[Tensor]:
            loss = find_loss()
            return [loss.detach(), *torch.autograd.grad(loss, (x, weight))]

        return step

    title = f"Last product and loss, training, {rows} x {width} to {classes} classes"
    return Workload(title, ("eager", "act", "Liger", "Liger with f32 sums"), prepare)


WORKLOADS: dict[str, Callable[[str, bool], Workload]] = {
    **{
        f"{family}_{mode}": partial(_decoder_layer, family, mode)
        for family in _DECODERS
        for mode in ("training", "prefill", "decoding")
    },
    **{
        f"{family}_{mode}": partial(block, mode)
        for family, block in {"flux": _flux_block, "wan": _wan_block}.items()
        for mode in ("training", "inference")
    },
    "generate": _generate,
    "linear_loss": _linear_loss,
}
