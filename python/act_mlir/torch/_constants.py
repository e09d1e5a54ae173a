"""Functions whose results Dynamo takes for constants, and does not trace."""

from collections.abc import Callable
from typing import TypeVar

from .._build.program import add_gradient

_Function = TypeVar("_Function", bound=Callable[..., object])


def constant_when_compiling(function: _Function) -> _Function:
    """As `torch.compiler.assume_constant_result`, which takes a second to import."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@constant_when_compiling
def differentiate(program: str, wrt: tuple[int, ...]) -> str:
    return add_gradient(program, wrt)
