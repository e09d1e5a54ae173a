"""Lowers a call to a custom call of XLA. XlaHandlers.h says what that holds."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir
from jax.sharding import AbstractMesh, AxisType

from .. import _native
from .._build.dtypes import E8M0
from ._callee import ArrayType, Callee, Types, describe
from ._sharding import Local, find_explicit_mesh, let_xla_partition, map_shards

_Value: TypeAlias = "ir.Value[ir.Type]"

# Runs on any device. It is the only one that is exported.
_TARGET = "act_mlir"
# Has a workspace for this process's GPU among its results, and may join a CUDA graph.
_PLANNED_TARGET = "act_mlir_planned"

_on_cpu, _on_gpu, _planned_on_gpu = _native.get_xla_handlers()
jax.ffi.register_ffi_target(_TARGET, _on_cpu, platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _on_gpu, platform="CUDA")
jax.ffi.register_ffi_target(_PLANNED_TARGET, _planned_on_gpu, platform="CUDA")


def _launch(
    callee: Callee,
    *arrays: jax.Array,
    gpu: int | None = None,
    donated: Sequence[int] = (),
) -> Sequence[jax.Array]:
    types = describe(arrays)
    function, results = callee.find_function(types), callee.find_results(types)
    outputs = [jax.ShapeDtypeStruct(shape, dtype) for dtype, shape in results]

    target = _TARGET
    # An empty array may leave nothing to launch, and XLA refuses an empty graph.
    if gpu is not None and all(0 not in each.shape for each in (*types, *results)):
        target = _PLANNED_TARGET
        if size := _native.plan_xla_call(*function, callee.fill(types), gpu)[1]:
            outputs.append(jax.ShapeDtypeStruct((size,), jnp.uint8))

    # Dead rows are not written, and are zeros in a new result.
    if "act.live_rows" in function.source:
        aliases = {len(arrays) + place: place for place in range(len(results))}
        arrays += tuple(map(_clear, results))
    else:
        aliases = _choose_aliases(callee, types, donated)

    attributes: dict[str, Any] = function._asdict()
    if scalars := [each for each in callee.fill(types) if isinstance(each, float)]:
        attributes["scalars"] = np.array(scalars)
    run = jax.ffi.ffi_call(target, outputs, input_output_aliases=aliases)
    return run(*arrays, **attributes)[: len(results)]


def _clear(result: ArrayType) -> jax.Array:
    """Returns zero bytes, also of a type without the number 0."""
    dtype, shape = result
    if dtype != E8M0.name:
        return jnp.zeros(shape, dtype)
    return jax.lax.bitcast_convert_type(jnp.zeros(shape, jnp.uint8), dtype)


def _choose_aliases(
    callee: Callee, types: Types, donated: Sequence[int]
) -> dict[int, int]:
    """Returns the result to write over each donated array that can take one."""
    aliases: dict[int, int] = {}
    for place, result in enumerate(callee.find_results(types)):
        for index in donated:
            is_free = index not in aliases and types[index] == result
            if is_free and index in callee.find_sharing(types).overwritable[place]:
                aliases[index] = place
                break
    return aliases


def _is_donated(operand: _Value) -> bool:
    """Whether it is an argument whose memory `jit` has given to a result.

    XLA would copy it before a call that does not write over it, and would copy any
    other array that is still needed before a call that does.
    """
    if not isinstance(operand.owner, ir.Block):
        return False
    attributes: Any = operand.owner.owner.attributes
    if "arg_attrs" not in attributes:
        return False
    own = attributes["arg_attrs"][ir.BlockArgument(operand).arg_number]
    return "tf.aliasing_output" in own or "jax.buffer_donor" in own


def _find_gpu(context: mlir.ModuleContext) -> int | None:
    """Returns the ordinal of a GPU like those that will run the call, if any."""
    if context.lowering_parameters.for_export:
        return None
    try:
        ordinal: int = jax.local_devices(backend="cuda")[0].local_hardware_id
    except RuntimeError:
        return None
    return ordinal


def _find_automatic_mesh(context: mlir.LoweringRuleContext) -> AbstractMesh | None:
    """Returns the mesh over which XLA may shard the call, if it can be told how."""
    module = context.module_context
    if (
        not isinstance(module.axis_context, mlir.ShardingContext)
        or not jax.config.values["jax_use_shardy_partitioner"]
        # An export cannot hold a Python function.
        or module.lowering_parameters.for_export
    ):
        return None
    count = module.axis_context.num_devices
    mesh: AbstractMesh = context.avals_out[0].sharding.mesh
    if mesh.empty:
        # `in_shardings` leaves no mesh in the types. Halvings can stand for any axes.
        depth = count.bit_length() - 1
        names = tuple(f"half{i}" for i in range(depth))
        mesh = AbstractMesh((2,) * depth, names, (AxisType.Auto,) * depth)
    return mesh if count > 1 and mesh.size == count and mesh.auto_axes else None


def _place(
    context: mlir.LoweringRuleContext, mesh: AbstractMesh
) -> mlir.LoweringRuleContext:
    """`custom_partitioning` wants devices, and uses only their places in the mesh."""
    module: Any = context.module_context
    devices = tuple(module.get_backend().devices()[: mesh.size])
    axes = mlir.ShardingContext(mesh.size, devices, mesh)
    return dataclasses.replace(
        context, module_context=module.replace(axis_context=axes)
    )


def lower(
    context: mlir.LoweringRuleContext,
    *operands: _Value,
    callee: Callee,
) -> Sequence[_Value]:
    platforms = set(context.platforms or context.module_context.platforms)
    if others := platforms - {"cpu", "cuda"}:
        raise NotImplementedError(
            f"{callee}(): act runs on cpu and cuda, not on {', '.join(sorted(others))}"
        )
    types = describe(context.avals_in)
    gpu = _find_gpu(context.module_context) if platforms == {"cuda"} else None
    launch: Local = functools.partial(_launch, callee)
    if (mesh := find_explicit_mesh(context.avals_in)) is not None:
        local = functools.partial(launch, gpu=gpu)
        launch = functools.partial(map_shards, local, callee.find_axes(types), mesh)
    elif (mesh := _find_automatic_mesh(context)) is not None:
        # No workspace is planned, since JAX's cache would not see its size.
        identity = repr((callee.find_function(types), callee.slots))
        launch = functools.partial(
            let_xla_partition, launch, callee.find_axes(types), identity
        )
        context = _place(context, mesh)
    else:
        donated = [place for place, each in enumerate(operands) if _is_donated(each)]
        launch = functools.partial(launch, gpu=gpu, donated=donated)
    results: Sequence[_Value] = mlir.lower_fun(launch)(context, *operands)
    return results
