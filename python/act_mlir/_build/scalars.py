"""PyTorch's ops on one element, as ops of `arith` and `math`."""

from collections.abc import Callable

from .builder import Value, names
from .dtypes import BOOL, F32, DType, widen

_Op = Callable[..., Value]


def apply(op: str, *operands: Value) -> Value:
    last = operands[-1]
    return last.builder.define(f"{op} {names(operands)} :", last.dtype, None, operands)


def cast(op: str, x: Value, dtype: DType) -> Value:
    return x.builder.define(f"arith.{op} {x.name} : {x.type} to", dtype, None, [x])


def compare(predicate: str, lhs: Value, rhs: Value) -> Value:
    op = "cmpf" if lhs.dtype.is_float else "cmpi"
    result = lhs.builder.new(BOOL)
    lhs.builder.write(
        f"{result.name} = arith.{op} {predicate}, {names([lhs, rhs])} : "
        f"{lhs.dtype.element}"
    )
    return result


def _like(x: Value, number: float) -> Value:
    return x.builder.constant(number, x.dtype)


def convert(x: Value, dtype: DType) -> Value:
    """As PyTorch does, this reaches and leaves a 16-bit float through float32."""
    if x.dtype == dtype:
        return x
    if widen(x.dtype) != x.dtype:
        return convert(cast("extf", x, F32), dtype)
    if widen(dtype) != dtype:
        return cast("truncf", convert(x, F32), dtype)
    if dtype == BOOL:
        return OPS["ne"](x, _like(x, 0))
    if x.dtype == BOOL:
        return cast("uitofp" if dtype.is_float else "extui", x, dtype)
    if x.dtype.is_float != dtype.is_float:
        return cast("sitofp" if dtype.is_float else "fptosi", x, dtype)
    ops = ("extf", "truncf") if dtype.is_float else ("extsi", "trunci")
    return cast(ops[dtype.bits < x.dtype.bits], x, dtype)


def _choose(name: str, x: Value, *choices: str | None) -> str:
    """Returns the choice for a float, an integer or a boolean."""
    choice = choices[0 if x.dtype.is_float else 1 + (x.dtype == BOOL)]
    if choice is None:
        raise NotImplementedError(f"act has no {name} of {x.dtype}")
    return choice


def _op(
    floats: str | None, integers: str | None = None, bools: str | None = None
) -> _Op:
    name = (floats or integers or "").rpartition(".")[2]
    return lambda *xs: apply(_choose(name, xs[0], floats, integers, bools), *xs)


def _comparison(*predicates: str) -> _Op:
    return lambda lhs, rhs: compare(_choose("", lhs, *predicates), lhs, rhs)


def _rounding(op: str) -> _Op:
    return lambda x: apply(op, x) if x.dtype.is_float else x


def _select(condition: Value, x: Value, other: Value) -> Value:
    return apply("arith.select", condition, x, other)


def _extremum(choose: _Op) -> _Op:
    def tie(x: Value, other: Value, share: float) -> Value:
        """`share` is what `x` gets of the gradient at a tie: none, half or all."""
        # The compiler gives it all to the first operand.
        result = choose(other, x) if share == 0 else choose(x, other)
        if share in (0, 1) or not (x.builder.has_gradient and result.sources):
            return result
        halves = (OPS["mul"](each, _like(x, 0.5)) for each in (x, other))
        return _select(OPS["eq"](x, other), OPS["add"](*halves), result)

    return tie


def _negate(x: Value) -> Value:
    if x.dtype.is_float:
        return apply("arith.negf", x)
    return OPS["sub"](_like(x, 0), x)


_MATH = (
    "acos acosh asin asinh atan atan2 atanh copysign cos cosh erf erfc exp exp2 expm1 "
    "fma log log10 log1p log2 rsqrt sin sinh sqrt tan tanh"
)

# By their names in ATen. The operands have the type that the op computes in.
OPS: dict[str, _Op] = {
    **{name: _op(f"math.{name}") for name in _MATH.split()},
    "abs": _op("math.absf", "math.absi"),
    "add": _op("arith.addf", "arith.addi", "arith.ori"),
    "sub": _op("arith.subf", "arith.subi"),
    "mul": _op("arith.mulf", "arith.muli", "arith.andi"),
    "div": _op("arith.divf"),
    "pow": _op("math.powf"),
    "neg": _negate,
    "sigmoid": _op("act.scalar.sigmoid"),
    "ceil": _rounding("math.ceil"),
    "floor": _rounding("math.floor"),
    "round": _rounding("math.roundeven"),
    "trunc": _rounding("math.trunc"),
    "maximum": _extremum(_op("arith.maximumf", "arith.maxsi", "arith.ori")),
    "minimum": _extremum(_op("arith.minimumf", "arith.minsi", "arith.andi")),
    "bitwise_and": _op(None, "arith.andi", "arith.andi"),
    "bitwise_or": _op(None, "arith.ori", "arith.ori"),
    "bitwise_xor": _op(None, "arith.xori", "arith.xori"),
    "bitwise_not": lambda x: OPS["bitwise_xor"](x, _like(x, -1)),
    "eq": _comparison("oeq", "eq", "eq"),
    "ne": _comparison("une", "ne", "ne"),
    "lt": _comparison("olt", "slt", "ult"),
    "le": _comparison("ole", "sle", "ule"),
    "gt": _comparison("ogt", "sgt", "ugt"),
    "ge": _comparison("oge", "sge", "uge"),
    "where": _select,
    "convert": lambda x: x,
}
COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
