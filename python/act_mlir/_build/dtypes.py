"""Element types, by the names that PyTorch, JAX and NumPy have in common."""

import dataclasses
from typing import NamedTuple

from .. import _native


@dataclasses.dataclass(frozen=True)
class DType:
    name: str
    # In MLIR. Empty for a type that act lacks, which is only ever named in an error.
    element: str = ""
    bits: int = 0
    # Of a float: its greatest finite value.
    greatest: float = 0.0
    # The magnitude at which quantisation to it saturates, or 0 if there is none.
    largest: float = 0.0

    def __repr__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.greatest > 0


class BlockFormat(NamedTuple):
    values: DType
    scales: DType
    block: int


def _read(
    name: str, element: str, bits: int, exponent: int, fraction: int, largest: float
) -> DType:
    if not exponent:
        return DType(name, element, int(element.removeprefix("i")), largest=largest)
    greatest = largest or (2 - 2**-fraction) * 2.0 ** (2 ** (exponent - 1) - 1)
    return DType(name, element.removesuffix("x2"), bits, greatest, largest)


_BY_NAME = {row[0]: _read(*row) for row in _native.element_formats}
BY_ELEMENT = {dtype.element: dtype for dtype in _BY_NAME.values()}
BLOCK_FORMATS = {
    name: BlockFormat(_BY_NAME[values], _BY_NAME[scales], block)
    for name, values, scales, block in _native.block_formats
}

BOOL, I32, I64 = (BY_ELEMENT[name] for name in ("i1", "i32", "i64"))
F16, BF16, F32, F64 = (BY_ELEMENT[name] for name in ("f16", "bf16", "f32", "f64"))
E4M3, E8M0 = BY_ELEMENT["f8E4M3FN"], BY_ELEMENT["f8E8M0FNU"]
# An array of it has two numbers in each element.
E2M1_PAIRS = BY_ELEMENT["f4E2M1FN"]

ALL_TYPES = frozenset(_BY_NAME.values())
FLOAT_TYPES = frozenset({F16, BF16, F32, F64})
# The floats that only quantisers give.
TINY_TYPES = frozenset(each for each in ALL_TYPES if each.is_float) - FLOAT_TYPES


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
