"""What the extension needs to know about an array library."""

from collections.abc import Callable
from typing import Any, Final, NamedTuple

Shape = tuple[int, ...]

# A DLPack device type, and an ordinal.
Device = tuple[int, int]
CPU: Final = 1
CUDA: Final = 2

# The first element's address, an element type such as "bfloat16", the device, the
# shape, and the strides in elements.
Description = tuple[int, str, Device, Shape, Shape]


class Library(NamedTuple):
    array_type: type
    # The type's `__dlpack_c_exchange_api__`, or None. With it, `describe` and
    # `get_stream` are not called.
    exchange_api: object
    # Returns a DLPack capsule or a `Description`.
    describe: Callable[[Any], object]
    # Returns the stream to launch on, given a GPU's ordinal. With None, the launch
    # is on the default stream and is waited for.
    get_stream: Callable[[int], int | None]
    # Takes an element type, a device, a shape, strides without gaps, and whether to
    # fill with zeros. What it returns is kept, and called for each such array.
    make_allocator: Callable[[str, Device, Shape, Shape, bool], Callable[[], object]]
    # Returns whether memory holds the negation of the array's values.
    is_negated: Callable[[Any], bool] | None = None
    # The addresses of `torch_get_num_threads` and `torch_parallel_for`, if CPU kernels
    # are to run on the library's threads.
    parallel_api: tuple[int, int] = (0, 0)
    # Those of `aoti_torch_get_storage_size` and `aoti_torch_get_storage_offset`, if
    # the arrays are PyTorch's.
    storage_api: tuple[int, int] = (0, 0)
    # The distance from an array's address to the handle that those two take.
    handle_offset: int = 0
