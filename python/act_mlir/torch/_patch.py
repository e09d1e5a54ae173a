"""Makes any module run on act, and undoes that.

A patch is an attribute of one module that hides its `forward`. The module's
parameters, children, hooks and class stay as they are.
"""

# A module takes and returns anything.
# ruff: noqa: ANN401

import contextvars
import functools
import types
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex

from torch import nn
from torch.compiler import is_dynamo_compiling

from .._definitions.functions import Rounding, check_rounding
from ._roles import Role, assign_roles
from ._routes import (
    find_global_hooks,
    is_in_backward,
    is_intercepted,
    is_stateful,
    is_tracing,
    is_transformed,
    is_watched,
    without_modes,
)

if TYPE_CHECKING:
    from ._capture.frames import Frames
    from ._capture.whole import Captures

# While `explain` runs, the captures that count what they do, by rounding.
observed: contextvars.ContextVar["Callable[[str], Frames] | None"] = (
    contextvars.ContextVar("observed", default=None)
)
# Those that a patch gives its module, beside `forward`.
_ATTRIBUTES = ("_act_patch", "_replicate_for_data_parallel", "__reduce_ex__")
_wholes: dict[tuple[type, str], "Captures"] = {}


class _Patch:
    """Holds its module weakly, so that a model is freed as soon as it is dropped.

    `hidden` is what another library had put in place of the class's `forward`.
    """

    def __init__(
        self,
        module: nn.Module,
        rounding: str | None,
        role: Role,
        hidden: Callable[..., Any] | None,
    ) -> None:
        self._reference = weakref.ref(module)
        # None once it is undone.
        self.rounding = rounding
        self.role = role
        self.hidden = hidden
        # How its last call outside a backward pass ran.
        self.route = "frames"
        self._namespaces = [vars(cls) for cls in type(module).__mro__]

    def __reduce__(self) -> tuple[type["_Patch"], tuple[Any, ...]]:
        return type(self), (self.module, self.rounding, self.role, self.hidden)

    @property
    def module(self) -> nn.Module:
        module = self._reference()
        if module is None:
            raise ReferenceError("the patched module of this forward no longer exists")
        return module

    @property
    def forward(self) -> Callable[..., Any]:
        """Dynamo tells methods apart by their code, and other objects by identity."""
        cls: Any = type(self.module)
        return types.MethodType(_make_forward(cls), self)

    def find_original(self) -> Any:
        """Dynamo cannot ask a class that a library has registered as an op."""
        return next(each["forward"] for each in self._namespaces if "forward" in each)

    def install(self) -> None:
        vars(self.module).update(
            forward=self.forward,
            _act_patch=self,
            _replicate_for_data_parallel=self.replicate,
            __reduce_ex__=self.reduce_module,
        )

    def reduce_module(self, protocol: SupportsIndex) -> Any:
        """Gives even a shallow copy of the module a patch of its own."""
        module = self.module
        reduced: Any = type(module).__reduce_ex__(module, protocol)
        create, arguments, state, *rest = reduced
        if (
            self.hidden is not None
            or not _is_outermost(self)
            or not isinstance(state, dict)
        ):
            return create, arguments, state, *rest
        state = {k: v for k, v in state.items() if k not in ("forward", *_ATTRIBUTES)}
        return _recreate, (create, arguments, self.rounding, self.role), state, *rest

    def replicate(self) -> nn.Module:
        """Gives each of `nn.DataParallel`'s shallow copies a patch of its own."""
        module = self.module
        replica: nn.Module = type(module)._replicate_for_data_parallel(module)
        if _is_outermost(self):
            _Patch(replica, self.rounding, self.role, self.hidden).install()
        return replica


def _recreate(
    create: Callable[..., nn.Module], arguments: Any, rounding: str, role: Role
) -> nn.Module:
    module = create(*arguments)
    _Patch(module, rounding, role, None).install()
    return module


def _find_patch(module: nn.Module) -> _Patch | None:
    return vars(module).get("_act_patch")


def _is_outermost(patch: _Patch) -> bool:
    """Returns whether no other library has wrapped the patch."""
    return getattr(vars(patch.module).get("forward"), "__self__", None) is patch


def _restore_patches(stack: nn.Module) -> None:
    """A library may reset a layer's `forward`, and no capture takes in a stack's."""
    for child in stack.children():
        found = _find_patch(child)
        if found and found.rounding is not None and "forward" not in vars(child):
            _Patch(child, found.rounding, found.role, None).install()


def _forward(patch: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(patch, nn.Module):
        # A library has taken the method apart, and bound it to the module.
        patch = _find_patch(patch) or _Patch(patch, None, "part", None)
    module, rounding, role = patch.module, patch.rounding, patch.role
    forward = patch.hidden
    if forward is None:
        args = (module, *args)
        is_traced = is_dynamo_compiling()
        forward = patch.find_original() if is_traced else type(module).forward
    if rounding is None:
        return forward(*args, **kwargs)
    if is_dynamo_compiling():
        from ._capture.outer import trace

        return trace(forward, args, kwargs, rounding, role != "part")
    frames = (observed.get() or _find_frames)(rounding)
    if role == "stack":
        _restore_patches(module)
        return frames.leave(forward, args, kwargs)
    # Dynamo traces global hooks, but would not notice a new one.
    route = "plain" if find_global_hooks() or is_tracing() else "frames"
    route = "whole" if route == "frames" and is_intercepted() else route
    # What a checkpoint computes again must save what it saved the first time.
    if not is_in_backward() or is_transformed():
        patch.route = route
    elif patch.route == "frames" and is_watched():
        with without_modes():
            return _forward(patch, *args[patch.hidden is None :], **kwargs)
    if patch.route == "plain":
        return forward(*args, **kwargs)
    if patch.route == "whole":
        return _call_whole(type(module), rounding, forward, args, kwargs)
    # If it is known to break, the capture starts at the frame that does.
    if role == "around" or any(map(is_stateful, map(type, (*args, *kwargs.values())))):
        return frames.enter(forward, args, kwargs)
    return frames.enter(frames.find_start(type(module)), (forward, args, kwargs), {})


@functools.cache
def _make_forward(cls: type[nn.Module]) -> Callable[..., Any]:
    """Returns a copy with the signature of the class's own, which `generate` reads."""
    code = _forward.__code__.replace(
        co_qualname=f"{cls.__name__}.forward", co_name="forward"
    )
    function = types.FunctionType(code, globals(), "forward")
    function.__wrapped__ = cls.forward  # type: ignore[attr-defined]
    function.__doc__ = cls.forward.__doc__
    return function


@functools.cache
def _find_frames(rounding: str) -> "Frames":
    from ._capture.frames import Frames

    return Frames(rounding)


def _call_whole(
    cls: type, rounding: str, forward: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """Under a transform or a mode, a module is one graph, or its children are."""
    from ._capture.whole import Captures

    if (cls, rounding) not in _wholes:
        _wholes[cls, rounding] = Captures(cls.__name__, rounding)
    return _wholes[cls, rounding].call_if_whole(forward, args, kwargs)


def patch(model: nn.Module, *, rounding: Rounding = "eager") -> dict[str, str]:
    """Makes what stands between the matrix products of `model` run on act, in place.

    Returns the name of each module that changed, with its class. Each op rounds as it
    does in PyTorch, or with `rounding="once"` each region rounds only its results.
    """
    if not isinstance(model, nn.Module):
        kind = type(model).__name__
        raise TypeError(f"patch(): argument 'model' must be an nn.Module, not {kind}")
    check_rounding(rounding)
    unpatch(model)
    roles, report = assign_roles(model), {}
    for name, module in model.named_modules():
        if module in roles:
            hidden = vars(module).get("forward")
            _Patch(module, rounding, roles[module], hidden).install()
            report[name] = type(module).__name__
    return report


def find_role(module: nn.Module) -> Role | None:
    """Returns None for a module that is not patched."""
    found = _find_patch(module)
    return found.role if found else None


def unpatch(model: nn.Module) -> list[str]:
    """Undoes `patch`. Returns the names of the modules that changed."""
    report = []
    for name, module in model.named_modules():
        if (found := _find_patch(module)) is None:
            continue
        attributes = vars(module)
        # Whoever has wrapped it goes on calling it, and gets the module's own.
        found.rounding = None
        if _is_outermost(found):
            del attributes["forward"]
            if found.hidden is not None:
                attributes["forward"] = found.hidden
        for each in _ATTRIBUTES:
            del attributes[each]
        report.append(name)
    return report
