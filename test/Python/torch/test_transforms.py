"""The transforms of torch.func, and meta tensors."""

import cases
import pytest
import support
import torch
from cases import assert_accurate, assert_identical, every_case, exact, random
from torch import func

import act_mlir.torch as act


@every_case
def test_vmap(case, device):
    first, *shared = case.inputs(device)
    batch = torch.stack([first, -first, 2 * first], dim=-1)
    result = torch.vmap(lambda x: case.function(x, *shared), in_dims=-1)(batch)
    expected = [case.function(x, *shared) for x in batch.unbind(-1)]
    assert_identical(result, torch.stack(expected))


def test_nested_vmap_keeps_the_type_of_a_sample(device):
    gate, up = random((2, 5), device, torch.bfloat16), random((3,), device, seed=1)
    inner = torch.vmap(act.silu_mul, in_dims=(None, 0))
    result = torch.vmap(inner, in_dims=(0, None))(gate, up)
    expected = [torch.stack([act.silu_mul(g, u) for u in up]) for g in gate]
    assert_identical(result, torch.stack(expected))


def test_vmap_of_an_in_place_call(device):
    x = random((3, 8), device)
    expected = act.gelu(x)
    torch.vmap(act.gelu_)(x)
    assert_identical(x, expected)


def per_sample_gradients(function):
    gradient = func.grad(lambda x, scale: function(x, scale).sum(), argnums=1)
    return torch.vmap(gradient, in_dims=(0, None))


def through_vmap(function):
    return func.grad(
        lambda x, y: torch.vmap(function, (0, None))(x, y).sum(), argnums=1
    )


def pull_back_later(function):
    return lambda x, y: func.vjp(function, x, y)[1](x)[1]


TRANSFORMS = {
    "per_sample_gradients": per_sample_gradients,
    "grad_of_vmap": through_vmap,
    "vjp": pull_back_later,
    "jacrev": func.jacrev,
    "jacfwd": func.jacfwd,
    "hessian": func.hessian,
    "jacrev_twice": lambda function: func.jacrev(func.jacrev(function)),
    "jacfwd_twice": lambda function: func.jacfwd(func.jacfwd(function)),
    "functionalize": func.functionalize,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transform(name, device):
    transform = TRANSFORMS[name]
    gate = random((2, 3, 4), device, torch.float64)
    up = random((4,), device, torch.float64, seed=1)
    expected = exact(transform(lambda gate, up: cases.silu(gate) * up), gate, up)
    assert_accurate(transform(act.silu_mul)(gate, up), expected)


@every_case
def test_meta_tensors(case):
    inputs = case.inputs("meta", torch.bfloat16, requires_grad=True)
    result = case.function(*inputs)
    expected = exact(case.formula, *case.inputs("cpu"))
    assert result.is_meta
    assert (result.shape, result.dtype) == (expected.shape, torch.bfloat16)
    gradients = torch.autograd.grad(result.sum(), inputs)
    assert [each.shape for each in gradients] == [each.shape for each in inputs]


def test_meta_tensors_in_place():
    packed = torch.empty(3, 8, device="meta")
    assert act.silu_and_mul_fwd(packed).shape == (3, 4)


def test_first_captures_of_a_process_under_a_transform():
    code = """
        import torch
        import act_mlir.torch as act

        x = torch.ones(4, 8)
        assert torch.vmap(act.fuse(lambda x: x * 2))(x).sum() == 64
        assert torch.vmap(act.fuse(lambda x: x + 2))(x).sum() == 96
    """
    support.run(code)
