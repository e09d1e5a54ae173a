"""Code that leans on PyTorch's finer rules does the same when it is patched.

Each case takes what prepares its module, and returns what it saw.
"""

import copy
import random

import numpy as np
import pytest
import torch
from cases import RecordOps
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import act_mlir.torch as act

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def draw(*shape):
    return torch.randn(shape or (2, 3), requires_grad=True)


def make_module(forward):
    module = type("Model", (nn.Module,), {"forward": forward})()
    module.first, module.second = nn.Linear(3, 3), nn.Linear(3, 3)
    module.register_buffer("average", torch.zeros(3))
    return module


def patch(module):
    act.patch(module)
    return module


def fuse_if(prepare, function):
    return act.fuse(function) if prepare is patch else function


def show(tensor):
    return None if tensor is None else tensor.detach()


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, g):
        return g * 3 * ctx.saved_tensors[0] ** 2


@case
def custom_double_backward(prepare):
    x = draw()
    y = prepare(make_module(lambda self, x: Cube.apply(x).sin()))(x)
    (g,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    (g.square().sum() + y.sum()).backward()
    return show(x.grad)


@case
def input_written_later(prepare):
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Linear(3, 3), nn.Linear(3, 3)

        def forward(self, x):
            return self.b(self.a(F.relu(x)))

    def forward(self, x):
        for b in self.blocks:
            x += b(x)
        return x

    m = make_module(forward)
    m.blocks = nn.ModuleList([Block(), Block()])
    x = draw()
    prepare(m)(x * 1).sum().backward()
    return show(x.grad)


@case
def buffer_written_by_next_call(prepare):
    def forward(self, x):
        self.average.add_(1)
        return (x - self.average).tanh()

    m, x = prepare(make_module(forward)), draw()
    (m(x) + m(x)).sum().backward()
    return show(x.grad)


@case
def inference_tensor_saved(prepare):
    with torch.inference_mode():
        c = torch.randn(3)
    x = draw()
    prepare(make_module(lambda self, x, c: (x + c).sin()))(x, c).sum().backward()
    return show(x.grad)


@case
def bias_gradient_under_no_grad(prepare):
    def forward(self, x):
        with torch.no_grad():
            t = self.first(x)
        return (self.second(x) - t).square()

    m = prepare(make_module(forward))
    m(draw()).sum().backward()
    return show(m.first.bias.grad)


@case
def zeros_for_none(prepare):
    m = prepare(
        make_module(lambda self, x: (self.second(x) - self.first(x).detach()).square())
    )
    m(draw()).sum().backward()
    return show(m.first.weight.grad)


@case
def gradient_of_returned_intermediate(prepare):
    def forward(self, x):
        h = x + self.first(x)
        return h + self.second(F.layer_norm(h, (3,))), h

    y, h = prepare(make_module(forward))(draw())
    h.retain_grad()
    y.sum().backward()
    return show(h.grad)


@case
def gradient_of_stored_activation(prepare):
    def forward(self, x):
        self.a = self.first(x).relu()
        return self.second(self.a * 2)

    m = prepare(make_module(forward))
    y = m(draw())
    return show(torch.autograd.grad(y.sum(), m.a)[0])


@case
def hook_on_result(prepare):
    def forward(self, x):
        a = x.sin()
        return a, a.exp()

    x = draw()
    a, b = prepare(make_module(forward))(x)
    a.register_hook(lambda g: g * 0)
    (a + b).sum().backward()
    return show(x.grad)


@case
def handed_on_alias(prepare):
    def forward(self, x):
        h = x.sin()
        k = h.cumsum(0)
        v = h.unfold(1, 2, 1)[:, 0]
        torch._dynamo.graph_break()
        v.mul_(2)
        return h + k

    x = draw()
    prepare(make_module(forward))(x).sum().backward()
    return show(x.grad)


@case
def handed_on_view_of_input(prepare):
    x = draw()
    z = x * 1
    _, v = prepare(make_module(lambda self, x: ((x + 1).cumsum(0), x.t())))(z)
    v.mul_(2)
    z.sum().backward()
    return show(x.grad)


@case
def no_grad_leaks_after_error(prepare):
    def forward(self, x, i):
        with torch.no_grad():
            k = x[i] * 2
        return k + x

    with pytest.raises(IndexError):
        prepare(make_module(forward))(draw(), torch.tensor([9]))
    return torch.is_grad_enabled()


@case
def autocast_leaks_after_error(prepare):
    def forward(self, x, i):
        with torch.autocast("cpu"):
            k = x[i] * 2
        return k + x

    with pytest.raises(IndexError):
        prepare(make_module(forward))(draw(), torch.tensor([9]))
    return torch.is_autocast_enabled("cpu")


@case
def except_is_dropped(prepare):
    def forward(self, x):
        try:
            k = torch.linalg.cholesky(x * 2)
        except RuntimeError:
            k = x * 3
        return k + 1

    return show(prepare(make_module(forward))(-torch.eye(3)))


@case
def constant_result_requires_grad(prepare):
    def forward(self, x):
        self.average = self.average * 0.9 + x.detach().mean(0)
        return x - self.average

    m = prepare(make_module(forward))
    torch.compile(m, backend="aot_eager")(draw())
    a = m.average.requires_grad
    m.average = torch.zeros(3)
    with RecordOps():
        m(draw())
    return a, m.average.requires_grad


@case
def two_backward_passes(prepare):
    m = prepare(
        make_module(lambda self, x: (self.first(x).sin() + x, self.second(x).exp() * x))
    )
    a, b = m(torch.randn(2, 3))
    a.sum().backward()
    b.sum().backward()
    return show(m.second.bias.grad)


@case
def slice_past_the_end(prepare):
    x = draw(2, 1)
    y = prepare(make_module(lambda self, x: x[:, 3:] * 2))(x)
    y.sum().backward()
    return show(x.grad)


@case
def sign_loses_graph(prepare):
    x = draw()
    prepare(make_module(lambda self, x: x.sign() * 2))(x).sum().backward()
    return show(x.grad)


@case
def fuse_under_default_device(prepare):
    with torch.device("cpu"):
        return show(fuse_if(prepare, lambda x: x.sin() * 2)(draw()))


@case
def export_size_as_number(prepare):
    m = prepare(make_module(lambda self, x: x.sin() / x.shape[0]))
    e = torch.export.export(
        m, (torch.randn(4, 3),), dynamic_shapes=({0: torch.export.Dim("b")},)
    )
    return show(e.module()(draw(5, 3)))


@case
def jvp_through_no_grad(prepare):
    def forward(self, x):
        with torch.no_grad():
            t = x.sin()
        return t * x

    return show(
        torch.func.jvp(
            prepare(make_module(forward)), (torch.randn(3),), (torch.ones(3),)
        )[1]
    )


@case
def view_under_no_grad(prepare):
    def forward(self, x):
        h = x * 2
        with torch.no_grad():
            v = h[0]
        return v * self.first.bias

    x = draw()
    prepare(make_module(forward))(x).sum().backward()
    return show(x.grad)


@case
def fused_view_under_no_grad(prepare):
    def f(x):
        x.add_(x)
        with torch.no_grad():
            v = x[1:]
        return x, v[:, 1:]

    x = draw()
    a, b = fuse_if(prepare, f)(x * 1)
    (a.sum() + b.sum()).backward()
    return show(x.grad[1])


@case
def checkpoint_recomputed_under_mode(prepare):
    m, x = (
        prepare(
            make_module(
                lambda self, x: self.second(F.dropout(F.gelu(self.first(x)))) * x
            )
        ),
        draw(),
    )
    y = checkpoint(m, x, use_reentrant=False).sum()
    with RecordOps():
        y.backward()
    return show(x.grad)


@case
def python_random_frozen(prepare):
    def forward(self, x):
        order = [0, 1, 2]
        random.shuffle(order)
        return x[order] * random.choice([1, 2, 3])

    m = prepare(make_module(forward))
    return [m(torch.arange(3.0)).tolist() for _ in range(4)]


@case
def numpy_traced(prepare):
    y, n = prepare(
        make_module(
            lambda self, x: (x * torch.tensor(np.arange(3) / 7), np.prod(x.shape))
        )
    )(draw())
    return y.dtype, type(n).__name__


SCALE = [1.0]


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, g):
        return -g * SCALE[0]


@case
def custom_backward_reads_late(prepare):
    SCALE[0] = 1.0
    x = draw()
    y = prepare(make_module(lambda self, x: Reverse.apply(x) * 2))(x)
    SCALE[0] = 5.0
    y.sum().backward()
    return show(x.grad)


@case
def shallow_copy(prepare):
    c = copy.copy(prepare(nn.LayerNorm(3)))
    c.eps = 5.0
    return show(c(draw()))


@case
def written_slice_strides(prepare):
    return prepare(make_module(lambda self, x: (x * 2)[:, :2].mul_(3)))(draw()).stride()


@case
def special_gradients(prepare):
    out = []
    for f in (lambda x: torch.atan2(x, x), lambda x: x.detach() ** x):
        x = torch.zeros(1, requires_grad=True)
        fuse_if(prepare, f)(x).backward()
        out.append(x.grad.item())
    return out


@case
def numpy_scalar_argument(prepare):
    return show(fuse_if(prepare, lambda x, a: x * a)(draw(), np.float32(2)))


@case
def export_size_in_float(prepare):
    f = fuse_if(prepare, lambda x: x * x.shape[-1] ** -0.5)
    e = torch.export.export(
        make_module(lambda self, x: f(x)),
        (torch.ones(4, 3),),
        dynamic_shapes=({1: torch.export.Dim("b", min=2)},),
    )
    return show(e.module()(torch.ones(4, 9)))


@pytest.mark.parametrize("name", CASES)
def test_is_as_unpatched(name):
    seen = []
    for prepare in (patch, lambda module: module):
        torch.manual_seed(0)
        random.seed(0)
        seen.append(CASES[name](prepare))
    if isinstance(seen[1], torch.Tensor):
        torch.testing.assert_close(*seen, rtol=1e-4, atol=1e-5)
    else:
        assert seen[0] == seen[1]


def test_an_input_that_is_written_later_is_copied_at_every_step():
    def forward(self, x):
        return self.first(x.relu())

    module = patch(make_module(forward))
    for _ in range(3):
        leaf = draw()
        x = leaf * 1
        x += module(x)
        expected = torch.autograd.grad((leaf + forward(module, leaf)).sum(), leaf)
        torch.testing.assert_close(torch.autograd.grad(x.sum(), leaf), expected)
