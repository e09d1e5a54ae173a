"""Takes the results that nothing uses out of a program, before it is differentiated.

A cotangent of zeros would cost work, and give NaN wherever a derivative is infinite.
"""

import functools
import itertools
from collections.abc import Sequence

from ._graph import Graph
from ._program import constant_when_compiling, load

# A program; the places, among the tensor arguments of the whole, of those that it
# takes; and the places of those whose gradient only the unused results would give.
Part = tuple[str, tuple[int, ...], tuple[int, ...]]


@constant_when_compiling
def keep_results(program: str, used: tuple[int, ...]) -> Part:
    """`used` are places among the results that have a gradient."""
    return _keep_results(program, used)


@functools.cache
def _keep_results(program: str, used: tuple[int, ...]) -> Part:
    graph = load(program)
    sources = _find_sources(graph)
    reached = {argument for place in used for argument in sources[place]}
    unreached = tuple(sorted(set().union(*sources) - reached))
    if graph.gradients:
        *earlier, wrt = graph.gradients
        part = graph._replace(gradients=(*earlier, tuple(wrt[i] for i in used)))
        count = len(graph.tensors) + len(_list_differentiable(graph))
        arguments = tuple(range(count + sum(map(len, earlier))))
    else:
        results = _list_differentiable(graph)
        part, arguments = _keep_values(graph, [results[place] for place in used])
    return part.encode(), arguments, unreached


def _list_differentiable(graph: Graph) -> list[int]:
    return [index for index in graph.results if index not in graph.quantized]


def _find_sources(graph: Graph) -> list[set[int]]:
    """Returns, for each result with a gradient, the tensors that it may vary with."""
    count = len(graph.tensors)
    values = [{i} if i < count else set() for i in range(len(graph.parameters))]
    for node in graph.nodes:
        varying = set().union(*(values[i] for i in node.operands if isinstance(i, int)))
        values += [set() if element == "i1" else varying for element in node.elements]
    sources = [values[index] for index in _list_differentiable(graph)]
    for wrt in graph.gradients:
        # A result adds to each source's gradient a term of its cotangent and sources.
        terms = [
            (each, {place, *(len(sources) + index for index in each)})
            for place, each in enumerate(sources)
        ]
        sources = [
            set().union(*(term for each, term in terms if index in each))
            for index in wrt
        ]
    return sources


def _keep_values(graph: Graph, results: Sequence[int]) -> tuple[Graph, tuple[int, ...]]:
    """Returns the graph of `results` alone, and the tensor parameters that it has."""
    num_tensors, num_parameters = len(graph.tensors), len(graph.parameters)
    counts = (len(node.elements) for node in graph.nodes)
    bounds = itertools.pairwise(itertools.accumulate(counts, initial=num_parameters))
    kept = {*results, *range(num_tensors, num_parameters)}
    nodes = []
    for node, (first, end) in reversed(list(zip(graph.nodes, bounds, strict=True))):
        if not kept.isdisjoint(range(first, end)):
            kept.update(range(first, end))
            kept.update(each for each in node.operands if isinstance(each, int))
            nodes.append(node)

    numbers = {old: new for new, old in enumerate(sorted(kept))}
    part = Graph(
        graph.name,
        tuple(graph.parameters[old] for old in numbers if old < num_parameters),
        tuple(
            node._replace(
                operands=tuple(
                    numbers[each] if isinstance(each, int) else each
                    for each in node.operands
                )
            )
            for node in reversed(nodes)
        ),
        tuple(numbers[old] for old in results),
        batch_rank=graph.batch_rank,
    )
    return part, tuple(old for old in numbers if old < num_tensors)
