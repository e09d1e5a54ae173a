"""Arrays of which nothing is known but `__dlpack__`."""

import ctypes
import math
import sys
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from act_mlir import _native
from act_mlir._library import CPU, CUDA, Device, Library, Shape

if TYPE_CHECKING:
    import numpy

# The first with the 8-bit float types.
VERSION: Final = (1, 1)
LEGACY_DEFAULT_STREAM: Final = 1


class Array:
    """A finished result, which any library's `from_dlpack` takes without a copy."""

    def __init__(
        self,
        dtype: str,
        device: Device,
        shape: Shape,
        strides: Shape,
        is_zeroed: bool = False,
    ) -> None:
        self._memory, address, self._size = _native.allocate(
            dtype, device, math.prod(shape), is_zeroed
        )
        self.description = (address, dtype, device, shape, strides)

    @property
    def shape(self) -> Shape:
        return self.description[3]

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
        device = self.__dlpack_device__()
        if dl_device not in (None, device) or (copy and device[0] != CPU):
            raise BufferError("a result cannot be moved, nor copied on a GPU")
        array = self._copy() if copy else self
        is_versioned = max_version is not None and max_version[0] >= VERSION[0]
        # DLPack asks that an array without elements have no address.
        description = array.description if self._size else (0, *array.description[1:])
        return _native.export(array._memory, description, is_versioned, bool(copy))

    def _copy(self) -> "Array":
        copy = Array(*self.description[1:])
        ctypes.memmove(copy.description[0], self.description[0], self._size)
        return copy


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


def check_storage(tensor: Any) -> None:  # noqa: ANN401
    """Has PyTorch refuse a tensor whose storage was freed or shrunk beneath it.

    It checks that when it makes a view, and not when it exports or copies one.
    """
    tensor.as_strided(tensor.shape, tensor.stride())


def _describe(array: Any) -> object:  # noqa: ANN401
    if isinstance(array, Array):
        return array.description
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"expected a DLPack array or a number, but got {type(array)}")
    if hasattr(array, "untyped_storage"):
        check_storage(array)
    # The producer makes this stream wait for the array's values. None means the same,
    # but not to every producer, and is all that NumPy takes for managed memory.
    stream = LEGACY_DEFAULT_STREAM if array.__dlpack_device__()[0] == CUDA else None
    try:
        return array.__dlpack__(stream=stream, max_version=VERSION, copy=False)
    except TypeError:
        # It predates version 1.
        return array.__dlpack__(stream=stream)


def _is_negated(array: Any) -> bool:  # noqa: ANN401
    """DLPack cannot say so, and PyTorch exports such a tensor all the same."""
    return hasattr(array, "is_neg") and array.is_neg() is True


LIBRARY: Final = Library(
    array_type=object,
    exchange_api=None,
    describe=_describe,
    get_stream=lambda ordinal: None,
    make_allocator=lambda *layout: partial(Array, *layout),
    is_negated=_is_negated,
)
