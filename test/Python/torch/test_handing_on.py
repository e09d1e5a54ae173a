"""A gradient that is just a cotangent is that very tensor."""

import contextlib
from functools import partial

import pytest
import torch
from cases import RecordOps, assert_accurate, exact_gradients, random

import act_mlir.torch as act


@act.fuse
def add(x, y):
    return x + y


@act.fuse
def add_narrowly(x, y):
    return x.to(torch.bfloat16) + y


@act.fuse
def add_twice(x, y):
    return x + y + x


@act.fuse
def cross(x, y, z):
    return y + z.exp(), x + z


def residual(x, gate, branch):
    return x + gate * branch


def modulate(x, scale, shift):
    return x * (1 + scale) + shift


FULL, ROW = (2, 3, 8), (2, 1, 8)
# A function, its formula, its arguments' shapes, and those that get the cotangent.
HANDED_ON = {
    "residual": (act.gated_residual, residual, [FULL, ROW, FULL], {0}),
    "residual_eager": (
        partial(act.gated_residual, rounding="eager"),
        residual,
        [FULL, FULL, FULL],
        {0},
    ),
    "residual_broadcast": (act.gated_residual, residual, [ROW, ROW, FULL], set()),
    "modulate_per_token": (act.modulate, modulate, [FULL, ROW, FULL], {2}),
    "add": (add, torch.add, [FULL, FULL], {0, 1}),
    "add_broadcast": (add, torch.add, [(8,), FULL], {1}),
    "add_twice": (add_twice, lambda x, y: 2 * x + y, [FULL, FULL], {1}),
}


@pytest.fixture(params=["direct", "dispatcher", "compiled"])
def differentiate(request):
    """Gives the gradients, and for each the place of the cotangent that it is."""

    def run(function, inputs, cotangents):
        inputs = [each.detach().requires_grad_() for each in inputs]
        if request.param == "compiled":
            torch.compiler.reset()
            function = torch.compile(
                function, fullgraph=True, dynamic=True, backend="aot_eager"
            )
        is_watched = request.param == "dispatcher"
        with RecordOps() if is_watched else contextlib.nullcontext():
            gradients = torch.autograd.grad(function(*inputs), inputs, cotangents)
        places = {each.data_ptr(): place for place, each in enumerate(cotangents)}
        return gradients, [places.get(each.data_ptr()) for each in gradients]

    return run


@pytest.mark.parametrize("name", HANDED_ON)
def test_cotangent_is_handed_on(name, differentiate, device):
    function, formula, shapes, handed_on = HANDED_ON[name]
    inputs = [random(shape, device, seed=i) for i, shape in enumerate(shapes)]
    cotangent = random(FULL, device, seed=99)
    gradients, places = differentiate(function, inputs, [cotangent])
    assert places == [0 if i in handed_on else None for i in range(len(inputs))]
    expected = exact_gradients(formula, cotangent, *inputs)
    for gradient, wanted in zip(gradients, expected, strict=True):
        assert_accurate(gradient, wanted)


def test_each_gradient_is_its_own_cotangent(differentiate, device):
    *inputs, first, second = (random(FULL, device, seed=i) for i in range(5))
    assert differentiate(cross, inputs, [first, second])[1] == [1, 0, None]


@pytest.mark.parametrize("rounding", ["once", "eager"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_cotangent_must_have_the_type(rounding, dtype, differentiate, device):
    x, gate = random(FULL, device, torch.bfloat16), random(ROW, device)
    cotangent = random(FULL, device, dtype, seed=99)
    function = partial(act.gated_residual, rounding=rounding, out_dtype=dtype)
    gradients, places = differentiate(function, [x, gate, -x], [cotangent])
    assert places[0] == (0 if dtype == torch.bfloat16 else None)
    assert torch.equal(gradients[0], cotangent.bfloat16())


def test_rounded_cotangent_is_not_handed_on(differentiate, device):
    x, y, cotangent = (random(FULL, device, seed=i) for i in range(3))
    gradients, places = differentiate(add_narrowly, [x, y], [cotangent])
    assert places == [None, 0]
    assert torch.equal(gradients[0], cotangent.bfloat16().float())


@pytest.mark.parametrize(("num_needed", "num_written"), [(1, []), (3, [2])])
def test_kernel_does_not_write_it(num_needed, num_written, device):
    inputs = [random(FULL, device).requires_grad_(i < num_needed) for i in range(3)]
    result = act.gated_residual(*inputs)
    with RecordOps() as recorded:
        result.backward(torch.ones_like(result))
    assert [len(op(*args)) for op, args in recorded.of_act()] == num_written


def test_accumulation_leaves_the_cotangent_alone(device):
    x, y = (random(FULL, device).requires_grad_() for _ in range(2))
    cotangent = torch.ones_like(x)
    for _ in range(3):
        add(x, y).backward(cotangent)
    assert [t.unique().tolist() for t in (cotangent, x.grad, y.grad)] == [[1], [3], [3]]
