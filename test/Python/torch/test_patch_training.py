"""Patched models under dropout, checkpointing, autocast and LoRA."""

import pytest
import torch
from cases import assert_identical, distance
from patching import (
    assert_fused,
    assert_same,
    assert_trains_alike,
    count_ops,
    make_blocks,
    make_language_model,
    make_rows,
    make_tokens,
    train,
    with_patched_copy,
)
from torch.utils.checkpoint import checkpoint

import act_mlir.torch as act

both_kinds = pytest.mark.parametrize("reentrant", [False, True])


def train_from_seed(model, x, seed):
    """Returns the step's results, and the random numbers that follow it."""
    torch.manual_seed(seed)
    return train(model, x), torch.rand(4, device=x.device)


def assert_same_masks(plain, patched, x):
    # The first call captures, which must draw no number either.
    for seed in (1, 2):
        actual, following = train_from_seed(patched, x, seed)
        expected, expected_following = train_from_seed(plain, x, seed)
        assert_same(actual, expected)
        assert_identical(following, expected_following)
    assert_fused(lambda: train(patched, x))


def test_dropout_between_regions(device):
    plain, patched = with_patched_copy(make_blocks(device, dropout=0.5))
    x = make_rows(device)
    assert_same_masks(plain, patched, x)
    assert_same(patched.eval()(x), plain.eval()(x))


def test_dropout_of_gpt2(device):
    model = make_language_model(device, "gpt2", resid_pdrop=0.3, attn_pdrop=0.3)
    assert_same_masks(*with_patched_copy(model.train()), make_tokens(device))


class Checkpointed(torch.nn.Module):
    def __init__(self, blocks, reentrant):
        super().__init__()
        self.blocks, self.reentrant = blocks, reentrant

    def forward(self, x):
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=self.reentrant)
        return x


@both_kinds
def test_checkpoint_around_dropout(reentrant, device):
    model = Checkpointed(make_blocks(device, dropout=0.5), reentrant)
    assert_same_masks(*with_patched_copy(model), make_rows(device).requires_grad_())


@both_kinds
def test_gradient_checkpointing_of_transformers(reentrant, device):
    model = make_language_model(device, num_hidden_layers=2).train()
    models, x = with_patched_copy(model), make_tokens(device)

    def count_saved_bytes():
        sizes = []

        def pack(tensor):
            sizes.append(tensor.nbytes)
            return tensor.detach()

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
            models[1](input_ids=x, labels=x, use_cache=False)
        return sum(sizes)

    without = count_saved_bytes()
    for each in models:
        each.gradient_checkpointing_enable({"use_reentrant": reentrant})
    assert_trains_alike(*models, x)
    assert count_saved_bytes() < without / 2


def test_autocast(device):
    plain, patched = with_patched_copy(make_language_model(device))
    x = make_tokens(device)
    exact = train(plain, x)
    # A capture from outside autocast must not serve inside it, nor the reverse.
    assert_same(train(patched, x), exact)

    def train_in_bf16(model):
        model.zero_grad()
        with torch.autocast(device, torch.bfloat16):
            result = model(input_ids=x, labels=x, use_cache=False)
        result.loss.backward()
        return [result.logits, result.loss, *(p.grad for p in model.parameters())]

    actual, expected = train_in_bf16(patched), train_in_bf16(plain)
    assert [each.dtype for each in actual] == [each.dtype for each in expected]
    for part, reference in ((slice(1), exact[:1]), (slice(2, None), exact[1:])):
        error = distance(expected[part], reference)
        assert error / 2 < distance(actual[part], reference) < 2 * error
    assert_fused(lambda: train_in_bf16(patched))
    assert_same(train(patched, x), exact)


@pytest.mark.parametrize("when", ["before", "after"])
def test_lora(when, device):
    peft = pytest.importorskip("peft")

    def adapt(model):
        torch.manual_seed(1)
        config = peft.LoraConfig(
            r=2, target_modules=["q_proj", "gate_proj"], init_lora_weights=False
        )
        return peft.get_peft_model(model, config)

    plain, x = adapt(make_language_model(device)), make_tokens(device)
    patched = make_language_model(device)
    if when == "after":
        act.patch(patched)
        train(patched, x)
    patched = adapt(patched)
    if when == "before":
        act.patch(patched)
    assert_trains_alike(plain, patched, x)

    with torch.no_grad():
        adapted = plain(x).logits
        with plain.disable_adapter(), patched.disable_adapter():
            assert_same(patched(x).logits, plain(x).logits)
        merged = patched.merge_and_unload()
        assert_same(merged(x).logits, adapted)


def test_frozen_weights_cost_no_product():
    models, x = with_patched_copy(make_blocks()), make_rows()
    for model in models:
        model[1].requires_grad_(False)
    assert_trains_alike(*models, x)
    plain, patched = (count_ops(lambda m=m: train(m, x)) for m in models)
    assert patched["aten::mm"] <= plain["aten::mm"]
