"""Captures a function as one graph, and finds that capture again for later calls."""

# A captured function takes and returns whatever it does.
# ruff: noqa: ANN401

import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy
import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves, tree_map_only

from .._routes import (
    PLAIN_TYPES,
    find_global_hooks,
    has_tangents,
    is_intercepted,
)
from . import outer
from .calls import get_value
from .dataflow import FUSED
from .dynamo import fullgraph, graphs, settings
from .handlers import find_guarded
from .report import Place, choose_place
from .rewrite import CannotFuse, Options, rewrite
from .stand_ins import call_on_plain, detach_views
from .variables import list_stateful

# One that is forgotten is captured again, and finds its kernels compiled.
_REMEMBERED_CAPTURES = 64

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Capture(NamedTuple):
    check: Callable[[dict[str, Any]], bool]
    run: Callable[..., Any]
    # For tensors that the guards have seen only stand-ins of.
    run_checked: Callable[..., Any]
    # Whether it has a `no_grad` block, which stops no tangent in PyTorch.
    stops_gradients: bool
    # The global hooks of modules, which Dynamo traces and does not guard.
    hooks: object


def _call(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


class Captures:
    """`mark` says how ops are taken. Raises CannotFuse for what is not one graph."""

    def __init__(self, name: str, mark: str) -> None:
        self._name, self._mark = name, mark
        self._captures: list[Capture] = []
        self._refused: set[tuple[object, ...]] = set()

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if not is_intercepted():
            variables = {"function": function, "args": args, "kwargs": kwargs}
            hooks = find_global_hooks()
            for capture in self._captures:
                if capture.hooks == hooks and capture.check(variables):
                    return capture.run(function, args, kwargs)
        args, kwargs = tree_map_only(numpy.generic, numpy.generic.item, (args, kwargs))
        return self.find(function, args, kwargs).run_checked(function, args, kwargs)

    def call_if_whole(
        self, function: Callable[..., Any], args: Any, kwargs: Any
    ) -> Any:
        """Calls `function` as it is, if it cannot be captured."""
        key = (has_tangents(), *map(type, tree_leaves((args, kwargs))))
        # A stand-in must not be left in an object, nor be shown to a hook.
        is_closed = not list_stateful([function, *tree_leaves((args, kwargs))])
        if is_closed and key not in self._refused:
            try:
                capture = self.find(function, args, kwargs)
            except NotImplementedError:
                self._refused.add(key)
            else:
                return capture.run_checked(function, args, kwargs)
        return function(*args, **kwargs)

    def find(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Capture:
        capture = call_on_plain(self._find, function, args, kwargs)
        if capture.stops_gradients and has_tangents():
            raise NotImplementedError(
                f"{self._name}(): act has no forward derivative of a no_grad block; "
                "use detach()"
            )
        return capture

    def _find(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Capture:
        variables = {"function": function, "args": args, "kwargs": kwargs}
        hooks = find_global_hooks()
        with settings.lock:
            for capture in self._captures:
                if capture.hooks == hooks and capture.check(variables):
                    return capture
            capture = self._capture(function, detach_views((args, kwargs)))
            self._captures = [capture, *self._captures][:_REMEMBERED_CAPTURES]
        return capture

    def _capture(self, function: Callable[..., Any], arguments: Arguments) -> Capture:
        # A function without an op has no graph.
        runs: list[Callable[..., Any] | None] = [None, None]
        stops: list[bool] = []

        def change(module: GraphModule, inputs: Sequence[Any]) -> None:
            nodes = list(module.graph.find_nodes(op="placeholder"))
            labels = _name_inputs(function, arguments, nodes, inputs)
            name = self._name if self._mark == FUSED else None
            stops.extend(map(graphs.sets_grad, module.graph.nodes))
            if self._mark != FUSED and find_guarded(module.graph):
                raise CannotFuse("a try block", "a graph has no except", None)
            rewrite(module, Options(self._mark, name=name, labels=labels))
            graphs.take_floats(module)
            forward = graphs.make_callable(module)
            runs[:] = forward, _check_sizes(forward, nodes)

        try:
            with (
                settings.configure(
                    specialize_float=False,
                    reorderable_logging_functions={print, warnings.warn},
                    force_parameter_static_shapes=self._mark != FUSED,
                    force_nn_module_property_static_shapes=self._mark != FUSED,
                ),
                outer.own_capture(False),
            ):
                check, bind = fullgraph.capture_whole(
                    _call, (function, *arguments), change
                )
            run, run_checked = map(bind, runs)
            return Capture(check, run, run_checked, any(stops), find_global_hooks())
        except CannotFuse as error:
            raise NotImplementedError(f"{self._name}(): {error}") from None
        except Exception as error:
            if (failure := fullgraph.describe_failure(error)) is None:
                raise
        reason, stack = failure
        if self._mark == FUSED and "data-dependent" not in reason.lower():
            # If the function is at fault, PyTorch's own error says so best.
            copies = tree_map_only(Tensor, Tensor.clone, arguments)
            _call(function, *copies)
        place = choose_place(
            [Place(f.filename, f.lineno, f.name, f.line) for f in stack]
        )
        raise NotImplementedError(
            f"{self._name}(): {CannotFuse('this code', _advise(reason), place)}"
        )


def _advise(reason: str) -> str:
    if "data-dependent" in reason.lower():
        return (
            "it depends on the values in a tensor; use torch.where in place of a branch"
        )
    return reason


def _name_inputs(
    function: Callable[..., Any],
    arguments: Arguments,
    nodes: Sequence[Node],
    inputs: Sequence[Any],
) -> dict[Node, str]:
    """Returns the names of the function's parameters, in their order."""
    try:
        signature = inspect.signature(getattr(function, "forward", function))
        given = signature.bind(*arguments[0], **arguments[1]).arguments
    except (TypeError, ValueError):
        return {}
    by_identity = {id(each): node for each, node in zip(inputs, nodes, strict=True)}
    labels: dict[Node, str] = {}
    for name, value in given.items():
        if isinstance(value, Tensor) and id(value) in by_identity:
            labels.setdefault(by_identity[id(value)], name)
    return labels


def _check_sizes(
    forward: Callable[..., Any], nodes: Sequence[Node]
) -> Callable[..., Any]:
    """The guards saw stand-ins, and so told nothing to whatever traces the call."""
    places = [
        place
        for place, node in enumerate(nodes)
        if isinstance(get_value(node), Tensor) and not graphs.is_float_input(node)
    ]
    if not places:
        return forward
    check = fullgraph.write_size_check([get_value(nodes[place]) for place in places])

    def run(*inputs: Any) -> Any:
        if type(inputs[places[0]]) not in PLAIN_TYPES:
            tensors = [inputs[place] for place in places]
            if not any(each.is_nested for each in tensors):
                torch._check(check(tensors))
        return forward(*inputs)

    return run
