"""Calls a function of an MLIR module on PyTorch tensors."""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Final

import torch
from torch import Tensor

from act_mlir import _native
from act_mlir._compiler import compile_to_ptx
from act_mlir._library import CPU, CUDA, Description, Device, Library, Shape

from ._layout import pack

# For each result, its dimensions from the outermost in memory, or None for any order.
Orders = tuple[tuple[int, ...] | None, ...]


def _describe(tensor: Tensor) -> Description:
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ValueError(f"it is on {tensor.device}, not on the CPU or a CUDA GPU")
    device = (CUDA, tensor.get_device()) if tensor.is_cuda else (CPU, 0)
    dtype = str(tensor.dtype).removeprefix("torch.")
    return tensor.data_ptr(), dtype, device, tensor.shape, tensor.stride()


def _get_stream(ordinal: int) -> int:
    stream: int = torch.cuda.current_stream(ordinal).cuda_stream
    return stream


@cache
def _find_direct_allocator(kind: str) -> Callable[..., Tensor] | None:
    """Returns Inductor's allocator, which skips the dispatcher and half the time."""
    # It takes no device, which leaves no doubt only if there is one of the kind.
    if kind == "cuda" and torch.cuda.device_count() > 1:
        return None
    guards = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
    return getattr(guards, f"_empty_strided_{kind}", None)


def _make_allocator(
    name: str, device: Device, shape: Shape, strides: Shape, is_zeroed: bool = False
) -> Callable[[], Tensor]:
    dtype = getattr(torch, name)
    if is_zeroed:
        # PyTorch does not fill fp4 on every device.
        carrier = "uint8" if dtype.itemsize == 1 else name
        allocate = _make_allocator(carrier, device, shape, strides)
        return lambda: allocate().zero_().view(dtype)
    kind = "cuda" if device[0] == CUDA else "cpu"
    if direct := _find_direct_allocator(kind):
        return partial(direct, shape, strides, dtype)
    place = torch.device(kind, device[1]) if kind == "cuda" else torch.device(kind)
    return partial(torch.empty_strided, shape, strides, dtype=dtype, device=place)


def _find_function(name: str) -> int:
    """Returns the address of a function of PyTorch's stable C interface, or 0."""
    function = getattr(ctypes.CDLL(torch._C.__file__), name, None)
    return ctypes.cast(function or 0, ctypes.c_void_p).value or 0


def _find_handle_offset() -> int:
    """Returns where a Python tensor holds its `at::Tensor`, which is one pointer.

    PyTorch 2.11 has no stable function that gives the handle of a Python object.
    """
    tensor, word = Tensor(), ctypes.sizeof(ctypes.c_void_p)
    for offset in range(0, torch._C.TensorBase.__basicsize__, word):
        if ctypes.c_void_p.from_address(id(tensor) + offset).value == tensor._cdata:
            return offset
    raise ImportError(f"act cannot find the storage of PyTorch {torch.__version__}")


LIBRARY: Final = Library(
    array_type=Tensor,
    exchange_api=getattr(Tensor, "__dlpack_c_exchange_api__", None),
    describe=_describe,
    get_stream=_get_stream,
    make_allocator=_make_allocator,
    is_negated=Tensor.is_neg,
    parallel_api=(
        _find_function("torch_get_num_threads"),
        _find_function("torch_parallel_for"),
    ),
    storage_api=(
        _find_function("aoti_torch_get_storage_size"),
        _find_function("aoti_torch_get_storage_offset"),
    ),
    handle_offset=_find_handle_offset(),
)


def _lay_out(orders: Orders, place: int, shape: Shape, strides: Shape) -> Shape:
    order = orders[place]
    return strides if order is None else tuple(pack(shape, order))


class Kernel(_native.Launcher):
    """Function `entry` of `source`, compiled at its first call on each device.

    A call allocates the results, in `orders` or else in the arguments' order of
    dimensions, and launches on the current stream of the tensors' device. `into` writes
    to given results instead. Neither records a gradient or moves a version counter.
    """

    def __init__(
        self, source: str, entry: str, options: str = "", orders: Orders = ()
    ) -> None:
        lay_out = partial(_lay_out, orders) if any(orders) else None
        super().__init__(source, entry, options, LIBRARY, lay_out)
        self._request = (source, entry, options)
        self._orders = orders

    def __reduce__(self) -> tuple[type["Kernel"], tuple[str, str, str, Orders]]:
        return type(self), (*self._request, self._orders)

    def ptx(self, chip: str | None = None) -> str:
        """Returns the PTX of every variant, by default for sm_80."""
        return compile_to_ptx(*self._request, chip)

    # The extension's methods are inherited, so that a call has no Python frame.
    if TYPE_CHECKING:

        def __call__(self, *arguments: Tensor | float) -> tuple[Tensor, ...]: ...

        def into(
            self, results: tuple[Tensor | None, ...], /, *arguments: Tensor | float
        ) -> tuple[Tensor, ...]: ...
