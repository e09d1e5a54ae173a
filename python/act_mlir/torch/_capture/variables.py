"""Tells from a frame's variables what its capture must not depend on."""

# A frame is an object of Dynamo's.
# ruff: noqa: ANN401

import inspect
import types
from collections.abc import Iterator, Sequence
from typing import Any

from torch import nn

from .._routes import is_stateful
from .dynamo import settings


def list_variables(frame: Any) -> Iterator[object]:
    stack = list(frame.f_locals.values())
    for _ in range(3):
        yield from stack
        groups = [
            x.values() if type(x) is dict else x
            for x in stack
            if type(x) in (dict, tuple)
        ]
        stack = [each for group in groups for each in group]


def find_owner(value: object) -> object:
    return value.__self__ if inspect.ismethod(value) else value


def list_stateful(variables: Sequence[object]) -> set[types.FunctionType]:
    """Returns the functions whose effects differ from layer to layer, or call to call.

    A key-value cache is such an object. Tracing its update would tie a capture to the
    layer's number, and tracing a hook would tie it to whatever the hook has collected.
    """
    functions: set[types.FunctionType] = set()
    for each in variables:
        owner = find_owner(each)
        if isinstance(owner, nn.Module) and "_modules" in vars(owner):
            functions.update(*map(settings.list_hooks, owner.modules()))
        elif is_stateful(type(each)):
            functions.update(
                method
                for cls in type(each).__mro__
                for name, method in vars(cls).items()
                if inspect.isfunction(method) and not name.startswith("__")
            )
    return functions


def is_decorator(code: types.CodeType) -> bool:
    """Such code is shared by all that it wraps, and passes its arguments on."""
    takes_any = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
    return code.co_flags & takes_any == takes_any and bool(code.co_freevars)


def list_floats(
    variables: Sequence[object], modules: Sequence[nn.Module]
) -> list[float]:
    members = (
        each
        for module in modules[:1]
        if "_modules" in vars(module)
        for each in module.modules()
    )
    attributes = (value for each in members for value in vars(each).values())
    return [each for each in (*variables, *attributes) if type(each) is float]


def is_grid(value: object) -> bool:
    """Such are cut into windows, which takes SymPy minutes if they are symbolic."""
    return type(value) is tuple and len(value) > 1 and {*map(type, value)} == {int}
