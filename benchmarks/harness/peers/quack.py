"""QuACK, whose kernels are in the CuTe DSL."""

from functools import partial
from importlib import import_module

from torch import Tensor

from ..formulas import EPSILON
from ..operands import Call, Operands
from .library import (
    Library,
    both,
    find_cute_compiler,
    forward,
    halve_table,
    widen_weights,
)


def load() -> Library:
    quack, norms, rotary = map(
        import_module, ("quack", "quack.rmsnorm", "quack.rotary")
    )
    rms_norm = partial(quack.rmsnorm, eps=EPSILON)
    layer_norm = partial(norms.layernorm_fwd, eps=EPSILON)

    def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> object:
        return rms_norm(x, weight, residual=residual, prenorm=True)

    def rms_norm_modulate(x: Tensor, scale: Tensor, shift: Tensor) -> object:
        """For one sample, whose scale and shift are a weight and a bias."""
        width = x.size(-1)
        return rms_norm(x, scale.view(width), shift.view(width), weight_offset=1.0)

    def bind_layer_norm_vjp(operands: Operands) -> Call:
        x, weight, bias = widen_weights(*operands.inputs)
        _, *statistics = layer_norm(x, weight, bias, return_rstd=True, return_mean=True)
        cotangent = operands.cotangents[0].view_as(x)
        return partial(norms.layernorm_bwd, x, weight, cotangent, *statistics)

    def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
        # Unlike an index, `squeeze` has a gradient that copies nothing.
        return [rotary.apply_rotary_emb(x[None], cos, sin).squeeze(0) for x in (q, k)]

    rotate = forward(rope, lambda q, k, *tables: [q, k, *map(halve_table, tables)])
    binders = {
        **both("rms_norm", rms_norm),
        **both("add_rms_norm", add_rms_norm),
        **both("rms_norm_modulate", rms_norm_modulate),
        "layer_norm": forward(layer_norm, widen_weights),
        "layer_norm_vjp": bind_layer_norm_vjp,
        **both("softmax", quack.softmax),
        **both("cross_entropy", partial(quack.cross_entropy, reduction="none")),
        **dict.fromkeys(("rope_qk", "rope_qk_vjp"), rotate),
        **dict.fromkeys(("partial_rope_qk", "partial_rope_qk_vjp"), rotate),
    }
    return Library(binders, compilers=[find_cute_compiler()])
