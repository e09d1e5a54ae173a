"""The route of each call of a built-in function."""

# A call holds whatever its function takes.
# ruff: noqa: ANN401

import functools
from collections.abc import Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.fx.experimental.symbolic_shapes import guard_scalar, has_static_value

from .._definitions.definition import Definition, Kind
from ._autograd import Act, Callee, find_direct_callee, needs_derivative
from ._constants import constant_when_compiling
from ._jagged import call_on_any
from ._kernel import Kernel
from ._library import call_into
from ._lookup import REMEMBERED_SHAPES, describe
from ._routes import PLAIN_TYPES, REFUSALS, is_intercepted, make_shortcuts

# An argument of these types is an option: there is a program for each of its values.
_OPTION_TYPES = frozenset({str, bool, type(None), torch.dtype})

# The callee, its tensors and numbers, and whether any tensor requires grad.
_Direct = tuple[Callee, list[Tensor], list[float], bool]

# Dynamo takes a string for a constant, but not an object.
_by_name: dict[str, "Builtin"] = {}


def check_tensor(function: str, name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(
            f"{function}(): argument '{name}' must be a Tensor, "
            f"not {type(value).__name__}"
        )


def as_option(name: str, number: object) -> str:
    """Turns a number that is compiled into the kernel into an option."""
    if not isinstance(number, (float, int, torch.SymFloat, torch.SymInt)):
        raise TypeError(
            f"argument '{name}' must be a constant number, not {type(number).__name__}"
        )
    return f"{guard_scalar(number)}"


def _classify(argument: object) -> Kind:
    """A symbol is a number that changes between calls of a compiled graph.

    What is refused is ("sparse",), or ("unsupported", the name of its type).
    """
    if isinstance(argument, Tensor):
        is_dense = argument.layout == torch.strided and not argument.is_nested
        return (
            ("tensor",) if is_dense or argument.layout == torch.jagged else ("sparse",)
        )
    if argument is None or isinstance(argument, (str, bool, torch.dtype)):
        return ("option", argument)
    if isinstance(argument, (float, int, torch.SymFloat, torch.SymInt)):
        may_vary = is_dynamo_compiling() or not isinstance(argument, (float, int))
        return (
            ("symbol",) if may_vary and not has_static_value(argument) else ("number",)
        )
    if isinstance(argument, Real):
        return ("number",)
    return ("unsupported", type(argument).__name__)


@constant_when_compiling
def _find_program(name: str, kinds: tuple[Kind, ...]) -> str:
    return _by_name[name].write_program(kinds)


class Builtin:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.name, self._title = definition.name, definition.title
        _by_name[self.name] = self
        self.write_program = functools.cache(self._write_program)
        # For recent calls on plain tensors.
        self._recent: dict[tuple[Any, ...], Callee] = {}
        self._shortcuts = make_shortcuts()

    def __call__(self, *args: Any) -> Tensor:
        return self.call(args)

    def call(self, args: tuple[Any, ...], out: Any = None) -> Tensor:
        """Returns the only result, or a tuple of several.

        `out` takes the only result, as the `out=` of PyTorch's ops does.
        """
        if out is not None:
            self.call_into((out,), args)
            return out  # type: ignore[no-any-return]
        if not is_intercepted():
            try:
                result: Tensor | None = self._shortcuts.take(args)
                if result is not None:
                    return result
            except REFUSALS:
                pass
        results: Any = self._route(args)
        return results[0] if len(results) == 1 else tuple(results)  # type: ignore[return-value]

    def _route(self, args: tuple[Any, ...]) -> Sequence[Tensor]:
        if not is_intercepted() and (direct := self._bind(args)):
            callee, tensors, numbers, requires_grad = direct
            assert isinstance(callee.kernel, Kernel)
            record = functools.partial(Act.apply, callee)
            try:
                self._shortcuts.add(args, callee.kernel, record)
                if requires_grad and torch.is_grad_enabled():
                    return record(numbers, *tensors)
                return callee.kernel(*tensors, *numbers)
            except REFUSALS:
                pass
        return call_on_any(*self._bind_for_dispatcher(args))

    def call_into(self, outs: tuple[Tensor, ...], args: Sequence[Any]) -> None:
        is_plain, is_recorded = not is_intercepted(), False
        for out in outs:
            is_plain = is_plain and type(out) in PLAIN_TYPES and not out.is_inference()
            is_recorded |= is_plain and out.requires_grad
        if is_plain and (direct := self._bind(args)):
            callee, tensors, numbers, requires_grad = direct
            assert isinstance(callee.kernel, Kernel)
            if not ((requires_grad or is_recorded) and torch.is_grad_enabled()):
                try:
                    callee.kernel.into(outs, *tensors, *numbers)
                    torch.autograd.graph.increment_version(outs)
                    return
                except REFUSALS:
                    pass
        for out in outs:
            check_tensor(self._title, "out", out)
        program, tensors, numbers = self._bind_for_dispatcher(args)
        if needs_derivative([*outs, *tensors]):
            raise RuntimeError(
                "a call with 'out' does not support automatic differentiation or "
                "torch.func, but one of its arguments requires grad or is transformed"
            )
        call_into(program, list(outs), tensors, numbers)

    def _bind(self, args: Sequence[Any]) -> _Direct | None:
        """Finds the kernel for plain arguments. Every step here is host time."""
        tensors = []
        numbers = []
        key: list[Any] = []
        requires_grad = False
        for argument in args:
            kind = type(argument)
            if kind in PLAIN_TYPES and not (argument.is_meta or argument.is_nested):
                tensors.append(argument)
                key += argument.dtype, argument.ndim
                requires_grad |= argument.requires_grad
            elif kind in _OPTION_TYPES:
                key.append(argument)
            elif kind is float or kind is int:
                numbers.append(float(argument))
                key.append(float)
            else:
                return None
        # Whether a tensor broadcasts is all that a kernel knows of its sizes, and one
        # tensor has nothing to broadcast against.
        if len(tensors) > 1:
            key += [tensor.shape for tensor in tensors]

        callee = self._recent.get(tuple(key))
        if callee is None:
            program = self.write_program(tuple(map(_classify, args)))
            if len(self._recent) >= REMEMBERED_SHAPES:
                self._recent.clear()
            callee = find_direct_callee(program, *describe(tensors))
            self._recent[tuple(key)] = callee
        return callee, tensors, numbers, requires_grad

    def _bind_for_dispatcher(
        self, args: Sequence[Any]
    ) -> tuple[str, list[Tensor], list[float]]:
        kinds = tuple([_classify(argument) for argument in args])
        program = _find_program(self.name, kinds)
        pairs = list(zip(args, kinds, strict=True))
        tensors = [each for each, kind in pairs if kind[0] == "tensor"]
        tensors += [hold(each, tensors) for each, kind in pairs if kind[0] == "symbol"]
        numbers = [float(each) for each, kind in pairs if kind[0] == "number"]
        return program, tensors, numbers

    def _write_program(self, kinds: tuple[Kind, ...]) -> str:
        names = self._definition.name_arguments(len(kinds))
        for name, kind in zip(names, kinds, strict=True):
            if kind[0] == "unsupported":
                raise TypeError(
                    f"{self._title}(): argument '{name}' must be a Tensor or a number, "
                    f"not {kind[1]}"
                )
            if kind[0] == "sparse":
                raise NotImplementedError(
                    f"{self._title}(): argument '{name}' must not be sparse, "
                    "nor nested unless it is jagged"
                )
        if all(kind[0] != "tensor" for kind in kinds):
            raise TypeError(f"{self._title}(): argument '{names[0]}' must be a Tensor")
        return self._definition.write_program(kinds)


def hold(number: float, beside: Sequence[Tensor]) -> Tensor:
    """Puts a symbolic number in a tensor, as a graph is compiled for any other use."""
    is_wide = any(each.dtype == torch.float64 for each in beside)
    dtype = torch.float64 if is_wide else torch.float32
    return torch.ones((), dtype=dtype, device=beside[0].device) * number
