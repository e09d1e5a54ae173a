"""Finds the work that a region's gradient can take over from autograd."""

import operator
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.fx import Node

from .._module import FLOAT_TYPES
from .aten import hint
from .calls import get_value, is_dense
from .dataflow import Dataflow, Kind, find_storage

# Autograd saves the result of none of these.
_PRODUCTS = (torch.nn.functional.linear, torch.addmm, torch.matmul, operator.matmul)


def needs_gradient(node: Node) -> bool:
    return torch.is_grad_enabled() and get_value(node).requires_grad


def find_bias(node: Node) -> tuple[int, Node] | None:
    """Returns the place and the node of a linear layer's bias."""
    place = {torch.nn.functional.linear: 2, torch.addmm: 0}.get(node.target)  # type: ignore[arg-type]
    if place is None or len(node.args) != 3 or node.kwargs:
        return None
    bias = node.args[place]
    return (
        (place, bias) if isinstance(bias, Node) and get_value(bias).ndim == 1 else None
    )


def find_product(flow: Dataflow, node: Node, region: set[Node]) -> Node | None:
    """Returns the matrix product that gave `node`, if only `region` reads it."""
    if not region.issuperset(flow.users[node]) or not get_value(node).ndim:
        return None
    while flow.kinds[node] is Kind.VIEW:
        (base, *_) = flow.inputs[node]
        steps = {call.step for call in flow.list_steps(node)}
        if len(flow.users[base]) > 1 or not steps <= {"reshape", "alias"}:
            return None
        node = base
    values = map(get_value, [node, *node.all_input_nodes])
    is_plain = all(is_dense(x) for x in values if isinstance(x, Tensor))
    is_written = any(find_storage(node) in each for each in flow.written.values())
    return node if node.target in _PRODUCTS and is_plain and not is_written else None


def find_biases(products: Mapping[Node, Node | None]) -> dict[Node, Node]:
    """Returns, for some inputs, the bias whose gradient is the sum of their own."""
    return {
        each: bias[1]
        for each, linear in products.items()
        if linear
        and (bias := find_bias(linear))
        and needs_gradient(bias[1])
        and needs_gradient(linear)
        if hint(get_value(each).shape[-1]) == hint(get_value(bias[1]).shape[0])
    }


def list_handed_on(
    flow: Dataflow, inputs: Sequence[Node], outputs: Sequence[Node], passed: set[Node]
) -> list[tuple[Node, Node | None]]:
    """Returns `Plan.handed_on`. The users in `passed` need no tensor any more."""
    handed_on: list[tuple[Node, Node | None]] = []
    for node in (*outputs, *inputs):
        users = [user for user in flow.users[node] if user not in passed]
        if not may_hand_on(flow, node, users):
            continue
        if node in outputs:
            handed_on += [(node, user) for user in list_consumers(flow, users)]
        elif users:
            handed_on.append((node, None))
    return handed_on


def may_hand_on(flow: Dataflow, node: Node, users: Sequence[Node]) -> bool:
    """Returns whether `users` can do with another tensor in the same memory."""
    value, storage = get_value(node), find_storage(node)
    return (
        storage is not None
        # Whoever gets it may write to it, or ask for its gradient.
        and storage not in flow.returned
        and needs_gradient(node)
        and value.dtype in FLOAT_TYPES
        and not isinstance(value, torch.nn.Parameter)
        and not any(storage in each for each in flow.written.values())
        and all(flow.kinds[user] is not Kind.BARRIER for user in users)
    )


def list_consumers(flow: Dataflow, users: Sequence[Node]) -> list[Node]:
    """Returns the ops of PyTorch that each need a tensor of their own.

    The others share one, as a region would read two of them twice.
    """
    hosts = [u for u in users if flow.kinds[u] is Kind.HOST]
    return hosts[1:] if len(hosts) == len(users) else hosts
