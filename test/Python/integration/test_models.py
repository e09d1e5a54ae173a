"""What torch-mlir exports has its activations raised, and then computes the same."""

import re
from collections import Counter

import numpy as np
import pytest
from exporting import export
from hosts import act_opt, compile_with_iree

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TANH_GELU = "act.gelu approximate(tanh)"
LAYERS, TOKENS = 2, 8

# What is left of an activation that was missed, or raised only in part.
REMAINS = re.compile(r"math\.(erf|tanh|rsqrt|exp)|arith\.negf")


def check(function, inputs, activations: dict[str, int], owner=None) -> str:
    """Returns the raised module, whose remarks and results have been checked."""
    raised, remarks = act_opt(
        export(function, inputs, owner), "--convert-linalg-to-act"
    )
    assert Counter(re.findall("remark: raised to (.*)", remarks)) == activations
    assert raised.count(" = act.") == sum(activations.values())

    (result,) = compile_with_iree(raised)("main", *(x.numpy() for x in inputs))
    with torch.no_grad():
        expected = function(*inputs).numpy()
    # PyTorch's own tolerance for f32.
    np.testing.assert_allclose(result, expected, rtol=1.3e-6, atol=1e-5, strict=True)
    return raised


@pytest.fixture(autouse=True)
def fixed_samples():
    torch.manual_seed(0)


@pytest.fixture
def causal_mask():
    return torch.full((1, 1, TOKENS, TOKENS), -1e9).triu(1)


def test_gpt2(causal_mask):
    # Weights this large take the activations well beyond where they are linear.
    config = transformers.GPT2Config(
        n_layer=LAYERS,
        n_embd=32,
        n_head=2,
        vocab_size=64,
        bos_token_id=0,
        eos_token_id=0,
        initializer_range=0.2,
        attn_implementation="eager",
    )
    model = transformers.GPT2LMHeadModel(config).eval()

    def logits(tokens, mask):
        return model(tokens, attention_mask=mask, use_cache=False).logits

    inputs = [torch.randint(64, (2, TOKENS)), causal_mask]
    ops = {TANH_GELU: LAYERS, "act.softmax": LAYERS, "act.layer_norm": 2 * LAYERS + 1}
    raised = check(logits, inputs, ops, model)
    assert not REMAINS.search(raised)


def test_llama_blocks(causal_mask):
    config = transformers.LlamaConfig(
        num_hidden_layers=LAYERS,
        hidden_size=32,
        intermediate_size=48,
        num_attention_heads=4,
        num_key_value_heads=2,
        vocab_size=64,
        attn_implementation="eager",
    )
    model = transformers.LlamaModel(config).eval()
    for weight in model.layers.parameters():
        torch.nn.init.normal_(weight, std=0.3)

    def blocks(x, cos, sin, mask):
        for layer in model.layers:
            x = layer(x, attention_mask=mask, position_embeddings=(cos, sin))
        return x

    x = torch.randn(2, TOKENS, 32)
    inputs = [x, *model.rotary_emb(x, torch.arange(TOKENS)[None]), causal_mask]
    ops = dict.fromkeys(["act.silu_mul", "act.softmax"], LAYERS)
    ops |= dict.fromkeys(["act.rms_norm", "act.rope"], 2 * LAYERS)
    assert not REMAINS.search(check(blocks, inputs, ops, model.layers))


def clamped_gate(gate, up):
    gate = gate.clamp(max=1.5)
    return (up.clamp(-1.5, 1.5) + 1) * (gate * (gate * 1.702).sigmoid())


gelu = torch.nn.functional.gelu
SPELLINGS = {
    "gelu": ("act.gelu", lambda x, y: gelu(x + y)),
    "geglu": ("act.gelu_mul", lambda x, y: 0.5 * x * y * (1 + (x / 2**0.5).erf())),
    "fast_gelu": (
        TANH_GELU,
        lambda x, y: 0.5 * x * (1 + (x * 0.7978845608 * (1 + 0.044715 * x * x)).tanh()),
    ),
    "quick_gelu": ("act.silu", lambda x, y: x * (1.702 * x).sigmoid()),
    "swiglu": ("act.silu_mul", lambda x, y: y[0] * x / (1 + (-x).exp())),
    "clamped_gate": ("act.silu_mul_clamp", clamped_gate),
    "golu": ("act.golu", lambda x, y: 2 * x * (-y.abs() * (-3 * x).exp()).exp()),
    "modulate": ("act.modulate", lambda x, y: y[0, 0] + (y[:, :1] + 1) * x),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(name):
    op, function = SPELLINGS[name]
    inputs = [2 * torch.randn(2, 5, 8), torch.randn(2, 5, 8)]
    assert not REMAINS.search(check(function, inputs, {op: 1}))
