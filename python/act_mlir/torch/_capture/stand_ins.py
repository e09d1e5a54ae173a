"""Shows Dynamo plain tensors, where it could not trace the real ones.

That is under a transform or a mode, and for most subclasses. The stand-ins have the
same shapes, and live in a thread where nothing is active.
"""

# A captured function takes whatever it does.
# ruff: noqa: ANN401

import concurrent.futures
import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from .._routes import PLAIN_TYPES, is_intercepted, is_transformed
from .dynamo import threads
from .importer import find_order

_Result = TypeVar("_Result")


def call_on_plain(
    inspect: Callable[[Any, Any, Any], _Result], function: Any, args: Any, kwargs: Any
) -> _Result:
    """Returns `inspect(function, args, kwargs)`, with stand-ins for weights too."""
    owners = [function, getattr(function, "__self__", None), *args, *kwargs.values()]
    weights = {
        each: _list_weights(each) for each in owners if isinstance(each, nn.Module)
    }
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
    tensors += [x for each in weights.values() for _, x in each]
    if not is_intercepted() and PLAIN_TYPES.issuperset(map(type, tensors)):
        return inspect(function, args, kwargs)

    state = _State.read()
    layouts = {id(each): _Layout.read(each, state) for each in tensors}

    def run() -> _Result:
        with state.enter(), contextlib.ExitStack() as stack:
            stand_ins = {key: layout.allocate() for key, layout in layouts.items()}
            for module, own in weights.items():
                replaced = {name: stand_ins[id(x)] for name, x in own}
                stack.enter_context(threads.replace_weights(module, replaced))
            plain = tree_map_only(Tensor, lambda x: stand_ins[id(x)], (args, kwargs))
            plain = tree_map_only(torch.SymInt | torch.SymFloat, _hint, plain)
            return inspect(function, *plain)

    threads.start_fakes()
    with threads.suspend_fx(), concurrent.futures.ThreadPoolExecutor(1) as executor:
        return executor.submit(run).result()


def detach_views(arguments: _Result) -> _Result:
    """Dynamo would check the sizes of each view's base too, at every call."""
    aliases: dict[int, Tensor] = {}

    def detach(tensor: Tensor) -> Tensor:
        if (
            tensor._is_view()
            and not tensor.is_inference()
            and id(tensor) not in aliases
        ):
            with torch.enable_grad():
                aliases[id(tensor)] = _Alias.apply(tensor)
        return aliases.get(id(tensor), tensor)

    return tree_map_only(Tensor, detach, arguments)  # type: ignore[no-any-return]


class _Alias(torch.autograd.Function):
    """Gives a tensor that is neither a view nor a leaf."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        return tensor.detach()


def _hint(number: torch.SymInt | torch.SymFloat) -> object:
    return number.node.hint


def _list_weights(module: nn.Module) -> list[tuple[str, Tensor]]:
    weights = [*module.named_parameters(remove_duplicate=False)]
    return [*weights, *module.named_buffers(remove_duplicate=False)]


class _State(NamedTuple):
    """What a new thread does not inherit."""

    is_grad_enabled: bool
    is_transformed: bool
    autocast: dict[str, torch.dtype]

    @staticmethod
    def read() -> "_State":
        kinds = filter(torch.is_autocast_enabled, ("cpu", "cuda"))
        autocast = {kind: torch.get_autocast_dtype(kind) for kind in kinds}
        return _State(torch.is_grad_enabled(), is_transformed(), autocast)

    @contextlib.contextmanager
    def enter(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(self.is_grad_enabled))
            for kind, dtype in self.autocast.items():
                stack.enter_context(torch.autocast(kind, dtype))
            yield


class _Layout(NamedTuple):
    dtype: torch.dtype
    device: torch.device
    shape: list[int]
    order: list[int]
    requires_grad: bool

    @staticmethod
    def read(tensor: Tensor, state: _State) -> "_Layout":
        # A size may be jagged, or depend on a mask. Two is like any other.
        hints = [
            getattr(size.node, "hint", None) if isinstance(size, torch.SymInt) else size
            for size in tensor.shape
        ]
        shape = [2 if size is None else int(size) for size in hints]
        is_known = all(isinstance(size, int) for size in hints)
        order = find_order(tensor) if is_known else list(range(tensor.ndim))
        is_variable = state.is_transformed and tensor.is_floating_point()
        return _Layout(
            tensor.dtype,
            tensor.device,
            shape,
            order,
            tensor.requires_grad or is_variable,
        )

    def allocate(self) -> Tensor:
        seed = torch.empty((), requires_grad=self.requires_grad)
        return _Empty.apply(seed, self)  # type: ignore[no-any-return]


class _Empty(torch.autograd.Function):
    """Gives a tensor that is no leaf, as a function may write to it."""

    @staticmethod
    def forward(ctx: Any, seed: Tensor, layout: _Layout) -> Tensor:
        dtype, device, shape, order, _ = layout
        return torch.empty_permuted(shape, order, dtype=dtype, device=device)
