"""The limit: a kernel that moves a case's bytes and computes next to nothing.

It has the same mix of reads and writes, because memory serves them at different
rates, and its tensors are dense whatever the case's are.
"""

import functools
from fractions import Fraction
from typing import NamedTuple

import torch
from torch import Tensor

from act_mlir.torch._kernel import Kernel

from .cases import Case
from .functions import FUNCTIONS
from .operands import DTYPES, Maker

# A kernel for sm_80 is launched plainly, when the one before has ended.
_GPU_TILINGS = {
    f"limit/{block}x{unroll}": f"chip=sm_80 block-size={block} unroll={unroll}"
    for block in (128, 256, 512)
    for unroll in (1, 2)
}
# An operand under this fraction of the largest, such as a broadcast row, is no tensor
# of its own in the copy, and only adds to the length.
_SMALL_FRACTION = 1 / 4
# The fp4 result of a packed gate is this small, and still sets the mix.
_LEAST_WRITTEN = 1 / 8
# A copy of many more tensors than its case has would be slower than it need be.
_MOST_TENSORS = 12
_WIDEST_VECTOR = 8


class Traffic(NamedTuple):
    """The bytes of each tensor that any implementation must read or write."""

    reads: list[int]
    writes: list[int]

    @property
    def total(self) -> int:
        return sum(self.reads) + sum(self.writes)


def find_traffic(case: Case, maker: Maker) -> Traffic:
    inputs = [each.nbytes for each in maker.inputs]
    outputs = [each.nbytes for each in maker.outputs]
    if not case.is_vjp:
        return Traffic(inputs, outputs)
    function = FUNCTIONS[case.function]
    return Traffic(
        outputs + [size for i, size in enumerate(inputs) if i not in function.unread],
        [
            size
            for i, size in enumerate(inputs)
            if i not in function.passed + function.fixed
        ],
    )


class Copy(NamedTuple):
    """Reads and writes so many tensors of `length` elements."""

    reads: int
    writes: int
    length: int
    dtype: str

    def make_inputs(self, device: str) -> list[Tensor]:
        # A GPU moves zeros with less power, so faster.
        dtype = DTYPES[self.dtype]
        return [
            torch.randn(self.length, dtype=dtype, device=device)
            for _ in range(self.reads)
        ]

    def find_kernels(self, device: str) -> dict[str, Kernel]:
        tilings = _GPU_TILINGS if device == "cuda" else {"limit": ""}
        return {
            name: _compile(self.reads, self.writes, self.dtype, options)
            for name, options in tilings.items()
        }


def match_copy(traffic: Traffic, dtype: str) -> Copy:
    least = _SMALL_FRACTION * max(*traffic.reads, *traffic.writes)
    large = [[size for size in sizes if size >= least] for sizes in traffic]
    if not large[1] and max(traffic.writes) >= _LEAST_WRITTEN * max(traffic.reads):
        large[1] = [max(traffic.writes)]
    unit = min(large[0] + large[1])
    reads, writes = (max(round(sum(sizes) / unit), 1) for sizes in large)
    if reads + writes > _MOST_TENSORS:
        mix = Fraction(reads, writes).limit_denominator(3)
        reads, writes = mix.as_integer_ratio()
    length = traffic.total // ((reads + writes) * DTYPES[dtype].itemsize)
    # A length that no vector divides must not slow the limit down.
    return Copy(reads, writes, length - length % _WIDEST_VECTOR, dtype)


@functools.cache
def _compile(reads: int, writes: int, dtype: str, options: str) -> Kernel:
    tensor = f"tensor<?x{dtype}>"
    arguments = ", ".join(f"%x{i}: {tensor}" for i in range(reads))
    results = ", ".join([tensor] * writes)
    # Each input must reach an output, or it would not be read.
    lines, total = [f"func.func @copy({arguments}) -> ({results}) {{"], "%x0"
    for i in range(1, reads):
        lines.append(f"%sum{i} = arith.addf {total}, %x{i} : {tensor}")
        total = f"%sum{i}"
    lines += [f"return {', '.join([total] * writes)} : {results}", "}"]
    return Kernel("\n".join(lines), "copy", options)
