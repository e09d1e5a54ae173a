"""Captures a function as one graph, and finds that capture again for later calls."""

# A captured function takes and returns whatever it does.
# ruff: noqa: ANN401

import concurrent.futures
import contextlib
import inspect
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy
import torch
from torch import Tensor, nn
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves, tree_map_only

from .._routes import (
    PLAIN_TYPES,
    find_global_hooks,
    has_tangents,
    is_intercepted,
    is_transformed,
)
from . import dynamo, outer
from .calls import get_value
from .dataflow import FUSED
from .handlers import find_guarded
from .importer import find_order
from .report import Place, choose_place
from .rewrite import CannotFuse, Options, rewrite
from .variables import list_stateful

# One that is forgotten is captured again, and finds its kernels compiled.
_REMEMBERED_CAPTURES = 64

# Dynamo's state is the process's.
_lock = threading.RLock()

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Capture(NamedTuple):
    check: Callable[[dict[str, Any]], bool]
    run: Callable[..., Any]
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
        return self.find(function, args, kwargs).run(function, args, kwargs)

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
                return capture.run(function, args, kwargs)
        return function(*args, **kwargs)

    def find(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Capture:
        owners = [
            function,
            getattr(function, "__self__", None),
            *args,
            *kwargs.values(),
        ]
        modules = [each for each in owners if isinstance(each, nn.Module)]
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        tensors += [x for each in modules for _, x in _list_weights(each)]
        if not is_intercepted() and PLAIN_TYPES.issuperset(map(type, tensors)):
            return self._find(function, args, kwargs)

        # Dynamo cannot trace under a transform or a mode, nor most subclasses. So it
        # is shown plain tensors of the same shapes, in a thread where none is active.
        state = _State.read()
        layouts = {id(each): _Layout.read(each, state) for each in tensors}

        def find() -> Capture:
            with state.enter(), contextlib.ExitStack() as stack:
                stand_ins = {key: layout.allocate() for key, layout in layouts.items()}
                for module in modules:
                    weights = {k: stand_ins[id(x)] for k, x in weights_of[module]}
                    stack.enter_context(dynamo.replace_weights(module, weights))
                plain = tree_map_only(
                    Tensor, lambda x: stand_ins[id(x)], (args, kwargs)
                )
                plain = tree_map_only(torch.SymInt | torch.SymFloat, _hint, plain)
                return self._find(function, *plain)

        weights_of = {module: _list_weights(module) for module in modules}
        with dynamo.suspend_fx(), concurrent.futures.ThreadPoolExecutor(1) as executor:
            capture = executor.submit(find).result()
        if capture.stops_gradients and has_tangents():
            raise NotImplementedError(
                f"{self._name}(): act has no forward derivative of a no_grad block; "
                "use detach()"
            )
        return capture

    def _find(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Capture:
        variables = {"function": function, "args": args, "kwargs": kwargs}
        hooks = find_global_hooks()
        with _lock:
            for capture in self._captures:
                if capture.hooks == hooks and capture.check(variables):
                    return capture
            stops: list[bool] = []
            capture = Capture(
                *self._capture(function, (args, kwargs), stops), any(stops), hooks
            )
            self._captures = [capture, *self._captures][:_REMEMBERED_CAPTURES]
        return capture

    def _capture(
        self, function: Callable[..., Any], arguments: Arguments, stops: list[bool]
    ) -> dynamo.Whole:
        def compile(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
            nodes = list(module.graph.find_nodes(op="placeholder"))
            labels = _name_inputs(function, arguments, nodes, inputs)
            name = self._name if self._mark == FUSED else None
            stops.extend(map(dynamo.sets_grad, module.graph.nodes))
            if self._mark != FUSED and find_guarded(module.graph):
                raise CannotFuse("a try block", "a graph has no except", None)
            rewrite(module, Options(self._mark, name=name, labels=labels))
            dynamo.take_floats(module)
            return _check_sizes(module, nodes)

        try:
            with (
                dynamo.configure(
                    specialize_float=False,
                    reorderable_logging_functions={print, warnings.warn},
                    force_parameter_static_shapes=self._mark != FUSED,
                    force_nn_module_property_static_shapes=self._mark != FUSED,
                ),
                outer.own_capture(False),
            ):
                return dynamo.capture_whole(_call, (function, *arguments), compile)
        except CannotFuse as error:
            raise NotImplementedError(f"{self._name}(): {error}") from None
        except Exception as error:
            if (failure := dynamo.describe_failure(error)) is None:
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


def _hint(number: torch.SymInt | torch.SymFloat) -> object:
    return number.node.hint


def _list_weights(module: nn.Module) -> list[tuple[str, Tensor]]:
    weights = [*module.named_parameters(remove_duplicate=False)]
    return [*weights, *module.named_buffers(remove_duplicate=False)]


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


def _check_sizes(module: GraphModule, nodes: Sequence[Node]) -> Callable[..., Any]:
    """The guards saw stand-ins, and so told nothing to whatever traces the call."""
    places = [
        place
        for place, node in enumerate(nodes)
        if isinstance(get_value(node), Tensor) and not dynamo.is_float_input(node)
    ]
    forward = dynamo.make_callable(module)
    if not places:
        return forward
    check = dynamo.write_size_check([get_value(nodes[place]) for place in places])

    def run(*inputs: Any) -> Any:
        if type(inputs[places[0]]) not in PLAIN_TYPES:
            tensors = [inputs[place] for place in places]
            if not any(each.is_nested for each in tensors):
                torch._check(check(tensors))
        return forward(*inputs)

    return run


class _State(NamedTuple):
    """What a new thread does not inherit."""

    is_grad_enabled: bool
    is_transformed: bool
    autocast: dict[str, torch.dtype]

    @staticmethod
    def read() -> "_State":
        kinds = filter(torch.is_autocast_enabled, ("cpu", "cuda"))
        autocast = {kind: torch.get_autocast_dtype(kind) for kind in kinds}
        return _State(torch.is_grad_enabled(), is_transformed(), autocast)

    @contextlib.contextmanager
    def enter(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(self.is_grad_enabled))
            for kind, dtype in self.autocast.items():
                stack.enter_context(torch.autocast(kind, dtype))
            yield


class _Layout(NamedTuple):
    dtype: torch.dtype
    device: torch.device
    shape: list[int]
    order: list[int]
    requires_grad: bool

    @staticmethod
    def read(tensor: Tensor, state: _State) -> "_Layout":
        # A size may be jagged, or depend on a mask. Two is like any other.
        hints = [
            getattr(size.node, "hint", None) if isinstance(size, torch.SymInt) else size
            for size in tensor.shape
        ]
        shape = [2 if size is None else int(size) for size in hints]
        is_known = all(isinstance(size, int) for size in hints)
        order = find_order(tensor) if is_known else list(range(tensor.ndim))
        is_variable = state.is_transformed and tensor.is_floating_point()
        return _Layout(
            tensor.dtype,
            tensor.device,
            shape,
            order,
            tensor.requires_grad or is_variable,
        )

    def allocate(self) -> Tensor:
        seed = torch.empty((), requires_grad=self.requires_grad)
        return _Empty.apply(seed, self)  # type: ignore[no-any-return]


class _Empty(torch.autograd.Function):
    """Gives a tensor that is no leaf, as a function may write to it."""

    @staticmethod
    def forward(ctx: Any, seed: Tensor, layout: _Layout) -> Tensor:
        dtype, device, shape, order, _ = layout
        return torch.empty_permuted(shape, order, dtype=dtype, device=device)
