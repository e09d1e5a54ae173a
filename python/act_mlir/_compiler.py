"""What the compiler does without any array."""

from collections.abc import Iterable
from typing import NamedTuple

from act_mlir import _native


class CacheInfo(NamedTuple):
    """How many manifests and kernels were read from the disk, and compiled."""

    hits: int
    misses: int


def cache_info() -> CacheInfo:
    """Returns the counts of the disk cache over the life of this process."""
    return CacheInfo(*_native.get_cache_statistics())


def wait_for_background_work() -> None:
    """Returns once every variant of the GPU kernels called so far is loaded."""
    _native.wait_for_background_work()


def generate_vjp(source: str, function: str, wrt: Iterable[int] | None = None) -> str:
    """Returns the module with `@<function>_vjp(cotangents..., arguments...)` added.

    The new function returns the gradients of the arguments that `wrt` numbers; by
    default, of every tensor.
    """
    positions = () if wrt is None else tuple(wrt)
    if wrt is not None and not positions:
        raise ValueError("wrt names no argument")
    return _native.generate_vjp(source, function, positions)


def compile_to_ptx(
    source: str, entry: str | None, options: str, chip: str | None
) -> str:
    """Returns the PTX of one function or of all. `chip` overrides the options'."""
    if chip is not None:
        options = f"{options} chip={chip}"
    return _native.compile_to_ptx(source, entry, options)
