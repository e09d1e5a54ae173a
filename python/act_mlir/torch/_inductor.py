"""Has Inductor write a call's results over arguments that nothing else reads.

Inductor does that for its own kernels, but an op gives it no way to. Importing
this file takes seconds unless Inductor is loaded already.
"""

# Inductor's lowerings have no types.
# ruff: noqa: ANN401

import math
import operator
from typing import Any

import torch
from torch import Tensor
from torch._inductor import ir
from torch._inductor import lowering as untyped_lowering
from torch._inductor.fx_utils import get_node_storage
from torch._inductor.utils import convert_shape_to_inductor
from torch._inductor.virtualized import V
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from ._layout import pad_columns
from ._lookup import describe, find_module
from ._module import Module
from ._sharing import find_sharing

_lowering: Any = untyped_lowering
_CALL, _CALL_INTO = torch.ops.act.call.default, torch.ops.act.call_into.default
# Others, such as the collectives, may return memory that their schemas do not show.
_TRUSTED_NAMESPACES = ("aten", "prims", "act")


def _is_donated(node: Node) -> bool:
    """Returns whether an input was saved for this graph alone, and only as itself."""
    buffer = V.graph.graph_inputs_original.get(str(node.target))
    storages = map(get_node_storage, node.graph.find_nodes(op="placeholder"))
    return (
        isinstance(buffer, ir.DonatedBuffer)
        and statically_known_true(node.meta["val"].storage_offset() == 0)
        and list(storages).count(get_node_storage(node)) == 1
    )


def _is_spent(node: Node) -> bool:
    """Returns whether `node` is all of a temporary, and only its user reads that."""
    if len(node.users) != 1:
        return False
    if node.op == "placeholder":
        return _is_donated(node)
    producer: Any = node
    if node.target is operator.getitem:
        producer = node.args[0]
        if sum(user.args == node.args for user in producer.users) != 1:
            return False
    op = producer.target
    if not isinstance(op, OpOverload) or op.namespace not in _TRUSTED_NAMESPACES:
        return False
    if all(result.alias_info is None for result in op._schema.returns):
        return True
    base = producer.args[0]
    return (
        op.is_view
        and statically_known_true(base.meta["val"].numel() == node.meta["val"].numel())
        and _is_spent(base)
    )


def _is_alone(node: Node, tensor: ir.TensorBox) -> bool:
    """Returns whether Inductor has put nothing else that is live in this memory.

    Whatever their schemas say, some lowerings return their input, and the pieces of a
    concatenation lie inside it.
    """
    name = tensor.get_name()
    if name in V.graph.graph_inputs_original:
        is_own = isinstance(V.graph.graph_inputs_original[name], ir.DonatedBuffer)
    else:
        buffer = V.graph.name_to_buffer.get(name)
        is_own = not isinstance(buffer, ir.ConcatKernel | None)
    return is_own and not any(
        other is not node
        and isinstance(value, ir.TensorBox)
        and value.maybe_get_name() == name
        for other, value in V.graph.env.items()
    )


def _has_layout_of(argument: Tensor, result: Tensor) -> bool:
    return statically_known_true(
        sym_eq(tuple(argument.shape), tuple(result.shape))
    ) and all(
        statically_known_true(size == 1) or statically_known_true(lhs == rhs)
        for size, lhs, rhs in zip(
            result.shape, argument.stride(), result.stride(), strict=True
        )
    )


def _find_module(call: Any) -> Module:
    program, nodes, _ = call.args
    return find_module(program, describe([node.meta["val"] for node in nodes]))


def _find_padded(call: Any) -> list[int]:
    """Returns the places of the column-major results that may have padding."""
    pairs = zip(_find_module(call).results, call.meta["val"], strict=True)
    return [
        place
        for place, (value, result) in enumerate(pairs)
        if value.is_column_major
        and not statically_known_true(
            sym_eq(tuple(result.shape), tuple(pad_columns(result.shape, result.dtype)))
        )
    ]


def _choose_donors(program: str, call: Any, tensors: list[Any]) -> dict[int, int]:
    """Returns, for the places of some results, that of the argument to overwrite."""
    nodes: list[Node] = call.args[1]
    spent = [
        node
        for node, tensor in dict(zip(nodes, tensors, strict=True)).items()
        if _is_spent(node) and _is_alone(node, _realize(tensor))
    ]
    if not spent:
        return {}
    donors = {}
    sharing = find_sharing(program, [node.meta["val"] for node in nodes])
    padded = _find_padded(call)
    for place, result in enumerate(call.meta["val"]):
        if place in padded:
            continue
        for node in spent:
            uses = [index for index, each in enumerate(nodes) if each is node]
            is_allowed = set(uses).issubset(sharing.overwritable[place])
            if is_allowed and _has_layout_of(node.meta["val"], result):
                donors[place] = uses[0]
                spent.remove(node)
                break
    return donors


def _realize(tensor: Any) -> ir.TensorBox:
    stored = ir.ExternKernel.realize_input(tensor)
    return stored if isinstance(stored, ir.TensorBox) else ir.TensorBox(stored)


def _take_over(tensor: Any) -> Any:
    """Renames an input, since Inductor never frees one that it sees written."""
    donated = V.graph.graph_inputs_original.get(tensor.get_name())
    if donated is None:
        return tensor
    renamed = ir.MultiOutput(
        donated.get_layout(), donated, [], skip_size_stride_alignment_checks=True
    )
    layout = tensor.get_layout()
    return ir.TensorBox(ir.ReinterpretView(data=ir.StorageBox(renamed), layout=layout))


def _allocate(like: Tensor, after: list[ir.TensorBox]) -> Any:
    empty = _lowering.empty_strided(
        convert_shape_to_inductor(like.shape),
        convert_shape_to_inductor(like.stride()),
        dtype=like.dtype,
        device=like.device,
    )
    # What depends on nothing may be scheduled first, and then lives all along.
    V.graph.additional_buffer_deps[empty.get_operation_name()].update(
        tensor.get_name() for tensor in after
    )
    return empty


def _allocate_padded(like: Tensor) -> Any:
    """Returns column-major scales whose padding is zeros."""
    (length,) = convert_shape_to_inductor(
        [math.prod(pad_columns(like.shape, like.dtype))]
    )
    zeros = _lowering.full([length], 0, dtype=like.dtype, device=like.device)
    return _lowering.as_strided(
        _realize(zeros),
        convert_shape_to_inductor(like.shape),
        convert_shape_to_inductor(like.stride()),
    )


def _lower(program: str, tensors: list[Any], numbers: list[Any]) -> Any:
    call = V.graph.current_node
    # Only a wrapper in Python can rename a buffer.
    is_python = not (V.graph.cpp_wrapper or V.graph.fx_wrapper)
    # Dead rows must be zeros, and not what an argument held.
    may_donate = is_python and _find_module(call).counts is None
    # Inductor cannot fill every type of one byte with zeros.
    may_donate &= all(call.meta["val"][i].itemsize > 1 for i in _find_padded(call))
    donors = _choose_donors(program, call, tensors) if may_donate else {}
    if not donors:
        return _lowering.fallback_handler(_CALL)(program, tensors, numbers)
    tensors = list(map(_realize, tensors))
    for place in donors.values():
        tensors[place] = _take_over(tensors[place])
    padded = _find_padded(call)
    outs = []
    for place, result in enumerate(call.meta["val"]):
        if place in donors:
            outs.append(tensors[donors[place]])
        elif place in padded:
            outs.append(_allocate_padded(result))
        else:
            outs.append(_allocate(result, tensors))
    _lowering.fallback_handler(_CALL_INTO)(program, outs, tensors, numbers)
    return outs


_lowering.make_fallback(_CALL, _lowering.constrain_to_fake_tensors, warn=False)
_lowering.register_lowering(_CALL, type_promotion_kind=None)(_lower)
