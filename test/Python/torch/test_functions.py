"""Values, gradients and types of the built-in functions."""

import math

import cases
import numpy as np
import pytest
import torch
from cases import (
    DTYPES,
    assert_accurate,
    assert_identical,
    assert_matches,
    every_case,
    exact,
    random,
    ulp,
    value_and_gradients,
)
from torch.nn import functional

import act_mlir
import act_mlir.torch as act


@every_case
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_value_and_gradients(case, dtype, device):
    inputs = case.inputs(device, dtype)
    result = assert_matches(case.function, case.formula, *inputs)
    assert (result.dtype, result.device) == (dtype, inputs[0].device)
    assert_identical(case.function(*inputs), result)


def test_negative_tail(device):
    x = torch.tensor([-5.0, -6.0, -10.0], device=device)
    expected = exact(cases.gelu, x)
    error = (act.gelu(x).cpu().double() - expected).abs()
    assert (error <= 4 * ulp(expected, torch.float32)).all()


@pytest.mark.parametrize("function", [act.gelu, act.silu, act.golu])
def test_infinities_give_limits_and_nan_stays(function, device):
    x = torch.tensor([-math.inf, math.inf, math.nan], device=device, requires_grad=True)
    y = function(x)
    y.sum().backward()
    assert_identical(y.cpu(), torch.tensor([0, math.inf, math.nan]))
    assert_identical(x.grad.cpu(), torch.tensor([0, 1, math.nan]))


def test_clamp_passes_the_gradient_at_its_bound(device):
    x, y = (torch.tensor([7.0, 7.5], device=device, requires_grad=True) for _ in "xy")
    result = act.silu_and_mul_with_clamp(x, y, 7)
    result.sum().backward()
    assert result.tolist() == pytest.approx([48.955358, 48.955358])
    assert x.grad.tolist() == pytest.approx([7.0382235, 0])
    assert y.grad.tolist() == pytest.approx([6.9936226, 0])


@pytest.mark.parametrize(("limit", "rounded"), [(1.3, 1.296875), (0, 0), (math.inf, 9)])
def test_limit_is_rounded_to_the_type_of_x(limit, rounded, device):
    x = random((64,), device, torch.bfloat16)
    y = random((64,), device, torch.float32, seed=1)
    result = act.silu_and_mul_with_clamp(x, y, limit)
    assert result.dtype == torch.float32
    assert_accurate(result, exact(lambda x, y: cases.clamped(x, y, rounded), x, y))


@pytest.mark.parametrize("alpha", [1.001, np.float32(1.001)], ids=type)
def test_number_beside_bf16_is_computed_in_f32(alpha, device):
    # In bf16, alpha would be 1.
    x = random((4096,), device, torch.bfloat16)
    result = act.golu(x, alpha)
    assert result.dtype == torch.bfloat16
    assert_accurate(result, exact(lambda x: cases.golu(x, 1.001), x))
    assert not torch.equal(result, act.golu(x))


def test_number_beside_f64_keeps_its_precision(device):
    x = random((8,), device, torch.float64)
    assert_accurate(act.golu(x, 0.1), exact(lambda x: cases.golu(x, 0.1), x))


@pytest.mark.parametrize(
    ("gate_dtype", "up_dtype", "up_shape"),
    [
        (torch.bfloat16, torch.float32, (3, 5)),
        (torch.bfloat16, torch.float16, (5,)),
        (torch.float32, torch.float64, (3, 1)),
        (torch.bfloat16, torch.float32, ()),
        (torch.float16, torch.float64, ()),
    ],
    ids=str,
)
def test_promotion_is_pytorchs(gate_dtype, up_dtype, up_shape, device):
    gate = random((3, 5), device, gate_dtype)
    up = random(up_shape, device, up_dtype, seed=1)
    for function, formula in [
        (act.silu_mul, lambda gate, up: cases.silu(gate) * up),
        (act.gelu_backward, cases.gelu_backward),
    ]:
        result, *gradients = value_and_gradients(function, gate, up)
        assert result.dtype == torch.result_type(gate, up)
        assert [each.dtype for each in gradients] == [gate_dtype, up_dtype]
        assert_accurate(result, exact(formula, gate, up))


def test_golu_passes_no_default_coefficient(device):
    x = random((8,), device)
    with cases.RecordOps() as recorded:
        act.golu(x)
        act.golu(x, gamma=2.0)
    assert [args[2] for _, args in recorded.of_act()] == [[], [1, 1, 2]]


def test_golu_learns_its_coefficients(device):
    beta = torch.nn.Parameter(torch.tensor(0.75))
    module = act.GoLU(beta=beta).to(device)
    x = random((3, 5), device)
    module(x).sum().backward()
    expected = cases.exact_gradients(
        lambda x, beta: cases.golu(x, beta=beta), torch.ones(3, 5), x, module.beta
    )
    assert list(module.state_dict()) == ["beta"]
    assert_accurate(module.beta.grad, expected[1])


def test_eager_rounding_of_silu_and_mul_is_eagers_bit_for_bit(device):
    gate = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.bfloat16)
    gate = gate[gate.isfinite()]
    wanted = cases.silu(gate.double())
    spacing = ulp(wanted, torch.bfloat16)
    correctly_rounded = (wanted / spacing).round() * spacing

    gate, up = gate.to(device), random(gate.shape, device, torch.bfloat16)
    is_right = functional.silu(gate).cpu().double() == correctly_rounded
    assert is_right.double().mean() > 0.98
    expected = (functional.silu(gate) * up).cpu()[is_right].view(torch.int16)
    packed = torch.cat([gate, up])
    for result in (
        act.silu_and_mul(packed, rounding="eager"),
        act.silu_and_mul_fwd(packed),
    ):
        assert torch.equal(result.cpu()[is_right].view(torch.int16), expected)


def gpt_oss_in_steps(packed):
    gate, up = packed[..., ::2].clamp(max=1.5), packed[..., 1::2].clamp(-1.5, 1.5)
    sigmoid = (gate * 1.702).double().sigmoid().to(gate.dtype)
    return (up + 1) * (gate * sigmoid)


@pytest.mark.parametrize(
    ("function", "steps"),
    [
        (
            lambda x, y, **options: act.modulate(x, y, x, **options),
            lambda x, y: x * (1 + y) + x,
        ),
        (act.modulate, lambda x, y: x * (1 + y)),
        (act.silu_mul, lambda x, y: act.silu(x) * y),
        (act.gelu_mul, lambda x, y: act.gelu(x) * y),
        (
            lambda x, y, **options: act.silu_and_mul_with_clamp(x, y, 1.3, **options),
            lambda x, y: act.silu(x.clamp(max=1.3)) * y.clamp(-1.3, 1.3),
        ),
        (
            lambda x, y, **options: act.swigluoai_and_mul(x, limit=1.5, **options),
            lambda x, y: gpt_oss_in_steps(x),
        ),
    ],
    ids=["modulate", "no_shift", "silu_mul", "gelu_mul", "clamp", "gpt_oss"],
)
def test_eager_rounding_rounds_after_each_step(function, steps, device):
    x, y = (random((16, 64), device, torch.bfloat16, seed) for seed in range(2))
    assert_identical(function(x, y, rounding="eager"), steps(x, y))
    assert not torch.equal(function(x, y), steps(x, y))


@every_case
def test_runs_no_op_of_pytorchs(case, device):
    """So there is no fallback and no copy, even of strided tensors."""
    inputs = [
        each.transpose(0, -1).contiguous().transpose(0, -1)
        for each in case.inputs(device)
    ]
    inputs = [each.requires_grad_() for each in inputs]
    cotangent = torch.ones_like(case.function(*inputs))
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities) as profile:
        torch.autograd.grad(case.function(*inputs), inputs, cotangent)
    names = {event.name for event in profile.events()}
    assert "ActBackward" in names
    assert all("empty" in name for name in names if name.startswith("aten::"))


def test_sizes_and_numbers_share_a_kernel(device):
    @act.fuse
    def function(x, scale, alpha):
        return act.modulate(act.golu(x, alpha), scale)

    def call(batch, tokens, alpha):
        x, scale = random((batch, tokens, 8), device), random((batch, 8), device)
        assert_accurate(
            function(x, scale, alpha),
            exact(lambda x, s: cases.golu(x, alpha) * (1 + s[:, None]), x, scale),
        )
        value_and_gradients(lambda x, scale: function(x, scale, alpha), x, scale)

    call(2, 3, 1.0)
    act_mlir.wait_for_background_work()
    compiled = act_mlir.cache_info()
    call(1, 3, 2)
    call(5, 1, 0.5)
    call(1, 1, -1.5)
    assert act_mlir.cache_info() == compiled
