"""FlashInfer, which has no gradients.

It builds its CUDA kernels at their first call, once for all processes. Its norms are
in the CuTe DSL if that is installed.
"""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

from torch import Tensor

from ..formulas import EPSILON, GROUP
from .library import (
    Binder,
    Function,
    Library,
    Method,
    find_cute_compiler,
    forward,
    join_tables,
    widen_weights,
)


def _gate(function: Function) -> Binder:
    # It takes no strides.
    return forward(lambda packed: function(packed.contiguous()))


def _widen_table(*inputs: Tensor) -> list[Tensor]:
    q, k, table, positions = join_tables(*inputs)
    return [q, k, table.float(), positions]


def load() -> Library:
    infer = import_module("flashinfer")
    quantize = import_module("flashinfer.quantization").per_token_group_quant_8bit

    def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> list[Tensor]:
        infer.fused_add_rmsnorm(x, residual, weight, EPSILON)
        return [x, residual]

    def rope(q: Tensor, k: Tensor, table: Tensor, positions: Tensor) -> object:
        return infer.apply_rope_with_cos_sin_cache(
            positions, q.flatten(1), k.flatten(1), q.size(-1), table
        )

    binders = {
        "silu_and_mul": _gate(infer.silu_and_mul),
        "gelu_and_mul": _gate(infer.gelu_and_mul),
        "gelu_tanh_and_mul": _gate(infer.gelu_tanh_and_mul),
        "rms_norm": forward(lambda x, w: infer.rmsnorm(x.flatten(0, -2), w, EPSILON)),
        "add_rms_norm": forward(add_rms_norm),
        "layer_norm": forward(partial(infer.layernorm, eps=EPSILON), widen_weights),
        **dict.fromkeys(("rope_qk", "partial_rope_qk"), forward(rope, _widen_table)),
        **{
            f"quantize_group/{backend}": forward(
                partial(quantize, group_size=GROUP, backend=backend)
            )
            for backend in ("cuda", "specialized")
        },
    }
    # This holds a lock of its own, so the GPU must be lent before it is taken.
    builder = import_module("flashinfer.jit.core").JitSpec
    compilers: list[Method] = [(builder, "build_and_load")]
    if find_spec("cutlass"):
        compilers.append(find_cute_compiler())
    return Library(binders, ["add_rms_norm"], compilers)
