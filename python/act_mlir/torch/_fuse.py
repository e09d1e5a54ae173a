"""`fuse`, and the choice of route for each call."""

import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from ._autograd import needs_derivative, record
from ._kernel import Kernel
from ._library import call, call_into, launch_into
from ._mlir import write_module
from ._program import (
    REMEMBERED_SHAPES,
    check_arguments,
    constant_when_compiling,
    describe,
    differentiate,
    find_kernel,
    load,
)
from ._routes import LAUNCHED_DEVICES, PLAIN_TYPES, is_intercepted, is_transformed
from ._signature import OPTION_TYPES, Kind, apply, classify, trace_function
from ._trace import Value

# A program, its kernel if the call may go straight to it, its tensors and its numbers.
_Call = tuple[str, Kernel | None, list[Tensor], list[float]]

# Dynamo takes a string for a constant, but not an object.
_by_key: "weakref.WeakValueDictionary[str, Fused]" = weakref.WeakValueDictionary()
_keys = map(str, itertools.count())


@constant_when_compiling
def _find_program(key: str, kinds: tuple[Kind, ...], keywords: tuple[str, ...]) -> str:
    return _by_key[key]._trace(kinds, keywords)


class Fused:
    """A function that runs as one kernel. See `fuse`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._key = next(_keys)
        _by_key[self._key] = self
        self._trace = functools.cache(
            lambda kinds, keywords: trace_function(function, kinds, keywords).encode()
        )
        # For recent calls on plain tensors: the program and the kernel.
        self._recent: dict[tuple[Any, ...], tuple[str, Kernel]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        keywords: tuple[str, ...] = ()
        if kwargs:
            args, keywords = (*args, *kwargs.values()), tuple(kwargs)
        bound = self._bind(args, keywords)
        if bound is None:
            return self._inline(args, keywords)
        program, kernel, tensors, numbers = bound
        if kernel is None:
            results = call(program, tensors, numbers)
        else:
            for tensor in tensors:
                if tensor.requires_grad and torch.is_grad_enabled():
                    results = record(program, kernel, numbers, *tensors)
                    break
            else:
                results = kernel(*tensors, *numbers)
        return results[0] if len(results) == 1 else tuple(results)

    def ir(self, *args: Any, backward: bool = False, **kwargs: Any) -> str:
        """Returns the MLIR for these arguments, whose tensors may be on "meta".

        With `backward`, it includes the gradient of the tensors that require one,
        or of all if none does.
        """
        return self._write(args, kwargs, backward)[0]

    def ptx(
        self, *args: Any, backward: bool = False, chip: str | None = None, **kwargs: Any
    ) -> str:
        """Returns the PTX of the forward or the backward function. Needs no GPU."""
        return Kernel(*self._write(args, kwargs, backward)).ptx(chip)

    def __reduce__(self) -> str:
        """Is pickled and copied by name, as a function is."""
        return self._function.__qualname__

    def _into(self, out: Tensor, *args: Any) -> Tensor:
        """Writes the only result into `out`, as the `out=` of PyTorch's ops does."""
        if not isinstance(out, Tensor):
            raise TypeError(
                f"argument 'out' must be a Tensor, not {type(out).__name__}"
            )
        bound = self._bind(args, ())
        if bound is None:
            raise NotImplementedError("act cannot fuse a call with 'out'")
        program, kernel, tensors, numbers = bound
        if is_transformed() or needs_derivative([out, *tensors]):
            raise RuntimeError(
                "a call with 'out' does not support automatic differentiation or "
                "torch.func, but one of its arguments requires grad or is transformed"
            )
        direct = kernel is not None and type(out) in PLAIN_TYPES
        (launch_into if direct else call_into)(program, out, tensors, numbers)
        return out

    def _bind(self, args: Sequence[Any], keywords: tuple[str, ...]) -> _Call | None:
        """Resolves a call. Returns None inside another function's trace."""
        if is_intercepted():
            return self._bind_for_dispatcher(args, keywords)
        tensors = []
        numbers = []
        key: tuple[Any, ...] = keywords
        for argument in args:
            kind = type(argument)
            if kind in PLAIN_TYPES:
                tensors.append(argument)
                key += (argument.dtype, argument.shape, argument.device)
            elif kind is float or kind is int:
                numbers.append(float(argument))
                key += (float,)
            elif kind in OPTION_TYPES:
                key += (kind, argument)
            else:
                return self._bind_for_dispatcher(args, keywords)

        found = self._recent.get(key)
        if found is None:
            program = self._trace(tuple(map(classify, args)), keywords)
            if tensors[0].device.type not in LAUNCHED_DEVICES:
                return program, None, tensors, numbers
            if len(self._recent) >= REMEMBERED_SHAPES:
                self._recent.clear()
            found = program, find_kernel(program, *describe(tensors))
            self._recent[key] = found
        return found[0], found[1], tensors, numbers

    def _bind_for_dispatcher(
        self, args: Sequence[Any], keywords: tuple[str, ...]
    ) -> _Call | None:
        if any(isinstance(argument, Value) for argument in args):
            return None
        kinds = tuple([classify(argument) for argument in args])
        pairs = list(zip(args, kinds, strict=True))
        tensors = [argument for argument, kind in pairs if kind[0] == "tensor"]
        numbers = [float(argument) for argument, kind in pairs if kind[0] == "number"]
        return _find_program(self._key, kinds, keywords), None, tensors, numbers

    def _inline(self, args: Sequence[Any], keywords: tuple[str, ...]) -> Any:
        trace = next(each.trace for each in args if isinstance(each, Value))
        lifted = [
            trace.lift(each, "")
            if isinstance(each, Real | Tensor) and not isinstance(each, bool)
            else each
            for each in args
        ]
        return apply(self._function, lifted, keywords)

    def _write(
        self, args: Sequence[Any], kwargs: dict[str, Any], backward: bool
    ) -> tuple[str, str]:
        args = (*args, *kwargs.values())
        program = self._trace(tuple(map(classify, args)), tuple(kwargs))
        tensors = [each for each in args if isinstance(each, Tensor)]
        shapes = check_arguments(program, describe(tensors))
        if backward:
            wrt = [i for i, tensor in enumerate(tensors) if tensor.requires_grad]
            program = differentiate(program, tuple(wrt or range(len(tensors))))
        return write_module(load(program), shapes)


def fuse(function: Callable[..., Any]) -> Fused:
    """Compiles an elementwise function to one forward and one backward kernel.

    The function is traced once for each combination of types, ranks and options.
    Tensors and numbers are the kernel's arguments. A `str`, `bool`, `torch.dtype`
    or `None` is an option, which the function may branch on. Each op rounds as
    it would alone.

        @act.fuse
        def geglu(x, bias, up):
            return act.gelu(x + bias) * up
    """
    return Fused(function)
