"""Autograd, and what is built on it."""

import threading
from functools import partial

import cases
import pytest
import torch
from cases import (
    CASES,
    Case,
    RecordOps,
    assert_accurate,
    assert_identical,
    every_case,
    parametrize,
    random,
    value_and_gradients,
)
from torch.autograd import gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import act_mlir.torch as act

GATED = ("_mul", "clamp", "modulate", "residual")
EAGER_CASES = [
    Case(f"{c.name}_eager", partial(c.function, rounding="eager"), c.formula, c.shapes)
    for c in CASES
    if c.name.endswith(GATED)
]


@parametrize(CASES + EAGER_CASES)
def test_gradcheck_and_gradgradcheck(case, device):
    inputs = case.inputs(device, torch.float64, requires_grad=True)
    assert gradcheck(case.function, inputs, check_forward_ad=True)
    assert gradgradcheck(case.function, inputs)


def test_higher_derivatives_of_silu(device):
    x = torch.tensor([0.0, 1.0], device=device, requires_grad=True)

    def derivative(y, x):
        return torch.autograd.grad(y.sum(), x, create_graph=True)[0]

    second = derivative(derivative(act.silu(x), x), x)
    assert second.tolist() == pytest.approx([0.5, 0.3023661])
    wide = x.detach().cpu().double().requires_grad_()
    third = derivative(derivative(derivative(cases.silu(wide), wide), wide), wide)
    assert_accurate(derivative(second, x), third.detach())


@every_case
def test_saves_only_its_inputs(case, device):
    inputs = case.inputs(device, requires_grad=True)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        case.function(*inputs)
    assert [each.data_ptr() for each in saved] == [each.data_ptr() for each in inputs]


def test_computes_only_the_gradients_that_are_needed(device):
    x, scale, shift = (random((3, 4), device, seed=seed) for seed in range(3))
    result = act.modulate(x, scale.requires_grad_(), shift)
    with RecordOps() as recorded:
        result.backward(torch.ones_like(result))
    ((op, args),) = recorded.of_act()
    assert len(op(*args)) == 1
    assert_identical(scale.grad, x)


def test_notices_that_an_input_changed(device):
    x = random((4,), device).requires_grad_().clone()
    y = act.gelu(x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_result_may_be_changed_in_place(device):
    x = random((4,), device)
    assert_identical(
        value_and_gradients(lambda x: act.gelu(x).mul_(2), x),
        value_and_gradients(lambda x: act.gelu(x) * 2, x),
    )


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_records_nothing_without_grad(mode, device):
    x = random((4,), device).requires_grad_()
    with mode():
        assert not act.gelu(x).requires_grad


@pytest.mark.parametrize(
    "options",
    [
        {"use_reentrant": True},
        {"use_reentrant": False},
        {
            "use_reentrant": False,
            "context_fn": partial(
                create_selective_checkpoint_contexts, [torch.ops.act.call.default]
            ),
        },
    ],
    ids=["reentrant", "not_reentrant", "selective"],
)
def test_checkpointing(options, device):
    def block(x):
        return act.silu_and_mul(act.gelu(x) * 2)

    x = random((3, 8), device).requires_grad_()
    checkpoint(block, x, **options).sum().backward()
    assert_identical(x.grad, torch.autograd.grad(block(x).sum(), x)[0])


def test_autocast_promotes_as_pytorch_does(device):
    linear = torch.nn.Linear(8, 8, device=device)
    x = random((2, 3, 8), device)
    scale = random((2, 8), device, seed=1).requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        hidden = linear(x)
        assert act.gelu(hidden).dtype == torch.bfloat16
        assert act.gelu(x).dtype == torch.float32
        result = act.modulate(hidden, scale)
        assert result.dtype == (hidden * (1 + scale[:, None])).dtype == torch.float32
    gradients = torch.autograd.grad(result.sum(), [hidden, scale])
    assert [each.dtype for each in gradients] == [torch.bfloat16, torch.float32]
    assert_accurate(gradients[1], hidden.detach().cpu().double().sum(1))


def test_first_calls_come_from_new_threads(device):
    @act.fuse
    def threaded(x):
        return act.silu(x)

    x = random((64,), device)
    results = []
    threads = [
        threading.Thread(
            target=lambda: results.append(value_and_gradients(threaded, x))
        )
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_identical(results, [value_and_gradients(act.silu, x)] * 4)


def test_tensors_whose_memory_does_not_hold_their_values(device):
    x = random((4,), device).requires_grad_()
    # The gradient of sgn is a tensor of zeros that has no memory.
    act.gelu(x).sgn().sum().backward()
    assert x.grad.tolist() == [0] * 4
    negated = torch.complex(x, x).conj().imag
    assert_identical(act.gelu(negated), act.gelu(-x))
