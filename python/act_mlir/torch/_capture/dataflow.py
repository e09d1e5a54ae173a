"""Sorts the nodes of Dynamo's graph by what act can do with them."""

import collections
import enum
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch import SymBool, SymFloat, SymInt, Tensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_leaves

from .calls import VIEWS, Call, Operand, find_base, get_value, identify_storage, walk
from .dynamo import graphs
from .recorder import Recording, record

# The key of a node's metadata that says how act may take it: with a rounding, or as
# a part of a fused function. A node without it stays with PyTorch.
MARK = "act"
FUSED = "fused"

_MEASURES = {"size", "stride", "numel", "nelement", "storage_offset", "shape"}
_MEASURES |= {"sym_size", "sym_stride", "sym_numel"}
# These change what a tensor's example says of it, in the nodes before them too.
_RESHAPING = {"t_", "transpose_", "squeeze_", "unsqueeze_", "resize_", "resize_as_"}
_RESHAPING |= {"as_strided_", "set_", "swapaxes_", "swapdims_", "detach_"}


class Kind(enum.Enum):
    # PyTorch runs it, in its place.
    HOST = enum.auto()
    # The same, and nothing may be moved past it.
    BARRIER = enum.auto()
    # Sizes, numbers and tuples, which are computed wherever they are needed.
    LAZY = enum.auto()
    # Nothing needs it.
    DEAD = enum.auto()
    VIEW = enum.auto()
    # It gives a new tensor, and act can compute that.
    WORK = enum.auto()
    # It writes into a tensor, and act can compute what.
    WRITE = enum.auto()


def name_op(node: Node) -> str:
    target = node.target
    name = target if isinstance(target, str) else getattr(target, "__name__", "")
    return str(node.args[1]) if target is getattr else name.removesuffix(".default")


def is_measure(node: Node) -> bool:
    """Returns whether `node` reads only the sizes or strides of a tensor."""
    return node.op != "placeholder" and name_op(node).partition(".")[0] in _MEASURES


def _is_scalar(value: object) -> bool:
    kinds = SymInt | SymFloat | SymBool | int | float
    leaves = value if isinstance(value, tuple | list) else [value]
    return all(isinstance(each, kinds) for each in leaves)


def find_storage(node: Node) -> int | None:
    value = get_value(node)
    is_plain = isinstance(value, Tensor) and value.layout == torch.strided
    return identify_storage(value) if is_plain else None


def _is_channels_last_norm(node: Node) -> bool:
    """A group is then no run of memory, and act would read it by single elements."""
    if name_op(node).removeprefix("native_") != "group_norm":
        return False
    x = get_value(node.all_input_nodes[0])
    is_dense = [statically_known_true(x.stride(dim) == 1) for dim in (1, -1)]
    return is_dense == [True, False]


class Dataflow:
    def __init__(self, graph: Graph, fake_mode: Any) -> None:  # noqa: ANN401
        self.kinds: dict[Node, Kind] = {}
        self.results: dict[Node, Operand] = {}
        # Why each op that computes or moves something stays with PyTorch.
        self.reasons: dict[Node, str] = {}
        self.written: dict[Node, frozenset[int]] = {}
        self.places = {node: place for place, node in enumerate(graph.nodes)}
        self._fake_mode = fake_mode
        self._tuples: dict[Node, list[Operand]] = {}
        self._sharers = collections.defaultdict(list)
        for node in graph.nodes:
            self._sharers[find_storage(node)].append(node)
        self._obstacle = next(
            (n for n in graph.nodes if "call" in n.op and name_op(n) in _RESHAPING),
            None,
        )
        self._had_grad = torch.is_grad_enabled()
        with graphs.follow_state() as follow:
            for node in graph.nodes:
                self.kinds[node] = self._classify(node, follow(node))

        # The storages that code outside the graph can reach.
        outputs = graph.output_node().all_input_nodes
        self.returned = {find_storage(node) for node in outputs} - {None}
        # The nodes whose elements each node reads, and the converse.
        self.inputs = {node: list(self._list_inputs(node)) for node in graph.nodes}
        for node in reversed(graph.nodes):
            is_pure = self.kinds[node] in (Kind.WORK, Kind.VIEW, Kind.LAZY)
            if is_pure and all(self.kinds[user] is Kind.DEAD for user in node.users):
                self.kinds[node], self.inputs[node] = Kind.DEAD, []
        self.users: dict[Node, list[Node]] = {node: [] for node in graph.nodes}
        for node, inputs in self.inputs.items():
            for each in inputs:
                self.users[each].append(node)

    def _list_inputs(self, node: Node) -> Iterator[Node]:
        if node in self.results:
            yield from (x for x in walk(self.results[node]) if isinstance(x, Node))
        elif self.kinds[node] is not Kind.LAZY:
            yield from node.all_input_nodes

    def find_root(self, node: Node) -> Node:
        """Returns the node that made the tensor of which `node` is a view."""
        while self.kinds[node] in (Kind.VIEW, Kind.WRITE):
            base = find_base(self.results[node])
            assert isinstance(base, Node)
            node = base
        return node

    def list_steps(self, node: Node) -> list[Call]:
        return [x for x in walk(self.results[node]) if isinstance(x, Call)]

    def _classify(self, node: Node, changes_state: bool) -> Kind:
        value, first = get_value(node), next(iter(node.args), None)
        if node.op in ("placeholder", "get_attr", "output"):
            return Kind.HOST
        if changes_state:
            # A fused function restores the state before its region runs, and what was
            # computed without a gradient is detached.
            is_harmless = node.meta.get(MARK) == FUSED and self._had_grad
            is_harmless |= node.meta.get(MARK) == FUSED and not graphs.sets_grad(node)
            return Kind.HOST if is_harmless else Kind.BARRIER
        if node.target is operator.getitem and isinstance(first, Node):
            if first in self._tuples and isinstance(node.args[1], int):
                return self._take(node, self._tuples[first][node.args[1]])
            if not isinstance(get_value(first), Tensor):
                return Kind.LAZY if _is_scalar(value) else Kind.HOST
        if _is_scalar(value):
            reads = (get_value(each) for each in node.all_input_nodes)
            is_pure = is_measure(node) or not any(isinstance(x, Tensor) for x in reads)
            return Kind.LAZY if is_pure or graphs.is_float_input(first) else Kind.HOST

        recording = self._record(node)
        self.written[node] = recording.written or frozenset()
        if isinstance(recording.result, list):
            if all(
                user.target is operator.getitem and isinstance(user.args[1], int)
                for user in node.users
            ):
                self._tuples[node] = recording.result
                return Kind.LAZY
            recording = Recording(None, "its results are used as one tuple")
        if recording.result is not None:
            return self._take(node, recording.result)
        self.reasons[node] = recording.reason
        return Kind.HOST if recording.written == frozenset() else Kind.BARRIER

    def _record(self, node: Node) -> Recording:
        has_tensor = any(isinstance(x, Tensor) for x in tree_leaves(get_value(node)))
        if graphs.is_higher_order(node):
            return Recording(None, "", frozenset() if graphs.is_pure(node) else None)
        if not (has_tensor or node.target is operator.setitem) or (
            node.op == "call_module" or name_op(node) == "requires_grad_"
        ):
            return Recording(None, "it has an effect beside its results", None)
        if self._obstacle:
            reason = f"{name_op(self._obstacle)} changes a tensor's shape or history"
            return Recording(None, reason, None)
        recording = record(node, self._fake_mode)
        if MARK not in node.meta:
            return recording._replace(result=None, reason="")
        if node.meta[MARK] != FUSED and _is_channels_last_norm(node):
            reason = "PyTorch is faster at a group norm whose channels are last"
            return recording._replace(result=None, reason=reason)
        return recording

    def _take(self, node: Node, result: Operand) -> Kind:
        is_write = isinstance(result, Call) and result.step == "write"
        if self._had_grad and not torch.is_grad_enabled():
            if is_write and self._may_have_history(node):
                self.reasons[node] = (
                    "under no_grad, it writes to a tensor with a gradient"
                )
                return Kind.BARRIER
            if isinstance(result, Call) and is_write:
                value = result.arguments[1]
                result.arguments[1] = Call("detach", [value], get_value(value))
            elif isinstance(result, Call):
                result = Call("detach", [result], result.value)
        if isinstance(result, Call) and is_write and self._redirect(node, result):
            result, is_write = Call("copy", result.arguments[1:], result.value), False
            del self.written[node]
        self.results[node] = result
        if is_write and isinstance(find_base(result), Node):
            return Kind.WRITE
        is_view = not isinstance(result, Call) or result.step in VIEWS
        return (
            Kind.VIEW if is_view and isinstance(find_base(result), Node) else Kind.WORK
        )

    def _may_have_history(self, node: Node) -> bool:
        sharers = (self._sharers[storage] for storage in self.written[node])
        return any(get_value(each).requires_grad for nodes in sharers for each in nodes)

    def _redirect(self, node: Node, write: Call) -> bool:
        """Takes a write for a new tensor, if only its target is ever read again."""
        target, place = write.arguments[0], self.places[node]
        if not isinstance(target, Node) or find_storage(node) != find_storage(target):
            return False
        if target in self.results and self.kinds[target] is Kind.VIEW:
            steps = {call.step for call in self.list_steps(target)}
            parent = find_base(self.results[target])
            if not steps <= {"alias", "reshape"} or (
                isinstance(parent, Node) and self.kinds[parent] is Kind.VIEW
            ):
                return False
        for sharer in self._sharers[find_storage(target)]:
            is_read = any(self.places[user] > place for user in sharer.users)
            if sharer.op in ("placeholder", "get_attr") or (
                self.places[sharer] < place and sharer is not target and is_read
            ):
                return False
        target.replace_all_uses_with(node, lambda user: self.places[user] > place)
        return True
