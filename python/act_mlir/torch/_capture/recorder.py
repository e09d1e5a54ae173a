"""Runs one node of Dynamo's graph on fake tensors, to see which ops of ATen it is."""

# The dispatcher's arguments and results are of any type.
# ruff: noqa: ANN401

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node, map_arg
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from ..._definitions import row_functions
from .._module import ALL_TYPES, TINY_TYPES
from . import aten, decompositions
from .calls import Call, Operand, Refusal, find_base, get_value, identify_storage, walk
from .dynamo import graphs

RANDOM = "it draws on PyTorch's random numbers"

_HOST_OP = re.compile(r"(mm|linear)(_|$)|convolution|attention")


class Recording(NamedTuple):
    # An operand, or a list of them. None if the node stays with PyTorch.
    result: Any
    # Why it does.
    reason: str = ""
    # The storages that it writes to. None if that is not known.
    written: frozenset[int] | None = frozenset()


def record(node: Node, fake_mode: Any) -> Recording:
    recorder = _Recorder()

    def look_up(operand: Node) -> Any:
        value = get_value(operand)
        if not isinstance(value, Tensor):
            return value
        # Two nodes may have one example.
        alias = value.detach()
        recorder.bind(alias, operand)
        return alias

    try:
        with graphs.run_fakes(fake_mode), torch.no_grad():
            args, kwargs = map_arg((node.args, node.kwargs), look_up)
            with recorder:
                if isinstance(node.target, str):
                    returned = getattr(args[0], node.target)(*args[1:], **kwargs)
                else:
                    returned = node.target(*args, **kwargs)
    except (RuntimeError, TypeError, AttributeError, AssertionError) as error:
        reason = str(error).partition("\n")[0]
        return Recording(None, f"PyTorch cannot tell what it does: {reason}", None)
    written = frozenset(recorder.written)
    try:
        return Recording(recorder.finish(returned, get_value(node)), "", written)
    except Refusal as refusal:
        return Recording(None, str(refusal), written)


def _name_arguments(op: OpOverload, args: Any, kwargs: Any) -> dict[str, Any]:
    return {
        each.name: args[place]
        if place < len(args)
        else kwargs.get(each.name, each.default_value)
        for place, each in enumerate(op._schema.arguments)
    }


def _find_functional(op: OpOverload) -> OpOverload:
    name = op.overloadpacket.__name__
    packet = getattr(torch.ops.aten, name.removesuffix("_"), None)
    if op.namespace == "aten" and name.endswith("_") and packet:
        wanted = [(each.name, str(each.type)) for each in op._schema.arguments]
        for overload in (getattr(packet, each) for each in packet.overloads()):
            if [(e.name, str(e.type)) for e in overload._schema.arguments] == wanted:
                return overload  # type: ignore[no-any-return]
    raise Refusal("it writes to one of its arguments")


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.written: set[int] = set()
        # By the identity of a fake tensor, which is kept so that it stays unique.
        self._operands: dict[int, tuple[Tensor, Operand]] = {}
        self._writes: list[Call] = []
        self._refusal: Refusal | None = None
        self._formula: list[Call] | None = None

    def bind(self, tensor: Tensor, operand: Operand) -> None:
        self._operands[id(tensor)] = tensor, operand

    def finish(self, returned: Any, example: Any) -> Any:
        if self._refusal:
            raise self._refusal
        if len(self._writes) == 1 and not isinstance(returned, list | tuple):
            return self._writes[0]
        found, expected = tree_leaves(returned), tree_leaves(example)
        if self._writes or not all(isinstance(each, Tensor) for each in found):
            raise Refusal("it has an effect beside its results")
        if [t.dtype for t in found] != [getattr(t, "dtype", None) for t in expected]:
            raise Refusal("its type depends on a state that the graph does not show")
        operands = self._to_operands(found)
        return operands[0] if isinstance(returned, Tensor) else operands

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if op.namespace == "prim":
            return op(*args, **kwargs)
        if op is torch.ops.aten.rrelu_with_noise.default:
            x, _, lower, upper, training, _ = _name_arguments(op, args, kwargs).values()
            if not training:
                op, args, kwargs = (
                    torch.ops.aten.leaky_relu.default,
                    (x, (lower + upper) / 2),
                    {},
                )
        with self:
            # In inference mode, nothing above this mode has done so.
            if (result := op.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        out = op(*args, **kwargs)
        arguments = _name_arguments(op, args, kwargs)
        for each in op._schema.arguments:
            if each.alias_info and each.alias_info.is_write:
                targets = tree_leaves(arguments[each.name])
                self.written |= {identify_storage(t) for t in targets if t is not None}
        # Some ops set aside an empty buffer that only their gradient would use.
        if op is torch.ops.aten.empty.memory_format and out.dtype not in ALL_TYPES:
            return out
        if self._refusal or not any(isinstance(t, Tensor) for t in tree_leaves(out)):
            if op is torch.ops.act.call_into.default:
                self._refusal = Refusal("it is a call with 'out'")
            return out
        try:
            if op.overloadpacket.__name__ in ("lift_fresh", "lift_fresh_copy"):
                arguments = {}
            self._check(op, out, arguments)
            if op._schema.is_mutable:
                self._write(_find_functional(op), out, arguments)
            else:
                self._import(op, out, arguments)
        except Refusal as refusal:
            self._refusal = self._refusal or refusal
        return out

    def _check(self, op: OpOverload, out: Any, arguments: dict[str, Any]) -> None:
        if _HOST_OP.search(op.overloadpacket.__name__):
            raise Refusal("products, convolutions and attention stay with PyTorch")
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise Refusal(RANDOM)
        tensors = [t for t in tree_leaves((out, arguments)) if isinstance(t, Tensor)]
        for tensor in tensors:
            dtype = tensor.dtype.to_real() if tensor.is_complex() else tensor.dtype
            if dtype not in ALL_TYPES or (
                dtype in TINY_TYPES and op.namespace != "act"
            ):
                raise Refusal(f"act does not compute in {tensor.dtype}")
            if type(tensor) is not type(tensors[0]) or not hasattr(tensor, "fake_mode"):
                raise Refusal(f"a {type(tensor).__name__} runs its own ops")
            if tensor.layout != torch.strided or tensor.is_conj():
                raise Refusal("a tensor is sparse, or lazily conjugated")
            if tensor.device != tensors[0].device:
                raise Refusal("its tensors are on different devices")
        if tensors[0].device.type not in ("cpu", "cuda", "meta"):
            raise Refusal(f"act does not run on {tensors[0].device}")

    def _write(self, op: OpOverload, target: Tensor, arguments: dict[str, Any]) -> None:
        with self:
            value = decompositions.apply(op, op, arguments).to(target.dtype)
        old, new = self._to_operands([target, value])
        if isinstance(find_base(old), Node):
            self._writes.append(Call("write", [old, new], target))
            self.bind(target, self._writes[-1])
        elif find_base(old) is old:
            # It is a temporary of a composite op's.
            self.bind(target, Call("copy", [new], target))
        else:
            raise Refusal("it writes to a part of a temporary")

    def _import(self, op: OpOverload, out: Any, arguments: dict[str, Any]) -> None:
        name, first = op.overloadpacket.__name__, tree_leaves(out)[0]
        if op is torch.ops.act.call.default:
            program, tensors, numbers = arguments.values()
            call = Call("call", [program, self._to_operands(tensors + numbers)], out)
            for place, result in enumerate(out):
                self.bind(result, Call("item", [call, place], result))
        elif name in ("lift_fresh", "lift_fresh_copy"):
            self._import_literal(out)
        elif name == "nll_loss_forward":
            self._import_loss(first, *arguments.values())
        elif any(
            isinstance(t, Tensor) and t.is_complex()
            for t in tree_leaves((out, arguments))
        ):
            self._import_complex(op, out, arguments)
        else:
            if rule := aten.find_rule(op):
                with contextlib.suppress(NotImplementedError):
                    return self._add(rule(first, **arguments), first)
            self._decompose(op, out, arguments)

    def _add(self, step: aten.Step, out: Tensor) -> None:
        call = Call(step[0], self._to_operands(step[1:]), out)
        # PyTorch detaches what a factory function has made.
        if call.step == "detach" and not any(isinstance(x, Node) for x in walk(call)):
            call.step = "alias"
        self.bind(out, call)
        if self._formula is not None and call.step == "map":
            self._formula.append(call)

    def _decompose(self, op: OpOverload, out: Any, arguments: dict[str, Any]) -> None:
        scope = self._in_formula() if decompositions.is_one_formula(op) else None
        with scope or contextlib.nullcontext():
            with self:
                results = tree_leaves(decompositions.decompose(op, out, arguments))
                pairs = list(zip(tree_leaves(out), results, strict=False))
                pairs = [(wanted, each.to(wanted.dtype)) for wanted, each in pairs]
            for wanted, result in pairs:
                if id(result) in self._operands:
                    # An op that is no view has a result of its own, in its own layout.
                    step = "alias" if op.is_view else "copy"
                    self._add([step, result], wanted)

    @contextlib.contextmanager
    def _in_formula(self) -> Iterator[None]:
        outer, self._formula = self._formula, []
        try:
            yield
            for call in self._formula:
                call.is_inlined = True
        finally:
            self._formula = outer

    def _import_literal(self, out: Any) -> None:
        if out.constant is None or out.ndim:
            raise Refusal("act takes no tensor that is written out in the code")
        self._add(["full", [], out.item(), out.dtype], out)

    def _import_loss(
        self,
        out: Tensor,
        x: Tensor,
        target: Tensor,
        weight: Tensor | None,
        reduction: int,
        ignore_index: int,
    ) -> None:
        (logs,) = self._to_operands([x])
        if weight is not None:
            raise Refusal("act's cross-entropy has no weights for classes")
        if not (isinstance(logs, Call) and "act.log_softmax" in logs.arguments[:1]):
            raise Refusal("act takes it only as a part of cross_entropy")
        options = [f"{int(ignore_index)}", "0", ("none", "mean", "sum")[reduction]]
        operands = [*logs.arguments[-1], *self._to_operands([target])]
        step = row_functions.cross_entropy.name
        self.bind(out, Call(step, [*operands, *options, out.dtype], out))

    def _import_complex(
        self, op: OpOverload, out: Tensor, arguments: dict[str, Any]
    ) -> None:
        """A complex tensor is imported as its real view. Only products are computed."""
        name, operands = op.overloadpacket.__name__, list(arguments.values())
        if name in ("view_as_complex", "view_as_real"):
            return self._add(["alias", *operands], out)
        if op.is_view and (rule := aten.find_rule(op)):
            with contextlib.suppress(NotImplementedError):
                step = rule(out, **arguments)
                # The parts stay in the last dimension.
                last = {"permute": out.ndim, "reshape": [1, [-1]], "expand": -1}
                if step[0] in last:
                    step[-1].append(last[step[0]])
                return self._add(step, out)
        if op.is_view:
            return self._decompose(op, out, arguments)
        if name != "mul" or any(
            getattr(x, "dtype", None) != out.dtype for x in operands
        ):
            raise Refusal("of complex numbers, act computes only products")
        with self:
            (a, b), (c, d) = (torch.view_as_real(x).unbind(-1) for x in operands)
            product = torch.stack([a * c - b * d, a * d + b * c], -1)
        self._add(["copy", product], out)

    def _to_operands(self, arguments: list[Any]) -> list[Any]:
        def convert(argument: object) -> object:
            if not isinstance(argument, Tensor):
                return argument
            if id(argument) not in self._operands:
                raise self._refusal or Refusal("it uses a tensor that act cannot trace")
            return self._operands[id(argument)][1]

        return tree_map(convert, arguments)  # type: ignore[no-any-return]
