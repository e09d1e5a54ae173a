"""Replaces the stretches of a graph that act can compute by calls of programs.

PyTorch's ops keep their order, and so their random numbers. What act can take waits
until one of them needs it. All that waits and is connected to that is then a region.
"""

# A node's arguments are of any type.
# ruff: noqa: ANN401

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import SymInt, Tensor
from torch.fx import Graph, GraphModule, Node

from ..._build.program import take_numbers_as_tensors
from .._library import call
from .._region import Region
from .._routes import PLAIN_TYPES, has_storage
from .calls import MOVES, NotWorthIt, Refusal, get_value
from .dataflow import FUSED, MARK, Dataflow, Kind, find_storage, is_measure, name_op
from .dynamo import graphs
from .gather import gather, list_preparations
from .gradients import find_bias, needs_gradient
from .plan import Plan, Planner, add_handed_on, find_places, plan_sum
from .recorder import RANDOM
from .report import Observer, Place, locate
from .sizes import Sizes, Symbolic


class CannotFuse(NotImplementedError):
    """Is raised for an op of a fused function that act cannot take."""

    def __init__(self, op: str, reason: str, place: Place | None) -> None:
        super().__init__(
            f"act cannot fuse {op}: {reason}{place.quote() if place else ''}"
        )


@dataclasses.dataclass
class Options:
    # How to take each node. None leaves that to the nodes' own marks.
    mark: str | None
    # Whether another compiler is given the graph, which then holds only ops.
    is_traced: bool = False
    # For programs, and so for kernels. By default a region is named after its ops.
    name: str | None = None
    # The names of inputs, in the order that programs take them.
    labels: Mapping[Node, str] = dataclasses.field(default_factory=dict)
    observer: Observer | None = None


def rewrite(module: GraphModule, options: Options) -> None:
    """Changes `module` and the graphs that it holds."""
    for node in module.graph.nodes if options.mark else ():
        node.meta[MARK] = options.mark
    module.graph = _Rewriter(module, options).run()


class _Rewriter:
    def __init__(self, module: GraphModule, options: Options) -> None:
        self._module, self._options = module, options
        self._flow = Dataflow(module.graph, graphs.find_fake_mode(module.graph))
        self._graph = Graph()
        self._new: dict[Node, Any] = {}
        # The tensor that a region has set aside for one user.
        self._own: dict[tuple[Node, Node], Node] = {}
        self._waiting: list[Node] = []
        self._views: list[Node] = []
        self._done: set[Node] = set()
        self._current: Node = module.graph.output_node()
        self._sizes = Sizes(self._graph)

    def run(self) -> Graph:
        nodes = list(self._module.graph.nodes)
        for node in nodes:
            if node.op == "placeholder":
                self._sizes.add_input(self._copy(node), get_value(node))
        with graphs.follow_state() as follow:
            for node in nodes:
                if node.op != "placeholder":
                    self._visit(node)
                    follow(node)
        return self._graph

    def _visit(self, node: Node) -> None:
        flow, kind, value = self._flow, self._flow.kinds[node], get_value(node)
        is_shared = kind is Kind.WRITE and flow.find_root(node) not in self._waiting
        if is_shared and node.meta[MARK] != FUSED:
            kind = Kind.BARRIER
            flow.reasons[node] = "it writes to a tensor that others can see"
        self._current = node
        if kind in (Kind.WORK, Kind.WRITE):
            # The caller may ask for the gradient of what it gets, which must be whole.
            for root in map(flow.find_root, flow.inputs[node]):
                if (
                    kind is Kind.WORK
                    and root in self._waiting
                    and node.meta[MARK] != FUSED
                    and needs_gradient(root)
                    and find_storage(root) in flow.returned
                ):
                    self._flush(root)
            self._waiting.append(node)
        elif kind is Kind.VIEW:
            self._views.append(node)
        elif kind is Kind.LAZY:
            if isinstance(value, Symbolic) and not is_measure(node):
                self._sizes.add_number(value, lambda: self._get(node))
        elif kind is not Kind.DEAD:
            if kind is Kind.BARRIER or node.op == "output":
                while self._waiting:
                    self._flush(self._waiting[0])
            if kind is Kind.BARRIER:
                # A view belongs to the state in which it was taken.
                for view in self._views:
                    if any(
                        flow.places[u] > flow.places[node] for u in flow.users[view]
                    ):
                        self._get(view)
                self._views.clear()
            self._keep(node, flow.reasons.get(node))

    def _keep(self, node: Node, reason: str | None) -> None:
        """Leaves an op to PyTorch."""
        # A fused function may have PyTorch make a constant, but not compute.
        reads = any(isinstance(get_value(x), Tensor) for x in self._flow.inputs[node])
        if reason and node.meta.get(MARK) == FUSED and (reads or reason == RANDOM):
            raise CannotFuse(name_op(node), reason, locate(node))
        for each in node.all_input_nodes if MARK in node.meta else ():
            self._share_out(each, node)
        new = self._copy(node)
        if reason and (observer := self._options.observer):
            note = observer.note_op(name_op(node), reason, locate(node))
            with self._graph.inserting_before(new):
                self._graph.call_function(note, tuple(new.all_input_nodes))
        if graphs.is_higher_order(node) and MARK in node.meta:
            options = dataclasses.replace(
                self._options, mark=node.meta[MARK], labels={}
            )
            for subgraph in graphs.list_subgraphs(self._module, node):
                rewrite(subgraph, options)
            if not options.is_traced:
                graphs.run_eagerly(self._module, new)

    def _share_out(self, node: Node, first: Node) -> None:
        """Gives each user its own tensor, if no region has done so."""
        users = [user for user in self._flow.users[node] if user not in self._done]
        if self._options.is_traced or first not in users or len(users) < 3:
            return
        self._get(node)
        is_shared_out = any(
            (node, user) in self._own for user in self._flow.users[node]
        )
        if not is_shared_out and (plan := plan_sum(self._flow, node, users)):
            self._emit(plan, [])

    def _copy(self, node: Node) -> Node:
        def get(each: Node) -> Any:
            return self._own.get((each, node)) or self._get(each, node)

        new: Node = self._graph.node_copy(node, get)
        # Dynamo notes on a placeholder where its value comes from.
        vars(new).update({k: v for k, v in vars(node).items() if k not in vars(new)})
        self._new[node] = new
        self._done.add(node)
        return new

    def _get(self, node: Node, user: Node | None = None) -> Any:
        """Returns `node` in the new graph, after whatever that takes."""
        flow = self._flow
        if node in self._new:
            return self._new[node]
        if flow.kinds[node] is Kind.LAZY:
            return self._get_lazy(node)
        is_read = user is None or user not in flow.results or node in flow.inputs[user]
        if not is_read and (imitation := self._sizes.imitate(get_value(node))):
            return imitation
        if (root := flow.find_root(node)) in self._waiting:
            self._flush(root)
        if flow.kinds[node] is Kind.WRITE and node not in self._new:
            if node in self._waiting:
                self._flush(node)
            return self._new.get(node) or self._get(node.all_input_nodes[0])
        if node not in self._new:
            new = self._copy(node)
            # It may be taken after the `no_grad` that it stood in has ended.
            if node in flow.results and any(
                x.step == "detach" for x in flow.list_steps(node)
            ):
                self._new[node] = self._graph.call_method("detach", (new,))
        return self._new[node]

    def _get_lazy(self, node: Node) -> Any:
        value, first = get_value(node), next(iter(node.args), None)
        if is_measure(node) and isinstance(first, Node) and first not in self._new:
            sizes = value if isinstance(value, tuple) else (value,)
            if all(map(self._sizes.can_compute, sizes)):
                computed = tuple(map(self._sizes.compute, sizes))
                return computed if isinstance(value, tuple) else computed[0]
        if node.target is operator.getitem and isinstance(first, Node):
            sizes = self._get(first)
            if isinstance(sizes, tuple) and isinstance(node.args[1], int):
                return sizes[node.args[1]]
        return self._copy(node)

    def _flush(self, first: Node) -> None:
        is_end = self._current.op == "output" and not graphs.find_break(self._module)
        members = gather(
            self._flow, self._waiting, first, None if is_end else self._current
        )
        self._waiting = [node for node in self._waiting if node not in members]
        preparations = list_preparations(self._flow, members)
        for node in preparations:
            self._keep(node, "it only moves indices or masks")
        if rest := [node for node in members if node not in preparations]:
            self._take(rest)

    def _take(self, members: Sequence[Node]) -> None:
        flow, options = self._flow, self._options
        try:
            plan = Planner(flow, members, self._done).plan(
                options.name or _name_region(flow, members),
                options.labels,
                self._sizes.can_compute,
                hands_on=not options.is_traced,
            )
        except Refusal as refusal:
            reason, is_final = str(refusal), isinstance(refusal, NotWorthIt)
        else:
            self._emit(plan, members)
            self._done.update(members)
            return
        # One op is to blame, and the others need not stay with it.
        is_whole = any(
            flow.kinds[node] is Kind.WRITE or node.meta[MARK] == FUSED
            for node in members
        )
        if len(members) > 1 and not (is_final or is_whole):
            self._take(members[: len(members) // 2])
            self._take(members[len(members) // 2 :])
            return
        for node in members:
            self._keep(node, reason)

    def _emit(self, plan: Plan, members: Sequence[Node]) -> None:
        graph, (program, tensors, numbers) = self._graph, plan.imported
        for linear in plan.linears:
            new, (place, _) = self._new[linear], find_bias(linear) or (0, None)
            with graph.inserting_before(new):
                new.update_arg(place, graph.call_method("detach", (new.args[place],)))
        device = get_value(cast(Node, tensors[0])).device
        arguments = [self._get_input(each, plan, members, device) for each in tensors]
        scalars = list(map(self._sizes.compute, numbers))

        if self._options.is_traced:
            scalars = [_hold(graph, each, device) for each in scalars]
            encoded = take_numbers_as_tensors(program.encode())
            results = graph.call_function(call, (encoded, arguments + scalars, []))
        else:
            region = Region(
                program, add_handed_on(plan), find_places(self._flow, plan, members)
            )
            function = region.run
            if members and (observer := self._options.observer):
                ops = [name_op(node) for node in members]
                function = observer.note_region(region, ops, locate(members[0]))
            results = graph.call_function(function, (*arguments, *scalars))

        pairs = [*((node, None) for node in plan.outputs), *plan.handed_on]
        for place, (node, user) in enumerate(pairs):
            result = graph.call_function(operator.getitem, (results, place))
            if get_value(node).is_complex():
                result = graph.call_function(torch.view_as_complex, (result,))
            result.meta = dict(node.meta)
            if user:
                self._own[node, user] = result
            elif node in plan.overwritten:
                graph.call_method("copy_", (self._get(node), result))
            else:
                self._new[node] = result

    def _get_input(
        self,
        each: Node | SymInt,
        plan: Plan,
        members: Sequence[Node],
        device: torch.device,
    ) -> Node:
        graph, flow = self._graph, self._flow
        if not isinstance(each, Node):
            shape = (self._sizes.compute(each), 0)
            return graph.call_function(torch.empty, (shape,), {"device": device})
        new: Node = self._get(each)
        if get_value(each).is_complex():
            new = graph.call_function(torch.view_as_real, (new,))
        writes = [n for n in members if flow.kinds[n] is Kind.WRITE]
        for target in plan.overwritten:
            first = next(n for n in writes if flow.find_root(n) is target)
            later = members[members.index(first) + 1 :]
            roots = {flow.find_root(x) for node in later for x in flow.inputs[node]}
            if flow.find_root(each) in roots - {target} and not self._options.is_traced:
                graph.call_function(_check_apart, (self._get(target), new))
        # The gradient needs the values from before any write that is to come.
        is_written = any(
            find_storage(each) in storages
            for node, storages in flow.written.items()
            if node not in self._done
        )
        is_recorded = any(map(needs_gradient, plan.outputs))
        return graph.call_method("clone", (new,)) if is_written and is_recorded else new


def _name_region(flow: Dataflow, members: Sequence[Node]) -> str:
    """Names a kernel for a profiler, after its first few ops that compute."""
    names = dict.fromkeys(
        name_op(node).strip("_")
        for node in members
        if any(
            x.step not in MOVES and "convert" not in x.arguments[:1]
            for x in flow.list_steps(node)
        )
    )
    return "_".join(["act", *list(names)[:5]])


def _find_span(tensor: Tensor) -> range:
    """Returns the addresses from a tensor's first byte to its last, if it has any."""
    if type(tensor) not in PLAIN_TYPES or not has_storage(tensor):
        return range(0)
    last = sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
    start = tensor.data_ptr()
    return range(start, start + (last + 1) * tensor.itemsize if tensor.numel() else 0)


def _check_apart(written: Tensor, read: Tensor) -> None:
    first, second = _find_span(written), _find_span(read)
    if max(first.start, second.start) < min(first.stop, second.stop):
        raise NotImplementedError(
            "act cannot fuse a function that writes to one argument and then reads "
            "another, if their memory may overlap"
        )


def _hold(graph: Graph, number: Node, device: torch.device) -> Node:
    """As `_builtin.hold`."""
    one = graph.call_function(
        torch.ones, ((),), {"dtype": torch.float64, "device": device}
    )
    return graph.call_function(operator.mul, (one, number))
