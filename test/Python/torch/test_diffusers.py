"""Patched models of `diffusers` against unpatched ones."""

import copy

import pytest
import torch
from cases import assert_identical, distance, random
from patching import assert_fused, assert_same, find_unfused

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
        # A thousand times this is an angle, which magnifies one ULP of its frequency.
        "timestep": torch.tensor([0.001, 0.005], device=device),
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


def run(model, inputs):
    """Returns the output and the gradients."""
    output = model(**inputs).sample
    cotangent = random(output.shape, output.device, output.dtype)
    gradients = torch.autograd.grad(output, list(model.parameters()), cotangent)
    return [output.detach()], gradients


@pytest.mark.parametrize("family", [dit, dit_in_chunks, flux, wan_per_token])
def test_family(family, device):
    model, inputs = make(family, device)
    state = copy.deepcopy(model.state_dict())
    before = run(model, inputs)
    unfused = find_unfused(lambda: run(model, inputs))

    act.patch(model)
    for actual, expected in zip(run(model, inputs), before, strict=True):
        # A few roundings of each of the dozens of ops on the way.
        assert distance(actual, expected) < 16 * torch.finfo(torch.float32).eps
    assert_identical(model.state_dict(), state)
    # DiT has one SiLU beside its loop over the blocks, where nothing is captured.
    left = (
        {"aten::silu": 1, "aten::silu_backward": 1} if "dit" in family.__name__ else {}
    )
    assert find_unfused(lambda: run(model, inputs)) == left

    act.unpatch(model)
    assert find_unfused(lambda: run(model, inputs)) == unfused


@pytest.mark.parametrize("rounding", ["eager", "once"])
def test_bf16_is_as_accurate_as_before(rounding, device):
    model, inputs = make(wan, device)
    exact = run(model, inputs)
    torch.nn.Module.to(model, torch.bfloat16)
    inputs = {
        k: v.bfloat16() if v.is_floating_point() else v for k, v in inputs.items()
    }
    before = run(model, inputs)
    act.patch(model, rounding=rounding)
    after = run(model, inputs)
    assert after[0][0].dtype == torch.bfloat16
    for patched, unpatched, expected in zip(after, before, exact, strict=True):
        assert distance(patched, expected) < 2 * distance(unpatched, expected)


def test_patched_block_compiles(device):
    block = make(flux, device)[0].transformer_blocks[0]
    inputs = [random(shape, device) for shape in [(2, 5, 24), (2, 3, 24), (2, 24)]]
    expected = block(*inputs)
    act.patch(block)
    torch.compiler.reset()
    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend="eager")
    assert_same(compiled(*inputs), expected)
    assert_fused(lambda: compiled(*inputs))


def test_block_with_other_children():
    block = make(dit, "cpu")[0].transformer_blocks[0]
    block.norm3, block.pos_embed = torch.nn.RMSNorm(24), torch.nn.Tanh()
    inputs = {"timestep": torch.tensor([1, 5]), "class_labels": torch.tensor([3, 7])}
    x = random((2, 4, 24), "cpu")
    expected = block(x, **inputs)
    act.patch(block)
    assert_same(block(x, **inputs), expected)
    assert_fused(lambda: block(x, **inputs))
