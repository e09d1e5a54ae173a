"""Who competes on a case: act, PyTorch, and the libraries that have its function."""

import functools
import importlib
from collections.abc import Callable, Collection
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .cases import Case
from .formulas import EPSILON, GROUP
from .functions import FUNCTIONS
from .operands import Call, Operands, bind
from .results import describe_error

Binder = Callable[[Operands], Call]


class Contestant(NamedTuple):
    # Of several that are named "peer/variant", the fastest counts.
    name: str
    bind: Binder
    overwrites_inputs: bool


def _both(name: str, function: Callable[..., Any]) -> dict[str, Binder]:
    """Returns the entries for a function that autograd can differentiate."""
    return dict.fromkeys((name, f"{name}_vjp"), partial(bind, function))


def _forward(function: Callable[..., Any]) -> Binder:
    return partial(bind, function)


def _backward(function: Callable[..., Any]) -> Binder:
    """`function` takes the cotangents and then the inputs."""
    return lambda operands: partial(function, *operands.cotangents, *operands.inputs)


def _list_liger(ops: ModuleType) -> dict[str, Binder]:
    packed = ops.LigerFusedGateUpSiLUMulFunction
    swiglu, geglu = ops.LigerSiLUMulFunction.apply, ops.LigerGELUMulFunction.apply
    layer_norm, rms_norm = ops.LigerLayerNormFunction, ops.LigerRMSNormFunction

    def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
        # It takes (batch, heads, tokens, size), and tables without heads.
        q, k, cos, sin = (each.transpose(0, 1) for each in (q, k, cos, sin))
        rotated = ops.LigerRopeFunction.apply(q[None], k[None], cos, sin)
        return [each[0].transpose(0, 1) for each in rotated]

    # Its cross-entropy waits for the GPU, so cross_entropy.py times that.
    return {
        **_both("rope_qk", rope),
        **_both("softmax", ops.LigerSoftmaxFunction.apply),
        **_both(
            "add_rms_norm",
            lambda *inputs: ops.LigerFusedAddRMSNormFunction.apply(
                *inputs, EPSILON, 0.0, "llama", False
            ),
        ),
        **_both("silu_mul", swiglu),
        **_both("silu_and_mul", lambda x: packed.apply(x, False)),
        **_both("gelu_tanh_mul", geglu),
        **_both("gelu_tanh_and_mul", lambda x: geglu(*x.chunk(2, -1))),
        **_both("layer_norm", lambda *inputs: layer_norm.apply(*inputs, EPSILON)),
        **_both(
            "rms_norm",
            lambda *inputs: rms_norm.apply(*inputs, EPSILON, 0.0, "llama", True, None),
        ),
        **_both(
            "rms_norm_modulate",
            lambda x, scale, shift: ops.LigerModulatedRMSNormFunction.apply(
                x, None, scale, shift, EPSILON, 0.0, "llama", True
            ),
        ),
    }


def _list_flag_gems(gems: ModuleType) -> dict[str, Binder]:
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

    return {
        "gelu": _forward(gems.gelu),
        "gelu_": _forward(gems.gelu_),
        "gelu_vjp": _backward(gems.gelu_backward),
        "gelu_backward": _forward(gems.gelu_backward),
        "gelu_tanh": _forward(partial(gems.gelu, approximate="tanh")),
        "gelu_tanh_vjp": _backward(partial(gems.gelu_backward, approximate="tanh")),
        "silu": _forward(gems.silu),
        "silu_vjp": _backward(gems.silu_backward),
        **_both("silu_mul", gems.silu_and_mul),
        **_both("gelu_mul", gems.gelu_and_mul),
        **_both("gelu_tanh_mul", partial(gems.gelu_and_mul, approximate="tanh")),
        "silu_and_mul": _forward(silu_and_mul),
        "silu_and_mul/swiglu": _forward(swiglu),
        "silu_and_mul_vjp": _backward(gems.dswiglu),
        **_both("gelu_and_mul", lambda x: gems.gelu_and_mul(*x.chunk(2, -1))),
        "gelu_tanh_and_mul": _forward(
            lambda x: gems.gelu_and_mul(*x.chunk(2, -1), "tanh")
        ),
        "gelu_tanh_and_mul/geglu": _forward(gems.geglu),
        "gelu_tanh_and_mul_vjp": _backward(gems.dgeglu),
        "gated_residual": _forward(lambda x, *rest: gems.addcmul(x, *rest).to(x.dtype)),
        "layer_norm": _forward(lambda *inputs: layer_norm(*inputs)[0]),
        "layer_norm_vjp": bind_layer_norm_vjp,
        **_both("rms_norm", lambda x, w: gems.rms_norm(x, x.shape[-1:], w, EPSILON)),
        "quantize_group": _forward(lambda x: quantize(x, GROUP)),
        "quantize_token": _forward(lambda x: quantize(x, x.size(-1))),
        "silu_and_mul_quant_group": _forward(
            lambda x: quantize(silu_and_mul(x), GROUP)
        ),
        "silu_and_mul_quant_token": _forward(
            lambda x: quantize(silu_and_mul(x), x.size(-1) // 2)
        ),
    }


_LIBRARIES = {
    "Liger": ("liger_kernel.ops", _list_liger),
    "FlagGems": ("flag_gems", _list_flag_gems),
}


@functools.cache
def load_library(peer: str, device: str) -> dict[str, Binder] | str:
    """Returns a library's functions by "entry" or "entry/variant", or why not."""
    if device != "cuda":
        return "it needs a GPU"
    module, list_functions = _LIBRARIES[peer]
    try:
        return list_functions(importlib.import_module(module))
    except Exception as error:
        return describe_error(error)


def _compile(formula: Callable[..., Any]) -> Binder:
    # With `fullgraph`, Dynamo fails where it would otherwise fall back to eager.
    compiled = torch.compile(formula, fullgraph=True, dynamic=False)

    def bind_compiled(operands: Operands) -> Call:
        x, *rest = operands.inputs
        if operands.cotangents:
            # Inductor 2.11 fails on a norm's gradient of shape [1, 1, width].
            rest = [t.flatten() if t.shape[:-1] == (1, 1) else t for t in rest]
        return bind(compiled, operands._replace(inputs=[x, *rest]))

    return bind_compiled


def list_contestants(
    case: Case, device: str, peers: Collection[str]
) -> tuple[list[Contestant], dict[str, str]]:
    """Returns act and the `peers` that have the function, and who is absent why."""
    function = FUNCTIONS[case.function]
    in_place = function.is_in_place
    contestants = [Contestant("act", partial(bind, function.act), in_place)]
    absent = {}
    for peer in peers:
        if peer == "eager":
            binders = {peer: _forward(function.formula)}
        elif peer == "compile":
            binders = {peer: _compile(function.formula)}
        elif isinstance(library := load_library(peer, device), str):
            binders, absent[peer] = {}, library
        else:
            binders = {
                peer + key.removeprefix(case.entry): binder
                for key, binder in library.items()
                if key.partition("/")[0] == case.entry
            }
        # Liger writes gradients over the tensors that it saved or was given.
        overwrites = in_place or (peer == "Liger" and case.is_vjp)
        contestants += [Contestant(*each, overwrites) for each in binders.items()]
    return contestants, absent
