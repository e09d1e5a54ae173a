"""Calls that write into a tensor of the caller's."""

import cases
import pytest
import torch
from cases import assert_identical, assert_matches, random

import act_mlir.torch as act

# Each takes a [3, 8] tensor, and overwrites all or part of it.
WRITERS = {
    "gelu_": act.gelu_,
    "silu_and_mul_fwd": act.silu_and_mul_fwd,
    "out": lambda x: act.silu_and_mul(x.new_ones(3, 16), out=x),
    "clamp_out": lambda x: act.silu_and_mul_with_clamp_out(x, x, x, 1.0),
}


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_overwrites_only_its_view(approximate, device):
    whole = random((4, 8), device)
    expected = whole.clone()
    expected[:, ::2] = act.gelu(whole[:, ::2], approximate)
    view = whole[:, ::2]
    assert act.gelu_(view, approximate) is view
    assert_identical(whole, expected)


def test_silu_and_mul_fwd_returns_the_first_half(device):
    packed = random((3, 10), device, torch.bfloat16)
    expected = torch.cat([act.silu_and_mul(packed, rounding="eager"), packed[:, 5:]], 1)
    half = act.silu_and_mul_fwd(packed)
    assert (half.data_ptr(), half.shape) == (packed.data_ptr(), (3, 5))
    assert_identical(packed, expected)


@pytest.mark.parametrize(
    "function",
    [act.silu_and_mul, act.gelu_and_mul, act.gelu_tanh_and_mul, act.swigluoai_and_mul],
)
def test_out(function, device):
    packed, out = random((3, 10), device), torch.empty(5, 3, device=device).T
    assert function(packed, out=out) is out
    assert_identical(out, function(packed))


def test_clamp_out_may_be_an_argument(device):
    x, y = random((3, 5), device), random((5,), device, seed=1)
    expected = act.silu_and_mul_with_clamp(x, y, 0.5)
    assert act.silu_and_mul_with_clamp_out(x, y, x, 0.5) is x
    assert_identical(x, expected)


@pytest.mark.parametrize("writer", WRITERS)
def test_autograd_notices_that_a_saved_tensor_changed(writer, device):
    saved = random((3, 8), device)
    product = torch.ones_like(saved, requires_grad=True) * saved
    WRITERS[writer](saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


@pytest.mark.parametrize(
    ("function", "formula"),
    [(act.gelu_, cases.gelu), (act.silu_and_mul_fwd, cases.gated(cases.silu))],
)
def test_in_place_is_differentiable(function, formula, device):
    x = random((3, 8), device, torch.float64)
    assert_matches(lambda x: function(x.clone()), formula, x)
    assert torch.autograd.gradgradcheck(
        lambda x: function(x.clone()), x.requires_grad_(), fast_mode=True
    )


@pytest.mark.parametrize("writer", WRITERS)
def test_leaf_is_written_only_without_grad(writer, device):
    leaf = torch.nn.Parameter(random((3, 8), device))
    with pytest.raises(RuntimeError, match="requires grad"):
        WRITERS[writer](leaf)
    assert_identical(leaf.detach(), random((3, 8), device))
    with torch.no_grad():
        result = WRITERS[writer](leaf)
    assert_identical(result.detach(), WRITERS[writer](random((3, 8), device)))


def test_inference_tensor_is_written_only_in_inference_mode(device):
    with torch.inference_mode():
        x = act.gelu_(random((3, 8), device))
    with pytest.raises(RuntimeError, match="inference"):
        act.gelu_(x)
    assert_identical(x, act.gelu(random((3, 8), device)))
