"""The quantisers' bytes are those of a plain reference."""

from functools import partial

import block_formats as plain
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from references import sample

import act_mlir.jax as act

pytestmark = pytest.mark.usefixtures("devices")


def assert_same_bytes(actual, expected):
    for found, wanted in zip(actual, expected, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        assert np.asarray(found).tobytes() == np.asarray(wanted).tobytes()


def quantize(x, size, dtype=jnp.float8_e4m3fn):
    greatest = np.float32(jnp.finfo(dtype).max)
    groups = np.asarray(x, np.float32).reshape(*x.shape[:-1], -1, size)
    scales = np.abs(groups).max(-1, keepdims=True) / greatest
    values = np.clip(groups / scales, -greatest, greatest).astype(dtype)
    return values.reshape(x.shape), scales[..., 0]


@pytest.mark.parametrize(
    ("size", "dtype"), [(None, jnp.float8_e4m3fn), (32, jnp.float8_e5m2)]
)
def test_rows_and_groups(size, dtype):
    (x,) = sample((3, 5, 64), dtype="bfloat16")
    function = partial(act.quantize, group_size=size, dtype=dtype)
    expected = quantize(x, size or 64, dtype)
    assert_same_bytes(jax.jit(function)(x), expected)
    assert_same_bytes(jax.vmap(function)(x), expected)


def test_a_given_scale():
    (x,), scale = sample((5, 64)), np.array(0.25, np.float32)
    expected = (4 * x).astype(jnp.float8_e4m3fn), scale
    assert_same_bytes(jax.jit(act.quantize)(x, scale=scale), expected)


def test_a_gate_is_quantized_as_it_is_rounded():
    (packed,) = sample((5, 128), dtype="bfloat16")
    expected = quantize(act.silu_and_mul(packed), 32)
    assert_same_bytes(
        jax.jit(lambda x: act.silu_and_mul_quant(x, 32))(packed), expected
    )


def test_dead_rows_are_zeros():
    (x,), counts = sample((2, 3, 4, 64)), np.int32([[4, 0, 1], [2, 3, 0]])
    expected = quantize(x, 32)
    for each in expected:
        each[np.arange(4) >= counts[..., None]] = 0
    function = jax.jit(lambda x, counts: act.quantize(x, 32, counts=counts))
    assert_same_bytes(function(x[0], counts[0]), [each[0] for each in expected])
    assert_same_bytes(jax.vmap(function)(x, counts), expected)


def test_no_gradient_passes():
    (x,) = sample((5, 64))
    gradient = jax.grad(lambda x: (x * act.quantize(x)[1]).sum())(x)
    np.testing.assert_array_equal(
        gradient, np.broadcast_to(quantize(x, 64)[1], x.shape)
    )


@pytest.mark.parametrize(
    ("format", "types"),
    [
        ("mxfp8", (jnp.float8_e4m3fn, jnp.float8_e8m0fnu)),
        ("mxfp4", (jnp.float4_e2m1fn, jnp.float8_e8m0fnu)),
        ("nvfp4", (jnp.float4_e2m1fn, jnp.float8_e4m3fn)),
        ("int8", (jnp.int8, jnp.float32)),
    ],
)
def test_block_formats_and_int8(format, types):
    x, scale = plain.draw((2, 3, 96)), 0.013 if format == "nvfp4" else None
    options = {"dtype": jnp.int8} if format == "int8" else {"format": format}
    results = jax.jit(partial(act.quantize, scale=scale, **options))(x)
    assert tuple(each.dtype for each in results) == types
    plain.assert_same(results, plain.quantize(x, format, scale))


def test_layouts_of_scales():
    x, counts = plain.draw((2, 3, 160)), np.array([3, 1], np.int32)
    exponents = (np.log2(plain.quantize(x, "mxfp4")[1]) + 127).astype(np.uint8)
    function = partial(act.quantize, format="mxfp4")
    words = jax.vmap(partial(function, packed_scales=True))(x)[1]
    assert_same_bytes([words], [plain.pack(exponents).view("<i4")[..., 0]])
    exponents[1, 1:] = 0
    tiles = function(x, swizzled_scales=True, counts=counts)[1]
    assert_same_bytes([tiles], [plain.swizzle(exponents).view(jnp.float8_e8m0fnu)])
