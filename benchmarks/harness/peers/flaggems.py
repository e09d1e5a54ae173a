"""FlagGems."""

from functools import partial
from importlib import import_module

import torch
from torch import Tensor

from ..formulas import EPSILON, GROUP
from ..operands import Call, Operands
from .library import Library, backward, both, forward


def load() -> Library:
    gems = import_module("flag_gems")
    quantize = partial(gems.per_token_group_quant_fp8, dtype=torch.float8_e4m3fn)

    def silu_and_mul(packed: Tensor) -> object:
        return gems.silu_and_mul(*packed.chunk(2, -1))

    def swiglu(packed: Tensor) -> object:
        if packed.numel() >= 2**31:
            raise OverflowError("its offsets have 32 bits")
        return gems.swiglu(packed)

    def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> list[Tensor]:
        return list(gems.layer_norm(x, x.shape[-1:], weight, bias, EPSILON))

    def bind_layer_norm_vjp(operands: Operands) -> Call:
        (x, weight, bias), (cotangent,), _ = operands
        # It takes the first dimension for the rows, whatever the rank.
        rows, cotangent = x.flatten(0, -2), cotangent.flatten(0, -2)
        _, *statistics = layer_norm(rows, weight, bias)
        arguments = (rows, x.shape[-1:], *statistics, weight, bias, [True] * 3)

        def call() -> list[Tensor]:
            gradient, *sums = gems.layer_norm_backward(cotangent, *arguments)
            return [gradient.view_as(x), *sums]

        return call

    binders = {
        "gelu": forward(gems.gelu),
        "gelu_": forward(gems.gelu_),
        "gelu_vjp": backward(gems.gelu_backward),
        "gelu_backward": forward(gems.gelu_backward),
        "gelu_tanh": forward(partial(gems.gelu, approximate="tanh")),
        "gelu_tanh_vjp": backward(partial(gems.gelu_backward, approximate="tanh")),
        "silu": forward(gems.silu),
        "silu_vjp": backward(gems.silu_backward),
        **both("silu_mul", gems.silu_and_mul),
        **both("gelu_mul", gems.gelu_and_mul),
        **both("gelu_tanh_mul", partial(gems.gelu_and_mul, approximate="tanh")),
        "silu_and_mul": forward(silu_and_mul),
        "silu_and_mul/swiglu": forward(swiglu),
        "silu_and_mul_vjp": backward(gems.dswiglu),
        **both("gelu_and_mul", lambda x: gems.gelu_and_mul(*x.chunk(2, -1))),
        "gelu_tanh_and_mul": forward(
            lambda x: gems.gelu_and_mul(*x.chunk(2, -1), "tanh")
        ),
        "gelu_tanh_and_mul/geglu": forward(gems.geglu),
        "gelu_tanh_and_mul_vjp": backward(gems.dgeglu),
        "gated_residual": forward(lambda x, *rest: gems.addcmul(x, *rest).to(x.dtype)),
        "layer_norm": forward(lambda *inputs: layer_norm(*inputs)[0]),
        "layer_norm_vjp": bind_layer_norm_vjp,
        **both("rms_norm", lambda x, w: gems.rms_norm(x, x.shape[-1:], w, EPSILON)),
        "quantize_group": forward(lambda x: quantize(x, GROUP)),
        "quantize_token": forward(lambda x: quantize(x, x.size(-1))),
        "silu_and_mul_quant_group": forward(lambda x: quantize(silu_and_mul(x), GROUP)),
        "silu_and_mul_quant_token": forward(
            lambda x: quantize(silu_and_mul(x), x.size(-1) // 2)
        ),
    }
    return Library(binders)
