"""Traces a function once for each signature: types, ranks and options."""

import inspect
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar

from ._graph import ELEMENTS, FLOAT_TYPES, INTEGER_TYPES, Graph, Parameter
from ._trace import Trace, Value, refuse_type

# An argument of these types is an option: the function is traced for its value.
OPTION_TYPES = frozenset({str, bool, type(None), torch.dtype})

# Of each argument: ("tensor", dtype, rank), ("number",), ("option", value),
# ("sparse",), or ("unsupported", the name of its type).
Kind = tuple[Any, ...]

_Result = TypeVar("_Result")


def classify(argument: object) -> Kind:
    if isinstance(argument, Tensor):
        if argument.layout == torch.strided and not argument.is_nested:
            return ("tensor", argument.dtype, argument.ndim)
        return ("sparse",)
    if argument is None or isinstance(argument, (str, bool, torch.dtype)):
        return ("option", argument)
    if isinstance(argument, (float, int, torch.SymFloat, torch.SymInt, Real)):
        return ("number",)
    return ("unsupported", type(argument).__name__)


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


def _name_arguments(
    function: Callable[..., Any], count: int, keywords: Sequence[str]
) -> list[str]:
    """Returns the names of `count` arguments, of which the last are `keywords`."""
    signature = inspect.signature(function)
    bound = signature.bind(*range(count - len(keywords)), **dict.fromkeys(keywords))
    names = []
    for name, value in bound.arguments.items():
        if isinstance(value, tuple):
            names += [f"{name}{index}" for index in range(len(value))]
        elif isinstance(value, int):
            names.append(name)
    return [*names, *keywords]


def _check(function: str, names: Sequence[str], kinds: Sequence[Kind]) -> None:
    for name, kind in zip(names, kinds, strict=True):
        if kind[0] == "unsupported":
            raise TypeError(
                f"{function}(): argument '{name}' must be a Tensor or a number, "
                f"not {kind[1]}"
            )
        if kind[0] == "sparse":
            raise NotImplementedError(
                f"{function}(): argument '{name}' must not be sparse or nested"
            )
        if kind[0] == "tensor" and kind[1] not in FLOAT_TYPES | INTEGER_TYPES:
            refuse_type(function, name, kind[1])
    if all(kind[0] != "tensor" for kind in kinds):
        raise TypeError(f"{function}(): argument '{names[0]}' must be a Tensor")


def trace_function(
    function: Callable[..., Any], kinds: Sequence[Kind], keywords: Sequence[str]
) -> Graph:
    title = getattr(function, "__name__", "fused")
    names = _name_arguments(function, len(kinds), keywords)
    _check(title, names, kinds)

    tensors = {i: kind[1:] for i, kind in enumerate(kinds) if kind[0] == "tensor"}
    is_wide = any(dtype == torch.float64 for dtype, _ in tensors.values())
    number_type = torch.float64 if is_wide else torch.float32
    numbers = {i: (number_type, None) for i, k in enumerate(kinds) if k[0] == "number"}
    types = tensors | numbers
    parameters = tuple(
        Parameter(names[i], ELEMENTS[dtype], rank) for i, (dtype, rank) in types.items()
    )

    trace = Trace(title, parameters, number_type)
    values = {i: Value(trace, id, *types[i]) for id, i in enumerate(types)}
    arguments = [values.get(i, kind[-1]) for i, kind in enumerate(kinds)]
    returned = apply(function, arguments, keywords)

    results = []
    for result in returned if isinstance(returned, tuple | list) else [returned]:
        if not (
            isinstance(result, Value)
            and result.trace is trace
            and result.rank is not None
            and result.dtype.is_floating_point
        ):
            raise TypeError(
                f"{title}() must return float tensors computed from its arguments"
            )
        results.append(int(result.id))
    if len({trace.counts.get(result) for result in results}) > 1:
        raise NotImplementedError(
            f"{title}(): all results must have the same 'counts', or none"
        )
    return Graph(
        title,
        parameters,
        tuple(trace.nodes),
        tuple(results),
        tuple(trace.quantized),
        tuple(trace.column_major),
    )


def apply(
    function: Callable[..., _Result], arguments: Sequence[Any], keywords: Sequence[str]
) -> _Result:
    """Calls `function`, passing the last of `arguments` by `keywords`."""
    count = len(arguments) - len(keywords)
    named = dict(zip(keywords, arguments[count:], strict=True))
    return function(*arguments[:count], **named)
