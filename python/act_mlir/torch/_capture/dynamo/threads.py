"""Lets another thread capture, while this one is transformed or traced."""

import contextlib
import functools
from collections.abc import Iterator

from torch import Tensor, nn

from ..._routes import without_modes
from .names import find


@functools.cache
def start_fakes() -> None:
    """To be called before a thread that will end makes fake tensors.

    Without a GPU, PyTorch 2.11 keeps a stand-in for CUDA in the first thread that does,
    and crashes once that is gone.
    """
    with find("torch._subclasses.FakeTensorMode")():
        pass


@contextlib.contextmanager
def suspend_fx() -> Iterator[None]:
    """An export's modes reach every thread, as do the methods that it replaces."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(without_modes())
        for name in ("call", "getattr"):
            current = vars(nn.Module)[f"__{name}__"]
            if "__fx_already_patched" in vars(current):
                stack.callback(setattr, nn.Module, f"__{name}__", current)
                setattr(nn.Module, f"__{name}__", current.__wrapped__)
        yield


@contextlib.contextmanager
def replace_weights(module: nn.Module, tensors: dict[str, Tensor]) -> Iterator[None]:
    with find("torch.nn.utils.stateless._reparametrize_module")(module, tensors):
        yield
