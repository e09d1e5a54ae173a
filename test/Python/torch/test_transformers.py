"""Patched models of `transformers` against unpatched ones, in f32."""

import copy

import pytest
import torch
from cases import distance
from patching import (
    assert_fused,
    count_ops,
    make_language_model,
    make_tokens,
    train,
    with_patched_copy,
)

import act_mlir.torch as act

transformers = pytest.importorskip("transformers")

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def assert_patch_is_within_rounding(model, x):
    """The patch may move results by a few times what f32 has already moved them."""
    exact = train(copy.deepcopy(model).double(), x)
    before = train(model, x)
    act.patch(model)
    after = train(model, x)
    for part, limit in ((slice(1), 1e-4), (slice(1, None), 1e-3)):
        error = distance(before[part], exact[part])
        assert distance(after[part], exact[part]) <= 4 * error < limit
    assert_fused(lambda: train(model, x))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("qwen3", {}),
        ("gemma2", {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 2.0}),
        (
            "gpt_oss",
            {
                "num_local_experts": 4,
                "num_experts_per_tok": 2,
                # Grouped products take no f64.
                "experts_implementation": "eager",
            },
        ),
    ],
    ids=["qwen3", "gemma2", "gpt_oss"],
)
def test_family(family, options, device):
    model = make_language_model(device, family, **options)
    assert_patch_is_within_rounding(model, make_tokens(device))


def download(name, device):
    import huggingface_hub

    try:
        # Unlike from_pretrained, this gives up at once without a network.
        huggingface_hub.model_info(name, timeout=10)
    except Exception as error:
        pytest.skip(f"cannot reach {name}: {type(error).__name__}")
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model.to(device), transformers.AutoTokenizer.from_pretrained(name)


def test_pretrained_gpt2(device):
    model, tokenizer = download("openai-community/gpt2", device)
    x = tokenizer("The quick brown fox jumps over", return_tensors="pt").input_ids
    assert_patch_is_within_rounding(model, x.to(device))


def test_pretrained_model_generates_the_same_text(device):
    model, tokenizer = download(CHAT_MODEL, device)
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": "Why is the sky blue?"}],
        add_generation_prompt=True,
        return_dict=True,
        return_tensors="pt",
    ).to(device)

    def generate(tokens):
        ids = model.generate(
            **prompt, do_sample=False, min_new_tokens=tokens, max_new_tokens=tokens
        )
        return tokenizer.decode(ids[0])

    expected = generate(24)
    assert count_ops(lambda: generate(2))["aten::silu"]
    act.patch(model)
    assert generate(24) == expected
    assert_fused(lambda: generate(2))


def test_pretrained_model_follows_the_same_loss(device):
    model, tokenizer = download(CHAT_MODEL, device)
    text = "A heron keeps the lighthouse, and files its reports by the tide."
    x = tokenizer(text, return_tensors="pt").input_ids.to(device)

    def fine_tune(model):
        optimizer, losses = torch.optim.SGD(model.train().parameters(), lr=3e-3), []
        for _ in range(5):
            optimizer.zero_grad()
            loss = model(input_ids=x, labels=x, use_cache=False).loss
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return losses

    plain, patched = with_patched_copy(model)
    expected = fine_tune(plain)
    assert expected[-1] < 0.8 * expected[0]
    assert fine_tune(patched) == pytest.approx(expected, rel=1e-4)
    assert_fused(lambda: train(patched, x))
