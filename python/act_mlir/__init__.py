"""Compiles MLIR with act ops, and runs it on NumPy or any DLPack array.

`act_mlir.torch` has the functions and modules for PyTorch, and `act_mlir.jax` the
functions for JAX.
"""

from act_mlir._compiler import (
    CacheInfo,
    cache_info,
    generate_vjp,
    wait_for_background_work,
)
from act_mlir._program import Function, Program, compile

__all__ = [
    "CacheInfo",
    "Function",
    "Program",
    "cache_info",
    "compile",
    "generate_vjp",
    "wait_for_background_work",
]
