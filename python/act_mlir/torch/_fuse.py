"""`fuse`, and the choice of route for each call."""

# A fused function takes whatever the function inside it does.
# ruff: noqa: ANN401

import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from ._autograd import Act, find_callee, needs_derivative
from ._kernel import Kernel
from ._library import call, call_into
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
from ._routes import PLAIN_TYPES, REFUSALS, is_intercepted, make_shortcuts
from ._signature import (
    OPTION_TYPES,
    Kind,
    apply,
    check_tensor,
    classify,
    trace_function,
)
from ._trace import Value

# A program with its kernel, tensors, numbers, and whether any tensor requires grad.
_Direct = tuple[tuple[str, Kernel], list[Tensor], list[float], bool]

_Result = TypeVar("_Result")

# Dynamo takes a string for a constant, but not an object.
_by_key: "weakref.WeakValueDictionary[str, Fused[Any]]" = weakref.WeakValueDictionary()
_keys = map(str, itertools.count())


@constant_when_compiling
def _find_program(key: str, kinds: tuple[Kind, ...], keywords: tuple[str, ...]) -> str:
    return _by_key[key]._trace(kinds, keywords)


def _is_traced(args: Sequence[Any]) -> bool:
    return any(isinstance(argument, Value) for argument in args)


class Fused(Generic[_Result]):
    """A function that runs as one kernel. See `fuse`."""

    def __init__(self, function: Callable[..., _Result]) -> None:
        self.__name__ = "fused"
        functools.update_wrapper(self, function)
        self._function = function
        self._key = next(_keys)
        _by_key[self._key] = self
        self._trace = functools.cache(
            lambda kinds, keywords: trace_function(function, kinds, keywords).encode()
        )
        # For recent calls on plain tensors: the program and the kernel.
        self._recent: dict[tuple[Any, ...], tuple[str, Kernel]] = {}
        self._shortcuts = make_shortcuts()

    def __call__(self, *args: Any, **kwargs: Any) -> _Result:
        if kwargs:
            return self._route((*args, *kwargs.values()), tuple(kwargs))
        return self._call(args)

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

    def _call(self, args: tuple[Any, ...], out: Any = None) -> _Result:
        """As `__call__`, without the time that Python takes to call an object.

        `out` takes the only result, as the `out=` of PyTorch's ops does.
        """
        if out is not None:
            self._into_all((out,), args)
            return out  # type: ignore[no-any-return]
        if not is_intercepted():
            try:
                result: _Result | None = self._shortcuts.take(args)
                if result is not None:
                    return result
            except REFUSALS:
                pass
        return self._route(args, ())

    def _route(self, args: tuple[Any, ...], keywords: tuple[str, ...]) -> _Result:
        results: Any
        if not is_intercepted() and (direct := self._bind(args, keywords)):
            (program, kernel), tensors, numbers, requires_grad = direct
            record = functools.partial(Act.apply, find_callee(program, kernel))
            try:
                if not keywords:
                    self._shortcuts.add(args, kernel, record)
                if requires_grad and torch.is_grad_enabled():
                    results = record(numbers, *tensors)
                else:
                    results = kernel(*tensors, *numbers)
                return results[0] if len(results) == 1 else results  # type: ignore[no-any-return]
            except REFUSALS:
                pass
        if _is_traced(args):
            return self._inline(args, keywords)
        results = call(*self._bind_for_dispatcher(args, keywords))
        return results[0] if len(results) == 1 else tuple(results)  # type: ignore[return-value]

    def _into_all(self, outs: tuple[Tensor, ...], args: Sequence[Any]) -> None:
        is_plain, is_recorded = not is_intercepted(), False
        for out in outs:
            is_plain = is_plain and type(out) in PLAIN_TYPES and not out.is_inference()
            is_recorded |= is_plain and out.requires_grad
        if is_plain and (direct := self._bind(args, ())):
            (_, kernel), tensors, numbers, requires_grad = direct
            if not ((requires_grad or is_recorded) and torch.is_grad_enabled()):
                try:
                    kernel.into(outs, *tensors, *numbers)
                    torch.autograd.graph.increment_version(outs)
                    return
                except REFUSALS:
                    pass
        if _is_traced(args):
            raise NotImplementedError("act cannot fuse a call with 'out'")
        for out in outs:
            check_tensor(self.__name__, "out", out)
        program, tensors, numbers = self._bind_for_dispatcher(args, ())
        if needs_derivative([*outs, *tensors]):
            raise RuntimeError(
                "a call with 'out' does not support automatic differentiation or "
                "torch.func, but one of its arguments requires grad or is transformed"
            )
        call_into(program, list(outs), tensors, numbers)

    def _bind(self, args: Sequence[Any], keywords: tuple[str, ...]) -> _Direct | None:
        """Finds the kernel for plain arguments. Every step here is host time."""
        tensors = []
        numbers = []
        key: list[Any] = [keywords] if keywords else []
        requires_grad = False
        for argument in args:
            kind = type(argument)
            if kind in PLAIN_TYPES and not argument.is_meta:
                tensors.append(argument)
                key += argument.dtype, argument.ndim
                requires_grad |= argument.requires_grad
            elif kind in OPTION_TYPES:
                key.append(argument)
            elif kind is float or kind is int:
                numbers.append(float(argument))
                key.append(float)
            else:
                return None
        # One tensor has nothing to broadcast against.
        if len(tensors) > 1:
            key += [tensor.shape for tensor in tensors]

        found = self._recent.get(tuple(key))
        if found is None:
            program = self._trace(tuple(map(classify, args)), keywords)
            if len(self._recent) >= REMEMBERED_SHAPES:
                self._recent.clear()
            found = program, find_kernel(program, *describe(tensors))
            self._recent[tuple(key)] = found
        return found, tensors, numbers, requires_grad

    def _bind_for_dispatcher(
        self, args: Sequence[Any], keywords: tuple[str, ...]
    ) -> tuple[str, list[Tensor], list[float]]:
        kinds = tuple([classify(argument) for argument in args])
        pairs = list(zip(args, kinds, strict=True))
        tensors = [argument for argument, kind in pairs if kind[0] == "tensor"]
        numbers = [float(argument) for argument, kind in pairs if kind[0] == "number"]
        return _find_program(self._key, kinds, keywords), tensors, numbers

    def _inline(self, args: Sequence[Any], keywords: tuple[str, ...]) -> _Result:
        """Adds this function's ops to the trace of the one that calls it."""
        trace = next(each.trace for each in args if isinstance(each, Value))
        lifted = [
            trace.lift(each, "") if classify(each)[0] in ("tensor", "number") else each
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
            floats = [i for i, each in enumerate(tensors) if each.is_floating_point()]
            program = differentiate(program, tuple(wrt or floats))
        return write_module(load(program), shapes)


def fuse(function: Callable[..., _Result]) -> Fused[_Result]:
    """Compiles a function of elements and rows to one kernel each way.

    The function is traced once for each combination of types, ranks and options.
    Tensors and numbers are the kernel's arguments. A `str`, `bool`, `torch.dtype`
    or `None` is an option, which the function may branch on. Each op rounds as
    it would alone.

        @act.fuse
        def geglu(x, bias, up):
            return act.gelu(x + bias) * up
    """
    return Fused(function)
