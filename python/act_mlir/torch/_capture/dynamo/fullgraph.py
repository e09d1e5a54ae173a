"""Captures a function as one graph, apart from Dynamo's own cache."""

# Dynamo's objects have no public types.
# ruff: noqa: ANN401

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import GraphModule

from .names import FUNCTION_MODES, find


class Whole(NamedTuple):
    # Takes the variables of the function, and tells whether the graph fits them.
    check: Callable[[dict[str, Any]], bool]
    # Takes what runs the graph, and returns what takes the function's arguments.
    bind: Callable[[Callable[..., Any] | None], Callable[..., Any]]


class _Torch(types.ModuleType):
    """Stands for `torch` in Dynamo's code, so that a float reaches a graph as it is."""

    _as_tensor_fullprec = staticmethod(float)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


def capture_whole(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    change: Callable[[GraphModule, Sequence[Any]], None],
) -> Whole:
    """`function` has no closure. `change` must make the graph take floats."""
    with (
        find("torch._dynamo.utils.get_metrics_context")(),
        find("torch._dynamo.utils.dynamo_timed")("fullgraph_capture"),
    ):
        output = find("torch._dynamo.convert_frame.fullgraph_capture")(function, args)
        captured, graph = output.graph_capture_output, output.backend_input
        if graph is not None:
            change(graph.graph_module, graph.example_inputs)
        # Only now, as reading the graph may have added some.
        with find(FUNCTION_MODES):
            guards = captured.build_guards(function.__code__).guard_manager
    variables = {
        name: _Torch("torch") if value is torch else value
        for name, value in function.__globals__.items()
    }
    code, name = captured.bytecode, graph.backend_id if graph else ""

    def bind(run_graph: Callable[..., Any] | None) -> Callable[..., Any]:
        # The guards must outlive their root.
        return types.FunctionType(code, variables | {name: run_graph, "guards": guards})

    return Whole(guards.root.check, bind)


def write_size_check(examples: Sequence[Tensor]) -> Callable[[Sequence[Tensor]], bool]:
    """Returns what holds other tensors to all that was assumed of the examples' sizes.

    If their sizes are symbolic, whatever is tracing them is told so.
    """
    sizes = [size for each in examples for size in each.shape]
    symbols = [size for size in sizes if isinstance(size, torch.SymInt)]
    environment = examples[0].fake_mode.shape_env  # type: ignore[attr-defined]

    @functools.cache
    def write() -> Any:
        guards = environment.get_pruned_guards(symbols)
        return environment.produce_guards_expression(
            sizes, guards=guards, ignore_static=False
        )

    def check(tensors: Sequence[Tensor]) -> bool:
        given = [size for each in tensors for size in each.shape]
        if all(isinstance(size, int) for size in given) or not write():
            return True
        return bool(environment.evaluate_guards_expression(write(), given))

    return check


def describe_failure(error: Exception) -> tuple[str, Sequence[Any]] | None:
    """Returns what Dynamo could not trace, and the stack there.

    Returns None if the function itself may be at fault.
    """
    lines = [line.strip() for line in str(error).splitlines()]
    if not isinstance(error, find("torch._dynamo.exc.TorchDynamoException")):
        return None
    explanation = next((each for each in lines if each.startswith("Explanation: ")), "")
    text = explanation.removeprefix("Explanation: ") or next(iter(lines), "")
    return text, getattr(error, "real_stack", None) or ()
