"""What norms and residuals have beyond the tests of every function."""

import cases
import pytest
import torch
from cases import assert_accurate, assert_identical, assert_matches, exact, random
from torch.autograd import gradcheck, gradgradcheck

import act_mlir.torch as act


def wan_inputs(device):
    x = random((2, 7, 24), device, torch.bfloat16)
    return x, *random((2, 48), device, seed=1).chunk(2, -1)


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_eager_rounding_is_that_of_the_steps(name, device):
    x, scale, shift = (each.bfloat16() for each in wan_inputs(device))
    weight, bias = random((2, 24), device, torch.bfloat16, seed=2)
    fused = getattr(act, f"{name}_modulate")
    options = {"weight": weight, "bias": bias, "eps": 0.5}
    expected = getattr(act, name)(x, **options) * (1 + scale[:, None]) + shift[:, None]
    assert_identical(fused(x, scale, shift, rounding="eager", **options), expected)
    assert not torch.equal(fused(x, scale, shift, **options), expected)


def test_eager_residual_is_pytorchs(device):
    x, gate, _ = (each.bfloat16() for each in wan_inputs(device))
    result = act.gated_residual(x, gate, x.flip(1), rounding="eager")
    assert_identical(result, x + gate[:, None] * x.flip(1))


def test_f32_conditioning_beside_bf16(device):
    x, scale, shift = wan_inputs(device)
    assert act.layer_norm_modulate(x, scale, shift).dtype == torch.float32
    assert act.layer_norm(x, scale[0], shift[0]).dtype == torch.bfloat16
    result = assert_matches(
        lambda *inputs: act.layer_norm_modulate(*inputs, out_dtype=x.dtype),
        cases.modulated(cases.layer_norm),
        *(x, scale, shift),
    )
    residual = act.gated_residual(x, scale, x, out_dtype=x.dtype)
    assert_accurate(residual, exact(lambda x, g: x + g[:, None] * x, x, scale))
    assert result.dtype == residual.dtype == torch.bfloat16


def test_bias_without_a_weight(device):
    x, bias = random((3, 5), device), random((5,), device, seed=1)
    expected = exact(lambda x, bias: cases.layer_norm(x, bias=bias), x, bias)
    assert_accurate(act.layer_norm(x, bias=bias), expected)


@act.fuse
def block(x, gate, branch, scale):
    x = act.gated_residual(x, gate, branch)
    return x, act.layer_norm_modulate(x, scale)


def block_inputs(device, dtype, batch=2, tokens=3, width=4):
    shapes = [(batch, tokens, width), (batch, width)] * 2
    return [random(shape, device, dtype, seed) for seed, shape in enumerate(shapes)]


def test_fused_block(device):
    inputs = [each.requires_grad_() for each in block_inputs(device, torch.float64)]
    x = act.gated_residual(*inputs[:3])
    assert_identical(block(*inputs), (x, act.layer_norm_modulate(x, inputs[3])))
    assert gradcheck(block, inputs)
    assert gradgradcheck(block, inputs)


def test_dynamic_shapes_compile_once(device):
    def function(x, gate, branch, scale):
        return act.rms_norm(block(x, gate, branch, scale)[1], eps=1e-3)

    torch.compiler.reset()
    compiled = torch.compile(
        function, fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for sizes, stance in [((2, 3, 8), "default"), ((5, 7, 12), "fail_on_recompile")]:
        inputs = block_inputs(device, torch.float32, *sizes)
        with torch.compiler.set_stance(stance):
            actual = cases.value_and_gradients(compiled, *inputs)
        assert_identical(actual, cases.value_and_gradients(function, *inputs))
