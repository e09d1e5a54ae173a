"""Liger Kernel."""

from importlib import import_module

from torch import Tensor

from ..formulas import EPSILON
from .library import Library, both


def load() -> Library:
    ops = import_module("liger_kernel.ops")
    packed = ops.LigerFusedGateUpSiLUMulFunction
    swiglu, geglu = ops.LigerSiLUMulFunction.apply, ops.LigerGELUMulFunction.apply
    layer_norm, rms_norm = ops.LigerLayerNormFunction, ops.LigerRMSNormFunction

    def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
        # It takes (batch, heads, tokens, size), and tables without heads.
        q, k, cos, sin = (each.transpose(0, 1) for each in (q, k, cos, sin))
        rotated = ops.LigerRopeFunction.apply(q[None], k[None], cos, sin)
        return [each[0].transpose(0, 1) for each in rotated]

    # Its cross-entropy waits for the GPU, so cross_entropy.py times that.
    binders = {
        **both("rope_qk", rope),
        **both("softmax", ops.LigerSoftmaxFunction.apply),
        **both(
            "add_rms_norm",
            lambda *inputs: ops.LigerFusedAddRMSNormFunction.apply(
                *inputs, EPSILON, 0.0, "llama", False
            ),
        ),
        **both("silu_mul", swiglu),
        **both("silu_and_mul", lambda x: packed.apply(x, False)),
        **both("gelu_tanh_mul", geglu),
        **both("gelu_tanh_and_mul", lambda x: geglu(*x.chunk(2, -1))),
        **both("layer_norm", lambda *inputs: layer_norm.apply(*inputs, EPSILON)),
        **both(
            "rms_norm",
            lambda *inputs: rms_norm.apply(*inputs, EPSILON, 0.0, "llama", True, None),
        ),
        **both(
            "rms_norm_modulate",
            lambda x, scale, shift: ops.LigerModulatedRMSNormFunction.apply(
                x, None, scale, shift, EPSILON, 0.0, "llama", True
            ),
        ),
    }
    # It writes gradients over the tensors that it saved or was given.
    return Library(binders, [entry for entry in binders if entry.endswith("_vjp")])
