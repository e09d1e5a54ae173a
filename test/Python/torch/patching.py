"""Tiny models for the tests of `patch`, and what tells whether act ran in them."""

import copy
from collections import Counter

import pytest
import torch
from torch import nn

WIDTH, VOCABULARY = 16, 64
# Every model here has some of these, and none is left where act has run.
FUSIBLE = {
    f"aten::{name}"
    for name in (
        "silu",
        "silu_backward",
        "rsqrt",
        "gelu",
        "gelu_backward",
        "tanh",
        "sigmoid",
        "native_layer_norm",
        "native_layer_norm_backward",
    )
}


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.eps = nn.Parameter(1 + torch.randn(WIDTH) / 4), 1e-6

    def forward(self, x):
        return self.weight * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps)


class Block(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.norm, self.act_fn, self.dropout = Norm(), nn.SiLU(), nn.Dropout(dropout)
        self.gate, self.up = nn.Linear(WIDTH, 24), nn.Linear(WIDTH, 24)
        self.down = nn.Linear(24, WIDTH)

    def forward(self, x):
        y = self.norm(x)
        return x + self.dropout(self.down(self.act_fn(self.gate(y)) * self.up(y)))


def make_blocks(device="cpu", count=2, **options):
    """Returns the same model every time, which is quick to capture."""
    torch.manual_seed(0)
    return nn.Sequential(*(Block(**options) for _ in range(count))).to(device)


def make_language_model(device="cpu", family="llama", **options):
    """Returns the same model of `transformers` every time."""
    transformers = pytest.importorskip("transformers")
    sizes = {
        "hidden_size": 2 * WIDTH,
        "intermediate_size": 3 * WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": WIDTH,
        "vocab_size": VOCABULARY,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
        # Large enough for activations to leave their nearly linear part.
        "initializer_range": 0.2,
    }
    config = transformers.AutoConfig.for_model(family, **sizes | options)
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config).to(device)


def make_tokens(device="cpu", length=7):
    generator = torch.Generator().manual_seed(length)
    return torch.randint(3, VOCABULARY, (2, length), generator=generator).to(device)


def make_rows(device="cpu", width=WIDTH):
    generator = torch.Generator().manual_seed(1)
    return torch.randn(2, 5, width, generator=generator).to(device)


def with_patched_copy(model, **options):
    # Not at the top, since one test must find act without importing it.
    import act_mlir.torch as act

    patched = copy.deepcopy(model)
    act.patch(patched, **options)
    return model, patched


def train(model, x):
    """Returns the output and the gradients of one step, on rows or on tokens."""
    model.zero_grad()
    if x.is_floating_point():
        output = model(x)
        loss = output.square().mean()
    else:
        result = model(input_ids=x, labels=x, use_cache=False)
        output, loss = result.logits, result.loss
    loss.backward()
    gradients = [each.grad for each in model.parameters() if each.requires_grad]
    return [output.detach(), *gradients]


def assert_same(actual, expected, tolerance=2e-5):
    """Allows a model's worth of f32 roundings, relative to each tensor's largest."""
    if isinstance(expected, torch.Tensor):
        actual, expected = [actual], [expected]
    for ours, theirs in zip(actual, expected, strict=True):
        bound = tolerance * theirs.abs().max().item()
        torch.testing.assert_close(ours, theirs, rtol=0, atol=bound)


def count_ops(run):
    """Counts the ops of a second call: those of a capture show in a profile too."""
    run()
    with torch.autograd.profiler.profile() as profile:
        run()
    return Counter(event.name for event in profile.function_events)


def find_unfused(run):
    return {name: count for name, count in count_ops(run).items() if name in FUSIBLE}


def assert_fused(run):
    unfused = find_unfused(run)
    assert not unfused, f"PyTorch still runs {unfused}"


def assert_trains_alike(plain, patched, x):
    assert_same(train(patched, x), train(plain, x))
    assert find_unfused(lambda: train(plain, x))
    assert_fused(lambda: train(patched, x))
