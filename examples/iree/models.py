"""The models of the example, and their export through torch-mlir."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch_mlir import fx


class Model(nn.Module):
    """Calls `function` on `inputs`. The parameters of `owner` become constants."""

    def __init__(
        self, function: Callable[..., Any], owner: nn.Module, inputs: Sequence[Tensor]
    ) -> None:
        super().__init__()
        self.function, self.owner, self.inputs = function, owner.eval(), inputs

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*inputs)

    def export(self, **options: object) -> str:
        options = {"output_type": "linalg-on-tensors", **options}
        return str(fx.export_and_import(self, *self.inputs, **options))


def _make_causal_mask(tokens: int) -> Tensor:
    return torch.full((1, 1, tokens, tokens), -1e9).triu(1)


def _randomize(module: nn.Module) -> None:
    """Norms start as ones and biases as zeros, which would hide a mistake."""
    for parameter in module.parameters():
        is_matrix = parameter.dim() == 2
        nn.init.normal_(parameter, std=parameter.shape[-1] ** -0.5 if is_matrix else 1)


def gpt2(tokens: int) -> Model:
    """The whole model, with its published weights."""
    model: Any = transformers.GPT2LMHeadModel.from_pretrained(
        "openai-community/gpt2", attn_implementation="eager"
    )

    def logits(ids: Tensor, mask: Tensor) -> object:
        return model(ids, attention_mask=mask, use_cache=False).logits

    ids = torch.randint(model.config.vocab_size, (1, tokens))
    return Model(logits, model, [ids, _make_causal_mask(tokens)])


def llama(tokens: int, layers: int = 2, head: int = 64) -> Model:
    """Blocks with random weights and four heads, two for keys."""
    config = transformers.LlamaConfig(
        num_hidden_layers=layers,
        hidden_size=4 * head,
        intermediate_size=14 * head,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    model: Any = transformers.LlamaModel(config)
    model.set_attn_implementation("eager")
    _randomize(model.layers)

    def blocks(x: Tensor, cos: Tensor, sin: Tensor, mask: Tensor) -> Tensor:
        for layer in model.layers:
            x = layer(x, attention_mask=mask, position_embeddings=(cos, sin))
        return x

    x = torch.randn(2, tokens, config.hidden_size)
    tables = model.rotary_emb(x, torch.arange(tokens)[None])
    return Model(blocks, model.layers, [x, *tables, _make_causal_mask(tokens)])


def flux(tokens: int, head: int = 64) -> Model:
    """A block with random weights and four heads. A quarter of the tokens are text."""
    from diffusers.models.transformers.transformer_flux import FluxTransformerBlock

    block = FluxTransformerBlock(4 * head, 4, head)
    _randomize(block)

    def streams(image: Tensor, text: Tensor, time: Tensor, *tables: Tensor) -> object:
        return block(image, text, time, image_rotary_emb=tables)

    new = partial(torch.randn, 2)
    inputs = [new(n, 4 * head) for n in (tokens - tokens // 4, tokens // 4)]
    angles = torch.randn(tokens, head // 2).repeat_interleave(2, 1)
    return Model(streams, block, [*inputs, new(4 * head), angles.cos(), angles.sin()])
