"""Tells when a call must go through PyTorch's dispatcher, and not past it."""

from torch import Tensor, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.nn import Parameter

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


def is_transformed() -> bool:
    """Returns whether a `torch.func` transform or forward-mode autograd is active."""
    return _are_functorch_transforms_active() or forward_ad._current_level >= 0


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
