"""Shapes and strides, as a user of PyTorch meets them."""

import cases
import pytest
import torch
from cases import assert_accurate, assert_identical, assert_matches, exact, random

import act_mlir.torch as act


def silu_mul(gate, up):
    return cases.silu(gate) * up


def modulate(x, scale, shift):
    return x * (1 + scale[:, None]) + shift[:, None]


LAYOUTS = {
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.transpose(1, 3),
    "sliced": lambda x: x[:, 1:, ::2, 2:],
    "sliced_and_permuted": lambda x: x.permute(2, 0, 3, 1)[1:, :, :4],
    "unit_dimension": lambda x: x.permute(3, 1, 0, 2)[:, :1],
    "expanded": lambda x: x[:1].expand(3, -1, -1, -1),
    "misaligned": lambda x: x.flatten()[1:].view(1, 1, 1, -1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strided_argument(layout, device):
    whole = random((2, 4, 6, 8), device, torch.bfloat16)
    act.gelu(whole)
    x = LAYOUTS[layout](whole)
    result = assert_matches(act.gelu, cases.gelu, x)
    meta = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")
    assert result.stride() == act.gelu(meta).stride()


@pytest.mark.parametrize("layout", ["channels_last", "transposed"])
def test_result_keeps_the_layout(layout, device):
    x = LAYOUTS[layout](random((2, 4, 6, 8), device))
    assert act.gelu(x).stride() == x.stride()
    assert act.silu_mul(x[0, 0, 0], x).stride() == x.stride()


@pytest.mark.parametrize("width", [1, 3, 12, 855, 3420])
def test_nothing_is_written_past_the_width(width, device):
    packed = random((3, 2 * width), device, torch.bfloat16)
    buffer = torch.full((3, width + 9), 7.0, dtype=torch.bfloat16, device=device)
    act.silu_and_mul(packed, out=buffer[:, 1 : width + 1])
    assert_accurate(buffer[:, 1 : width + 1], exact(cases.gated(cases.silu), packed))
    assert (buffer[:, 0] == 7).all() and (buffer[:, width + 1 :] == 7).all()


@pytest.mark.parametrize(
    "shapes",
    [
        ((), ()),
        ((), (3, 4)),
        ((4,), (2, 3, 4)),
        ((3, 1), (1, 4)),
        ((2, 1, 4), (3, 1)),
        ((1, 1), (1,)),
        ((65536, 1, 8), (65536, 1, 8)),
        ((1, 65536, 8), (1, 65536, 8)),
    ],
    ids=str,
)
def test_broadcasting(shapes, device):
    gate, up = (random(shape, device, seed=i) for i, shape in enumerate(shapes))
    assert_matches(act.silu_mul, silu_mul, gate, up)
    assert_matches(act.gelu_backward, cases.gelu_backward, gate, up)


@pytest.mark.parametrize("shape", [(0, 8), (4, 0)], ids=str)
def test_empty(shape, device):
    x = torch.empty(shape, device=device, requires_grad=True)
    scale = torch.ones(shape[1:], device=device, requires_grad=True)
    result = act.modulate(x, scale)
    result.sum().backward()
    assert result.shape == x.grad.shape == shape
    assert_identical(scale.grad, torch.zeros_like(scale))
    assert act.silu_and_mul(x).shape == (shape[0], shape[1] // 2)


@pytest.mark.parametrize(
    "make_cotangent",
    [lambda buffer: buffer[0].expand(3, 8), lambda buffer: buffer[1:].view(3, 8)],
    ids=["stride_0", "misaligned"],
)
def test_strided_cotangent(make_cotangent, device):
    x = random((3, 8), device).requires_grad_()
    act.gelu(x).backward(torch.ones_like(x))
    cotangent = make_cotangent(random((25,), device, seed=1))
    (gradient,) = torch.autograd.grad(act.gelu(x), x, cotangent)
    assert_accurate(gradient, exact(cases.gelu_backward, cotangent, x))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_each_sample_has_its_own_scale_from_a_chunk(dtype, device):
    x = random((3, 77, 24), device, torch.bfloat16)
    shift, scale, *_ = random((3, 6 * 24), device, dtype, seed=1).chunk(6, dim=-1)
    assert assert_matches(act.modulate, modulate, x, scale, shift).dtype == dtype


def test_rank_2_scale_is_per_sample_even_if_it_would_fit_the_tokens(device):
    x, scale, shift = (
        random(shape, device, seed=i)
        for i, shape in enumerate([(4, 4, 8), (4, 8), (4, 8)])
    )
    assert_matches(act.modulate, modulate, x, scale, shift)


def test_more_than_2_to_the_31_elements(device):
    if device == "cpu" or torch.cuda.mem_get_info()[0] < 8 << 30:
        pytest.skip("needs a GPU with 8 GiB free")
    x = torch.ones(2**31 + 8, dtype=torch.bfloat16, device=device)
    x[-1] = 2
    act.gelu_(x)
    assert_accurate(x[-2:], cases.gelu(torch.tensor([1.0, 2.0], dtype=torch.float64)))
    del x
    torch.cuda.empty_cache()
