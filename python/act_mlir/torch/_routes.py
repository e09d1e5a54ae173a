"""Tells when a call must go through PyTorch's dispatcher, and not past it."""

import dataclasses
import enum
import functools
from collections.abc import Callable
from types import ModuleType

from torch import Tensor, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _autograd,
    _current_graph_task_id,
    _has_storage,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.nn import Parameter
from torch.nn.modules import module
from torch.nn.modules.module import _has_any_global_hook
from torch.utils._python_dispatch import _disable_current_modes

from act_mlir._native import Shortcuts

from ._kernel import LIBRARY

# Any other subclass of Tensor may have no memory of its own, or want to see the call.
PLAIN_TYPES = frozenset({Tensor, Parameter})

# The direct route leaves most checks to the kernel, which refuses a call before it
# writes. The dispatcher's route then either serves that call or says what is wrong.
REFUSALS = (RuntimeError, TypeError, ValueError)


def make_shortcuts() -> Shortcuts:
    """Returns a memory of one function's direct calls, which repeats them in C++."""
    return Shortcuts(LIBRARY, tuple(PLAIN_TYPES), is_grad_enabled)


def has_tangents() -> bool:
    return forward_ad._current_level >= 0


def is_transformed() -> bool:
    """Returns whether a `torch.func` transform or forward-mode autograd is active."""
    return _are_functorch_transforms_active() or has_tangents()


def is_intercepted() -> bool:
    """Returns whether anything is tracing, transforming or watching ops."""
    return (
        is_dynamo_compiling()
        or _len_torch_dispatch_stack() > 0
        or _is_tracing()
        # As `is_transformed`, without the time that calling it takes.
        or _are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


def find_global_hooks() -> tuple[int, ...]:
    """Returns the keys of the hooks that run for every module."""
    if not _has_any_global_hook():
        return ()
    tables = (hooks for name, hooks in vars(module).items() if name.endswith("_hooks"))
    return tuple(key for table in tables for key in table)


def _is_stateful(cls: type) -> bool:
    """Returns whether an object of `cls` is neither data nor a layer, as a cache is."""
    is_data = issubclass(cls, Tensor | tuple | dict | type | ModuleType | enum.Enum)
    is_callable = any("__call__" in vars(each) for each in cls.__mro__)
    has_attributes = bool(cls.__dictoffset__)
    return has_attributes and not (
        is_data or is_callable or dataclasses.is_dataclass(cls)
    )


is_stateful: Callable[[type], bool] = functools.cache(_is_stateful)


def has_saving_hooks() -> bool:
    return _autograd._top_saved_tensors_default_hooks(True) is not None


def is_graph_kept() -> bool:
    """Returns whether the backward pass that is running may be run again."""
    return _autograd._get_current_graph_task_keep_graph()


def is_in_backward() -> bool:
    return _current_graph_task_id() != -1


def is_watched() -> bool:
    """Returns whether a dispatch mode is active, which `without_modes` suspends."""
    return _len_torch_dispatch_stack() > 0


has_storage = _has_storage
is_tracing = _is_tracing
without_modes = _disable_current_modes
