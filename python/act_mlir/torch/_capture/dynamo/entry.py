"""Hands the frames of a call to Dynamo, or has them run as they are."""

# Dynamo's objects have no public types.
# ruff: noqa: ANN401

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from .names import find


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
