"""Looks into a trace that is under way. Each `context` is what `comptime` passes."""

# Dynamo's objects have no public types.
# ruff: noqa: ANN401

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import GraphModule, Node

_starts: "weakref.WeakKeyDictionary[Any, Node | None]" = weakref.WeakKeyDictionary()


def _get_translator(context: Any) -> Any:
    return context._i_will_not_complain_if_bc_breaks_InstructionTranslator()


def list_types(context: Any, *names: str) -> list[type]:
    """Returns the types in the tuples and dictionaries of those names."""
    groups = (
        context.get_local(name)
        ._i_will_not_complain_if_bc_breaks_VariableTracker()
        .items
        for name in names
    )
    items = [
        x
        for group in groups
        for x in (group.values() if isinstance(group, dict) else group)
    ]
    # Asking a variable that is still lazy for more would guard on it.
    return [
        type(vars(x.realize()).get("value")) if x.is_realized() else x.peek_type()
        for x in items
    ]


def start_span(context: Any) -> None:
    nodes = (n for n in reversed(context.graph().nodes) if n.op != "placeholder")
    _starts[_get_translator(context)] = next(nodes, None)


def end_span(context: Any) -> list[Node]:
    """Returns the nodes since this frame's `start_span`, unless the graph broke."""
    nodes: list[Node] = []
    if (translator := _get_translator(context)) in _starts:
        for node in reversed(context.graph().nodes):
            if node is _starts[translator]:
                break
            nodes.append(node)
    return nodes


def run_before_backend(context: Any, change: Callable[[GraphModule], object]) -> None:
    """Has the graph that is being traced go through `change`, once."""
    output = _get_translator(context).output
    backend = output.compiler_fn
    if getattr(backend, "change", None) is change:
        return

    def changed(module: GraphModule, examples: Sequence[Any]) -> Any:
        change(module)
        return backend(module, examples)

    vars(changed).update(change=change, _torchdynamo_orig_backend=backend)
    changed.__name__ = getattr(backend, "__name__", "backend")
    output.compiler_fn = changed
