"""A built-in function as a program of one step."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from .._build.builder import Value
from .._build.program import Parameter, Program, Ref
from .._build.steps import STEPS

# Of each argument: ("tensor",), ("number",), ("symbol",) or ("option", value). A symbol
# is a number that is passed in a tensor of rank 0. There is a program for each value of
# an option, which is a string, a boolean, a type or None.
Kind = tuple[Any, ...]


class Definition:
    """Makes `define` the step `name`. Errors and kernels are named after `title`.

    `count_results` is for a definition that returns a tuple, and takes its arguments.
    """

    def __init__(
        self,
        define: Callable[..., Any],
        name: str,
        title: str | None = None,
        count_results: Callable[[Sequence[object]], int] | None = None,
    ) -> None:
        self.define: Callable[..., Value] = define
        self.name, self.title = name, title or name
        self._count_results = count_results
        STEPS[name] = define

    def name_arguments(self, count: int) -> list[str]:
        """Only options follow the named parameters."""
        return [*self._parameters, *[""] * count][:count]

    @functools.cached_property
    def _parameters(self) -> list[str]:
        return list(inspect.signature(self.define).parameters)

    def write_program(self, kinds: Sequence[Kind]) -> str:
        """The program takes the tensors, then the symbols, then the numbers."""
        names = self.name_arguments(len(kinds))
        tensors, symbols, numbers = (
            [place for place, kind in enumerate(kinds) if kind[0] == wanted]
            for wanted in ("tensor", "symbol", "number")
        )
        places = [*tensors, *symbols, *numbers]
        refs = {place: Ref(index) for index, place in enumerate(places)}
        steps: list[list[Any]] = []
        for place in symbols:
            steps.append(["number", refs[place]])
            refs[place] = Ref(len(places) + len(steps) - 1)
        arguments = [refs.get(place, kind[-1]) for place, kind in enumerate(kinds)]
        index, count = len(places) + len(steps), self._count_results
        items = range(count(arguments)) if count else [None]
        return Program(
            self.title,
            [Parameter(names[place]) for place in (*tensors, *symbols)],
            [names[place] for place in numbers],
            [*steps, [self.name, *arguments]],
            [Ref(index, item) for item in items],
            [None] * len(items),
        ).encode()


def definition(define: Callable[..., Any]) -> Definition:
    """For a function that has one result."""
    return Definition(define, define.__name__)
