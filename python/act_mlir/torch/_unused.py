"""Takes the results that nothing uses out of a program, before it is differentiated.

A cotangent of zeros would cost work, and give NaN wherever a derivative is infinite.
"""

import functools
from collections.abc import Sequence

from .._build.module import Dependencies
from .._build.program import Program, Ref, load, map_refs
from ._constants import constant_when_compiling

# A program; the places, among the tensor arguments of the whole, of those that it
# takes; and the places of those that its results vary with.
Part = tuple[str, tuple[int, ...], tuple[int, ...]]


@constant_when_compiling
def keep_results(
    program: str,
    used: tuple[int, ...],
    num_arguments: int,
    constant: tuple[int, ...],
    sources: tuple[tuple[int, ...], ...],
) -> Part:
    """`used` are places among the results that have a gradient."""
    return _keep_results(program, used, num_arguments, Dependencies(constant, sources))


@functools.cache
def _keep_results(
    program: str, used: tuple[int, ...], num_arguments: int, facts: Dependencies
) -> Part:
    whole = load(program)
    reached = tuple({index for place in used for index in facts.sources[place]})
    if whole.gradients:
        *earlier, wrt = whole.gradients
        part = whole._replace(gradients=(*earlier, tuple(wrt[i] for i in used)))
        return part.encode(), tuple(range(num_arguments)), reached
    places = [i for i in range(len(whole.results)) if i not in facts.constant]
    part, arguments = _keep_places(whole, [places[place] for place in used])
    return part.encode(), arguments, reached


def _keep_places(
    whole: Program, places: Sequence[int]
) -> tuple[Program, tuple[int, ...]]:
    """Returns the program of some results alone, and the tensors that it takes."""
    num_tensors = len(whole.tensors)
    first = num_tensors + len(whole.numbers)
    results = [whole.results[place] for place in places]
    kept = {*(ref.index for ref in results), *range(num_tensors, first)}
    for index, step in reversed(list(enumerate(whole.steps, first))):
        if index in kept:
            map_refs(lambda ref: kept.add(ref.index), step)

    numbers = {old: new for new, old in enumerate(sorted(kept))}
    steps, results = map_refs(
        lambda ref: Ref(numbers[ref.index], ref.item),
        [[whole.steps[old - first] for old in numbers if old >= first], results],
    )
    arguments = tuple(old for old in numbers if old < num_tensors)
    return whole._replace(
        tensors=[whole.tensors[old] for old in arguments],
        steps=steps,
        results=results,
        orders=[whole.orders[place] for place in places],
    ), arguments
