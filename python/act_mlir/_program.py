"""A compiled module, and calls of its functions."""

import sys
from collections.abc import Iterable
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

from act_mlir import _dlpack, _native
from act_mlir._compiler import compile_to_ptx

if TYPE_CHECKING:
    from act_mlir.torch._kernel import Kernel


def _is_traced_by_jax(arrays: list[Any]) -> bool:
    tracer = getattr(sys.modules.get("jax.core"), "Tracer", ())
    return any(isinstance(x, tracer) for x in arrays)


class Function:
    """A public function of a program. Its first call on a device compiles it."""

    def __init__(self, source: str, name: str, options: str) -> None:
        self.name = name
        self._request = (source, name, options)
        self._launcher = _native.Launcher(*self._request, _dlpack.LIBRARY)

    def __repr__(self) -> str:
        return f"<act_mlir.Function @{self.name}>"

    def __reduce__(self) -> tuple[type["Function"], tuple[str, str, str]]:
        return Function, self._request

    def __call__(self, *arguments: Any, out: Any = None) -> Any:  # noqa: ANN401
        """Takes arrays and numbers, and returns an array or a tuple of them.

        `out` is an array to write into, or a tuple with an array or None for each
        result. New results belong to the library of the first array.
        """
        if out is not None:
            out = tuple(out) if isinstance(out, tuple | list) else (out,)
        arguments = tuple(float(x) if isinstance(x, Real) else x for x in arguments)
        arrays = [x for x in arguments if not isinstance(x, float)]
        arrays += [x for x in out or () if x is not None]

        torch: Any = sys.modules.get("torch")
        tensor = getattr(torch, "Tensor", ())
        if arrays and all(isinstance(x, tensor) for x in arrays):
            results = self._call_torch(arguments, out, arrays)
        elif _is_traced_by_jax(arrays):
            results = self._call_jax(arguments, out)
        else:
            results = self._call_dlpack(arguments, out, arrays[0] if arrays else None)
        for written in out or ():
            if isinstance(written, tensor):
                torch.autograd.graph.increment_version(written)
        return results[0] if len(results) == 1 else results

    def _call_dlpack(
        self, arguments: tuple[Any, ...], out: tuple[Any, ...] | None, like: object
    ) -> tuple[Any, ...]:
        launcher = self._launcher
        results = (
            launcher(*arguments) if out is None else launcher.into(out, *arguments)
        )
        return tuple(
            result if out and out[i] is not None else _dlpack.convert(result, like)
            for i, result in enumerate(results)
        )

    def _call_jax(
        self, arguments: tuple[Any, ...], out: tuple[Any, ...] | None
    ) -> tuple[Any, ...]:
        from act_mlir.jax._compiled import call_compiled

        if out is not None:
            raise TypeError(
                f"'{self.name}' takes no 'out' while JAX traces it; "
                "donate the argument to jax.jit instead"
            )
        return call_compiled(*self._request, arguments)

    @cached_property
    def _kernel(self) -> "Kernel":
        from act_mlir.torch._kernel import Kernel

        return Kernel(*self._request)

    def _call_torch(
        self, arguments: tuple[Any, ...], out: tuple[Any, ...] | None, arrays: list[Any]
    ) -> tuple[Any, ...]:
        """Uses PyTorch's allocator and current stream, which DLPack does not lend."""
        import torch

        if torch.is_grad_enabled() and any(x.requires_grad for x in arrays):
            raise RuntimeError(
                f"a tensor requires grad, but '{self.name}' records no gradient; "
                "detach it, or use act_mlir.torch.fuse"
            )
        if out is None:
            return self._kernel(*arguments)
        return self._kernel.into(out, *arguments)


class Program:
    """A module whose public functions are its attributes."""

    def __init__(self, source: str, options: str = "") -> None:
        self.source = source
        self.options = options
        # Also holds those whose names are taken, or are no identifiers.
        self.functions = {
            name: Function(source, name, options)
            for name in _native.list_functions(source, options)
        }

    def __repr__(self) -> str:
        return f"<act_mlir.Program with {', '.join(self.functions)}>"

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self.functions]

    def __getattr__(self, name: str) -> Function:
        # Unpickling asks for attributes before there are any.
        functions: dict[str, Function] = vars(self).get("functions", {})
        if name not in functions:
            raise AttributeError(
                f"the module has no function '{name}'; it has {', '.join(functions)}"
            )
        return functions[name]

    def ptx(self, chip: str | None = None) -> str:
        """Returns the PTX of all kernels: for `chip`, else the options', else sm_80."""
        return compile_to_ptx(self.source, None, self.options, chip)


def compile(text: str, options: str = "") -> Program:
    """Checks and lowers a module. `options` are such as "block-size=256 unroll=2".

    Raises ValueError, with the compiler's diagnostics, if either is invalid.
    """
    return Program(text, options)
