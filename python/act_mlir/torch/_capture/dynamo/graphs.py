"""Reads and runs a graph that Dynamo has made."""

# Dynamo's objects have no public types.
# ruff: noqa: ANN401

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import torch
import torch.utils.checkpoint
from torch.fx import Graph, GraphModule, Node

from .names import find


def find_fake_mode(graph: Graph) -> Any:
    examples = (node.meta.get("example_value") for node in graph.nodes)
    return next((x.fake_mode for x in examples if hasattr(x, "fake_mode")), None)


@contextlib.contextmanager
def run_fakes(fake_mode: Any) -> Iterator[None]:
    """Runs ops as Dynamo does, by rules that take symbolic sizes."""
    with fake_mode, find("torch._dispatch.python.enable_python_dispatcher")():
        yield


def sets_grad(node: Node) -> bool:
    return node.target is find("torch._C._set_grad_enabled")


@contextlib.contextmanager
def follow_state() -> Iterator[Callable[[Node], bool]]:
    """Gives a function that runs a node if it switches gradients or autocast."""
    enter, leave = find("torch.amp._enter_autocast"), find("torch.amp._exit_autocast")
    modes: dict[object, Any] = {}

    def follow(node: Node) -> bool:
        target: Any = node.target
        if sets_grad(node):
            torch.set_grad_enabled(bool(node.args[0]))
        elif target is enter:
            modes[node] = enter(*node.args)
        elif target is leave and node.args[0] in modes:
            leave(modes.pop(node.args[0]))
        else:
            return False
        return True

    with torch.set_grad_enabled(torch.is_grad_enabled()):
        try:
            yield follow
        finally:
            for mode in reversed(modes.values()):
                leave(mode)


def make_callable(module: GraphModule) -> Callable[..., Any]:
    """A graph's switches of gradients and autocast have no `finally` of their own."""
    # Until then, a lazy module's `forward` would call the module, with its hooks.
    getattr(module, "real_recompile", module.recompile)()
    enter, forward = find("torch.amp._enter_autocast"), module.forward
    if not any(sets_grad(node) or node.target is enter for node in module.graph.nodes):
        return forward

    def run(*inputs: Any) -> Any:
        had_grad = torch.is_grad_enabled()
        casts = [
            (k, torch.is_autocast_enabled(k), torch.get_autocast_dtype(k))
            for k in ("cpu", "cuda")
        ]
        depth = torch.autocast_increment_nesting()
        torch.autocast_decrement_nesting()
        try:
            return forward(*inputs)
        except BaseException:
            torch.set_grad_enabled(had_grad)
            for kind, is_enabled, dtype in casts:
                torch.set_autocast_enabled(kind, is_enabled)
                torch.set_autocast_dtype(kind, dtype)
            for _ in range(torch.autocast_increment_nesting() - depth + 1):
                torch.autocast_decrement_nesting()
            torch.clear_autocast_cache()
            raise

    return run


def is_float_input(node: object) -> bool:
    """Returns whether `node` is a Python float, which Dynamo passes in a tensor."""
    is_input = isinstance(node, Node) and node.op == "placeholder"
    example = cast(Node, node).meta.get("example_value") if is_input else None
    # The value in a real tensor is not known while tracing.
    number = getattr(example, "item_memo", None)
    return isinstance(number, torch.SymFloat) and number.node.hint is not None


def take_floats(module: GraphModule) -> None:
    """Makes a graph take floats where it took them in tensors."""
    graph = module.graph
    for node in list(filter(is_float_input, graph.nodes)):
        for user in list(node.users):
            if user.target == "item":
                user.replace_all_uses_with(node)
                graph.erase_node(user)
                continue
            with graph.inserting_before(user):
                tensor = graph.call_function(
                    torch.tensor, (node,), {"dtype": torch.float64}
                )
            user.replace_input_with(node, tensor)
    module.recompile()


def is_higher_order(node: Node) -> bool:
    return isinstance(node.target, find("torch._ops.HigherOrderOperator"))


def is_pure(node: Node) -> bool:
    """Returns whether a higher-order op is one that act looks into."""
    name = getattr(node.target, "__name__", "")
    return name in ("autograd_function_apply", "tag_activation_checkpoint")


def list_subgraphs(module: GraphModule, node: Node) -> list[GraphModule]:
    attributes = [each for each in node.all_input_nodes if each.op == "get_attr"]
    found = [getattr(module, str(each.target)) for each in attributes]
    subgraphs = [x for x in found if isinstance(x, GraphModule) and is_pure(node)]
    # A custom backward was traced under no_grad, and would hide its own derivative.
    for backward in subgraphs[1:]:
        switches = list(filter(sets_grad, backward.graph.nodes))
        for each in switches[:1] + switches[1:][-1:]:
            backward.graph.erase_node(each)
    return subgraphs


def run_eagerly(module: GraphModule, node: Node) -> None:
    """Dynamo's op for a checkpoint leaves the work to a compiler, and draws anew."""
    if getattr(node.target, "__name__", "") == "tag_activation_checkpoint":
        node.target = _checkpoint


def _checkpoint(subgraph: GraphModule, *args: Any, **kwargs: Any) -> Any:
    if context := subgraph.meta.get("_checkpoint_context_fn"):
        kwargs["context_fn"] = context
    return torch.utils.checkpoint.checkpoint(subgraph.forward, *args, **kwargs)


def find_break(module: GraphModule) -> tuple[str, Sequence[Any]] | None:
    """Returns why a graph ends before its function does, and the stack there."""
    reason = getattr(module, "compile_subgraph_reason", None)
    if reason is None or not reason.graph_break:
        return None
    return reason.reason, reason.user_stack
