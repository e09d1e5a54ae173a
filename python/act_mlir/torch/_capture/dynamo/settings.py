"""Sets Dynamo up for act's captures, and says where their graphs end."""

# Dynamo's objects have no public types.
# ruff: noqa: ANN401

import contextlib
import functools
import inspect
import logging
import random
import threading
import types
from collections.abc import Collection, Iterator
from typing import Any
from unittest import mock

import torch
from torch import nn

from .names import RANDOM_VARIABLE, SIZE_SOURCE, find

# What act changes in Dynamo for a capture is the whole process's.
lock = threading.RLock()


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
        mock.patch.object(find(SIZE_SOURCE), "reconstruct", _load_size),
        # Dynamo would draw some of Python's random numbers once, while it traces.
        break_at(
            list(filter(inspect.isfunction, vars(random.Random).values())),
            "it is random",
        ),
        mock.patch.object(
            find(RANDOM_VARIABLE), "is_supported_random_obj", lambda _: False
        ),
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
        find("torch.fx.experimental._config").patch(use_duck_shape=False),
    ):
        yield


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


def list_custom_backwards() -> list[types.FunctionType]:
    """Returns the `backward` of each `autograd.Function` that is written in Python."""
    classes, found = torch.autograd.Function.__subclasses__(), []
    while classes:
        classes += (cls := classes.pop()).__subclasses__()
        found.append(getattr(vars(cls).get("backward"), "__func__", None))
    return [each for each in found if inspect.isfunction(each)]
