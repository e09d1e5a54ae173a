"""Norms, softmax and rotary embedding are raised, and what resembles them is not."""

import re

import numpy as np
import pytest
from exporting import export
from hosts import act_opt

import act_mlir

torch = pytest.importorskip("torch")
F = torch.nn.functional

SHAPE = (2, 6, 8)
EPS = 0.25


def mean(x, dim=-1):
    return x.mean(dim, keepdim=True)


def rms(x):
    return x * (mean(x * x) + EPS).rsqrt()


def flax_layer_norm(x, y, w):
    variance = (mean(x * x) - mean(x) ** 2).clamp(min=0)
    return (x - mean(x)) * ((variance + EPS).rsqrt() * w) + w.cos()


def reshaped_statistic(x, y, w):
    squares = (x * x).reshape(12, 8).sum(1).reshape(2, 6, 1)
    return (x / (squares / 8 + EPS).sqrt()).reshape(3, 4, 8) * w


def halves(x, sign=-1):
    a, b = x.chunk(2, -1)
    return torch.cat([-b if sign < 0 else b, a], -1)


def pairs(x):
    a, b = x.unflatten(-1, (-1, 2)).unbind(-1)
    return torch.stack([-b, a], -1).flatten(-2)


def normalised(e, dim=-1):
    return e / e.sum(dim, keepdim=True)


# The op, its number of operands, and a function of two tensors and a vector.
SPELLINGS = {
    "rms_norm": ("rms_norm", 2, lambda x, y, w: F.rms_norm(x, (8,), w, EPS)),
    "of_a_product": ("rms_norm", 1, lambda x, y, w: rms(x * y)),
    "no_epsilon": ("rms_norm", 1, lambda x, y, w: x / mean(x**2).sqrt()),
    "residual": ("rms_norm", 2, lambda x, y, w: rms(x) * w + y),
    "gate": ("rms_norm", 1, lambda x, y, w: rms(x) * y),
    "bias_alone": ("rms_norm", 3, lambda x, y, w: rms(x) + w),
    "reshaped_statistic": ("rms_norm", 2, reshaped_statistic),
    # The weight is as wide as two rows.
    "heads": ("rms_norm", 1, lambda x, y, w: rms(x.view(2, 6, 2, 4)).view(SHAPE) * w),
    "one_row": ("rms_norm", 2, lambda x, y, w: rms(x[:1, :1]) * w),
    "layer_norm": ("layer_norm", 3, lambda x, y, w: F.layer_norm(x, (8,), w, -w, EPS)),
    "two_dims": ("layer_norm", 3, lambda x, y, w: F.layer_norm(x, (6, 8), y[0], y[1])),
    "group_norm": ("layer_norm", 1, lambda x, y, w: F.group_norm(x, 3, eps=EPS)),
    "centred": ("layer_norm", 1, lambda x, y, w: rms(x - mean(x))),
    "flax": ("layer_norm", 3, flax_layer_norm),
    "softmax": ("softmax", 1, lambda x, y, w: x.softmax(-1)),
    "no_maximum": ("softmax", 1, lambda x, y, w: normalised(x.exp())),
    # The shift is not the same throughout a row, so it must stay.
    "other_maximum": (
        "softmax",
        1,
        lambda x, y, w: normalised((x - x.amax(-1, True)).exp().flatten(1)),
    ),
    "rope": ("rope", 3, lambda x, y, w: halves(x) * y[0] + w * x),
    "pairs": ("rope", 3, lambda x, y, w: x * y + pairs(x) * w),
    "strided_pairs": (
        "rope",
        3,
        lambda x, y, w: (
            x * y + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * w
        ),
    ),
}

NEAR_MISSES = {
    "unbiased": lambda x, y, w: (x - mean(x)) / (x.var(-1, keepdim=True) + EPS).sqrt(),
    "epsilon_outside": lambda x, y, w: x / (mean(x * x).sqrt() + EPS),
    "negative_epsilon": lambda x, y, w: x * (mean(x * x) - EPS).rsqrt(),
    "sum": lambda x, y, w: x * ((x * x).sum(-1, keepdim=True) + EPS).rsqrt(),
    "other_statistic": lambda x, y, w: x * x * (mean(y * y) + EPS).rsqrt(),
    "fourth_power": lambda x, y, w: x * (mean(x**4) + EPS).rsqrt(),
    "no_root": lambda x, y, w: x / (mean(x * x) + EPS),
    "columns": lambda x, y, w: x * (mean(x * x, 1) + EPS).rsqrt(),
    "uncentred": lambda x, y, w: x * (mean((x - mean(x)) ** 2) + EPS).rsqrt(),
    "transposed_statistic": lambda x, y, w: (
        x * (mean(x * x) + EPS).rsqrt().view(6, 2, 1).transpose(0, 1)
    ),
    "statistic_along_rows": lambda x, y, w: (
        (z := x.view(12, 8)[:8]) * ((z * z).mean(-1) + EPS).rsqrt()
    ),
    "softmax_of_columns": lambda x, y, w: x.softmax(1),
    "other_sum": lambda x, y, w: x.exp() / (x.exp() * y).sum(-1, keepdim=True),
    "softmax_plus_one": lambda x, y, w: (e := x.exp()) / (e.sum(-1, keepdim=True) + 1),
    "not_negated": lambda x, y, w: x * y + halves(x, 1) * w,
    "not_exchanged": lambda x, y, w: (
        x * y + torch.cat([-x[..., :4], x[..., 4:]], -1) * w
    ),
    "other_turned": lambda x, y, w: x * w + halves(y) * w,
    "uneven": lambda x, y, w: x * y + torch.cat([-x[..., 5:], x[..., :5]], -1) * w,
    "rows_turned": lambda x, y, w: x * y + torch.cat([-x[:, 3:], x[:, :3]], 1) * w,
    "quarters": lambda x, y, w: x * y + halves(x.view(2, 6, 2, 4)).view(SHAPE) * w,
    "subtracted": lambda x, y, w: x * y - halves(x) * w,
}


def raise_ops(function, inputs, **options):
    source = export(function, inputs, **options)
    raised, _ = act_opt(source, "--cse", "--convert-linalg-to-act")
    found = re.findall(r"= act\.(\w+) ((?:%[\w#]+,? )+)", raised)
    return raised, [(name, operands.count("%")) for name, operands in found]


def check_values(raised, function, inputs):
    result = act_mlir.compile(raised).main(*(x.numpy() for x in inputs))
    expected = function(*(x.double() for x in inputs))
    np.testing.assert_allclose(result, expected, rtol=1.3e-6, atol=1e-5)


@pytest.fixture
def inputs():
    torch.manual_seed(0)
    return [torch.randn(SHAPE) + 1, torch.randn(SHAPE), torch.randn(8)]


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(name, inputs):
    op, operands, function = SPELLINGS[name]
    raised, found = raise_ops(function, inputs)
    assert found == [(op, operands)]
    check_values(raised, function, inputs)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_miss(name, inputs):
    assert raise_ops(NEAR_MISSES[name], inputs)[1] == []


@pytest.mark.parametrize(
    ("op", "dims", "function"),
    [
        ("layer_norm", (0, 1), lambda x: F.layer_norm(x, (8,))),
        ("rms_norm", (0,), lambda x: rms(x.flatten(0, 1))),
        ("layer_norm", (0,), lambda x: F.group_norm(x, 3)),
        ("softmax", (0, 1, 2), lambda x: x.softmax(-1)),
    ],
)
def test_dynamic_extents(op, dims, function, inputs):
    shapes = [dict.fromkeys(dims, torch.export.Dim.DYNAMIC)]
    raised, found = raise_ops(function, inputs[:1], dynamic=shapes)
    assert found == [(op, 1)]
    other = torch.randn([n + 3 * (dim in dims) for dim, n in enumerate(SHAPE)])
    check_values(raised, function, [other])
