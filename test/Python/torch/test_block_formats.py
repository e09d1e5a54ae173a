"""The block formats and int8 in PyTorch, against their definitions and torchao."""

import math

import block_formats as plain
import numpy as np
import pytest
import torch
from cases import RecordOps, assert_identical

import act_mlir.torch as act
from act_mlir._native import count_kernels

E8M0, FP4 = torch.float8_e8m0fnu, torch.float4_e2m1fn_x2
E4M3 = torch.float8_e4m3fn
TYPES = {
    "mxfp8": (E4M3, E8M0),
    "mxfp4": (FP4, E8M0),
    "nvfp4": (FP4, E4M3),
    "int8": (torch.int8, torch.float32),
}
SCALE = 0.013

every_format = pytest.mark.parametrize("format", TYPES)


def choose(format, device):
    if format == "int8":
        return {"dtype": torch.int8}
    if format == "nvfp4":
        return {"format": format, "scale": torch.tensor(SCALE, device=device)}
    return {"format": format}


def draw(shape, device, seed=0):
    return torch.from_numpy(plain.draw(shape, seed)).to(device, torch.bfloat16)


def get_bytes(tensor):
    return tensor.unsqueeze(-1).view(torch.uint8).cpu().squeeze(-1).numpy()


def decode(tensor):
    if tensor.dtype == FP4:
        codes = np.stack([get_bytes(tensor) & 15, get_bytes(tensor) >> 4], -1)
        return plain.NUMBERS["e2m1"][codes].reshape(*tensor.shape[:-1], -1)
    name = {E4M3: "e4m3", E8M0: "e8m0"}.get(tensor.dtype)
    return plain.NUMBERS[name][get_bytes(tensor)] if name else tensor.cpu().numpy()


def assert_quantizes(results, x, format, **options):
    assert tuple(each.dtype for each in results) == TYPES[format]
    expected = plain.quantize(x.float().cpu(), format, **{"scale": SCALE, **options})
    plain.assert_same(map(decode, results), expected)


def assert_same_bytes(actual, expected):
    for lhs, rhs in zip(actual, expected, strict=True):
        assert lhs.dtype == rhs.dtype
        np.testing.assert_array_equal(get_bytes(lhs), get_bytes(rhs), strict=True)


@every_format
def test_hard_blocks(format, device):
    x = torch.from_numpy(plain.list_hard_rows()).to(device)
    assert_quantizes(act.quantize(x, **choose(format, device)), x, format)


@every_format
def test_behind_a_gate(format, device):
    packed = draw((2, 5, 320), device)
    results = act.silu_and_mul_quant(packed, floor=0.5, **choose(format, device))
    assert_quantizes(results, act.silu_and_mul(packed), format, floor=0.5)


def test_the_rule_of_the_specification(device):
    x = draw((5, 64), device)
    results = act.quantize(x, format="mxfp4", round_scales_down=True)
    assert_quantizes(results, x, "mxfp4", is_down=True)


def test_each_expert_has_its_own_scale(device):
    x, scale = draw((3, 5, 64), device), torch.tensor([0.1, 3, 0.004]).view(3, 1, 1)
    results = act.quantize(x, format="nvfp4", scale=scale.to(device))
    assert_quantizes(results, x, "nvfp4", scale=scale)


def test_int8_by_a_given_scale(device):
    x = torch.tensor([[0.25, 0.75, -1.25, 63.7, -64.2, -1e9, math.inf, math.nan]])
    scale = torch.tensor(0.5, device=device)
    values, returned = act.quantize(x.to(device), scale=scale, dtype=torch.int8)
    assert (
        values.tolist() == [[0, 2, -2, 127, -128, -128, 127, 0]] and returned is scale
    )


def test_any_strides(device):
    x = draw((64, 48), device).T
    values = torch.zeros(48, 64, dtype=torch.uint8, device=device)
    out = (values[:, ::2].view(FP4), x.new_empty(2, 48, dtype=E8M0).T)
    assert_quantizes(act.quantize(x, format="mxfp4", out=out), x, "mxfp4")
    assert not values[:, 1::2].any()


def add_and_norm(x, other, finish):
    return finish(act.add_rms_norm(x, other, other[0, 0])[0].flatten(0, 1))


def rotate(x, other, finish):
    return finish(act.rope(x, other[:, :1], other[:, 1:2]).flatten(1))


def rotate_by_hand(x, other, finish):
    first, second = act.rms_norm(x).chunk(2, -1)
    return finish((torch.cat([-second, first], -1) * other).flatten(1))


@every_format
@pytest.mark.parametrize("region", [add_and_norm, rotate, rotate_by_hand])
def test_a_fused_region_is_one_kernel(region, format, device):
    options = choose(format, device)
    group = {"group": 32} if format == "int8" else {}

    def function(x, other):
        return region(x, other, lambda y: act.quantize(y, *group.values(), **options))

    fused = act.fuse(function)
    for shape in [(5, 3, 128), (7, 2, 64)]:
        x, other = draw(shape, device), draw(shape, device, seed=1)
        assert_quantizes(
            fused(x, other), region(x, other, lambda y: y), format, **group
        )
        source = fused.ir(x, other)
        assert count_kernels(source, function.__name__) == 1


def test_a_scale_from_the_whole_tensor_beside_a_gradient(device):
    def function(x):
        y = act.silu(x)
        scale = y.abs().amax().float() / (448 * 6)
        return *act.quantize(y, format="nvfp4", scale=scale, swizzled_scales=True), y

    x = draw((5, 64), device).requires_grad_()
    (*actual, y), (*expected, plain_y) = act.fuse(function)(x), function(x)
    assert_same_bytes(actual, expected)
    assert_identical(*(torch.autograd.grad(each.sum(), x) for each in (y, plain_y)))


@pytest.mark.parametrize("format", ["mxfp8", "nvfp4"])
@pytest.mark.parametrize("shape", [(130, 160), (2, 3, 128)], ids=str)
def test_swizzled_scales(shape, format, device):
    x, options = draw(shape, device), choose(format, device)
    values, scales = act.quantize(x, **options)
    expected = plain.swizzle(get_bytes(scales))
    tiles = torch.full(expected.shape, 255, dtype=torch.uint8, device=device)
    for out in (None, (torch.empty_like(values), tiles.view(scales.dtype))):
        results = act.quantize(x, swizzled_scales=True, out=out, **options)
        assert results[1].is_contiguous()
        assert_same_bytes(
            results, (values, torch.from_numpy(expected).view(scales.dtype))
        )


@pytest.mark.parametrize(
    "options", [{"format": "mxfp4"}, {"group_size": 128, "power_of_two": True}], ids=str
)
def test_packed_scales(options, device):
    x = draw((2, 7, 640), device)
    values, scales = act.quantize(x, **options)
    exponents = (np.log2(decode(scales)) + 127).astype(np.uint8)
    expected = torch.from_numpy(plain.pack(exponents).view("<i4")[..., 0])
    results = act.quantize(x, packed_scales=True, **options)
    assert_same_bytes(results, (values, expected))
    words, across = results[1], expected.size(-1)
    assert words.stride() == (8 * across, 1, 8)
    assert not words.as_strided((2, 8, across), words.stride())[:, 7].any()

    out = (values, torch.full_like(expected, -1, device=device))
    assert_identical(
        act.quantize(x, packed_scales=True, out=out, **options)[1].cpu(), expected
    )


def test_columns_of_bytes_are_aligned(device):
    x = draw((5, 64), device)
    results = act.quantize(x, format="mxfp8", column_major_scales=True)
    assert_quantizes(results, x, "mxfp8")
    assert results[1].stride() == (1, 16)
    assert not get_bytes(results[1].as_strided((16, 2), (1, 16)))[5:].any()


@pytest.mark.parametrize("layout", ["swizzled", "packed"])
def test_dead_rows_are_zero_bytes(layout, device):
    x, counts = draw((3, 5, 160), device), torch.tensor([2, 0, 5], dtype=torch.int32)
    is_live = (torch.arange(5) < counts[:, None])[..., None].numpy()
    values, scales = (
        get_bytes(each) * is_live for each in act.quantize(x, format="mxfp4")
    )
    results = act.quantize(
        x, format="mxfp4", counts=counts.to(device), **{f"{layout}_scales": True}
    )
    arrange = plain.swizzle if layout == "swizzled" else plain.pack
    plain.assert_same(map(get_bytes, results), (values, arrange(scales)))


def serve(packed, scale):
    return (
        *act.silu_and_mul_quant(
            packed, format="nvfp4", scale=scale, swizzled_scales=True
        ),
        *act.quantize(packed, format="mxfp8", packed_scales=True),
    )


def test_vmap(device):
    packed, scales = draw((2, 3, 64), device), torch.tensor([0.1, 2], device=device)
    batched = torch.vmap(serve)(packed, scales)
    for i in range(2):
        assert_same_bytes([each[i] for each in batched], serve(packed[i], scales[i]))


def test_compiles_once_for_all_sizes(device):
    compiled = torch.compile(serve, fullgraph=True, dynamic=True)
    scale = torch.tensor(SCALE, device=device)
    for stance, rows in [("default", 5), ("fail_on_recompile", 7)]:
        packed = draw((rows, 320), device)
        with torch.compiler.set_stance(stance):
            assert_same_bytes(compiled(packed, scale), serve(packed, scale))


def test_fake_results_are_like_real_ones(device):
    with RecordOps() as recorded:
        serve(draw((3, 320), device), torch.tensor(SCALE, device=device))
    for op, arguments in recorded.of_act():
        torch.library.opcheck(op, arguments, test_utils=["test_faketensor"])


def import_torchao(name):
    reason = "needs torchao, which changes what transformers and diffusers import"
    return pytest.importorskip(f"torchao.prototype.mx_formats.{name}", reason=reason)


@pytest.mark.parametrize("format", ["mxfp8", "mxfp4"])
@pytest.mark.parametrize("rule", ["RCEIL", "FLOOR"])
def test_mx_equals_torchao(format, rule, device):
    mx_tensor, utils = import_torchao("mx_tensor"), import_torchao("utils")
    x, mode = draw((130, 1056), device), mx_tensor.ScaleCalculationMode[rule]
    scales, values = mx_tensor.to_mx(x.cpu(), TYPES[format][0], 32, mode)
    results = act.quantize(
        x, format=format, round_scales_down=rule == "FLOOR", swizzled_scales=True
    )
    assert_same_bytes(
        results, (values.view(TYPES[format][0]), utils.to_blocked(scales))
    )


def test_nvfp4_equals_torchao_but_for_ties(device):
    """torchao multiplies by a rounded reciprocal, which may fall on either side."""
    nvfp4_tensor = import_torchao("nvfp4_tensor")
    x = draw((130, 1056), "cpu")
    scale = x.abs().max().float() / (448 * 6)
    scales, values = nvfp4_tensor.nvfp4_quantize(x, 16, scale)
    results = act.quantize(x.to(device), format="nvfp4", scale=scale.to(device))
    assert_same_bytes(results[1:], [scales])
    quotients = x.double().numpy() / decode(scales).repeat(16, -1) / scale.item()
    ties = (plain.E2M1[1:] + plain.E2M1[:-1]) / 2
    is_clear = ~np.isclose(abs(quotients)[..., None], ties, 2.0**-22, 0).any(-1)
    assert is_clear.mean() > 0.99
    plain.assert_same(
        [decode(results[0])[is_clear]], [decode(values.view(FP4))[is_clear]]
    )


ONE = torch.ones(())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "fp6"}, "'format' must be 'mxfp8', 'mxfp4', 'nvfp4' or None"),
        ({"format": "mxfp4"}, "block of 32 must divide the width, but got 48"),
        ({"format": "nvfp4"}, "'nvfp4' needs the argument 'scale'"),
        ({"format": "nvfp4", "scale": torch.ones(48)}, "'scale' must not vary"),
        ({"format": "mxfp8", "scale": ONE}, "'scale' does not go with .*'mxfp8'"),
        ({"format": "mxfp8", "group_size": 16}, "'group_size' does not go with"),
        ({"format": "mxfp8", "dtype": torch.int8}, "'dtype' does not go with"),
        ({"format": "nvfp4", "scale": ONE, "power_of_two": True}, "'power_of_two'"),
        ({"format": "nvfp4", "scale": ONE, "packed_scales": True}, "'packed_sc.*nvfp4"),
        ({"swizzled_scales": True}, "'swizzled_scales' needs a 'format'"),
        ({"packed_scales": True}, "'packed_scales' needs"),
        ({"round_scales_down": True}, "'round_scales_down' needs"),
        ({"swizzled_scales": True, "packed_scales": True}, "exclude each other"),
        ({"group_size": 24}, "power of two from 16 up"),
    ],
    ids=str,
)
def test_errors_name_their_cause(options, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        act.quantize(torch.ones(2, 48), **options)
