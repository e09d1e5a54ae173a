"""A result that nothing uses costs no work in the backward pass, and adds no NaN."""

import contextlib
import itertools
import shutil

import pytest
import torch
from cases import RecordOps, assert_accurate, assert_identical, random
from torch import func
from torch.autograd import forward_ad, grad

import act_mlir.torch as act


def pair(x):
    return 2 * x, torch.log(x)


def curved(x):
    return x * x * x, torch.log(x)


def apart(x, y):
    return 2 * x, torch.log(y) * x


@pytest.fixture(params=["direct", "dispatcher"])
def route(request):
    return RecordOps if request.param == "dispatcher" else contextlib.nullcontext


@pytest.fixture
def x(device):
    return torch.tensor([0.0, 1.0, 2.0], device=device, requires_grad=True)


def test_each_result_alone_and_both(route, x):
    fused = act.fuse(pair)
    for _ in range(2):
        with route():
            assert grad(fused(x)[0].sum(), x)[0].tolist() == [2, 2, 2]
            assert grad(fused(x)[1].sum(), x)[0].tolist() == [torch.inf, 1, 0.5]
            assert grad(sum(fused(x)).sum(), x)[0].tolist() == [torch.inf, 3, 2.5]


def test_what_only_it_needs_gets_no_gradient(route, x):
    y = x.detach().requires_grad_()
    with route():
        act.fuse(apart)(x, y)[0].sum().backward()
    assert x.grad.tolist() == [2, 2, 2] and y.grad is None


def test_a_comparison_passes_no_gradient(x):
    fused = act.fuse(lambda x, y: (torch.where(y >= 0, x, 0.0), 2 * y))
    assert grad(fused(x, x.sqrt())[0].sum(), x)[0].tolist() == [1, 1, 1]


def test_earlier_calls_get_no_work_either(x):
    first, _ = act.fuse(apart)(x, act.fuse(lambda x: x.sqrt())(x))
    cotangent = torch.ones_like(x)
    with RecordOps() as recorded:
        (gradient,) = grad(first, x, cotangent)
    assert gradient.tolist() == [2, 2, 2]
    # Nothing makes zeros, and one kernel is given one cotangent and `x`.
    ((op, (program, tensors, _)),) = [
        call for call in recorded.calls if call[0] != torch.ops.aten.detach.default
    ]
    assert op == torch.ops.act.call.default
    assert len(tensors) == 2 and "log" not in program


def test_every_choice_of_results(route, device):
    def function(x, row, packed, factor):
        gate, up = packed.chunk(2, dim=-1)
        return x + row, gate * factor, torch.tanh(up) * x, x

    fused = act.fuse(function)
    # The row broadcasts in one call and not in the other.
    for rows, count in itertools.product((1, 3), range(1, 5)):
        shapes = [(rows, 4), (1, 4), (rows, 8)]
        inputs = [
            random(shape, device, torch.float64, seed).requires_grad_()
            for seed, shape in enumerate(shapes)
        ]
        for used in itertools.combinations(range(4), count):

            def gradients(function, used=used, inputs=inputs):
                results = function(*inputs, 1.5)
                total = sum(results[place].square().sum() for place in used)
                return grad(total, inputs, allow_unused=True)

            with route():
                actual = gradients(fused)
            for gradient, wanted in zip(actual, gradients(function), strict=True):
                assert (gradient is None) == (wanted is None)
                if wanted is not None:
                    assert_accurate(gradient, wanted.cpu())


def test_beside_quantised_results(device):
    fused = act.fuse(lambda x: (*act.quantize(x), torch.log(x), 2 * x))
    x = torch.zeros(2, 4, device=device, requires_grad=True)
    assert (grad(fused(x)[3].sum(), x)[0] == 2).all()


def test_higher_derivatives(route, x):
    with route():
        derivative = act.fuse(curved)(x)[0]
        for expected in ([0, 3, 12], [0, 6, 12], [6, 6, 6]):
            (derivative,) = grad(derivative.sum(), x, create_graph=True)
            assert derivative.tolist() == expected


def test_a_gradient_that_nothing_uses(route, x):
    y = x.detach().requires_grad_()
    with route():
        results = act.fuse(lambda x, y: (x * x, y.sqrt()))(x, y)
        dx, _ = grad(sum(results).sum(), (x, y), create_graph=True)
        dxx, dxy = grad(dx.sum(), (x, y), allow_unused=True)
    assert dxx.tolist() == [2, 2, 2] and dxy is None


def push_forward(function):
    return lambda x: func.jvp(function, (x,), (torch.ones_like(x),))[1]


def total(function):
    return lambda x: function(x).sum()


TRANSFORMS = {
    "grad": lambda f: func.grad(total(f)),
    "vmap_of_grad": lambda f: torch.vmap(func.grad(f)),
    "grad_of_vmap": lambda f: func.grad(total(torch.vmap(f))),
    "jacrev": func.jacrev,
    "jvp": push_forward,
    "hessian": lambda f: func.hessian(total(f)),
    "grad_of_jvp": lambda f: func.grad(total(push_forward(f))),
    "jvp_of_jvp": lambda f: push_forward(push_forward(f)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transform(name, x):
    fused, transform = act.fuse(curved), TRANSFORMS[name]
    expected = transform(lambda x: x * x * x)(x.detach())
    assert_identical(transform(lambda x: fused(x)[0])(x.detach()), expected)


def test_an_argument_without_a_tangent_adds_nothing(x):
    x = x.detach()
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        result = act.fuse(lambda x, y: 2 * x + y.sqrt())(dual, x)
        assert forward_ad.unpack_dual(result).tangent.tolist() == [2, 2, 2]


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled(backend, x):
    if backend == "inductor" and not shutil.which("g++"):
        pytest.skip("Inductor needs g++")
    torch.compiler.reset()
    fused = act.fuse(apart)
    compiled = torch.compile(
        lambda x, y: fused(x, y)[0], fullgraph=True, dynamic=True, backend=backend
    )
    y, saved = x.detach().clone().requires_grad_(), []

    def save(tensor):
        saved.append(tensor.data_ptr())
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(save, lambda tensor: tensor):
        compiled(x, y).sum().backward()
    assert x.grad.tolist() == [2, 2, 2] and y.grad is None
    assert y.data_ptr() not in saved


def test_compiled_autograd(x):
    torch.compiler.reset()
    with torch._dynamo.config.patch(compiled_autograd=True):
        backward = torch.compile(lambda loss: loss.backward(), backend="aot_eager")
        backward(act.fuse(pair)(x)[0].sum())
    assert x.grad.tolist() == [2, 2, 2]
