"""The extension over the C API. Whatever compiles or launches releases the GIL."""

from collections.abc import Callable
from typing import Any, Self

from act_mlir._library import Description, Device, Library, Shape

# A type's names in arrays and in MLIR; the bits of a number in memory, of its exponent
# and of its fraction; and the magnitude at which quantisation to it saturates, or 0.
element_formats: list[tuple[str, str, int, int, int, float]]
# A format's name, the types of its values and scales, and the size of its blocks.
block_formats: list[tuple[str, str, str, int]]

class Launcher:
    """One function of a module, compiled at its first call on each device."""

    def __init__(
        self,
        source: str,
        entry: str,
        options: str,
        library: Library,
        lay_out: Callable[[int, Shape, Shape], Shape] | None = None,
        /,
    ) -> None:
        """`lay_out` takes a new result's place, shape and strides, and gives others."""
    def __call__(self, *arguments: Any) -> tuple[Any, ...]:  # noqa: ANN401
        """Allocates the results and the workspace, and launches."""
    def into(self, results: tuple[Any, ...], /, *arguments: Any) -> tuple[Any, ...]:  # noqa: ANN401
        """Writes into `results`, and allocates those that are None."""

class Shortcuts:
    """The calls of a function of PyTorch tensors whose kernels are known.

    A call is a tuple of tensors, numbers and options. It repeats another if their
    types, layouts and options are the same.
    """

    def __new__(
        cls,
        library: Library,
        tensor_types: tuple[type, ...],
        is_grad_enabled: Callable[[], bool],
        /,
    ) -> Self: ...
    def add(
        self,
        call: tuple[object, ...],
        kernel: Launcher,
        record: Callable[..., tuple[Any, ...]],
        /,
    ) -> None:
        """Sends what repeats `call` to `kernel(*tensors, *numbers)`.

        A call that needs a gradient goes to `record(numbers, *tensors)` instead.
        A kernel that overrides `__call__` gets no shortcut.
        """
    def take(self, call: tuple[object, ...], /) -> Any:  # noqa: ANN401
        """Returns the only result or a tuple of several, or None for a new call."""

def list_functions(source: str, options: str, /) -> list[str]:
    """Lowers a module for the CPU, and returns the names of its public functions."""

def compile_to_ptx(source: str, entry: str | None, options: str, /) -> str: ...
def generate_vjp(source: str, function: str, wrt: tuple[int, ...], /) -> str: ...
def find_sharing(source: str, function: str, /) -> bytes:
    """Returns the table of `actFindSharing`."""

def list_row_ops() -> str: ...
def count_kernels(source: str, function: str, /) -> int: ...
def get_cache_statistics() -> tuple[int, int]: ...
def wait_for_background_work() -> None: ...
def allocate(
    dtype: str, device: Device, length: int, is_zeroed: bool, /
) -> tuple[object, int, int]:
    """Returns the owner of new memory for `length` elements, its address and bytes."""

def export(
    memory: object, description: Description, is_versioned: bool, is_copied: bool, /
) -> object:
    """Returns a DLPack capsule that shares what `allocate` gave."""

def get_xla_handlers() -> tuple[object, object, object]:
    """Returns capsules of the handlers in XlaHandlers.h, in its order."""

def plan_xla_call(
    source: str,
    entry: str,
    options: str,
    arguments: tuple[float | tuple[str, Shape], ...],
    gpu: int = ...,
    /,
) -> tuple[list[tuple[str, Shape]], int]:
    """Returns each result's element type and shape, and the bytes of the workspace.

    This compiles the function for the handlers, by default on the CPU.
    """

def run_tool(*argv: bytes) -> int:
    """Runs the tool that the first argument names. It may end the process."""
