"""Patched models of `diffusers` against unpatched ones."""

import copy
import json
from collections import Counter

import pytest
import torch
from cases import RecordOps, assert_identical, distance, random

import act_mlir.torch as act

diffusers = pytest.importorskip("diffusers")

SMALL = {"num_attention_heads": 2, "attention_head_dim": 12, "num_layers": 1}


def dit(device):
    model = diffusers.DiTTransformer2DModel(**SMALL, sample_size=4)
    return model, {
        "hidden_states": random((2, 4, 4, 4), device),
        "timestep": torch.tensor([1, 5], device=device),
        "class_labels": torch.tensor([3, 7], device=device),
    }


def dit_in_chunks(device):
    model, inputs = dit(device)
    model.transformer_blocks[0].set_chunk_feed_forward(2, dim=1)
    return model, inputs


def flux(device):
    model = diffusers.FluxTransformer2DModel(
        **SMALL,
        num_single_layers=1,
        in_channels=4,
        joint_attention_dim=8,
        pooled_projection_dim=8,
        axes_dims_rope=(4, 4, 4),
    )
    return model, {
        "hidden_states": random((2, 5, 4), device),
        "encoder_hidden_states": random((2, 3, 8), device),
        "pooled_projections": random((2, 8), device),
        "timestep": torch.tensor([0.1, 0.5], device=device),
        "img_ids": random((5, 3), device),
        "txt_ids": random((3, 3), device),
    }


def wan(device, **options):
    model = diffusers.WanTransformer3DModel(
        **SMALL, in_channels=4, text_dim=8, ffn_dim=16, **options
    )
    return model, {
        "hidden_states": random((2, 4, 2, 4, 4), device),
        "timestep": torch.tensor([1, 5], device=device),
        "encoder_hidden_states": random((2, 3, 8), device),
    }


def wan_per_token(device):
    model, inputs = wan(device, cross_attn_norm=False)
    return model, inputs | {"timestep": torch.arange(16, device=device).view(2, 8)}


DIT = {"layer_norm_modulate": 1, "residual_norm_modulate": 1, "gated_residual": 1}
WAN = {"layer_norm_modulate": 1, "wan_add_norm_modulate": 1}
# The fused calls that each model makes, beside its activations.
CALLS = {
    dit: DIT,
    dit_in_chunks: DIT,
    flux: {"layer_norm_modulate": 4, "residual_norm_modulate": 2, "gated_residual": 3},
    wan: WAN | {"wan_residual_norm": 1, "gated_residual": 1},
    wan_per_token: WAN | {"gated_residual": 2},
}


@pytest.fixture(autouse=True)
def convolve_in_f32(monkeypatch):
    """cuDNN would embed the patches in TF32."""
    monkeypatch.setattr(torch.backends.cudnn, "enabled", False)


def make(family, device):
    torch.manual_seed(0)
    model, inputs = family(device)
    # No weight stays 1 and no bias 0, where losing it would change nothing.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) / 10
    return model.to(device).eval(), inputs


def run(model, inputs, dtype):
    """Returns the output and the gradients of a copy of `model` in `dtype`."""
    model = torch.nn.Module.to(copy.deepcopy(model), dtype)
    inputs = {k: v.to(dtype) if v.is_floating_point() else v for k, v in inputs.items()}
    output = model(**inputs).sample
    cotangent = random(output.shape, output.device).to(dtype)
    gradients = torch.autograd.grad(output, list(model.parameters()), cotangent)
    return [output.detach()], gradients


def count_calls(model, inputs):
    with RecordOps() as recorded:
        model(**inputs)
    return Counter(json.loads(args[0])["name"] for _, args in recorded.of_act())


@pytest.mark.parametrize("family", CALLS, ids=lambda family: family.__name__)
def test_family(family, device):
    model, inputs = make(family, device)
    state = copy.deepcopy(model.state_dict())
    before = run(model, inputs, torch.float32)

    report = act.patch(model)
    for actual, expected in zip(run(model, inputs, torch.float32), before, strict=True):
        # A few roundings of each of the dozens of ops on the way.
        assert distance(actual, expected) < 16 * torch.finfo(torch.float32).eps
    assert_identical(model.state_dict(), state)
    calls = count_calls(model, inputs)
    assert calls.pop("gelu") and calls.pop("silu")
    assert calls == CALLS[family]

    assert act.unpatch(model) == list(report)
    assert not count_calls(model, inputs)


@pytest.mark.parametrize("family", [flux, wan], ids=lambda family: family.__name__)
def test_bf16_is_as_accurate_as_before(family, device):
    model, inputs = make(family, device)
    exact = run(model, inputs, torch.float32)
    before = run(model, inputs, torch.bfloat16)
    act.patch(model)
    after = run(model, inputs, torch.bfloat16)
    assert after[0][0].dtype == torch.bfloat16
    for patched, unpatched, expected in zip(after, before, exact, strict=True):
        assert distance(patched, expected) < 2 * distance(unpatched, expected)


def test_patched_block_compiles(device):
    block = make(flux, device)[0].transformer_blocks[0]
    inputs = [random(shape, device) for shape in [(2, 5, 24), (2, 3, 24), (2, 24)]]
    act.patch(block)
    torch.compiler.reset()
    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend="eager")
    assert_identical(compiled(*inputs), block(*inputs))


def test_block_of_another_version_is_left_alone(monkeypatch):
    model, inputs = make(wan, "cpu")

    def forward(self, hidden_states, encoder_hidden_states, temb, rotary_emb):
        return hidden_states

    monkeypatch.setattr(type(model.blocks[0]), "forward", forward)
    with pytest.warns(UserWarning, match="leaves 'blocks.0' alone: its forward is not"):
        assert "blocks.0" not in act.patch(model)
    assert "gated_residual" not in count_calls(model, inputs)


@pytest.mark.parametrize(
    ("child", "reason"), [("norm3", "norm3 is not"), ("pos_embed", "positional")]
)
def test_block_with_other_children_is_left_alone(child, reason):
    block = make(dit, "cpu")[0].transformer_blocks[0]
    setattr(block, child, torch.nn.RMSNorm(24))
    with pytest.warns(UserWarning, match=reason):
        assert "" not in act.patch(block)
