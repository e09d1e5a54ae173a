"""`explain`: what act takes of a model, and what it leaves."""

# A model takes anything.
# ruff: noqa: ANN401

import functools
import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

from torch import nn

from ._patch import find_role, observed, patch, unpatch

if TYPE_CHECKING:
    from ._capture.report import Explanation


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        vars(self)["_function"] = function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["_function"](*args, **kwargs)


def explain(model: Callable[..., Any], *args: Any, **kwargs: Any) -> "Explanation":
    """Calls `model` once as `patch` would run it, and tells what ran where.

    The result prints as a table. A model that is not patched is left so.
    """
    from ._capture import frames
    from ._capture.report import Observer

    module = model if isinstance(model, nn.Module) else _Function(model)
    observer, was_patched = Observer(), any(map(find_role, module.modules()))

    def watch(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and (found := frames.uncaptured.get(frame.f_code)):
            observer.note_uncaptured(frame.f_code.co_qualname, *found)

    if not was_patched:
        patch(module)
    for each in module.modules():
        forward = inspect.unwrap(type(each).forward)
        if find_role(each) == "stack" and forward is not nn.Sequential.forward:
            frames.note(forward.__code__, "it loops over blocks, and runs as it is")
    token = observed.set(functools.cache(lambda mark: frames.Frames(mark, observer)))
    profiler = sys.getprofile()
    sys.setprofile(watch)
    try:
        module(*args, **kwargs)
    finally:
        sys.setprofile(profiler)
        observed.reset(token)
        if not was_patched:
            unpatch(module)
    return observer.explain()
