"""Which function is measured on which shape."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

Shape = tuple[int, ...]
Suite = Literal["kernels", "cpu"]

TOKENS = (1, 16, 128, 1024, 8192)
FORMATS = ("mxfp8", "mxfp4", "nvfp4", "int8")
DIT, FLUX, WAN = (256, 256, 1152), (1, 4608, 3072), (1, 32760, 5120)

# Operands are dense unless a case has one of these layouts.
F32_ROWS = "f32 conditioning"
F32_PER_TOKEN = "f32 conditioning per token"
CHANNELS_LAST = "channels last"
# FLUX.2 projects to attention and to the gate at once, so the gate is 2/3 of a row.
SLICED = "row stride 55296"


@dataclass(frozen=True)
class Case:
    function: str
    # Of the result, so a packed operand is twice as wide. For a loss, of the logits.
    shape: Shape
    is_vjp: bool = False
    dtype: str = "bf16"
    layout: str = ""
    suite: Suite = "kernels"
    # Of the CPU suite.
    threads: int = 0

    @property
    def entry(self) -> str:
        return self.function + "_vjp" * self.is_vjp

    @property
    def tokens(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def extents(self) -> str:
        return "x".join(map(str, self.shape))

    def __str__(self) -> str:
        threads = f"threads={self.threads}" if self.threads else ""
        words = (self.entry, self.extents, self.dtype, self.layout, threads)
        return " ".join(filter(None, words))


def _rows(*widths: int, tokens: Iterable[int] = TOKENS) -> list[Shape]:
    return [(count, width) for width in widths for count in tokens]


def _sample(width: int, tokens: Iterable[int] = TOKENS) -> list[Shape]:
    return [(1, count, width) for count in tokens]


def _forward(function: str, shapes: list[Shape], layout: str = "") -> Iterator[Case]:
    return (Case(function, shape, layout=layout) for shape in shapes)


def _vjp(function: str, shapes: list[Shape], layout: str = "") -> Iterator[Case]:
    return (Case(function, shape, True, layout=layout) for shape in shapes)


def _both(function: str, shapes: list[Shape], layout: str = "") -> Iterator[Case]:
    yield from _forward(function, shapes, layout)
    yield from _vjp(function, shapes, layout)


def _activations() -> Iterator[Case]:
    yield from _both("gelu", _rows(14336))
    yield from _forward("gelu", _rows(4096, tokens=[1024]))
    yield from _forward("gelu_", _rows(14336))
    yield from _forward("gelu_backward", _rows(14336, tokens=[16, 8192]))
    yield from _both("gelu_tanh", [*_rows(12288), (256, 256, 4608), (1, 32760, 13824)])
    yield from _forward("gelu_tanh", _rows(4608, 13824))
    yield from _both("silu", _rows(14336))
    yield from _both("golu", _rows(14336))
    yield from _both("golu_learned", _rows(14336))


def _gates() -> Iterator[Case]:
    training = (1024, 8192)
    llama, qwen = (28672, 3584), (29568, 7392, 3696)
    qwen_vl, deepseek = (1710, 855), (18432, 2048, 1408, 352)
    yield from _both("silu_mul", _rows(14336) + _rows(3420, tokens=training))
    yield from _both("silu_and_mul", _rows(14336, 3420))
    yield from _forward("silu_and_mul", _rows(*llama, *qwen, *qwen_vl, *deepseek))
    yield from _vjp("silu_and_mul", _rows(*qwen_vl, tokens=training))
    yield from _forward("silu_and_mul", _rows(18432), SLICED)
    yield from _vjp("silu_and_mul", _rows(18432, tokens=training), SLICED)
    # The operand has more than 2^31 elements.
    yield from _forward("silu_and_mul", [(65536, 17408)])
    yield from _forward("silu_and_mul_fwd", _rows(14336))
    yield from _both("gelu_mul", _rows(14336, tokens=[16, 8192]))
    yield from _forward("gelu_and_mul", _rows(14336))
    yield from _vjp("gelu_and_mul", _rows(14336, tokens=training))
    yield from _both("gelu_tanh_mul", _rows(36864))
    yield from _forward("gelu_tanh_and_mul", _rows(36864))
    yield from _vjp("gelu_tanh_and_mul", _rows(36864, tokens=training))
    yield from _both("silu_and_mul_with_clamp", _rows(3072))
    yield from _forward("silu_and_mul_with_clamp", _rows(192))
    yield from _both("swigluoai_and_mul", _rows(2880))
    yield from _forward("swigluoai_and_mul", _rows(360))
    yield from _both("fused_bias_geglu", _rows(5120))


def _conditioning_and_norms() -> Iterator[Case]:
    flux = [*_sample(3072), DIT, FLUX]
    yield from _both("modulate", [*flux, WAN])
    for function in ("gated_residual", "layer_norm_modulate", "fused_residual_norm"):
        yield from _both(function, flux)
        yield from _both(function, [WAN], F32_ROWS)
    yield from _forward("layer_norm_modulate", _sample(1152))
    yield from _forward("layer_norm_modulate", _sample(5120), F32_ROWS)
    for function in ("gated_residual", "layer_norm_modulate"):
        yield from _both(function, _sample(5120, [1024, 8192]), F32_PER_TOKEN)
    yield from _both("rms_norm_modulate", _sample(3072))
    yield from _both("layer_norm", _rows(3072))
    yield from _both("rms_norm", [*_rows(4096), WAN])
    yield from _both("rms_norm", [(16384, 3420), (4096, 16384), (2048, 32768)])
    yield from _forward("rms_norm", [(16, 32768)])
    hidden = (896, 2048, 2880, 3584, 7168, 8192)
    yield from _forward("rms_norm", _rows(*hidden, tokens=[16]))
    yield from _both("rms_norm", _rows(*hidden, tokens=[16384]))
    # Stable Diffusion's U-Net at its two ends, and its decoder.
    images: list[Shape] = [(8, 320, 64, 64), (8, 1280, 16, 16), (1, 128, 512, 512)]
    yield from _both("group_norm_silu", images[:1])
    yield from _forward("group_norm_silu", images[1:])
    yield from _forward("group_norm_silu", images[:2], CHANNELS_LAST)
    yield from _both("layer_norm_modulate", [(1, 8192, 8192), (1, 4096, 12288)])


def _attention_and_loss() -> Iterator[Case]:
    yield from _both("add_rms_norm", _rows(4096))
    for function in ("rope_qk", "norm_rope_qk"):
        yield from _both(
            function, [(4096, 64, size) for size in (64, 80, 96, 128, 256)]
        )
        yield from _forward(function, [(16, 64, 128)])
    yield from _both("partial_rope_qk", [(4096, 64, 128), (4096, 16, 256)])
    yield from _forward("partial_rope_qk", [(16, 64, 128)])
    widths = (128, 1024, 4096, 32768, 262144)
    yield from _both("softmax", [((1 << 26) // width, width) for width in widths])
    vocabularies = (32000, 50257, 128256, 151936, 262144)
    yield from _both("cross_entropy", [(2048, width) for width in vocabularies])


def _quantisation() -> Iterator[Case]:
    yield from _forward("quantize_group", _rows(7168))
    yield from _forward("quantize_token", _rows(14336))
    yield from _forward("silu_and_mul_quant_group", _rows(14336, 2048))
    yield from _forward(
        "silu_and_mul_quant_group", _rows(18432, 1408, tokens=[16, 1024, 8192])
    )
    yield from _forward("silu_and_mul_quant_clamp", _rows(3072))
    yield from _forward("silu_and_mul_quant_token", _rows(14336))
    for function in ("rms_norm_quant_group", "rms_norm_quant_token"):
        yield from _forward(function, _rows(4096, 7168, tokens=[16, 8192]))
    for format in FORMATS:
        yield from _forward(f"quantize_{format}", [(16384, 4096)])
        yield from _forward(f"silu_and_mul_{format}", [(16, 14336), (4096, 14336)])
        yield from _forward(f"add_rms_norm_{format}", [(16, 4096), (8192, 4096)])
        yield from _forward(f"rope_{format}", [(16384, 32, 128)])


def _other_types() -> Iterator[Case]:
    tokens = (16, 8192)
    for dtype in ("f16", "f32"):
        for function, shapes in [
            ("gelu", _rows(14336, tokens=tokens)),
            ("silu_and_mul", _rows(14336, tokens=tokens)),
            ("modulate", _sample(3072, tokens)),
            ("layer_norm_modulate", _sample(3072, tokens)),
        ]:
            for is_vjp in (False, True):
                yield from (Case(function, shape, is_vjp, dtype) for shape in shapes)


def _every_op_in_f32() -> Iterator[Case]:
    """Large tensors in f32, where the tails cost the most arithmetic."""
    functions = (
        *("gelu_tanh", "silu", "golu", "golu_learned", "golu_with_numbers"),
        *("gelu_mul", "gelu_tanh_mul", "silu_mul"),
        *("silu_and_mul_with_clamp", "swigluoai_and_mul"),
    )
    for is_vjp in (False, True):
        for function in functions:
            yield Case(function, (8192, 14336), is_vjp, "f32")
        for function in ("modulate", "rms_norm", "layer_norm"):
            yield Case(function, WAN, is_vjp, "f32")
        yield Case("layer_norm_modulate", (4, *FLUX[1:]), is_vjp, "f32")


def _cpu() -> Iterator[Case]:
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        for dtype in ("f32", "bf16"):
            new = partial(Case, dtype=dtype, suite="cpu", threads=threads)
            # This fits a large cache, and so is bound by its arithmetic.
            yield new("gelu", (1024, 4096))
            for function in ("gelu", "silu_mul"):
                yield from (new(function, (1024, 14336), vjp) for vjp in (False, True))


def list_cases() -> list[Case]:
    return [
        *_activations(),
        *_gates(),
        *_conditioning_and_norms(),
        *_attention_and_loss(),
        *_quantisation(),
        *_other_types(),
        *_every_op_in_f32(),
        *_cpu(),
    ]
