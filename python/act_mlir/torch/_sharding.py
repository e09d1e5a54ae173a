"""Runs programs on DTensors, each rank on its own shards.

`register_sharding` takes a list of results for one result, so these rules
place the tensors themselves.
"""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from .._build.axes import Axis, dims_along, find_axis
from .._build.builder import Value
from .._build.program import load
from ._library import call, call_into, library
from ._lookup import Layout, check_out, describe, find_module, lay_out_results
from ._module import Module


def _choose_axis(tensors: Sequence[DTensor], module: Module, mesh_dim: int) -> Axis:
    """Follows the largest argument that is sharded along a divisible axis."""
    pairs = zip(tensors, module.arguments, strict=True)
    for tensor, value in sorted(pairs, key=lambda pair: -pair[0].numel()):
        placement = tensor.placements[mesh_dim]
        if type(placement) is Shard and (
            axis := find_axis(value.extents[placement.dim], module)
        ):
            return axis
    return frozenset()


def _place(value: Value, axes: Sequence[Axis], absent: Placement) -> list[Placement]:
    """Returns placements, with `absent` where `value` lacks a sharded axis."""
    placements: list[Placement] = []
    for axis in axes:
        dims = dims_along(axis, value)
        placements.append(Shard(dims[0]) if dims else absent if axis else Replicate())
    return placements


def _get_shard(tensor: DTensor, placements: Sequence[Placement]) -> Tensor:
    # This is below autograd, where `redistribute` cannot record itself.
    detached = cast(DTensor, tensor.detach())
    return detached.redistribute(placements=placements).to_local()


def _distribute(
    program: str, tensors: list[DTensor]
) -> tuple[DeviceMesh, list[Tensor], list[list[Placement]]]:
    """Returns the mesh, this rank's arguments, and the placements of each result."""
    mesh = next(each.device_mesh for each in tensors if isinstance(each, DTensor))
    tensors = [
        each
        if isinstance(each, DTensor) or each.ndim
        else DTensor.from_local(each, mesh, run_check=False)
        for each in tensors
    ]
    _check_mesh(program, tensors, mesh)
    module = find_module(program, describe(tensors))
    axes = [_choose_axis(tensors, module, mesh_dim) for mesh_dim in range(mesh.ndim)]
    shards = [
        _get_shard(tensor, _place(value, axes, Replicate()))
        for tensor, value in zip(tensors, module.arguments, strict=True)
    ]
    # Only a gradient can lack a sharded axis, and it is a sum along that axis.
    return mesh, shards, [_place(value, axes, Partial()) for value in module.results]


def _check_mesh(program: str, tensors: Sequence[Tensor], mesh: DeviceMesh) -> None:
    if not all(isinstance(t, DTensor) and t.device_mesh == mesh for t in tensors):
        raise RuntimeError(
            f"{load(program).name}(): expected all tensors to be DTensors on one mesh"
        )


def _join(
    shard: Tensor, mesh: DeviceMesh, placements: Sequence[Placement], layout: Layout
) -> DTensor:
    (_, shape, _), strides = layout
    return DTensor.from_local(
        shard,
        mesh,
        placements,
        run_check=False,
        shape=torch.Size(shape),
        stride=tuple(strides),
    )


def _call(program: str, tensors: list[DTensor], numbers: list[float]) -> list[DTensor]:
    mesh, shards, placements = _distribute(program, tensors)
    results, layouts = call(program, shards, numbers), lay_out_results(program, tensors)
    return [
        _join(result, mesh, placed, layout)
        for result, placed, layout in zip(results, placements, layouts, strict=True)
    ]


def _call_into(
    program: str, outs: list[DTensor], tensors: list[DTensor], numbers: list[float]
) -> None:
    check_out(program, describe(outs), describe(tensors))
    mesh, shards, placements = _distribute(program, tensors)
    _check_mesh(program, outs, mesh)
    # The kernel writes to what `outs` hold, since it may leave some rows as they are.
    results = list(map(_get_shard, outs, placements))
    call_into(program, results, shards, numbers)
    for out, result, placed in zip(outs, results, placements, strict=True):
        if list(out.placements) != placed:
            out.copy_(_join(result, mesh, placed, (describe([out])[0], out.stride())))
    torch.autograd.graph.increment_version(outs)


def _register(name: str, rule: Callable[..., object]) -> None:
    torch.library.register_torch_dispatch(
        name,
        DTensor,
        lambda cls, op, types, args, kwargs: rule(*args, **kwargs),
        lib=library,
    )


_register("act::call", _call)
_register("act::call_into", _call_into)
