"""Arrays of which nothing is known but `__dlpack__`."""

import math
import sys
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from act_mlir import _native
from act_mlir._library import CPU, CUDA, CUDA_MANAGED, Device, Library, Shape

if TYPE_CHECKING:
    import numpy

VERSION: Final = (1, 0)
LEGACY_DEFAULT_STREAM: Final = 1


class Array:
    """A finished result, which any library's `from_dlpack` takes without a copy."""

    def __init__(
        self, dtype: str, device: Device, shape: Shape, strides: Shape
    ) -> None:
        self._memory, address = _native.allocate(dtype, device, math.prod(shape))
        self.description = (address, dtype, device, shape, strides)

    def __repr__(self) -> str:
        _, dtype, device, shape, _ = self.description
        return f"<DLPack array of {dtype} with shape {shape} on device {device}>"

    def __dlpack_device__(self) -> Device:
        return self.description[2]

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: Device | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a result can be shared, but not copied or moved")
        is_versioned = max_version is not None and max_version >= VERSION
        return _native.export(self._memory, self.description, is_versioned)


class _ForNumpy:
    """Older NumPy makes whatever comes by DLPack read-only, and this writable."""

    def __init__(self, array: Array, dtype: "numpy.dtype[Any]") -> None:
        address, _, _, shape, strides = array.description
        self._array = array
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "typestr": dtype.str,
            "shape": shape,
            "strides": tuple(stride * dtype.itemsize for stride in strides),
        }


def convert(array: Array, like: object) -> object:
    """Gives `array` to the library of `like`, or else to NumPy, if either takes it."""
    import numpy  # The command-line tools start faster without it.

    if hasattr(like, "__array_namespace__"):
        library = like.__array_namespace__()
    else:
        library = sys.modules.get(type(like).__module__.partition(".")[0])
    if library is not numpy and hasattr(library, "from_dlpack"):
        return library.from_dlpack(array)
    _, dtype, (device_type, _), _, _ = array.description
    if device_type == CPU and hasattr(numpy, dtype):
        return numpy.asarray(_ForNumpy(array, numpy.dtype(dtype)))
    return array


def _describe(array: Any) -> object:  # noqa: ANN401
    if isinstance(array, Array):
        return array.description
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"expected a DLPack array or a number, but got {type(array)}")
    is_on_gpu = array.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)
    # The producer makes this stream wait for the array's values.
    stream = LEGACY_DEFAULT_STREAM if is_on_gpu else None
    try:
        return array.__dlpack__(stream=stream, max_version=VERSION, copy=False)
    except TypeError:
        # It predates version 1.
        return array.__dlpack__(stream=stream)


LIBRARY: Final = Library(
    array_type=object,
    exchange_api=None,
    describe=_describe,
    get_stream=lambda ordinal: None,
    make_allocator=lambda *layout: partial(Array, *layout),
)
