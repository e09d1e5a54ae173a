"""Each op of PyTorch that act takes means what it means to PyTorch."""

import math

import pytest
import torch
from cases import assert_identical, random
from torch.nn import functional as F

import act_mlir.torch as act


def rotate_pairs(x, y):
    out = torch.empty_like(x)
    even, odd = x.unflatten(-1, (-1, 2)).unbind(-1)
    out[..., 0::2] = even * y[::2] - odd * y[1::2]
    out[..., 1::2] = even * y[1::2] + odd * y[::2]
    return out


def rotate_half(x, y):
    half = x.shape[-1] // 2
    return x * y + torch.cat((-x[..., half:], x[..., :half]), dim=-1) * y.sin()


def rotate_complex(x, y):
    pairs = torch.view_as_complex(x.reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(pairs * torch.view_as_complex(y.view(-1, 2))).flatten(-2)


def update(x, y):
    z = x * y
    view = z.transpose(0, 1)[1]
    view += 1
    z.mul_(x).clamp_(min=-2).masked_fill_(y > 1, 0)
    return F.relu(z, inplace=True), view * 2


def causal(x, y):
    rows, columns = (torch.arange(n, device=x.device) for n in x.shape[1:])
    return (x * y).masked_fill(columns > rows[:, None] + 2, -math.inf).softmax(-1)


# Each takes tensors of the shapes [2, 3, 8] and [8].
FUNCTIONS = {
    "alpha": lambda x, y: (torch.add(x, y, alpha=0.3), torch.sub(x, 2, alpha=3), 1 - x),
    "ternary": lambda x, y: (x.addcmul(x, y, value=2), x.addcdiv(x, y), x.lerp(y, 0.3)),
    "powers": lambda x, y: (x**0, x**1, x**2, x**3, x**-1, x**-2, x**4, y.abs() ** 0.5),
    "rounding": lambda x, y: (x.floor() + x.ceil() + x.round() + x.trunc()) * y.sign(),
    "trigonometry": lambda x, y: x.tan() + x.sinh() + x.asinh() + torch.atan2(x, y),
    "masks": lambda x, y: (x * (~(x > 0) & (y < 1) | x.isnan()), (x > y).logical_not()),
    "integers": lambda x, y: (
        x * ((4 * x).long() * 3 - y.int()).abs().clamp(max=9),
        x.int(),
    ),
    "sums": lambda x, y: (x.sum(), (x * y).sum(1), x.mean((0, 2), True), x.prod(-1)),
    "extrema": lambda x, y: (
        x.amax(-1) - x.amin(2),
        x.max() * y,
        *x.max(1),
        (x > 0).any(1),
    ),
    "no_dimensions": lambda x, y: (x * (x > 0).any(()), y * (x > 0).all([])),
    "extrema_of_rank_0": lambda x, y: (*x.sum().max(0), *y.sum().min(-1, True)),
    "variances": lambda x, y: (
        x.var(-1),
        x.std(1, correction=0),
        *torch.var_mean(x, 2),
    ),
    "norms": lambda x, y: (F.normalize(x, dim=-1), x.norm(1, -1), x.logsumexp(-1)),
    "layer_norm": lambda x, y: (F.layer_norm(x, (8,), y, y), F.layer_norm(x, (3, 8))),
    "rms_norm": lambda x, y: F.rms_norm(x, (8,), y, 1e-3),
    "group_norm": lambda x, y: F.silu(F.group_norm(x.transpose(1, 2), 2, y, -y)),
    "softmax": lambda x, y: (x.softmax(1), (x * y).log_softmax(-1)),
    "causal": causal,
    "loss": lambda x, y: F.cross_entropy(x.flatten(0, 1), (y[:6] > 0).long() * -100),
    "smooth_loss": lambda x, y: F.cross_entropy(
        x[0], (y[:3] > 0).long(), label_smoothing=0.1
    ),
    "slices": lambda x, y: x[:, 1:, -3:] * x[:, :2, 1:7:2] + x[0, -1, :3] + y[5],
    "parts": lambda x, y: [
        a * 2 for a in (*x.split([3, 5], -1), *x.chunk(2), F.glu(x))
    ],
    "joins": lambda x, y: (
        torch.stack([x, x * y], 1) + 1,
        F.pad(x * y, (1, -2, 0, 1), value=3),
    ),
    "reshapes": lambda x, y: (
        ((x * y).view(6, 2, 4) + 1).permute(2, 0, 1).reshape(4, -1).exp()
    ),
    "repeats": lambda x, y: (y.repeat(3, 2) * 2, x.repeat_interleave(2, -1).exp()),
    "constants": lambda x, y: (
        x * torch.tensor(3.0, device=x.device)
        + torch.ones_like(y) / x.shape[-1] ** 0.5
        + x.tril()
    ),
    "fills": lambda x, y: (
        x.copysign(x.clone().fill_(-0.0)),
        x * x.clone().fill_(y[0]),
        x * x.clone().fill_(x.shape[0]),
    ),
    "rolls": lambda x, y: (x.roll((1, -3), (1, 2)) * y, x.roll(7) + 1),
    "detach": lambda x, y: x + (x.round() * y - x).detach(),
    "rotate_half": rotate_half,
    "rotate_pairs": rotate_pairs,
    "rotate_complex": rotate_complex,
    "update": update,
}


def evaluate(function, *inputs):
    """Returns the results, and then the gradients."""
    inputs = [each.clone().requires_grad_() for each in inputs]
    results = function(*inputs)
    results = [results] if isinstance(results, torch.Tensor) else list(results)
    live = [each for each in results if each.requires_grad]
    cotangents = [random(t.shape, t.device, t.dtype, 9 + i) for i, t in enumerate(live)]
    gradients = torch.autograd.grad(live, inputs, cotangents, materialize_grads=True)
    return [*results, *gradients]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_gradients_and_layouts(name, device):
    x = random((2, 3, 8), device, torch.float64)
    y = random((8,), device, torch.float64, seed=1)
    actual = evaluate(act.fuse(FUNCTIONS[name]), x, y)
    expected = evaluate(FUNCTIONS[name], x, y)
    torch.testing.assert_close(actual, expected, rtol=1e-11, atol=1e-11)
    assert [t.requires_grad for t in actual] == [t.requires_grad for t in expected]
    assert [t.is_contiguous() for t in actual[:-2]] == [
        t.is_contiguous() for t in expected[:-2]
    ]


def test_roll_of_an_empty_tensor(device):
    def roll(x):
        return x.roll(1, 1) * 2, x.roll(-1) * 2

    x = random((3, 0), device)
    assert_identical(torch.compile(roll, backend="act")(x), roll(x))


def arithmetic(x, y, wide, count, number):
    """Has no special function and no sum, and so one right result."""
    return (
        x * 0.1 + y,
        (x + 0.3) * (0.7 - y) - 1.1,
        x / 3 + 0.3 / y + x / y,
        x * number + (y + number) - x / number,
        x**2 + x**3 + y**-1 + y**-2,
        (x * wide).to(x.dtype) * y + wide,
        x.addcmul(x, y) + x.addcmul(x, y, value=0.3) + torch.add(x, y, alpha=0.3),
        x.lerp(y, 0.3) + x.lerp(y, 0.8) + x.lerp(y, y),
        x * count + torch.where(x > 0.3, x, 0.3),
        x.clamp(-0.3, 0.7) * F.leaky_relu(y, 0.1),
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_arithmetic_has_eagers_bits(dtype, device):
    x, y = (random((1024,), device, dtype, seed) for seed in range(2))
    wide = random((1024,), device, seed=2)
    inputs = (x, y, wide, (300 * wide).long(), 0.37)
    assert_identical(act.fuse(arithmetic)(*inputs), arithmetic(*inputs))


def kinks(x, y):
    return (
        torch.maximum(x, y),
        torch.minimum(x, y),
        x.clamp(-1, 1),
        x.clamp(min=0),
        x.clamp(y, y + 1),
        x.clamp_max(y),
        x.abs(),
        F.relu(x),
        F.relu6(x),
        F.leaky_relu(x),
        F.hardtanh(x),
        F.hardsigmoid(x),
        F.hardswish(x),
        F.elu(x, 2.0),
        F.logsigmoid(x),
        (0 * x).norm() + x.clamp(max=3).amax() + x.clamp(max=1).max(0).values,
    )


def test_gradients_at_ties_and_bounds(device):
    x = torch.tensor([-3, -1, 0, 1, 3, 6], dtype=torch.float64, device=device)
    actual, expected = (evaluate(f, x, x.clone()) for f in (act.fuse(kinks), kinks))
    torch.testing.assert_close(actual, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize(
    "name", ["softplus", "mish", "elu", "selu", "celu", "logsigmoid"]
)
def test_tails_are_no_worse_than_pytorchs(name, dtype, device):
    function = getattr(F, name)
    sizes = torch.cat([torch.logspace(-6, 1.9, 200), torch.tensor([100, 1e4, 1e30])])
    x = torch.cat([-sizes, sizes]).to(device, dtype)

    def measure(function, x):
        x = x.clone().requires_grad_()
        y = function(x)
        return torch.stack([y, *torch.autograd.grad(y.sum(), x)]).detach().double()

    exact, info = measure(function, x.double()), torch.finfo(dtype)
    # Where a gradient crosses zero, its terms are of about the size of the value.
    scale = torch.maximum(exact.abs(), exact[0].abs().clamp(1e-30, 1)) * info.eps
    errors = [
        ((measure(f, x) - exact).abs() / scale).amax(1)
        for f in (act.fuse(function), function)
    ]
    # In units of the last place, of which a math op in float32 may be off by 4.
    assert (errors[0] <= errors[1].clamp(min=1 if info.bits == 16 else 4)).all(), errors
