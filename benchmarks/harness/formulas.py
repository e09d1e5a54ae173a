"""Each function as a user of PyTorch would write it.

These are the eager peer, the input of `torch.compile`, and in a wider type the
reference.
"""

import torch
from torch import Tensor
from torch.nn import functional

EPSILON = 1e-6
GROUP = 128
NORM_GROUPS = 32
ROTARY_DIM = 64
DEEPSEEK_LIMIT = 10.0
GPT_OSS_LIMIT = 7.0
GOLU_COEFFICIENTS = (1.25, 0.75, 1.5)


def gelu(x: Tensor) -> Tensor:
    return functional.gelu(x)


def gelu_(x: Tensor) -> Tensor:
    result: Tensor = torch.ops.aten.gelu_(x)
    return result


def gelu_backward(cotangent: Tensor, x: Tensor) -> Tensor:
    result: Tensor = torch.ops.aten.gelu_backward(cotangent, x)
    return result


def gelu_tanh(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def silu(x: Tensor) -> Tensor:
    return functional.silu(x)


def golu(x: Tensor) -> Tensor:
    return x * torch.exp(-torch.exp(-x))


def golu_learned(
    x: Tensor, alpha: Tensor | float, beta: Tensor | float, gamma: Tensor | float
) -> Tensor:
    return alpha * x * torch.exp(-beta * torch.exp(-gamma * x))


def silu_mul(gate: Tensor, up: Tensor) -> Tensor:
    return silu(gate) * up


def gelu_mul(gate: Tensor, up: Tensor) -> Tensor:
    return gelu(gate) * up


def gelu_tanh_mul(gate: Tensor, up: Tensor) -> Tensor:
    return gelu_tanh(gate) * up


def silu_and_mul(packed: Tensor) -> Tensor:
    return silu_mul(*packed.chunk(2, -1))


def silu_and_mul_fwd(packed: Tensor) -> Tensor:
    gate, up = packed.chunk(2, -1)
    return functional.silu(gate, inplace=True).mul_(up)


def gelu_and_mul(packed: Tensor) -> Tensor:
    return gelu_mul(*packed.chunk(2, -1))


def gelu_tanh_and_mul(packed: Tensor) -> Tensor:
    return gelu_tanh_mul(*packed.chunk(2, -1))


def silu_and_mul_with_clamp(gate: Tensor, up: Tensor) -> Tensor:
    limit = DEEPSEEK_LIMIT
    return silu_mul(gate.clamp(max=limit), up.clamp(-limit, limit))


def swigluoai_and_mul(packed: Tensor) -> Tensor:
    limit = GPT_OSS_LIMIT
    gate, up = packed[..., ::2].clamp(max=limit), packed[..., 1::2].clamp(-limit, limit)
    return gate * torch.sigmoid(1.702 * gate) * (up + 1)


def bias_geglu(x: Tensor, bias: Tensor, up: Tensor) -> Tensor:
    return gelu_mul(x + bias, up)


def modulate(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return x * (1 + scale) + shift


def gated_residual(x: Tensor, gate: Tensor, branch: Tensor) -> Tensor:
    return (x + gate * branch).to(x.dtype)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], weight, bias, EPSILON)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], weight, EPSILON)


def group_norm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return silu(functional.group_norm(x, NORM_GROUPS, weight, bias, EPSILON))


def layer_norm_modulate(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    normed = functional.layer_norm(x.to(scale.dtype), x.shape[-1:], eps=EPSILON)
    return modulate(normed, scale, shift).to(x.dtype)


def rms_norm_modulate(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return modulate(functional.rms_norm(x, x.shape[-1:], eps=EPSILON), scale, shift)


def residual_norm(
    x: Tensor, gate: Tensor, branch: Tensor, scale: Tensor, shift: Tensor
) -> tuple[Tensor, Tensor]:
    x = gated_residual(x, gate, branch)
    return x, layer_norm_modulate(x, scale, shift)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    x = x + residual
    return rms_norm(x, weight), x


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def rope_qk(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    return rope(q, cos, sin), rope(k, cos, sin)


def partial_rope_qk(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    return [
        torch.cat((rope(x[..., :ROTARY_DIM], cos, sin), x[..., ROTARY_DIM:]), -1)
        for x in (q, k)
    ]


def norm_rope_qk(
    q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, q_weight: Tensor, k_weight: Tensor
) -> tuple[Tensor, Tensor]:
    return rope_qk(rms_norm(q, q_weight), rms_norm(k, k_weight), cos, sin)


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return functional.cross_entropy(wide, labels, reduction="none")


def quantize_token(x: Tensor) -> tuple[Tensor, Tensor]:
    x, largest = x.float(), torch.finfo(torch.float8_e4m3fn).max
    scales = x.abs().amax(-1, keepdim=True).clamp(min=1e-10) / largest
    return (x / scales).clamp(-largest, largest).to(torch.float8_e4m3fn), scales


def quantize_group(x: Tensor) -> tuple[Tensor, Tensor]:
    values, scales = quantize_token(torch.unflatten(x, -1, (-1, GROUP)))
    return values.flatten(-2), scales.squeeze(-1)


def rms_norm_quant_token(x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    return quantize_token(rms_norm(x, weight))


def rms_norm_quant_group(x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    return quantize_group(rms_norm(x, weight))


def silu_and_mul_quant_token(packed: Tensor) -> tuple[Tensor, Tensor]:
    return quantize_token(silu_and_mul(packed))


def silu_and_mul_quant_group(packed: Tensor) -> tuple[Tensor, Tensor]:
    return quantize_group(silu_and_mul(packed))


def silu_and_mul_quant_clamp(packed: Tensor) -> tuple[Tensor, Tensor]:
    return quantize_group(silu_and_mul_with_clamp(*packed.chunk(2, -1)))


def _swizzle(scales: Tensor) -> Tensor:
    """Returns the bytes in cuBLAS's tiles of 128 x 4."""
    matrix = scales.view(torch.uint8).flatten(1)
    matrix = functional.pad(matrix, (0, -matrix.size(1) % 4, 0, -len(matrix) % 128))
    return matrix.view(len(matrix) // 128, 4, 32, -1, 4).transpose(1, 3).flatten()


def _round_to_fp4(x: Tensor) -> Tensor:
    size = x.abs()
    code = torch.where(size < 4, size.round() + 2, (size / 2).round().clamp(max=3) + 4)
    code = torch.where(size < 2, (2 * size).round(), code).int() + 8 * x.signbit()
    return (code[..., ::2] + 16 * code[..., 1::2]).to(torch.uint8)


def quantize_to(format: str, x: Tensor, scale: Tensor | None = None) -> list[Tensor]:
    """Leaves out NaN and infinity. Only "nvfp4" takes a `scale`."""
    block = {"int8": x.size(-1), "nvfp4": 16}.get(format, 32)
    blocks = torch.unflatten(x.float(), -1, (-1, block))
    amax = blocks.abs().amax(-1, keepdim=True).clamp(min=1e-10)
    if format == "int8":
        return [(blocks / (amax / 127)).round().to(torch.int8), amax / 127]
    if scale is not None:
        scales = (amax / 6 / scale).clamp(max=448).to(torch.float8_e4m3fn)
        return [_round_to_fp4(blocks / (scales.float() * scale)), _swizzle(scales)]
    wanted = amax / (448 if format == "mxfp8" else 6)
    exponents = (wanted.view(torch.int32) + (1 << 23) - 1) >> 23
    values = blocks * ((254 - exponents) << 23).view(torch.float32)
    return [
        values.to(torch.float8_e4m3fn) if format == "mxfp8" else _round_to_fp4(values),
        _swizzle(exponents.to(torch.uint8)),
    ]
