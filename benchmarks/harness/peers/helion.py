"""Helion is a language and has no ops, so these kernels apply a formula to tiles.

Its search for a configuration takes minutes a shape, so none is tuned.
"""

# mypy: allow-untyped-decorators, disable-error-code="import-not-found"

from functools import partial

import helion
import helion.language as hl
import torch
from helion.runtime.kernel import BoundKernel
from torch import Tensor

from .. import formulas
from .library import Binder, Function, Library, forward

_row_kernel = helion.kernel(autotune_effort="none", static_shapes=True)
# The default tile of 32 x 32 would read only 64 bytes of a row at a time.
_ALONG_ROWS = helion.Config(block_sizes=[1, 1024], loop_orders=[[1, 0]])
_kernel = helion.kernel(config=_ALONG_ROWS, static_shapes=True)


@_kernel
def _map(formula: Function, x: Tensor) -> Tensor:
    out = torch.empty_like(x)
    for tile in hl.tile(out.size()):
        out[tile] = formula(x[tile].float())
    return out


@_kernel
def _gate(formula: Function, gate: Tensor, up: Tensor) -> Tensor:
    out = torch.empty_like(gate)
    for tile in hl.tile(out.size()):
        out[tile] = formula(gate[tile].float(), up[tile].float())
    return out


@_kernel
def _packed_gate(formula: Function, packed: Tensor) -> Tensor:
    width = packed.size(1) // 2
    gate, up = packed[:, :width], packed[:, width:]
    out = packed.new_empty([packed.size(0), width])
    for tile in hl.tile(out.size()):
        out[tile] = formula(gate[tile].float(), up[tile].float())
    return out


@_row_kernel
def _map_rows(formula: Function, x: Tensor) -> Tensor:
    out = torch.empty_like(x)
    for rows in hl.tile(x.size(0)):
        out[rows, :] = formula(x[rows, :].float())
    return out


@_row_kernel
def _weigh_rows(formula: Function, x: Tensor, weight: Tensor) -> Tensor:
    out = torch.empty_like(x)
    for rows in hl.tile(x.size(0)):
        out[rows, :] = formula(x[rows, :].float(), weight[:].float())
    return out


def _rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + formulas.EPSILON) * weight


def _apply(kernel: Function, formula: Function) -> Binder:
    return forward(partial(kernel, formula), lambda x, *rest: [x.flatten(0, -2), *rest])


def load() -> Library:
    binders = {
        "gelu": _apply(_map, formulas.gelu),
        "gelu_tanh": _apply(_map, formulas.gelu_tanh),
        "silu": _apply(_map, formulas.silu),
        "golu": _apply(_map, formulas.golu),
        "silu_mul": _apply(_gate, formulas.silu_mul),
        "gelu_mul": _apply(_gate, formulas.gelu_mul),
        "gelu_tanh_mul": _apply(_gate, formulas.gelu_tanh_mul),
        "silu_and_mul_with_clamp": _apply(_gate, formulas.silu_and_mul_with_clamp),
        "silu_and_mul": _apply(_packed_gate, formulas.silu_mul),
        "gelu_and_mul": _apply(_packed_gate, formulas.gelu_mul),
        "gelu_tanh_and_mul": _apply(_packed_gate, formulas.gelu_tanh_mul),
        "softmax": _apply(_map_rows, formulas.softmax),
        "rms_norm": _apply(_weigh_rows, _rms_norm),
    }
    compilers = [(BoundKernel, "__init__"), (BoundKernel, "compile_config")]
    return Library(binders, compilers=compilers)
