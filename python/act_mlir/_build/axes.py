"""The dimensions along which a call can be cut into shards."""

from .builder import Dimension, Extent, Value
from .module import Module

# The dimensions of arguments that are one dimension of the computation.
Axis = frozenset[Dimension]


def dims_along(axis: Axis, value: Value) -> list[int]:
    return [dim for dim, extent in enumerate(value.extents) if extent.sources & axis]


def find_axis(extent: Extent, module: Module) -> Axis:
    """Returns the axis of `extent`, or an empty one if it cannot be sharded."""
    axis = extent.sources.union(
        *(
            value.extents[dim].sources
            for value in module.forward_results
            for dim in dims_along(extent.sources, value)
        )
    )
    if (
        axis.isdisjoint(module.indivisible)
        and axis.isdisjoint(module.broadcast)
        and all(len(dims_along(axis, s)) == 1 for s in module.forward_results)
        and all(len(dims_along(axis, s)) <= 1 for s in module.arguments)
    ):
        return axis
    return frozenset()
