"""Element types, by the names that PyTorch, JAX and NumPy have in common."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class DType:
    name: str
    # In MLIR. Empty for a type that act lacks, which is only ever named in an error.
    element: str = ""
    bits: int = 0
    # Of a float: its greatest finite value.
    greatest: float = 0.0

    def __repr__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.greatest > 0


BOOL = DType("bool", "i1", 1)
I8 = DType("int8", "i8", 8)
I16 = DType("int16", "i16", 16)
I32 = DType("int32", "i32", 32)
I64 = DType("int64", "i64", 64)
F16 = DType("float16", "f16", 16, (2 - 2**-10) * 2.0**15)
BF16 = DType("bfloat16", "bf16", 16, (2 - 2**-7) * 2.0**127)
F32 = DType("float32", "f32", 32, (2 - 2**-23) * 2.0**127)
F64 = DType("float64", "f64", 64, (2 - 2**-52) * 2.0**1023)
E4M3 = DType("float8_e4m3fn", "f8E4M3FN", 8, 448.0)
E5M2 = DType("float8_e5m2", "f8E5M2", 8, 57344.0)

FLOAT_TYPES = frozenset({F16, BF16, F32, F64})
FP8_TYPES = frozenset({E4M3, E5M2})
ALL_TYPES = frozenset({BOOL, I8, I16, I32, I64, *FLOAT_TYPES, *FP8_TYPES})

BY_ELEMENT = {dtype.element: dtype for dtype in ALL_TYPES}
_BY_NAME = {dtype.name: dtype for dtype in ALL_TYPES}


def find_dtype(dtype: object) -> DType:
    """Takes a name, or a library's type that prints as one, such as `torch.int8`."""
    name = str(dtype).rpartition(".")[2]
    return _BY_NAME.get(name) or DType(name)


def promote(lhs: DType, rhs: DType) -> DType:
    """Returns the narrowest float type that holds the values of both."""
    if lhs.bits == rhs.bits and lhs != rhs:
        return F32
    return lhs if lhs.bits > rhs.bits else rhs


def widen(dtype: DType) -> DType:
    """Returns the type that a result of `dtype` is computed in."""
    return F32 if dtype.is_float and dtype.bits < 32 else dtype
