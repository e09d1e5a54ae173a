"""A module for IREE's virtual machine whose functions are act's.

IREE waits for a call's arguments, and act returns when the results are there. Both
use IREE's buffers, through DLPack, so nothing is copied.
"""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import iree.runtime as iree

import act_mlir

_SIGNATURE = re.compile(r"func\.func @(\w+)\((.*)\) -> (.*) \{")
# Matches a tensor's element type, or a scalar's type.
_TYPE = re.compile(r"(tensor<(?:[\d?]+x)*)?(b?f\d+|i\d+)")
_ELEMENTS = {
    "f16": iree.HalElementType.FLOAT_16,
    "bf16": iree.HalElementType.BFLOAT_16,
    "f32": iree.HalElementType.FLOAT_32,
    "i1": iree.HalElementType.BOOL_8,
    "i32": iree.HalElementType.INT_32,
    "i64": iree.HalElementType.INT_64,
}
# The letters of IREE's calling convention. A tensor is a reference, "r".
_SCALARS = {"f32": "f", "i64": "I"}
_DLPACK_DEVICES = {"cpu": (1, 0), "cuda": (2, 0)}


class _Array:
    """Lends one of IREE's buffers to act."""

    def __init__(
        self, device: iree.HalDevice, kind: str, view: iree.HalBufferView
    ) -> None:
        self._device, self._place, self.view = device, _DLPACK_DEVICES[kind], view

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._place

    def __dlpack__(self, **_: object) -> object:
        return self._device.create_dlpack_capsule(self.view, *self._place)


class _Region:
    def __init__(
        self,
        function: act_mlir.Function,
        results: Sequence[iree.HalElementType],
        device: iree.HalDevice,
        kind: str,
    ) -> None:
        self._function, self._results = function, results
        self._allocator, self._lend = device.allocator, partial(_Array, device, kind)
        self._shapes: dict[tuple[object, ...], list[Sequence[int]]] = {}

    def _allocate(self, shape: Sequence[int], element: iree.HalElementType) -> _Array:
        buffer = self._allocator.allocate_buffer(
            iree.MemoryType.DEVICE_LOCAL,
            iree.BufferUsage.DEFAULT,
            math.prod(shape) * iree.HalElementType.dense_byte_count(element),
        )
        return self._lend(iree.HalBufferView(buffer, shape, element))

    def __call__(self, _state: object, *operands: iree.VmRef | float) -> object:
        arguments = [
            self._lend(x.deref(iree.HalBufferView)) if isinstance(x, iree.VmRef) else x
            for x in operands
        ]
        # Without `out`, act chooses the results' strides, which IREE cannot take. One
        # such call tells their shapes.
        key = tuple((*x.view.shape,) if isinstance(x, _Array) else x for x in arguments)
        if key not in self._shapes:
            first: Any = self._function(*arguments)
            first = first if isinstance(first, tuple) else [first]
            self._shapes[key] = [each.shape for each in first]
        out = list(map(self._allocate, self._shapes[key], self._results))
        self._function(*arguments, out=out)
        references = tuple(each.view.ref for each in out)
        return references[0] if len(references) == 1 else references


def make_module(regions: str, device: iree.HalDevice, kind: str) -> iree.VmModule:
    """Returns the module `act`. `regions` is what --act-keep-regions prints."""
    program = act_mlir.compile(regions)
    interface = iree.PyModuleInterface("act", lambda _: None)
    for name, arguments, results in _SIGNATURE.findall(regions):
        taken = ("r" if x else _SCALARS[each] for x, each in _TYPE.findall(arguments))
        given = [_ELEMENTS[element] for _, element in _TYPE.findall(results)]
        region = _Region(program.functions[name], given, device, kind)
        interface.export(name, f"0{''.join(taken)}_{'r' * len(given)}", region)
    return interface.create()
