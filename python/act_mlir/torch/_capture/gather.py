"""Chooses, of the ops that wait, those that run together."""

from collections.abc import Mapping, Sequence

import torch
from torch.fx import Node

from .calls import MOVES, get_value
from .dataflow import FUSED, MARK, Dataflow, Kind


def gather(
    flow: Dataflow, waiting: Sequence[Node], first: Node, user: Node | None
) -> list[Node]:
    """Returns all that is connected to `first`, which `user` needs.

    The users of one input are connected too, as q and k are by a table, unless each
    might get a backward pass of its own.
    """
    members = set(waiting)

    def link(node: Node, with_inputs: bool) -> set[object]:
        roots = [
            root
            for root in map(flow.find_root, flow.inputs[node])
            if root in members
            or (with_inputs and not isinstance(get_value(root), torch.nn.Parameter))
        ]
        # The results of a tuple come from one call, and a function is one region.
        function = FUSED if node.meta[MARK] == FUSED else node
        return {node, *roots, *flow.list_steps(node), function}

    links = {node: link(node, False) for node in waiting}
    needed = map(flow.find_root, flow.inputs[user] if user else ())
    together = _connect(links, {first, *needed})
    for node in waiting:
        if node in together or not torch.is_grad_enabled():
            links[node] = link(node, True)
    reached = _connect(links, {first})
    return [node for node in waiting if node in reached]


def list_preparations(flow: Dataflow, members: Sequence[Node]) -> list[Node]:
    """Returns those at the start that only move integers, as a shift of labels does.

    Their parts would cut a large kernel into several.
    """
    found: list[Node] = []
    if any(flow.kinds[n] is Kind.WRITE or n.meta[MARK] == FUSED for n in members):
        return found
    for node in members:
        dtype, roots = get_value(node).dtype, map(flow.find_root, flow.inputs[node])
        if (
            flow.inputs[node]
            and not (dtype.is_floating_point or dtype.is_complex)
            and all(call.step in MOVES for call in flow.list_steps(node))
            and all(root in found or root not in members for root in roots)
        ):
            found.append(node)
    return found


def _connect(links: Mapping[Node, set[object]], seeds: set[Node]) -> set[object]:
    reached: set[object] = {each for each in seeds if each in links}
    size = 0
    while size != len(reached):
        size = len(reached)
        reached.update(*(each for each in links.values() if each & reached))
    return reached
