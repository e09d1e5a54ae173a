"""`fuse`: all of a function in act's kernels, or an error."""

# A fused function takes whatever the function inside it does.
# ruff: noqa: ANN401

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ._constants import differentiate
from ._kernel import Kernel
from ._library import call
from ._lookup import describe, find_module
from ._module import TensorKey

if TYPE_CHECKING:
    from ._capture.whole import Captures

_Result = TypeVar("_Result")


class Fused(Generic[_Result]):
    """A function that runs as one kernel. See `fuse`."""

    def __init__(self, function: Callable[..., _Result]) -> None:
        self.__name__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())
        self._function = function

    @functools.cached_property
    def _captures(self) -> "Captures":
        from ._capture.whole import Captures

        return Captures(self.__name__, "fused")

    def __call__(self, *args: Any, **kwargs: Any) -> _Result:
        if is_dynamo_compiling():
            from ._capture.outer import trace

            return trace(self._function, args, kwargs, "fused", False)  # type: ignore[no-any-return]
        return self._captures.call(self._function, args, kwargs)  # type: ignore[no-any-return]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """Is a method, if it stands in a class and its function would be one."""
        is_bound = instance is not None and inspect.isfunction(self._function)
        return _Method(self, instance) if is_bound else self

    def ir(self, *args: Any, backward: bool = False, **kwargs: Any) -> str:
        """Returns the MLIR for these arguments, whose tensors may be on "meta".

        With `backward`, it includes the gradient of the tensors that require one,
        or of all if none does.
        """
        return "\n".join(source for source, _ in self._write(args, kwargs, backward))

    def ptx(
        self, *args: Any, backward: bool = False, chip: str | None = None, **kwargs: Any
    ) -> str:
        """Returns the PTX of the forward or the backward function. Needs no GPU."""
        functions = self._write(args, kwargs, backward)
        return "\n".join(Kernel(*each).ptx(chip) for each in functions)

    def __reduce__(self) -> str | tuple[type[Self], tuple[object]]:
        """Is pickled and copied by name, as a function is."""
        if inspect.isfunction(self._function):
            return self._function.__qualname__
        return type(self), (self._function,)

    def _write(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], backward: bool
    ) -> list[tuple[str, str]]:
        # The function may write to its arguments.
        args, kwargs = tree_map_only(Tensor, Tensor.clone, (args, kwargs))
        with _Calls() as calls:
            self(*args, **kwargs)
        functions = []
        for program, tensors, wrt in calls.made:
            floats = [i for i, key in enumerate(tensors) if key[0].is_floating_point]
            if backward:
                program = differentiate(program, tuple(wrt or floats))
            functions.append(find_module(program, tensors).function)
        return functions


class _Calls(TorchDispatchMode):
    """Notes each program, its tensors, and which of those require a gradient."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.made: list[tuple[str, list[TensorKey], list[int]]] = []

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if op is call:
            program, tensors, _ = args
            wrt = [i for i, tensor in enumerate(tensors) if tensor.requires_grad]
            self.made.append((program, describe(tensors), wrt))
        return op(*args, **(kwargs or {}))


class _Method(functools.partial[Any]):
    def __getattr__(self, name: str) -> Any:
        if name in ("ir", "ptx"):
            return functools.partial(getattr(self.func, name), *self.args)
        raise AttributeError(name)


class FusedModule(nn.Module):
    """A module that runs as one kernel, with the state dict of its original."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        for name in (
            "_parameters",
            "_buffers",
            "_non_persistent_buffers_set",
            "_modules",
        ):
            vars(self)[name] = vars(module)[name]
        vars(self).update(
            _original=module, _fused=Fused(module), training=module.training
        )
        self.ir, self.ptx = self._fused.ir, self._fused.ptx

    _original: nn.Module
    _fused: Fused[Any]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._fused(*args, **kwargs)

    def train(self, mode: bool = True) -> Self:
        self._original.train(mode)
        return super().train(mode)


@overload
def fuse(function: nn.Module) -> FusedModule: ...  # type: ignore[overload-overlap]
@overload
def fuse(function: Callable[..., _Result]) -> Fused[_Result]: ...
def fuse(function: Callable[..., Any]) -> Fused[Any] | FusedModule:
    """Compiles a function, a method or a module to one kernel each way.

    It may hold whatever stands between two matrix products, and means what it means
    to PyTorch. An op that act cannot take is a NotImplementedError at its line.

        @act.fuse
        def geglu(x, bias, up):
            return act.gelu(x + bias) * up
    """
    if not callable(function):
        kind = type(function).__name__
        raise TypeError(f"fuse(): argument must be a function or a module, not {kind}")
    return FusedModule(function) if isinstance(function, nn.Module) else Fused(function)
