"""Softmax, cross-entropy, rotary embedding, and the residual before a norm."""

import pytest
import torch
from cases import assert_identical, random
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional

import act_mlir.torch as act


def assert_rounded(actual, exact):
    """Allows 1 ULP, and what f32 leaves of a sum that cancels."""
    slack = 2**-21 * exact.abs().max().item()
    torch.testing.assert_close(
        actual.double(), exact, rtol=torch.finfo(actual.dtype).eps, atol=slack
    )


def compare(function, reference, *inputs):
    """Compares values and gradients with those of `reference` in f64."""
    sides = []
    for call, widen in ((function, torch.clone), (reference, torch.Tensor.double)):
        leaves = [widen(each).requires_grad_() for each in inputs]
        y = call(*leaves)
        seed = random(y.shape, y.device, inputs[0].dtype, seed=9).to(y.dtype)
        sides.append([y, *torch.autograd.grad(y, leaves, seed)])
    for actual, exact in zip(*sides, strict=True):
        assert_rounded(actual, exact)


def draw_labels(shape, classes, device):
    labels = torch.randint(classes, shape, generator=torch.Generator().manual_seed(0))
    return labels.to(device)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("shape", [(5,), (2, 3, 1001)])
def test_softmax(name, shape, device):
    x = random(shape, device, torch.bfloat16)
    compare(getattr(act, name), lambda x: getattr(x, name)(-1), x)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("smoothing", [0.0, 0.25])
def test_cross_entropy(reduction, smoothing, device):
    target = draw_labels((2, 3), 777, device)
    target[0, 1] = 5
    options = {"ignore_index": 5, "label_smoothing": smoothing, "reduction": reduction}
    compare(
        lambda x: act.cross_entropy(x, target, out_dtype=torch.float32, **options),
        lambda x: functional.cross_entropy(x.transpose(1, 2), target, **options),
        random((2, 3, 777), device, torch.bfloat16),
    )


def test_the_mean_of_no_rows_is_pytorchs(device):
    x = random((2, 8), device).requires_grad_()
    loss = act.cross_entropy(x, torch.full((2,), -100, device=device))
    assert loss.isnan()
    assert torch.equal(torch.autograd.grad(loss, x)[0], torch.zeros_like(x))


def test_cross_entropy_saves_only_its_operands(device):
    x, target = random((4, 64), device, torch.bfloat16), draw_labels((4,), 64, device)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, id):
        act.cross_entropy(x.requires_grad_(), target)
    assert {each.data_ptr() for each in saved} == {x.data_ptr(), target.data_ptr()}


def rotate(x, cos, sin, interleaved, count):
    part, rest = x[..., :count], x[..., count:]
    if cos.shape[-1] != count:
        cos, sin = (
            t.repeat_interleave(2, -1) if interleaved else t.tile(2) for t in (cos, sin)
        )
    if interleaved:
        turned = torch.stack([-part[..., 1::2], part[..., ::2]], -1).flatten(-2)
    else:
        turned = torch.cat([-part[..., count // 2 :], part[..., : count // 2]], -1)
    return torch.cat([part * cos + turned * sin, rest], -1)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize(("count", "columns"), [(80, 80), (80, 40), (32, 32), (32, 16)])
def test_rope(interleaved, count, columns, device):
    x = random((5, 7, 80), device, torch.bfloat16)[:, 1:4]
    compare(
        lambda *inputs: act.rope(*inputs, interleaved, rotary_dim=count),
        lambda *inputs: rotate(*inputs, interleaved, count),
        x,
        *random((2, 5, 1, columns), device, seed=1),
    )


def test_add_rms_norm_is_its_steps_also_in_place(device):
    x, residual = (random((3, 200), device, torch.bfloat16, seed=i) for i in range(2))
    weight = random((200,), device, torch.bfloat16, seed=2)
    expected = act.rms_norm(x + residual, weight), x + residual
    assert_identical(act.add_rms_norm(x, residual, weight), expected)
    act.add_rms_norm(x, residual, weight, out=(x, residual))
    assert_identical((x, residual), expected)


def list_calls(device, dtype=torch.float32):
    x, y = (random((4, 16), device, dtype, seed=i) for i in range(2))
    row, labels = random((16,), device, dtype, seed=2), draw_labels((4,), 16, device)
    return {
        "softmax": (x,),
        "log_softmax": (x,),
        "cross_entropy": (x, labels),
        "rope": (x, y, row),
        "add_rms_norm": (x, y, row),
    }


@pytest.mark.parametrize("name", list_calls("cpu"))
def test_derivatives(name):
    inputs = list_calls("cpu", torch.float64)[name]
    inputs = [each.requires_grad_(each.is_floating_point()) for each in inputs]
    assert gradcheck(getattr(act, name), inputs)
    assert gradgradcheck(getattr(act, name), inputs)


@pytest.mark.parametrize("name", list_calls("cpu"))
def test_compile_and_vmap(name, device):
    function, (x, *rest) = getattr(act, name), list_calls(device)[name]
    compiled = torch.compile(
        lambda x: function(x, *rest), backend="aot_eager", fullgraph=True, dynamic=True
    )
    assert_identical(compiled(x), function(x, *rest))

    def first(x):
        y = function(x, *rest)
        return y[0] if isinstance(y, tuple) else y

    batch = torch.stack([x, 2 * x])
    torch.testing.assert_close(
        torch.vmap(first)(batch), torch.stack([*map(first, batch)])
    )


ARITIES = {
    1: "gelu silu golu softmax log_softmax rms_norm layer_norm silu_and_mul "
    "gelu_and_mul gelu_tanh_and_mul swigluoai_and_mul",
    2: "silu_mul gelu_mul",
    3: "modulate gated_residual layer_norm_modulate rms_norm_modulate rope",
}


@pytest.mark.parametrize(
    ("name", "arity"),
    [(name, n) for n, names in ARITIES.items() for name in names.split()],
)
def test_out(name, arity, device):
    function = getattr(act, name)
    inputs = [random((2, 3, 16), device, seed=i) for i in range(arity)]
    expected = function(*inputs)
    whole = torch.zeros(2, 3, 40, device=device)
    out = whole[..., 8 : 8 + expected.shape[-1]]
    assert function(*inputs, out=out) is out
    assert_identical(out, expected)
    assert whole.count_nonzero() == expected.count_nonzero()


@pytest.mark.parametrize("interleaved", [False, True])
def test_rope_in_place(interleaved, device):
    x, cos, sin = random((3, 6, 4096), device)
    expected = act.rope(x, cos, sin, interleaved)
    assert_identical(act.rope(x, cos, sin, interleaved, out=x), expected)


def test_refusals():
    x, labels = torch.ones(2, 6), torch.zeros(2, dtype=torch.long)
    cases = {
        "int64 or int32 class": lambda: act.cross_entropy(x, x),
        "'reduction' must be": lambda: act.cross_entropy(x, labels, reduction="all"),
        "from 0 to 1": lambda: act.cross_entropy(x, labels, label_smoothing=2),
        "2.*3|3.*2": lambda: act.cross_entropy(x, torch.zeros(3, dtype=torch.long)),
        "even": lambda: act.rope(x[:, :5], x[:, :5], x[:, :5]),
        "must be even and positive": lambda: act.rope(x, x, x, rotary_dim=3),
        "8.*6|6.*8": lambda: act.rope(x, torch.ones(8), torch.ones(8), rotary_dim=8),
        "at least one dimension": lambda: act.softmax(torch.ones(())),
    }
    for message, call in cases.items():
        with pytest.raises((RuntimeError, ValueError), match=message):
            call()
