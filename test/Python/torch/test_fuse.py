"""Functions of the user's own."""

import copy
import math
import pickle
import re

import cases
import pytest
import torch
from cases import (
    assert_accurate,
    assert_identical,
    assert_matches,
    exact,
    random,
    value_and_gradients,
)
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional

import act_mlir
import act_mlir.torch as act


@act.fuse
def geglu(x, bias, up):
    """A gate with a bias."""
    return act.gelu(x + bias) * up


def geglu_inputs(device, dtype):
    shapes = [(2, 3, 8), (8,), (2, 3, 8)]
    return [random(shape, device, dtype, seed) for seed, shape in enumerate(shapes)]


def test_fusing_changes_no_bit(device):
    inputs = geglu_inputs(device, torch.bfloat16)
    fused = value_and_gradients(geglu, *inputs)
    apart = value_and_gradients(geglu.__wrapped__, *inputs)
    # Not the bias's gradient, which each side sums in its own order.
    for index in (0, 1, 3):
        assert_identical(fused[index], apart[index])


def test_derivatives(device):
    inputs = geglu_inputs(device, torch.float64)
    assert_matches(geglu, lambda x, bias, up: cases.gelu(x + bias) * up, *inputs)
    assert gradgradcheck(geglu, [each.requires_grad_() for each in inputs])


# Each is also its own reference, when PyTorch runs it in f64.
FUNCTIONS = {
    "arithmetic": lambda x, y: (1 - x) * (y + 2) / (3 + y * y) - 1 / (x.square() + 1),
    "powers": lambda x, y: -(x**3) + 2**y + (abs(x) + 1) ** y,
    "mish": lambda x, y: x * torch.tanh(torch.log1p(torch.exp(x))) * y,
    "exponentials": lambda x, y: x.exp2() + torch.expm1(y) + torch.sigmoid(x),
    "logarithms": lambda x, y: x.abs().log() + y.abs().log2() + y.abs().log10(),
    "roots": lambda x, y: x.abs().sqrt() * torch.rsqrt(y * y + 1e-06),
    "error_functions": lambda x, y: torch.erf(x) + torch.special.erfc(y),
    "functional": lambda x, y: (
        functional.silu(x) * functional.gelu(y, approximate="tanh")
    ),
    "relu": lambda x, y: functional.relu(x) * torch.relu(y),
    "clamps": lambda x, y: (
        torch.clamp(x, -0.5, 0.5) + torch.maximum(x, y).clamp(max=math.inf)
    ),
    "where": lambda x, y: torch.where(x > y, x, 0.1 * y) + torch.where(x <= 0, 1.0, y),
    "mask": lambda x, y: (x >= 0) * y + (y != x) * x + (y < 0) * (x * (x == x)),
    "outer_product": lambda x, y: x.unsqueeze(-1) * y.unsqueeze(0),
    "halves": lambda x, y: torch.sub(*(x + y).chunk(2, dim=-1)),
    "interleaved": lambda x, y: x[..., ::2] * y[..., 1::2],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_ops_mean_what_pytorchs_do(name, device):
    x = random((3, 8), device, torch.float64)
    y = random((8,), device, torch.float64, seed=1)
    assert_matches(act.fuse(FUNCTIONS[name]), FUNCTIONS[name], x, y)


@pytest.mark.parametrize("name", ["sin", "cos", "atan"])
def test_trigonometry(name, device):
    function = getattr(torch, name)
    x = random((64,), device, torch.bfloat16)
    assert_matches(act.fuse(lambda x: function(x)), function, x)


def test_relu_has_gradient_0_at_0(device):
    x = torch.zeros(2, device=device, requires_grad=True)
    act.fuse(lambda x: x.relu())(x).sum().backward()
    assert x.grad.tolist() == [0, 0]


def test_conversions_round_as_pytorchs_do(device):
    def function(x, y):
        return (x.float() * y).to(torch.float16).to(x.dtype) + y

    x, y = random((64,), device, torch.bfloat16), random((64,), device, seed=1)
    assert_identical(act.fuse(function)(x, y), function(x, y))


def test_half_of_width_1_broadcasts(device):
    def function(packed, x):
        scale, shift = packed.chunk(2, -1)
        return x * scale + shift

    fused = act.fuse(function)
    for width in (2, 8):
        packed = random((3, width), device, torch.float64)
        assert_matches(fused, function, packed, random((3, 4), device, torch.float64))


def test_several_results(device):
    @act.fuse
    def residual(x, gate, branch):
        return x + gate * branch, act.silu(gate), x

    inputs = [each.requires_grad_() for each in geglu_inputs(device, torch.float64)]
    expected = exact(lambda x, g, b: (x + g * b, cases.silu(g), x), *inputs)
    for result, wanted in zip(residual(*inputs), expected, strict=True):
        assert_accurate(result, wanted)
    assert gradcheck(residual, inputs)


def count_kernels():
    return sum(act_mlir.cache_info())


def test_new_sizes_layouts_and_numbers_compile_nothing(device):
    def function(x, *, alpha, negate=False):
        return (-x if negate else x) * (alpha + 1)

    fused, counts = act.fuse(function), []
    for shape, alpha in [((2, 4), 1.0), ((1, 1), 3), ((9, 1), 0.0), ((3, 5), 1)]:
        for x in (random(shape, device), random(shape, device).T):
            for options in ({"alpha": alpha}, {"negate": True, "alpha": alpha}):
                assert_identical(fused(x, **options), function(x, **options))
        act_mlir.wait_for_background_work()
        counts.append(count_kernels())
    assert len(set(counts)) == 1


def test_shows_its_ir():
    inputs = geglu_inputs("meta", torch.bfloat16)
    ir = geglu.ir(*inputs)
    assert "func.func @geglu(%x: tensor<?x?x?xbf16>, %bias: tensor<?xbf16>" in ir
    assert "act.gelu " in ir
    assert "act.gelu_vjp" in geglu.ir(*inputs, backward=True)


def test_ptx_has_one_kernel_each_way():
    def kernels(**options):
        ptx = geglu.ptx(x, x, x, **options)
        # Each kernel has one such variant, beside those for other layouts.
        return re.findall(r"\.entry (\w+)_flat\(", ptx)

    x = torch.empty(4, 8, dtype=torch.bfloat16, device="meta")
    assert kernels() == ["geglu"]
    assert kernels(backward=True) == ["geglu_vjp"]
    assert ".target sm_90" in geglu.ptx(x, x, x, chip="sm_90")


def test_is_named_copied_and_pickled_as_a_function():
    assert (geglu.__name__, geglu.__doc__) == ("geglu", "A gate with a bias.")
    assert copy.deepcopy(geglu) is geglu
    assert pickle.loads(pickle.dumps(geglu)) is geglu


def branch(x):
    return x if x.sum() > 0 else -x


def accumulate(x):
    y = x + 1
    return torch.cumsum(y, 0)


@pytest.mark.parametrize(
    ("function", "message", "code"),
    [
        (branch, "torch.where", "x.sum() > 0"),
        (accumulate, "cannot fuse cumsum", "torch.cumsum(y, 0)"),
        (lambda x: x @ x, "cannot fuse matmul: products", "x @ x"),
        (lambda x: functional.dropout(x), "dropout", "dropout(x)"),
        (lambda x: x[x > 1] * 2, "cannot fuse", "x[x > 1]"),
        (lambda x: x * math.exp(x[0, 0]), "cannot fuse", "math.exp"),
        (lambda x: x.to(torch.uint8), "uint8", "torch.uint8"),
    ],
)
def test_a_refusal_names_the_op_and_the_line(function, message, code):
    with pytest.raises(NotImplementedError, match=message) as raised:
        act.fuse(function)(torch.ones(4, 4))
    text = str(raised.value)
    assert __file__ in text and code in text
    assert "act_mlir" not in text and "ynamo" not in text
    assert raised.value.__cause__ is None
    assert raised.value.__context__ is None or raised.value.__suppress_context__


def fail(x):
    raise KeyError("the user's")


@pytest.mark.parametrize(
    "function", [lambda x: x.unsqueeze(2), lambda x: x + x[:3], lambda x, y: x, fail]
)
def test_a_mistake_raises_what_it_would_unfused(function):
    with pytest.raises(Exception) as expected:
        function(torch.ones(4))
    with pytest.raises(expected.type, match=re.escape(str(expected.value))):
        act.fuse(function)(torch.ones(4))
