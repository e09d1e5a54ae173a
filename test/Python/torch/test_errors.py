"""A bad call raises what PyTorch would, names the argument, and writes nothing."""

import math

import pytest
import torch
from cases import assert_identical, random

import act_mlir.torch as act

# Each call takes a float32 tensor of shape [4, 6].
BAD_CALLS = {
    "list": (lambda x: act.gelu([1.0]), TypeError, "'x'.*not list"),
    "array": (lambda x: act.silu_mul(x, x.cpu().numpy()), TypeError, "'up'.*ndarray"),
    "number": (lambda x: act.gelu(1.0), TypeError, "'x' must be a Tensor"),
    "none": (lambda x: act.modulate(x, None), TypeError, "'scale'.*NoneType"),
    "string": (lambda x: act.golu(x, beta="1"), TypeError, "'beta'.*not str"),
    "complex_number": (lambda x: act.golu(x, 1j), TypeError, "'alpha'.*not complex"),
    "in_place_list": (lambda x: act.gelu_([1.0]), TypeError, "'x'.*not list"),
    "integers": (lambda x: act.gelu(x.long()), NotImplementedError, "'x'.*int64"),
    "booleans": (lambda x: act.gelu(x > 0), NotImplementedError, "'x'.*bool"),
    "complex": (lambda x: act.silu_mul(x, x * 1j), NotImplementedError, "'up'"),
    "sparse": (lambda x: act.gelu(x.to_sparse()), NotImplementedError, "'x'.*sparse"),
    "approximate": (lambda x: act.gelu_(x, "erf"), RuntimeError, "'approximate'"),
    "approximate_type": (lambda x: act.gelu(x, True), TypeError, "'approximate'"),
    "rounding": (
        lambda x: act.silu_and_mul_fwd(x, rounding="twice"),
        ValueError,
        "'rounding'",
    ),
    "negative_limit": (
        lambda x: act.silu_and_mul_with_clamp_out(x, x, x, -1e-60),
        ValueError,
        "'limit'",
    ),
    "nan_limit": (
        lambda x: act.silu_and_mul_with_clamp(x, x, math.nan),
        ValueError,
        "'limit'",
    ),
    "sizes": (
        lambda x: act.silu_mul(x, x[:, :5]),
        RuntimeError,
        "6 from dimension 1 of 'gate' and 5 from dimension 1 of 'up'",
    ),
    "samples": (
        lambda x: act.modulate(x.view(2, 2, 6), x),
        RuntimeError,
        "2 from dimension 0 of 'x' and 4 from dimension 0 of 'scale'",
    ),
    "odd_width": (
        lambda x: act.silu_and_mul_fwd(x[:, :5]),
        RuntimeError,
        "even, but got 5 .* of 'packed'",
    ),
    "rank_0": (lambda x: act.silu_and_mul_fwd(x[0, 0]), RuntimeError, "packed"),
    "devices": (
        lambda x: act.silu_mul(x, x.to("meta")),
        RuntimeError,
        "'up' is on meta",
    ),
    "out_type": (lambda x: act.silu_and_mul(x, out=[]), TypeError, "'out'.*not list"),
    "out_dtype": (
        lambda x: act.silu_and_mul(x.repeat(1, 2).half(), out=x),
        RuntimeError,
        "'out' must have dtype torch.float16",
    ),
    "out_shape": (
        lambda x: act.silu_and_mul(x.clone(), out=x),
        RuntimeError,
        r"'out' must have shape \(4, 3\), but has \(4, 6\)",
    ),
    "out_device": (
        lambda x: act.silu_and_mul(x.repeat(1, 2).to("meta"), out=x),
        RuntimeError,
        "'out' must have device meta",
    ),
    "out_overlaps": (
        lambda x: act.silu_and_mul(x, out=x[:, 1:4]),
        RuntimeError,
        "'out'.*overlaps",
    ),
    "out_overlaps_itself": (
        lambda x: act.gelu_(x[:1].expand(4, 6)),
        RuntimeError,
        "overlaps itself",
    ),
    "int32": (lambda x: act.silu_mul(x, x.int()), NotImplementedError, "'up'.*int32"),
    "fp8": (lambda x: act.gelu(x.to(torch.float8_e5m2)), NotImplementedError, "'x'"),
    "weight_width": (
        lambda x: act.layer_norm(x, x[0, :5]),
        RuntimeError,
        "6 from dimension 1 of 'x' and 5 from dimension 0 of 'weight'",
    ),
    "weight_wider": (
        lambda x: act.rms_norm(x[:, :1], x[0]),
        RuntimeError,
        "1 from dimension 1 of 'x' and 6 from dimension 0 of 'weight'",
    ),
    "bias_rank": (lambda x: act.rms_norm(x[0], bias=x), RuntimeError, "'bias' has 2"),
    "norm_rank_0": (lambda x: act.layer_norm(x[0, 0]), RuntimeError, "'x' must have"),
    "eps": (lambda x: act.rms_norm(x, eps=-1.0), ValueError, "'eps'"),
    "eps_type": (lambda x: act.rms_norm(x, eps=x), TypeError, "'eps'.*not Tensor"),
    "result_type": (
        lambda x: act.gated_residual(x, x, x, out_dtype=torch.int32),
        TypeError,
        "'out_dtype'",
    ),
    "group_size": (lambda x: act.quantize(x, 3), ValueError, "'group_size'.*not 3"),
    "group_width": (
        lambda x: act.silu_and_mul_quant(x.repeat(1, 16), 32),
        RuntimeError,
        "'group_size' 32 must divide the width, but got 48 .* of 'packed'",
    ),
    "fp8_type": (lambda x: act.quantize(x, dtype=torch.int16), TypeError, "'dtype'"),
    "floor": (lambda x: act.quantize(x, floor=0), ValueError, "'floor'"),
    "scale_and_group": (
        lambda x: act.quantize(x, 32, scale=x),
        ValueError,
        "'group_size'.*'scale'",
    ),
    "scale_shape": (
        lambda x: act.quantize(x, scale=x[:3, :1]),
        RuntimeError,
        "4 from dimension 0 of 'x' and 3 from dimension 0 of 'scale'",
    ),
    "scales_shape": (
        lambda x: act.quantize(x, out=(x.to(torch.float8_e4m3fn), x[:, :2])),
        RuntimeError,
        r"'out\[1\]' must have shape \(4, 1\), but has \(4, 2\)",
    ),
    "scales_missing": (
        lambda x: act.quantize(x, out=x.to(torch.float8_e4m3fn)),
        TypeError,
        "'out'.* 2 results, but has 1",
    ),
    "counts_type": (
        lambda x: act.quantize(x[None], counts=x[0, :1].long()),
        RuntimeError,
        "'counts'.*int32.*int64",
    ),
    "counts_float": (
        lambda x: act.quantize(x[None], counts=x[0, :1]),
        RuntimeError,
        "'counts' must be an int32",
    ),
    "counts_rank": (
        lambda x: act.quantize(x, counts=x[:, 0].int()),
        RuntimeError,
        "'counts' needs",
    ),
    "counts_size": (
        lambda x: act.quantize(x.view(2, 2, 6), counts=x[0, :1].int()),
        RuntimeError,
        "2 from dimension 0 of 'x' and 1 from dimension 0 of 'counts'",
    ),
    "out_with_grad": (
        lambda x: act.silu_and_mul(x.repeat(1, 2).requires_grad_(), out=x),
        RuntimeError,
        "'out' does not support automatic differentiation",
    ),
}


@pytest.mark.parametrize("name", BAD_CALLS)
def test_bad_call(name, device):
    call, exception, message = BAD_CALLS[name]
    x = random((4, 6), device)
    # A good call must not let a bad one through after it.
    act.gelu(x)
    with pytest.raises(exception, match=message) as raised:
        call(x)
    assert raised.type is exception
    assert_identical(x, random((4, 6), device))
    assert x._version == 0
