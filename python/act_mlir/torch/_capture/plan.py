"""Decides where a region begins and ends, and makes sure that it compiles."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import SymInt, Tensor
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import has_static_value

from ..._build.program import Ref
from .._constants import differentiate
from .._lookup import describe, find_module
from .._region import Places
from .._sharing import find_sharing
from .aten import hint
from .calls import MOVES, NotWorthIt, Refusal, get_value, list_operands
from .dataflow import FUSED, MARK, Dataflow, Kind, find_storage
from .gradients import (
    find_biases,
    find_product,
    list_consumers,
    list_handed_on,
    may_hand_on,
    needs_gradient,
)
from .importer import Imported, Importer, as_real
from .sizes import Symbolic

# With their extents and strides, about as many fill the parameters of a kernel.
_MAX_OPERANDS = 48


class Plan(NamedTuple):
    imported: Imported
    # The nodes that the program's results are.
    outputs: list[Node]
    # The inputs among those, whose new values must be copied to them.
    overwritten: list[Node]
    # For each input that a linear layer gave, that layer's node.
    linears: list[Node]
    # The inputs that nothing else reads or saves.
    spent: list[Node]
    # The tensors that are returned once more, so that the region's gradient adds
    # their cotangents. Each is for one user, or with None for all that are to come.
    handed_on: list[tuple[Node, Node | None]]


class Planner:
    """`members` are in the graph's order. `done` are the nodes that have been run."""

    def __init__(
        self, flow: Dataflow, members: Sequence[Node], done: Collection[Node]
    ) -> None:
        self._flow, self._members, self._done = flow, members, done
        self._is_fused = any(node.meta.get(MARK) == FUSED for node in members)
        self._overwritten = [
            root
            for root in dict.fromkeys(
                flow.find_root(n) for n in members if flow.kinds[n] is Kind.WRITE
            )
            if root not in members
        ]
        self._inside = self._absorb_views()

    def plan(
        self,
        name: str,
        labels: Mapping[Node, str],
        can_pass: Callable[[Symbolic], bool],
        hands_on: bool,
    ) -> Plan:
        flow, members = self._flow, self._members
        inputs = list(
            dict.fromkeys(
                each
                for node in sorted(self._inside, key=flow.places.__getitem__)
                for each in flow.inputs[node]
                if each not in self._inside
            )
        )
        ranks = {node: rank for rank, node in enumerate(labels)}
        inputs.sort(key=lambda node: ranks.get(node, len(ranks)))
        outputs = [
            node
            for node in members
            if flow.kinds[node] is Kind.WORK and self._is_read_outside(node)
        ]
        outputs += self._overwritten
        self._check_worth(inputs, outputs)

        linears = {each: find_product(flow, each, self._inside) for each in inputs}
        biases = find_biases(linears)
        inputs += [
            each for each in dict.fromkeys(biases.values()) if each not in inputs
        ]
        importer = Importer(
            {node: flow.results[node] for node in self._inside},
            inputs,
            all(node.meta[MARK] == "once" for node in members),
            can_pass,
        )
        for each, bias_node in biases.items():
            importer.add_gradient_of(each, bias_node)
        for node in members:
            importer.read(node)
        imported = importer.finish(name, outputs, labels)
        passed = {*self._inside, *self._done}
        plan = Plan(
            imported,
            outputs,
            self._overwritten,
            [linear for each in biases if (linear := linears[each])],
            [each for each, product in linears.items() if product],
            list_handed_on(flow, inputs, outputs, passed) if hands_on else [],
        )
        _try_to_compile(plan)
        return plan

    def _check_worth(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        if not inputs:
            raise NotWorthIt("it is computed from constants alone")
        if self._is_fused:
            return
        work = [
            call
            for node in self._members
            for call in self._flow.list_steps(node)
            if call.step not in MOVES
        ]
        if not work or not outputs:
            raise NotWorthIt("it only moves elements, and stands beside no arithmetic")
        values = (
            get_value(x) for call in work for x in list_operands([call, call.arguments])
        )
        if not any(
            isinstance(x, Tensor) and as_real(x).is_floating_point() for x in values
        ):
            raise NotWorthIt("it computes only indices or masks")
        if len(inputs) + len(outputs) > _MAX_OPERANDS:
            raise Refusal(f"its region has more than {_MAX_OPERANDS} tensors")

    def _absorb_views(self) -> set[Node]:
        """Returns the members, and the views that become their indexing."""
        flow, members = self._flow, set(self._members)
        views: set[Node] = set()
        stack = list(members)
        while stack:
            for each in flow.inputs[stack.pop()]:
                is_new = each not in views and each not in members
                if is_new and flow.kinds[each] is Kind.VIEW:
                    views.add(each)
                    stack.append(each)

        absorbed = set(members)
        for view in sorted(views, key=flow.places.__getitem__, reverse=True):
            if flow.find_root(view) in (*members, *self._overwritten) or (
                absorbed.issuperset(flow.users[view]) and self._is_plain(view)
            ):
                absorbed.add(view)
        # PyTorch joins the gradients of all the parts of a tensor in one copy.
        for view in [each for each in views & absorbed if self._is_slice(each)]:
            (whole, *_) = flow.inputs[view]
            if flow.find_root(view) not in (*members, *self._overwritten) and any(
                each not in absorbed and self._is_slice(each) and flow.users[each]
                for each in flow.users[whole]
            ):
                absorbed.remove(view)

        inside, stack = set(members), list(members)
        while stack:
            found = absorbed.intersection(flow.inputs[stack.pop()]) - inside
            inside |= found
            stack += found
        return inside

    def _is_slice(self, node: Node) -> bool:
        flow = self._flow
        return flow.kinds[node] is Kind.VIEW and any(
            call.step == "slice" for call in flow.list_steps(node)
        )

    def _is_plain(self, view: Node) -> bool:
        """Returns whether the view of an input needs no size that its caller knows.

        A capture for a size of 1 would show another view, and so another kernel.
        """
        if not (self._is_fused or as_real(get_value(view)).is_floating_point()):
            return False
        for call in self._flow.list_steps(view):
            rest = call.arguments[1:]
            if call.value.is_complex() and call.step != "alias":
                return False
            if call.step == "reshape" and any(
                size != -1 and (size == 1 if has_static_value(size) else True)
                for _, parts in rest[0]
                for size in parts
            ):
                return False
            is_last = call.step == "slice" and rest[0] == call.value.ndim - 1
            if call.step == "slice" and not (is_last or needs_gradient(view)):
                return False
        return True

    def _is_read_outside(self, node: Node) -> bool:
        flow = self._flow
        return any(
            self._is_read_outside(user)
            if flow.kinds[user] in (Kind.VIEW, Kind.WRITE)
            and flow.find_root(user) is flow.find_root(node)
            and (flow.kinds[user] is Kind.VIEW or user in self._inside)
            else user not in self._inside
            for user in flow.users[node]
        )


def plan_sum(flow: Dataflow, node: Node, users: Sequence[Node]) -> Plan | None:
    """Returns a region that only hands `node` on, if that saves passes over memory."""
    consumers = list_consumers(flow, users) if may_hand_on(flow, node, users) else []
    if len(consumers) < 2:
        return None
    imported = Importer({}, [node], False, lambda _: False).finish("act_sum", [], {})
    return Plan(imported, [], [], [], [], [(node, user) for user in (None, *consumers)])


def add_handed_on(plan: Plan) -> str:
    """Returns the program whose gradient is taken."""
    program, tensors, _ = plan.imported
    refs = {
        each: Ref(place) for place, each in enumerate(tensors) if isinstance(each, Node)
    }
    refs |= dict(zip(plan.outputs, program.results, strict=True))
    return program._replace(
        results=[*program.results, *(refs[node] for node, _ in plan.handed_on)],
        orders=[*program.orders, *[None] * len(plan.handed_on)],
    ).encode()


def find_places(flow: Dataflow, plan: Plan, members: Sequence[Node]) -> Places:
    tensors = plan.imported.tensors
    pool = [*plan.outputs, *tensors]
    # A fused function is documented to save its inputs.
    is_patched = any(node.meta[MARK] != FUSED for node in members)

    def is_exposed(each: Node | SymInt) -> bool:
        if not (is_patched and isinstance(each, Node)):
            return False
        root = flow.find_root(each)
        is_outside = root.op == "placeholder" or find_storage(root) in flow.returned
        return is_outside and not isinstance(get_value(root), torch.nn.Parameter)

    return Places(
        [pool.index(node) for node, _ in plan.handed_on],
        [tensors.index(each) for each in plan.spent],
        [place for place, each in enumerate(tensors) if is_exposed(each)],
    )


def _try_to_compile(plan: Plan) -> None:
    """A refusal of the compiler's would otherwise come in the middle of a call."""

    def stand_in(each: Node | SymInt) -> Tensor:
        if not isinstance(each, Node):
            return torch.empty((hint(each), 0), device="meta")
        value = as_real(get_value(each))
        return torch.empty(
            list(map(hint, value.shape)), dtype=value.dtype, device="meta"
        )

    program, arguments, _ = plan.imported
    tensors = list(map(stand_in, arguments))
    wrt = [
        i for i, x in enumerate(arguments) if isinstance(x, Node) and needs_gradient(x)
    ]
    try:
        module = find_module(program.encode(), describe(tensors))
        found = [(dtype, shape) for dtype, shape, _ in module.describe_results()]
        if found != [(x.dtype, x.shape) for x in map(stand_in, plan.outputs)]:
            raise Refusal(
                "act and PyTorch disagree on the shape or the type of a result"
            )
        find_sharing(program.encode(), tensors)
        whole = add_handed_on(plan)
        module = find_module(whole, describe(tensors))
        if wrt and module.dependencies.sources:
            cotangents = [
                torch.empty(shape, dtype=dtype, device="meta")
                for place, (dtype, shape, _) in enumerate(module.describe_results())
                if place not in module.dependencies.constant
            ]
            find_sharing(differentiate(whole, tuple(wrt)), [*cotangents, *tensors])
    except (ValueError, NotImplementedError) as error:
        # A diagnostic starts with a place in MLIR that the user has never seen.
        reason = str(error).partition("\n")[0].rpartition("error: ")[2]
        raise Refusal(reason.removeprefix(f"{program.name}(): ")) from error
