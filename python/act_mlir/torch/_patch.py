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
from typing import TYPE_CHECKING, Any

from torch import nn
from torch.compiler import is_dynamo_compiling

from ._definitions import check_rounding
from ._functions import Rounding
from ._roles import Role, assign_roles
from ._routes import find_global_hooks, is_intercepted, is_stateful

if TYPE_CHECKING:
    from ._capture.frames import Frames
    from ._capture.whole import Captures

# While `explain` runs, the captures that count what they do, by rounding.
observed: contextvars.ContextVar["Callable[[str], Frames] | None"] = (
    contextvars.ContextVar("observed", default=None)
)
# The patches of each module, which another library may have wrapped since.
_patches: "weakref.WeakKeyDictionary[nn.Module, list[_Patch]]" = (
    weakref.WeakKeyDictionary()
)
_wholes: dict[tuple[type, str], "Captures"] = {}


class _Attribute:
    """Holds its module weakly, so that a model is freed as soon as it is dropped."""

    def __init__(self, module: nn.Module) -> None:
        self.reference = weakref.ref(module)

    @property
    def module(self) -> nn.Module:
        module = self.reference()
        if module is None:
            raise ReferenceError(
                "the patched module no longer exists; keep it, not its forward"
            )
        return module


class _Patch(_Attribute):
    """`hidden` is what another library had put in place of the class's `forward`."""

    def __init__(
        self,
        module: nn.Module,
        rounding: str | None,
        role: Role,
        hidden: Callable[..., Any] | None,
    ) -> None:
        super().__init__(module)
        # None once it is undone.
        self.rounding = rounding
        self.role = role
        self.hidden = hidden
        self._namespaces = [vars(cls) for cls in type(module).__mro__]
        _patches.setdefault(module, []).append(self)

    def find_forward(self) -> Any:
        """Dynamo cannot ask a class that a library has registered as an op."""
        return next(each["forward"] for each in self._namespaces if "forward" in each)

    @property
    def forward(self) -> Callable[..., Any]:
        """Dynamo tells methods apart by their code, and other objects by identity."""
        return types.MethodType(_make_forward(type(self.module)), self)

    def __reduce__(self) -> tuple[type["_Patch"], tuple[Any, ...]]:
        return type(self), (self.module, self.rounding, self.role, self.hidden)


def _forward(patch: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(patch, nn.Module):
        # A library has taken the method apart, and bound it to the module.
        module, patch = patch, _patches.get(patch, [None])[-1]
        if patch is None:
            return type(module).forward(module, *args, **kwargs)
    module, rounding, role = patch.module, patch.rounding, patch.role
    forward = patch.hidden
    if forward is None:
        args = (module, *args)
        forward = (
            patch.find_forward() if is_dynamo_compiling() else type(module).forward
        )
    if rounding is None:
        return forward(*args, **kwargs)
    if is_dynamo_compiling():
        from ._capture.outer import trace

        return trace(forward, args, kwargs, rounding, role != "part")
    if role == "stack":
        return forward(*args, **kwargs)
    # Dynamo traces global hooks, but would not notice a new one.
    if is_intercepted() or find_global_hooks():
        return _call_whole(type(module), rounding, forward, args, kwargs)
    frames = (observed.get() or _find_frames)(rounding)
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


def _find_patch(module: nn.Module) -> _Patch | None:
    owner = getattr(vars(module).get("forward"), "__self__", None)
    return owner if isinstance(owner, _Patch) else None


@functools.cache
def _find_frames(rounding: str) -> "Frames":
    from ._capture.frames import Frames

    return Frames(rounding)


def _call_whole(
    cls: type, rounding: str, forward: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """Under a transform or a mode, a module is one graph or leaves it to its children."""
    from ._capture.whole import Captures

    if (cls, rounding) not in _wholes:
        _wholes[cls, rounding] = Captures(cls.__name__, rounding)
    return _wholes[cls, rounding].call_if_whole(forward, args, kwargs)


class _Replicate(_Attribute):
    """Gives each of `nn.DataParallel`'s shallow copies a patch of its own."""

    def __reduce__(self) -> tuple[type["_Replicate"], tuple[nn.Module]]:
        return type(self), (self.module,)

    def __call__(self) -> nn.Module:
        module = self.module
        replica: nn.Module = type(module)._replicate_for_data_parallel(module)  # type: ignore[no-untyped-call]
        if patch := _find_patch(module):
            replica.forward = _Patch(
                replica, patch.rounding, patch.role, patch.hidden
            ).forward
        return replica


def patch(model: nn.Module, *, rounding: Rounding = "eager") -> dict[str, str]:
    """Makes what stands between the matrix products of `model` run on act, in place.

    Returns the name of each module that changed, with its class. Each op rounds as it
    does in PyTorch, or with `rounding="once"` each region rounds only its results.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"patch(): argument 'model' must be an nn.Module, not {type(model).__name__}"
        )
    check_rounding(rounding)
    unpatch(model)
    roles, report = assign_roles(model), {}
    for name, module in model.named_modules():
        if module in roles:
            hidden = vars(module).get("forward")
            vars(module).update(
                forward=_Patch(module, rounding, roles[module], hidden).forward,
                _replicate_for_data_parallel=_Replicate(module),
            )
            report[name] = type(module).__name__
    return report


def is_patched(module: nn.Module) -> bool:
    return any(each.rounding for each in _patches.get(module, ()))


def list_stacks(model: nn.Module) -> list[nn.Module]:
    """Returns those with code of their own around their blocks."""
    return [
        module
        for module in model.modules()
        if any(each.role == "stack" for each in _patches.get(module, ()))
        and type(module).forward is not nn.Sequential.forward
    ]


def unpatch(model: nn.Module) -> list[str]:
    """Undoes `patch`. Returns the names of the modules that changed."""
    report = []
    for name, module in model.named_modules():
        if is_patched(module):
            report.append(name)
        attributes = vars(module)
        for each in _patches.pop(module, ()):
            # Whoever has wrapped it goes on calling it, and gets the module's own.
            each.rounding = None
        if isinstance(attributes.get("_replicate_for_data_parallel"), _Replicate):
            del attributes["_replicate_for_data_parallel"]
        while found := _find_patch(module):
            del attributes["forward"]
            if found.hidden is not None:
                attributes["forward"] = found.hidden
    return report
