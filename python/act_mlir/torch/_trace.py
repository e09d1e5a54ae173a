"""Records what a Python function does to its arguments, with PyTorch's promotion."""

import functools
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn

import torch

from ._graph import (
    CONVERT,
    ELEMENTS,
    FLOAT_TYPES,
    INTEGER_TYPES,
    LIVE_ROWS,
    SPLIT,
    UNSQUEEZE,
    Node,
    Operand,
    Parameter,
)


class Trace:
    """The nodes recorded so far."""

    def __init__(
        self, name: str, parameters: Sequence[Parameter], number_type: torch.dtype
    ) -> None:
        self.name = name
        self.number_type = number_type
        self.nodes: list[Node] = []
        self.quantized: list[int] = []
        self.column_major: list[int] = []
        # Of each value that has only some rows, the counts of those rows.
        self.counts: dict[Operand, Operand] = {}
        self._parameters = parameters
        self._size = len(parameters)

    def add(
        self,
        op: str,
        operands: Sequence["Value"],
        dtypes: Sequence[torch.dtype],
        rank: int | None,
        attribute: str = "",
        integers: Sequence["Value"] = (),
    ) -> list["Value"]:
        """Records an op. `integers` are operands too, and follow the others."""
        if op != LIVE_ROWS:
            for operand in operands:
                self._check_operand(operand)
        operands = [*operands, *integers]
        elements = tuple(ELEMENTS[dtype] for dtype in dtypes)
        self.nodes.append(Node(op, tuple(v.id for v in operands), elements, attribute))
        first = self._size
        self._size += len(dtypes)
        return [Value(self, first + i, dtype, rank) for i, dtype in enumerate(dtypes)]

    def lift(self, value: object, name: str) -> "Value":
        """Returns `value`, which must be traced or a number, as a traced value."""
        if isinstance(value, Value) and value.trace is self:
            return value
        if isinstance(value, Real):
            return Value(self, repr(float(value)), self.number_type, None)
        if isinstance(value, torch.Tensor | Value):
            raise TypeError(
                f"{self.name}() uses a tensor from outside; pass it as an argument"
            )
        raise TypeError(
            f"{self.name}(): argument '{name}' must be a Tensor or a number, "
            f"not {type(value).__name__}"
        )

    def _check_operand(self, value: "Value") -> None:
        if value.id in self.quantized:
            raise NotImplementedError(
                f"{self.name}(): quantised values and scales can only be returned"
            )
        if value.dtype in INTEGER_TYPES:
            refuse_type(self.name, self._parameters[int(value.id)].name, value.dtype)


def refuse_type(function: str, name: str, dtype: torch.dtype) -> NoReturn:
    raise NotImplementedError(
        f"{function}(): argument '{name}' must be float16, bfloat16, float32 or "
        f"float64, or an integer type if it counts rows or holds labels, not {dtype}"
    )


def lift(**operands: object) -> list["Value"]:
    trace = next(v.trace for v in operands.values() if isinstance(v, Value))
    return [trace.lift(value, name) for name, value in operands.items()]


def result_type(*values: "Value") -> torch.dtype:
    """As `torch.result_type`: a number yields to rank 0, and that to any other rank."""
    floats = [v for v in values if v.dtype.is_floating_point] or values
    strongest = (
        [v for v in floats if v.rank] or [v for v in floats if v.rank == 0] or floats
    )
    return functools.reduce(torch.promote_types, (v.dtype for v in strongest))


def lift_beside(x: object, **operands: object) -> list["Value"]:
    """As `lift`, for a tensor with rows and for operands that broadcast to it."""
    values = lift(x=x, **operands)
    name, rank = values[0].trace.name, values[0].ndim
    if not rank:
        raise RuntimeError(f"{name}(): 'x' must have at least one dimension")
    for operand, value in zip(operands, values[1:], strict=True):
        if value.ndim > rank:
            raise RuntimeError(
                f"{name}(): '{operand}' has {value.ndim} dimensions, "
                f"but must broadcast to a tensor with {rank}"
            )
    return values


def elementwise(
    op: str, attribute: str = "", dtype: torch.dtype | None = None, **operands: object
) -> "Value":
    """Records an op that broadcasts its operands and has one result."""
    values = lift(**operands)
    dtype = dtype or result_type(*values)
    rank = max((v.rank for v in values if v.rank is not None), default=None)
    for index, value in enumerate(values):
        while value.rank not in (None, rank):
            value = values[index] = value.unsqueeze(0)
    return values[0].trace.add(op, values, [dtype], rank, attribute)[0]


def _unary(op: str) -> Callable[["Value"], "Value"]:
    return lambda self: elementwise(op, input=self)


def _binary(op: str) -> Callable[["Value", "Value | float"], "Value"]:
    return lambda self, other: elementwise(op, input=self, other=other)


def _reflected(op: str) -> Callable[["Value", "Value | float"], "Value"]:
    return lambda self, other: elementwise(op, input=other, other=self)


def _comparison(predicate: str) -> Callable[["Value", Any], Any]:
    def compare(self: "Value", other: object) -> "Value":
        values = lift(input=self, other=other)
        lhs, rhs = (value.to(result_type(*values)) for value in values)
        return elementwise("arith.cmpf", predicate, torch.bool, input=lhs, other=rhs)

    return compare


class Value:
    """Stands for a tensor or a number. Its methods mean what `Tensor`'s do."""

    def __init__(
        self, trace: Trace, id: Operand, dtype: torch.dtype, rank: int | None
    ) -> None:
        self.trace = trace
        self.id = id
        self.dtype = dtype
        # None for a number.
        self.rank = rank

    abs = __abs__ = _unary("math.absf")
    atan = _unary("math.atan")
    cos = _unary("math.cos")
    erf = _unary("math.erf")
    erfc = _unary("math.erfc")
    exp = _unary("math.exp")
    exp2 = _unary("math.exp2")
    expm1 = _unary("math.expm1")
    log = _unary("math.log")
    log10 = _unary("math.log10")
    log1p = _unary("math.log1p")
    log2 = _unary("math.log2")
    neg = __neg__ = _unary("arith.negf")
    rsqrt = _unary("math.rsqrt")
    sigmoid = _unary("act.scalar.sigmoid")
    sin = _unary("math.sin")
    sqrt = _unary("math.sqrt")
    tanh = _unary("math.tanh")

    add = __add__ = __radd__ = _binary("arith.addf")
    sub = __sub__ = _binary("arith.subf")
    mul = __mul__ = __rmul__ = _binary("arith.mulf")
    div = __truediv__ = _binary("arith.divf")
    pow = __pow__ = _binary("math.powf")
    maximum = _binary("arith.maximumf")
    minimum = _binary("arith.minimumf")
    __rsub__ = _reflected("arith.subf")
    __rtruediv__ = _reflected("arith.divf")
    __rpow__ = _reflected("math.powf")

    eq = __eq__ = _comparison("oeq")
    ne = __ne__ = _comparison("une")
    lt = __lt__ = _comparison("olt")
    le = __le__ = _comparison("ole")
    gt = __gt__ = _comparison("ogt")
    ge = __ge__ = _comparison("oge")

    @property
    def ndim(self) -> int:
        return self.rank or 0

    def square(self) -> "Value":
        return self * self

    def clamp(
        self, min: "Value | float | None" = None, max: "Value | float | None" = None
    ) -> "Value":
        above = self if min is None else self.maximum(min)
        return above if max is None else above.minimum(max)

    def relu(self, inplace: bool = False) -> "Value":
        if inplace:
            self._refuse("relu(inplace=True)")
        # The gradient at a tie goes to the first operand, and relu's at 0 is 0.
        return elementwise("arith.maximumf", other=0.0, input=self)

    def silu(self, inplace: bool = False) -> "Value":
        if inplace:
            self._refuse("silu(inplace=True)")
        return elementwise("act.silu", x=self)

    def gelu(self, approximate: str = "none") -> "Value":
        return elementwise("act.gelu", approximation(approximate), x=self)

    def where(self, condition: "Value", other: "Value | float") -> "Value":
        if self.trace.lift(condition, "condition").dtype != torch.bool:
            raise RuntimeError(f"{self.trace.name}(): where needs a boolean condition")
        return elementwise("arith.select", condition=condition, input=self, other=other)

    def to(self, dtype: torch.dtype) -> "Value":
        if dtype not in FLOAT_TYPES:
            self._refuse(f"to({dtype})")
        return self if dtype == self.dtype else elementwise(CONVERT, "", dtype, x=self)

    def unsqueeze(self, dim: int) -> "Value":
        if self.rank is None or not -self.rank - 1 <= dim <= self.rank:
            raise IndexError(
                f"{self.trace.name}(): cannot unsqueeze dimension {dim} "
                f"of a value of rank {self.rank}"
            )
        place = str(dim if dim < 0 else dim - self.rank - 1)
        return self.trace.add(UNSQUEEZE, [self], [self.dtype], self.rank + 1, place)[0]

    def chunk(self, chunks: int, dim: int = 0) -> list["Value"]:
        if chunks != 2 or dim not in (-1, self.ndim - 1):
            self._refuse("any chunk but chunk(2, dim=-1)")
        return self._split("halves")

    def __getitem__(self, index: object) -> "Value":
        match index:
            case (ellipsis, slice(start=None | 0 | 1 as start, stop=None, step=2)) if (
                ellipsis is ...
            ):
                return self._split("interleaved")[start or 0]
        self._refuse("any index but [..., ::2] and [..., 1::2]")

    def float(self) -> "Value":
        return self.to(torch.float32)

    def __bool__(self) -> NoReturn:
        self._refuse("a branch on the value of a tensor or a number; use torch.where")

    def __float__(self) -> NoReturn:
        self._refuse("Python's math on an argument; use torch's functions")

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        """Turns `torch.exp(x)` into `x.exp()`."""
        kwargs = kwargs or {}
        traced = next(v for v in (*args, *kwargs.values()) if isinstance(v, Value))
        name = function.__name__.removeprefix("special_")
        if not args or not callable(getattr(cls, name, None)):
            traced._refuse(name)
        if function is torch.where:
            args = (args[1], args[0], *args[2:])
        return getattr(traced.trace.lift(args[0], "input"), name)(*args[1:], **kwargs)

    def _split(self, layout: str) -> list["Value"]:
        if not self.rank:
            raise RuntimeError(
                f"{self.trace.name}(): a packed tensor needs at least one dimension"
            )
        dtypes = [self.dtype, self.dtype]
        return self.trace.add(SPLIT, [self], dtypes, self.rank, f"layout({layout})")

    def _refuse(self, what: str) -> NoReturn:
        raise NotImplementedError(f"{self.trace.name}(): act cannot fuse {what}")


def approximation(approximate: str) -> str:
    """Returns the clause of `act.gelu` for PyTorch's `approximate`."""
    if not isinstance(approximate, str):
        raise TypeError("argument 'approximate' must be a str")
    if approximate not in ("none", "tanh"):
        raise RuntimeError(
            f"argument 'approximate' must be 'none' or 'tanh', not {approximate!r}"
        )
    return f"approximate({approximate})"
