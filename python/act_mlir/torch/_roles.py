"""Decides, from the shape of a model's tree alone, where its captures begin."""

import collections
from typing import Literal

from torch import nn

# PyTorch's own layers that have nothing for act.
_HOST_LAYERS = (
    nn.Linear,
    nn.modules.conv._ConvNd,
    nn.Embedding,
    nn.Dropout,
    nn.Identity,
)

# A *block* is one of a list of layers. It is captured alone, so that all like it share
# the capture. A *stack* holds such a list, and runs as it is, as no graph can end
# inside a loop. What has a stack inside is captured *around* it. A *part* is traced
# into its caller's graph, and captured alone only if it is called from outside one.
Role = Literal["block", "stack", "around", "part"]

# The names of the integers that tell a block, or a part of one, its place in the list.
numberings: set[str] = set()


def _is_block(parent: nn.Module, module: nn.Module) -> bool:
    """A wrapper of one layer is none, nor is a list without a `forward`."""
    layers = [
        x
        for x in module.modules()
        if next(x.parameters(recurse=False), None) is not None
    ]
    is_listed = isinstance(parent, nn.ModuleList | nn.Sequential)
    return is_listed and len(layers) > 1 and _has_forward(module)


def _has_forward(module: nn.Module) -> bool:
    return type(module).forward is not nn.Module.forward


def _assign_roles(
    module: nn.Module, roles: dict[nn.Module, Role], is_block: bool, is_in_block: bool
) -> bool:
    """Returns whether the `forward` of `module`, or of its owner, calls blocks."""
    calls_blocks = False
    for child in module.children():
        is_own = _is_block(module, child) and not (is_block or is_in_block)
        is_list = _assign_roles(child, roles, is_own, is_block or is_in_block)
        calls_blocks |= is_own or (is_list and not _has_forward(child))

    is_pytorchs = type(module).__module__.startswith("torch.nn.")
    is_idle = is_pytorchs and isinstance(module, _HOST_LAYERS)
    if _has_forward(module) and not is_idle:
        is_around = any(roles.get(each) == "stack" for each in module.modules())
        role: Role = "around" if is_around else "part"
        roles[module] = "block" if is_block else "stack" if calls_blocks else role
    return calls_blocks


def _find_numberings(blocks: nn.Module) -> set[str]:
    places: dict[str, set[int]] = collections.defaultdict(set)
    others = set()
    for place, block in enumerate(blocks.children()):
        for module in block.modules():
            for name, value in vars(module).items():
                if type(value) is int and value == place:
                    places[name].add(place)
                elif type(value) is int:
                    others.add(name)
    return {name for name, seen in places.items() if len(seen) > 1} - others


def assign_roles(model: nn.Module) -> dict[nn.Module, Role]:
    """Returns the modules to patch, and adds to `numberings`."""
    roles: dict[nn.Module, Role] = {}
    _assign_roles(model, roles, is_block=False, is_in_block=False)
    for module in model.modules():
        if any(roles.get(child) == "block" for child in module.children()):
            numberings.update(_find_numberings(module))
    return roles
