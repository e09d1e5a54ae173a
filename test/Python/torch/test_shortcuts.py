"""A call that repeats an earlier one takes a short way, and only such a call does."""

import itertools

import pytest
import torch
from cases import assert_identical, random

import act_mlir.torch as act


def scale(x, lhs, rhs, sign):
    return x * lhs + rhs if sign == "+" else x * lhs - rhs


def scale_by_builtin(x, lhs, rhs, sign):
    rhs = rhs if sign == "+" else -rhs
    return act.gated_residual(rhs, lhs, x, rounding="eager" if sign == "+" else "once")


@pytest.fixture(params=["builtin", "fused"])
def fused(request):
    return scale_by_builtin if request.param == "builtin" else act.fuse(scale)


def test_a_repeat_takes_new_tensors_and_numbers(device, monkeypatch):
    x = torch.ones(2, 3, device=device)
    act.gated_residual(x, 1.0, x, rounding="once")
    monkeypatch.setattr(act._functions._gated_residual, "_route", None)
    # An option is compared by its value.
    assert (act.gated_residual(2 * x, 3.0, 4 * x, rounding="once ".strip()) == 14).all()


def test_calls_that_differ_stay_apart(fused, device):
    x = torch.arange(9.0, device=device).view(3, 3)
    calls = [
        (x, 2.0, x, "+"),
        (x, 2.0, x, "-"),
        (x, x, 2.0, "+"),
        (x, 2, x, "+"),
        (x, 2.0, x.t(), "+"),
        (x, 2.0, x[:1], "+"),
        (x, 2.0, x[:, :1], "+"),
        (x.double(), 2.0, x, "+"),
        (x, 2.0, torch._neg_view(x), "+"),
    ]
    for args in 2 * calls:
        assert_identical(fused(*args), scale(*args))
    meta = x.to("meta")
    assert fused(meta, 2.0, meta, "+").is_meta
    with pytest.raises(RuntimeError, match="meta"):
        fused(x, 2.0, meta, "+")


def test_a_repeat_records_a_gradient_if_one_is_needed(fused, device):
    x, y = torch.ones(2, 3, device=device)
    assert not fused(x, 2, y, "-").requires_grad
    x.requires_grad_()
    with torch.no_grad():
        assert not fused(x, 2, y, "-").requires_grad
    (gradient,) = torch.autograd.grad(fused(x, 3, y, "-").sum(), x)
    assert (gradient == 3).all()


def test_repeated_gradients_stay_apart(fused, device):
    """They differ in which are needed, in what broadcasts, and in their sizes."""
    for rows, shared, needed in 2 * list(
        itertools.product((1, 2, 3), (False, True), ([0], [2], [1, 2], [0, 1, 2]))
    ):
        x = torch.arange(rows * 4.0, device=device).view(rows, 4)
        args = [x, x[:1] + 1 if shared else x + 1, x + 2]
        inputs = [args[place].requires_grad_() for place in needed]
        actual, expected = (
            torch.autograd.grad(function(*args, "-"), inputs, x.detach())
            for function in (fused, scale)
        )
        assert_identical(actual, expected)


def test_more_layouts_than_are_remembered(device):
    x = random((600,), device)
    expected = act.gelu(x)
    for length in 2 * list(range(len(x))):
        assert_identical(act.gelu(x[:length]), expected[:length])
