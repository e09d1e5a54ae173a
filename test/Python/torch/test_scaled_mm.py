"""`torch._scaled_mm` takes what the quantisers give."""

import pytest
import torch
import torch.nn.functional as F
from cases import random

import act_mlir.torch as act

# PyTorch's releases disagree on the strides of a weight's 128 x 128 scales, unless a
# row has a multiple of 4 of them.
WIDTH, OUTPUTS, GROUP = 1024, 256, 128


@pytest.fixture
def gpu(cuda):
    if torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("fp8 matrix products need sm_89 or later")
    return cuda


@pytest.fixture
def hopper(gpu):
    version = tuple(map(int, torch.version.cuda.split(".")))
    if torch.cuda.get_device_capability()[0] != 9 or version < (12, 9):
        pytest.skip("cuBLAS takes scales of groups on sm_90, from CUDA 12.9 on")
    return gpu


def draw(rows, width, device, seed=0):
    """Each group has its own magnitude, so a scale in the wrong place shows."""
    generator = torch.Generator().manual_seed(seed)
    powers = torch.randint(-2, 3, (rows, width // GROUP), generator=generator)
    x = random((rows, width), "cpu", seed=seed) * 2.0 ** powers.repeat_interleave(
        GROUP, 1
    )
    return x.to(device, torch.bfloat16)


def expand(values, scales):
    """Returns what fp8 values stand for, in f64."""
    values, scales = values.cpu().double(), scales.cpu().double()
    for dim in (0, 1):
        scales = scales.repeat_interleave(values.size(dim) // scales.size(dim), dim)
    return values * scales


def quantize_blocks(weight):
    blocks = weight.float().view(OUTPUTS // GROUP, GROUP, WIDTH // GROUP, GROUP)
    scales = blocks.abs().amax((1, 3), keepdim=True) / 448
    values = (blocks / scales).clamp(-448, 448).to(torch.float8_e4m3fn)
    return values.view(OUTPUTS, WIDTH), scales.squeeze((1, 3))


def quantize_groups(weight):
    return act.quantize(weight, GROUP, column_major_scales=True)


def check_product(lhs, rhs):
    """Returns `lhs @ rhs.T`, each being values and scales."""
    product = torch._scaled_mm(
        lhs[0], rhs[0].T, lhs[1], rhs[1].T, out_dtype=torch.bfloat16
    )
    x, weight = expand(*lhs), expand(*rhs)
    exact = x @ weight.T
    # One bf16 step for the result. Tensor cores keep some 13 bits as they add fp8.
    bound = 2.0**-8 * exact.abs() + 2.0**-10 * (x.abs() @ weight.abs().T)
    assert ((product.cpu().double() - exact).abs() <= bound).all()
    return product


def pad_the_input(packed):
    padded = F.pad(packed, (0, 0, 0, -len(packed) % 4))
    return act.silu_and_mul_quant(padded, GROUP, column_major_scales=True)


def pad_the_results(packed):
    tokens, padded = len(packed), len(packed) + -len(packed) % 4
    values = packed.new_zeros(padded, WIDTH, dtype=torch.float8_e4m3fn)
    scales = packed.new_zeros(WIDTH // GROUP, padded, dtype=torch.float32).T
    act.silu_and_mul_quant(packed, GROUP, out=(values[:tokens], scales[:tokens]))
    return values, scales


every_padding = pytest.mark.parametrize("pad", [pad_the_input, pad_the_results])
every_count = pytest.mark.parametrize("tokens", [1, 4, 7, 130, 256])


@every_padding
@every_count
def test_padding_gives_the_layout_that_pytorch_asks_for(tokens, pad, device):
    packed = draw(tokens, 2 * WIDTH, device)
    values, scales = pad(packed)
    assert values.is_contiguous() and len(values) % 4 == 0
    assert scales.stride() == (1, len(values))
    expected = expand(*act.silu_and_mul_quant(packed, GROUP))
    assert torch.equal(
        expand(values, scales), F.pad(expected, (0, 0, 0, len(values) - tokens))
    )


@pytest.mark.parametrize("quantize_weight", [quantize_blocks, quantize_groups])
@every_padding
@every_count
def test_scales_of_groups(tokens, pad, quantize_weight, hopper):
    weight = quantize_weight(draw(OUTPUTS, WIDTH, hopper, seed=1))
    product = check_product(pad(draw(tokens, 2 * WIDTH, hopper)), weight)
    assert product[:tokens].any() and not product[tokens:].any()


def test_dead_rows_give_zeros(hopper):
    weight = quantize_blocks(draw(OUTPUTS, WIDTH, hopper, seed=1))
    packed = draw(3 * 8, 2 * WIDTH, hopper).view(3, 8, -1)
    counts = [5, 0, 8]
    for expert, count in zip(packed, counts, strict=True):
        expert[count:] = torch.nan
    values, scales = act.silu_and_mul_quant(
        packed,
        GROUP,
        counts=torch.tensor(counts, dtype=torch.int32, device=hopper),
        column_major_scales=True,
    )
    for expert, count in enumerate(counts):
        product = check_product((values[expert], scales[expert]), weight)
        assert product[:count].any(1).all() and not product[count:].any()


@pytest.mark.parametrize("tokens", [4, 132, 256])
def test_scales_of_tokens(tokens, gpu):
    weight = act.quantize(draw(OUTPUTS, WIDTH, gpu, seed=1))
    check_product(act.silu_and_mul_quant(draw(tokens, 2 * WIDTH, gpu)), weight)


def test_a_given_scale(gpu):
    scale = torch.full((1, 1), 0.0625, device=gpu)
    weight = act.quantize(draw(OUTPUTS, WIDTH, gpu, seed=1), scale=scale)
    check_product(act.quantize(draw(8, WIDTH, gpu), scale=scale), weight)


@pytest.mark.parametrize("format", ["mxfp8", "nvfp4"])
@pytest.mark.parametrize("device", ["meta", "cuda"])
def test_swizzled_scales(format, device, request):
    """On "meta", PyTorch only checks the types, sizes and strides."""
    if device == "cuda":
        request.getfixturevalue("cuda")
        if torch.cuda.get_device_capability() < (10, 0):
            pytest.skip("cuBLAS takes block formats from sm_100 on")
    scale = torch.ones((), device=device) if format == "nvfp4" else None
    operands = [draw(130, WIDTH, device), draw(OUTPUTS, WIDTH, device, seed=1)]
    (x, x_scales), (weight, weight_scales) = (
        act.quantize(each, format=format, scale=scale, swizzled_scales=True)
        for each in operands
    )
    product = torch._scaled_mm(
        x, weight.T, x_scales, weight_scales, out_dtype=torch.bfloat16
    )
    assert product.shape == (130, OUTPUTS)
    if device == "cuda":
        exact = operands[0].float() @ operands[1].float().T
        # The two roundings of each term, to 4 or to 2 significant bits.
        error = 2.0**-4 if format == "mxfp8" else 2.0**-2
        assert (product - exact).norm() <= error * exact.norm()


def test_int8_with_scales_of_tokens(device):
    (x, x_scales), (weight, weight_scales) = (
        act.quantize(draw(rows, WIDTH, device, seed), dtype=torch.int8)
        for seed, rows in enumerate([32, OUTPUTS])
    )
    product = torch._int_mm(x, weight.T).cpu() * (x_scales * weight_scales.T).cpu()
    exact = draw(32, WIDTH, "cpu").float() @ draw(OUTPUTS, WIDTH, "cpu", 1).float().T
    assert (product - exact).norm() <= 2.0**-5 * exact.norm()
