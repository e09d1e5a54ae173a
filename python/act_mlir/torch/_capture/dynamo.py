"""All that act needs of Dynamo beyond its public names.

Each name is looked up where it is used, so that a PyTorch without it loses only the
feature that needs it.
"""

# Dynamo's objects have no public types.
# ruff: noqa: ANN401

import contextlib
import functools
import importlib
import inspect
import logging
import pkgutil
import random
import threading
import types
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple, cast
from unittest import mock

import torch
import torch._dynamo
import torch.utils.checkpoint
from torch import Tensor, nn
from torch.fx import Graph, GraphModule, Node

from .._routes import without_modes

_FUNCTION_MODES = (
    "torch._dynamo.variables.torch_function.torch_function_mode_stack_state_mgr"
)

_RANDOM = "torch._dynamo.variables.misc.RandomVariable"

_SIZE_SOURCE = "torch._dynamo.source.TensorPropertySource"

# Each private name, and the feature that needs it.
NAMES = {
    "torch._dynamo.config": "all",
    "torch._dispatch.python.enable_python_dispatcher": "all",
    "torch._C._set_grad_enabled": "all",
    "torch.amp._enter_autocast": "all",
    "torch.amp._exit_autocast": "all",
    "torch._ops.HigherOrderOperator": "all",
    "torch._dynamo.convert_frame.fullgraph_capture": "fuse",
    "torch._dynamo.utils.get_metrics_context": "fuse",
    _FUNCTION_MODES: "fuse",
    _RANDOM: "all",
    _SIZE_SOURCE: "all",
    "torch._dynamo.bytecode_transformation.create_call_function": "all",
    "torch._dynamo.utils.dynamo_timed": "fuse",
    "torch._dynamo.exc.Unsupported": "fuse",
    "torch._dynamo.exc.TorchDynamoException": "fuse",
    "torch.nn.utils.stateless._reparametrize_module": "transforms of modules",
    "torch._subclasses.FakeTensorMode": "transforms",
    "torch._dynamo.optimize": "patch",
    "torch._dynamo.trace_rules.check": "patch",
    "torch._dynamo.convert_frame.has_tensor_in_frame": "patch",
    "torch._dynamo.resume_execution.TORCH_DYNAMO_RESUME_IN_PREFIX": "patch",
    "torch._dynamo.types.ConvertFrameReturn": "patch",
    "torch._dynamo.types.GuardedCode": "patch",
    "torch._dynamo.types.wrap_guarded_code": "patch",
    "torch._dynamo.guards.GuardManagerWrapper": "patch",
    "torch._dynamo.utils.orig_code_map": "patch",
    "torch._dynamo.convert_frame.input_codes": "patch",
    "torch._dynamo.eval_frame.skip_code": "patch",
    "torch._guards.CompileId": "patch",
    "torch._C._dynamo.eval_frame.set_eval_frame": "patch",
    "torch._dynamo.comptime.comptime": "patch, and an outer torch.compile",
}

# What act changes in Dynamo for a capture is the whole process's.
lock = threading.RLock()


def find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise NotImplementedError(
            f"PyTorch {torch.__version__} has no {name}, which act needs for "
            f"{NAMES[name]}; upgrade act-mlir"
        ) from error


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """Dynamo's advice is for the users of torch.compile. `explain` has act's."""
    logger = logging.getLogger("torch._dynamo.variables.tensor")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _load_size(source: Any, code: Any) -> None:
    """Dynamo's own way to a size is through two wrappers, at each call."""

    def load_method() -> None:
        code(source.base)
        code.load_attr(source.prop.method_name())

    code.add_push_null(load_method)
    indices = [] if source.idx is None else [code.create_load_const(source.idx)]
    call = find("torch._dynamo.bytecode_transformation.create_call_function")
    code.extend_output([*indices, *call(len(indices), False)])


@contextlib.contextmanager
def configure(**changes: object) -> Iterator[None]:
    """Sets Dynamo up for one of act's captures."""
    unlimited = 1 << 30
    with (
        lock,
        _silence(),
        mock.patch.object(find(_SIZE_SOURCE), "reconstruct", _load_size),
        # Dynamo would draw some of Python's random numbers once, while it traces.
        break_at(
            list(filter(inspect.isfunction, vars(random.Random).values())),
            "it is random",
        ),
        mock.patch.object(find(_RANDOM), "is_supported_random_obj", lambda _: False),
        find("torch._dynamo.config").patch(
            assume_static_by_default=False,
            # A hook or a weight may change after the first call.
            skip_nnmodule_hook_guards=False,
            skip_fsdp_guards=False,
            # Each region has its own node, so gradients are ready as early as ever.
            optimize_ddp=False,
            recompile_limit=unlimited,
            accumulated_recompile_limit=unlimited,
            suppress_errors=False,
            record_runtime_overhead=False,
            # Traced as PyTorch, it would have other types.
            trace_numpy=False,
            capture_scalar_outputs=False,
            capture_dynamic_output_shape_ops=False,
            **changes,
        ),
        # Sizes that are equal by chance would have to stay so.
        importlib.import_module("torch.fx.experimental._config").patch(
            use_duck_shape=False
        ),
    ):
        yield


# What a graph holds.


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


def list_custom_backwards() -> list[types.FunctionType]:
    """Returns the `backward` of each `autograd.Function` that is written in Python."""
    classes, found = torch.autograd.Function.__subclasses__(), []
    while classes:
        classes += (cls := classes.pop()).__subclasses__()
        found.append(getattr(vars(cls).get("backward"), "__func__", None))
    return [each for each in found if inspect.isfunction(each)]


def run_eagerly(module: GraphModule, node: Node) -> None:
    """Dynamo's op for a checkpoint leaves the work to a compiler, and draws anew."""
    if getattr(node.target, "__name__", "") == "tag_activation_checkpoint":
        node.target = _checkpoint


def _checkpoint(subgraph: GraphModule, *args: Any, **kwargs: Any) -> Any:
    if context := subgraph.meta.get("_checkpoint_context_fn"):
        kwargs["context_fn"] = context
    return torch.utils.checkpoint.checkpoint(subgraph.forward, *args, **kwargs)


def find_span(tensor: Tensor) -> range:
    """Returns the addresses from a tensor's first byte to its last, if it has any."""
    if type(tensor) not in (Tensor, nn.Parameter) or not torch._C._has_storage(tensor):
        return range(0)
    last = sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
    start = tensor.data_ptr()
    return range(start, start + (last + 1) * tensor.itemsize if tensor.numel() else 0)


def find_break(module: GraphModule) -> tuple[str, Sequence[Any]] | None:
    """Returns why a graph ends before its function does, and the stack there."""
    reason = getattr(module, "compile_subgraph_reason", None)
    if reason is None or not reason.graph_break:
        return None
    return reason.reason, reason.user_stack


# One graph for a whole function.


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
        with find(_FUNCTION_MODES):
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


@functools.cache
def start_fakes() -> None:
    """To be called before a thread that will end makes fake tensors.

    Without a GPU, PyTorch 2.11 keeps a stand-in for CUDA in the first thread that does,
    and crashes once that is gone.
    """
    with find("torch._subclasses.FakeTensorMode")():
        pass


@contextlib.contextmanager
def suspend_fx() -> Iterator[None]:
    """An export's modes reach every thread, as do the methods that it replaces."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(without_modes())
        for name in ("call", "getattr"):
            current = vars(nn.Module)[f"__{name}__"]
            if "__fx_already_patched" in vars(current):
                stack.callback(setattr, nn.Module, f"__{name}__", current)
                setattr(nn.Module, f"__{name}__", current.__wrapped__)
        yield


@contextlib.contextmanager
def replace_weights(module: nn.Module, tensors: dict[str, Tensor]) -> Iterator[None]:
    with find("torch.nn.utils.stateless._reparametrize_module")(module, tensors):
        yield


# Frames, with breaks between their graphs.


def make_entry(
    backend: Callable[..., Any] | None, capture: Callable[[Any, Callable[[], Any]], Any]
) -> Callable[..., Any]:
    """Returns what calls `function(*args, **kwargs)` as under `torch.compile`.

    `capture` takes each frame that fits no capture, and what would make one. Without
    a backend nothing is captured, even inside another such call.
    """
    context = backend and find("torch._dynamo.optimize")(backend)
    convert = getattr(context, "callback", None)
    set_callback = find("torch._C._dynamo.eval_frame.set_eval_frame")
    callback: Any = None
    # Dynamo may be switched off.
    if convert is not None:

        @functools.wraps(convert)
        def callback(frame: Any, *state: Any) -> Any:
            return capture(frame, lambda: convert(frame, *state))

    # This takes a tenth of the time that the wrapper of `torch.compile` does.
    def enter(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        outer = set_callback(callback)
        try:
            return function(*args, **kwargs)
        finally:
            set_callback(outer)

    find("torch._dynamo.eval_frame.skip_code")(enter.__code__)
    return enter


def is_never_captured(frame: Any) -> bool:
    """Returns whether Dynamo passes over the frame, whoever asks."""
    is_skipped = find("torch._dynamo.trace_rules.check")(frame.f_code)
    return bool(
        is_skipped or not find("torch._dynamo.convert_frame.has_tensor_in_frame")(frame)
    )


def is_resumed(code: types.CodeType) -> bool:
    """Returns whether `code` is the rest of a function, after a break."""
    prefix = find("torch._dynamo.resume_execution.TORCH_DYNAMO_RESUME_IN_PREFIX")
    return code.co_name.startswith(prefix)


def skip_once() -> Any:
    """Returns what makes a frame run as it is."""
    return find("torch._dynamo.types.ConvertFrameReturn")(apply_to_code=False)


def skip_always(code: types.CodeType) -> Any:
    """Returns a capture that changes nothing, and fits every frame of `code`.

    Dynamo's own way to skip code would hold for every `torch.compile` to come.
    """
    if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE):
        return find("torch._dynamo.types.ConvertFrameReturn")()
    guards = find("torch._dynamo.guards.GuardManagerWrapper")()
    # Dynamo reads these when it looks at why another capture is needed.
    guards.global_scope, guards.closure_vars = {"G": {}}, {}
    guards.finalize()
    find("torch._dynamo.utils.orig_code_map")[code] = code
    # `torch.compiler.reset` empties that map, and must then drop this capture too.
    find("torch._dynamo.convert_frame.input_codes").add(code)
    identity = find("torch._guards.CompileId")(frame_id=0, frame_compile_id=0)
    guarded = find("torch._dynamo.types.GuardedCode")(code, guards, identity)
    return find("torch._dynamo.types.wrap_guarded_code")(guarded)


@contextlib.contextmanager
def keep_symbolic(attributes: Collection[str]) -> Iterator[None]:
    """Dynamo would take these integers of any module for constants."""
    patterns = [rf".*\.{name}$" for name in attributes if name.isidentifier()]
    config: Any = torch.compiler.config
    with config.patch(dynamic_sources=",".join([config.dynamic_sources, *patterns])):
        yield


@contextlib.contextmanager
def break_at(functions: Collection[types.FunctionType], reason: str) -> Iterator[None]:
    """Makes Dynamo call these functions, where it would trace into them."""
    marked = {each for each in functions if "_torchdynamo_disable" not in vars(each)}
    for each in marked:
        vars(each).update(_torchdynamo_disable=True, _torchdynamo_disable_msg=reason)
    try:
        yield
    finally:
        for each in marked:
            del (
                vars(each)["_torchdynamo_disable"],
                vars(each)["_torchdynamo_disable_msg"],
            )


def list_hooks(module: nn.Module) -> list[types.FunctionType]:
    """Returns the functions of a module's own hooks, where they are Python's."""
    hooks = [*module._forward_pre_hooks.values(), *module._forward_hooks.values()]
    hooks = [
        hook.func if isinstance(hook, functools.partial) else hook for hook in hooks
    ]
    called = [h if inspect.isroutine(h) else type(h).__call__ for h in hooks]
    return [f for h in called if inspect.isfunction(f := getattr(h, "__func__", h))]


# Inside a trace. Each `context` is what `comptime` passes.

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
