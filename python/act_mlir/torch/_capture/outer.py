"""Keeps act's kernels when another `torch.compile` traces through a patch or a fusion.

That skips act's own capture. So the nodes that it makes meanwhile are marked, and its
graph is rewritten before its backend sees it.
"""

# Dynamo's contexts have no public type.
# ruff: noqa: ANN401

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from torch.fx import GraphModule

from .._routes import is_stateful
from .dataflow import MARK
from .dynamo import names, tracing
from .rewrite import Options, rewrite

comptime = names.find("torch._dynamo.comptime.comptime")

ALONE = "the module that is called here has a capture of its own"

_state = threading.local()


@contextlib.contextmanager
def own_capture(breaks_at_blocks: bool) -> Iterator[None]:
    """Tells the functions below that the trace is act's."""
    outer = vars(_state).copy()
    _state.breaks_at_blocks = breaks_at_blocks
    try:
        yield
    finally:
        vars(_state).clear()
        vars(_state).update(outer)


def trace(
    function: Callable[..., Any], args: Any, kwargs: Any, mark: str, is_block: bool
) -> Any:
    """Is traced in place of the call. Dynamo runs `_enter` and `_leave` as it does."""
    comptime(_enter)
    result = function(*args, **kwargs)
    comptime(_leave)
    return result


def _enter(context: Any) -> None:
    if not hasattr(_state, "breaks_at_blocks"):
        tracing.start_span(context)
    elif _state.breaks_at_blocks:
        # Dynamo traces all that comes before a break once for each call around it.
        if context.get_local("is_block").as_python_constant():
            context.graph_break(ALONE)
        if any(map(is_stateful, tracing.list_types(context, "args", "kwargs"))):
            context.graph_break(ALONE)


def _leave(context: Any) -> None:
    if hasattr(_state, "breaks_at_blocks"):
        return
    mark = context.get_local("mark").as_python_constant()
    for node in tracing.end_span(context):
        node.meta.setdefault(MARK, mark)
        tracing.run_before_backend(context, _rewrite_marked)


def _rewrite_marked(module: GraphModule) -> None:
    rewrite(module, Options(None, is_traced=True))
