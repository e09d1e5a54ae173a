"""Runs a call on each device's own shards, in each of JAX's three kinds of mesh axis.

Under `shard_map` the arrays are shards already. An explicit sharding is in an array's
type, and lowers to a `shard_map`. An automatic one is known only when XLA partitions.
"""

import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
from jax.experimental.custom_partitioning import (
    ArrayMapping,
    SdyShardingRule,
    custom_partitioning,
)
from jax.experimental.xla_metadata import set_xla_metadata
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from ._callee import Axes

Local = Callable[..., Sequence[jax.Array]]
# Of axes of a mesh.
_Names = tuple[Hashable, ...]


def vary_alike(arrays: Sequence[jax.Array]) -> list[jax.Array]:
    """Under `shard_map`, makes each array vary along every axis that another does.

    JAX transposes that into the sum that the gradient of a replicated weight needs.
    """
    own = [jax.typeof(each).manual_axis_type.varying for each in arrays]
    union = frozenset().union(*own)
    return [
        jax.lax.pcast(each, tuple(sorted(union - axes, key=str)), to="varying")
        if union - axes
        else each
        for each, axes in zip(arrays, own, strict=True)
    ]


class Plan(NamedTuple):
    arguments: tuple[PartitionSpec, ...]
    results: tuple[PartitionSpec, ...]
    # For each result, the axes along which the shards give only a part of it.
    partial: tuple[_Names, ...]

    def run(self, local: Local, *shards: jax.Array) -> tuple[jax.Array, ...]:
        pairs = zip(local(*shards), self.partial, strict=True)
        return tuple(jax.lax.psum(x, names) if names else x for x, names in pairs)


def make_plan(axes: Axes, mesh: Mesh | AbstractMesh, arguments: Iterable[Any]) -> Plan:
    """Keeps the shardings that fit, those of the highest rank first."""
    chosen: dict[int | None, _Names] = {}
    pairs = zip(arguments, axes.arguments, strict=True)
    for argument, dims in sorted(pairs, key=lambda pair: -len(pair[1])):
        spec = argument.sharding.spec
        for axis, size, entry in zip(dims, argument.shape, spec, strict=False):
            if axis is None or axis in chosen or entry is None:
                continue
            names = entry if isinstance(entry, tuple) else (entry,)
            is_free = set(names).isdisjoint(itertools.chain(*chosen.values()))
            # XLA pads uneven shards, and the padding would get into a sum.
            if is_free and size % math.prod(mesh.shape[name] for name in names) == 0:
                chosen[axis] = names

    def place(arrays: list[list[int | None]]) -> tuple[PartitionSpec, ...]:
        return tuple(PartitionSpec(*map(chosen.get, dims)) for dims in arrays)

    partial = tuple(
        tuple(name for axis in chosen if axis not in dims for name in chosen[axis])
        for dims in axes.results
    )
    return Plan(place(axes.arguments), place(axes.results), partial)


def find_explicit_mesh(avals: Iterable[Any]) -> AbstractMesh | None:
    """Returns the mesh of arrays of which some are sharded in their types."""
    shardings = (each.sharding for each in avals)
    return next((each.mesh for each in shardings if any(each.spec)), None)


def map_shards(
    local: Local, axes: Axes, mesh: AbstractMesh, *arrays: jax.Array
) -> Sequence[jax.Array]:
    """For arrays that are sharded explicitly, and as their plan says."""
    plan = make_plan(axes, mesh, map(jax.typeof, arrays))
    with jax.sharding.use_abstract_mesh(mesh):
        results: Sequence[jax.Array] = jax.shard_map(
            functools.partial(plan.run, local),
            in_specs=plan.arguments,
            out_specs=plan.results,
            axis_names=set(mesh.explicit_axes),
            check_vma=False,
        )(*arrays)
    return results


def _write_rule(axes: Axes) -> SdyShardingRule:
    whole: list[str] = []

    def name(axis: int | None) -> str:
        if axis is None:
            whole.append(f"whole{len(whole)}")
        return whole[-1] if axis is None else f"axis{axis}"

    arguments, results = (
        tuple(ArrayMapping(*map(name, dims)) for dims in arrays) for arrays in axes
    )
    return SdyShardingRule(arguments, results, need_replication_factors=tuple(whole))


def let_xla_partition(
    local: Local, axes: Axes, identity: str, *arrays: jax.Array
) -> Sequence[jax.Array]:
    """Without this, XLA would gather the arrays, and compute all on each device.

    `identity` must tell `local` from any other function.
    """

    def partition(mesh: Mesh, arguments: Sequence[Any], _: object) -> tuple[Any, ...]:
        plan = make_plan(axes, mesh, arguments)
        results, operands = (
            tuple(NamedSharding(mesh, spec) for spec in specs)
            for specs in (plan.results, plan.arguments)
        )
        return mesh, functools.partial(plan.run, local), results, operands

    partitioned: Any = custom_partitioning(lambda *whole: tuple(local(*whole)))
    partitioned.def_partition(partition, sharding_rule=_write_rule(axes))
    # JAX writes only an address for the function, and its persistent cache would take
    # another process's call for this one.
    with set_xla_metadata(act_call=hashlib.sha256(identity.encode()).hexdigest()):
        results: Sequence[jax.Array] = partitioned(*arrays)
    return results
