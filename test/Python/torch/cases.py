"""Every function beside its formula in f64, and what the tests share."""

import math
import subprocess
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import act_mlir.torch as act

DTYPES = [torch.bfloat16, torch.float16, torch.float32, torch.float64]

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def gelu(x):
    return x * torch.erfc(-x / math.sqrt(2)) / 2


def gelu_tanh(x):
    return x * torch.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


def gelu_backward(grad, x):
    density = torch.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return grad * (torch.erfc(-x / math.sqrt(2)) / 2 + x * density)


def silu(x):
    return x / (1 + torch.exp(-x))


def golu(x, alpha=1.0, beta=1.0, gamma=1.0):
    return alpha * x * torch.exp(-beta * torch.exp(-gamma * x))


def gated(activation):
    def formula(packed):
        gate, up = packed.chunk(2, -1)
        return activation(gate) * up

    return formula


def clamped(x, y, limit):
    return silu(torch.where(x > limit, limit, x)) * clamp(y, limit)


def clamp(x, limit):
    return torch.where(x.abs() > limit, limit * x.detach().sign(), x)


def gpt_oss(packed):
    gate, up = packed[..., ::2], packed[..., 1::2]
    gate = torch.where(gate > 1.5, 1.5, gate)
    return gate * torch.sigmoid(1.75 * gate) * (clamp(up, 1.5) + 1)


def rms_norm(x, weight=1.0, bias=0.0, eps=1e-6):
    return x / (x.square().mean(-1, keepdim=True) + eps).sqrt() * weight + bias


def layer_norm(x, *args, **kwargs):
    return rms_norm(x - x.mean(-1, keepdim=True), *args, **kwargs)


def modulated(norm):
    return lambda x, scale, shift: norm(x) * (1 + scale[:, None]) + shift[:, None]


@dataclass
class Case:
    name: str
    function: Callable
    formula: Callable
    shapes: list

    def inputs(self, device, dtype=torch.float32, requires_grad=False):
        return [
            random(shape, device, dtype, seed).requires_grad_(requires_grad)
            for seed, shape in enumerate(self.shapes)
        ]


ONE, TWO, PACKED = [(3, 5)], [(3, 5), (3, 5)], [(3, 10)]
DIT = [(2, 3, 4), (2, 4), (2, 4)]
COEFFICIENTS = {"alpha": 1.5, "beta": 0.75, "gamma": 1.25}
CASES = [
    Case("golu", act.golu, golu, ONE),
    Case("GoLU", act.GoLU(**COEFFICIENTS), partial(golu, **COEFFICIENTS), ONE),
    Case("gelu", act.gelu, gelu, ONE),
    Case("gelu_tanh", partial(act.gelu, approximate="tanh"), gelu_tanh, ONE),
    Case("gelu_backward", act.gelu_backward, gelu_backward, TWO),
    Case("silu", act.silu, silu, ONE),
    Case("silu_mul", act.silu_mul, lambda gate, up: silu(gate) * up, TWO),
    Case("gelu_mul", act.gelu_mul, lambda gate, up: gelu(gate) * up, TWO),
    Case("silu_and_mul", act.silu_and_mul, gated(silu), PACKED),
    Case("gelu_and_mul", act.gelu_and_mul, gated(gelu), PACKED),
    Case("gelu_tanh_and_mul", act.gelu_tanh_and_mul, gated(gelu_tanh), PACKED),
    Case(
        "silu_and_mul_with_clamp",
        partial(act.silu_and_mul_with_clamp, limit=1.5),
        partial(clamped, limit=1.5),
        TWO,
    ),
    Case(
        "swigluoai_and_mul",
        partial(act.swigluoai_and_mul, alpha=1.75, limit=1.5),
        gpt_oss,
        PACKED,
    ),
    Case(
        "modulate",
        act.modulate,
        lambda x, scale, shift: x * (1 + scale[:, None]) + shift[:, None],
        DIT,
    ),
    Case(
        "modulate_without_shift",
        act.modulate,
        lambda x, scale: x * (1 + scale),
        [(2, 3, 4), (4,)],
    ),
    Case(
        "gated_residual",
        act.gated_residual,
        lambda x, gate, branch: x + gate[:, None] * branch,
        [(2, 3, 4), (2, 4), (2, 3, 4)],
    ),
    Case("layer_norm", act.layer_norm, layer_norm, [(3, 5), (5,), (5,)]),
    Case(
        "rms_norm",
        partial(act.rms_norm, eps=0.25),
        partial(rms_norm, eps=0.25),
        [(3, 5), (5,)],
    ),
    Case("layer_norm_modulate", act.layer_norm_modulate, modulated(layer_norm), DIT),
    Case("rms_norm_modulate", act.rms_norm_modulate, modulated(rms_norm), DIT),
]


def parametrize(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


every_case = parametrize(CASES)


def random(shape, device, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    values = torch.randn(shape, generator=generator, dtype=torch.float64)
    return values.to(dtype).to(device)


def exact(formula, *tensors):
    return formula(*(tensor.detach().cpu().double() for tensor in tensors))


def exact_gradients(formula, cotangent, *tensors):
    wide = [tensor.detach().cpu().double().requires_grad_() for tensor in tensors]
    return torch.autograd.grad(formula(*wide), wide, cotangent.cpu().double())


def ulp(values, dtype):
    """Returns the spacing of `dtype` at each of the f64 `values`."""
    info = torch.finfo(dtype)
    _, exponent = torch.frexp(values.abs().clamp(min=info.tiny))
    return info.eps * 2.0 ** (exponent.double() - 1)


def assert_accurate(actual, expected):
    """Holds `actual` to docs/numerics.md.

    The largest expected value stands for the largest term of a sum that cancels.
    """
    assert actual.shape == expected.shape
    largest = expected.abs().max()
    if actual.dtype == torch.float64:
        bound = 1e-12 * largest
    else:
        bound = torch.maximum(
            ulp(expected, actual.dtype), 8 * ulp(largest, torch.float32)
        )
    error = (actual.detach().cpu().double() - expected).abs()
    assert (error <= bound).all(), f"{(error / bound).max():.3g} times the bound"


def assert_matches(function, formula, *tensors):
    """Checks the value and every gradient, and returns the value."""
    tensors = [tensor.detach().requires_grad_() for tensor in tensors]
    result = function(*tensors)
    assert_accurate(result, exact(formula, *tensors))
    cotangent = random(result.shape, result.device, result.dtype, seed=99)
    gradients = torch.autograd.grad(result, tensors, cotangent)
    expected = exact_gradients(formula, cotangent, *tensors)
    for tensor, gradient, wanted in zip(tensors, gradients, expected, strict=True):
        assert gradient.dtype == tensor.dtype
        assert_accurate(gradient, wanted)
    return result


def distance(tensors, references):
    """Returns the error of all `tensors` together, relative to their norm."""
    pairs = list(zip(tensors, references, strict=True))
    error = sum((a.double() - b).square().sum() for a, b in pairs)
    return (error / sum(b.square().sum() for _, b in pairs)).sqrt().item()


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def value_and_gradients(function, *tensors):
    tensors = [tensor.detach().requires_grad_() for tensor in tensors]
    result = function(*tensors)
    cotangent = random(result.shape, result.device, result.dtype, seed=99)
    return result, *torch.autograd.grad(result, tensors, cotangent)


class RecordOps(TorchDispatchMode):
    """Lists the ops that reach the dispatcher, with their arguments."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.calls.append((op, args))
        return op(*args, **(kwargs or {}))

    def of_act(self):
        return [(op, args) for op, args in self.calls if op.namespace == "act"]


def run_python(source, *arguments):
    """Runs `source` in a new process, and fails if that does."""
    command = [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
