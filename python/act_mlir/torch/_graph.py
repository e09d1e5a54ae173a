"""A traced function as plain data, which knows types and ranks but no size."""

import json
from typing import NamedTuple, TypeVar

import torch

ELEMENTS = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.bool: "i1",
}
FLOAT_TYPES = {dtype for dtype in ELEMENTS if dtype.is_floating_point}
DTYPES = {element: dtype for dtype, element in ELEMENTS.items()}

# Yields its first operand in the node's type, broadcast against the others.
CONVERT = "convert"
# Inserts a dimension of extent 1. The attribute is its place, counted from the end.
UNSQUEEZE = "unsqueeze"
SPLIT = "act.split"

# The number of a value, or a literal such as "0.5". Parameters are numbered first,
# and then the results of each node.
Operand = int | str

_T = TypeVar("_T")


class Parameter(NamedTuple):
    name: str
    element: str
    # None for a number.
    rank: int | None


class Node(NamedTuple):
    """An MLIR op whose tensor operands have one rank."""

    op: str
    operands: tuple[Operand, ...]
    elements: tuple[str, ...]
    attribute: str = ""


class Graph(NamedTuple):
    name: str
    # Tensors, then numbers.
    parameters: tuple[Parameter, ...]
    nodes: tuple[Node, ...]
    results: tuple[int, ...]
    # How many leading dimensions `vmap` has added to every tensor.
    batch_rank: int = 0
    # For each time that the function is differentiated, the arguments chosen.
    # Each time, the cotangents become the first arguments.
    gradients: tuple[tuple[int, ...], ...] = ()

    @property
    def tensors(self) -> list[Parameter]:
        return [each for each in self.parameters if each.rank is not None]

    def signature(self, values: list[_T]) -> tuple[list[_T], list[_T]]:
        """Given a fact about each value, returns those of tensor arguments and results.

        A cotangent is like its result, and a gradient is like its argument.
        """
        arguments = values[: len(self.tensors)]
        results = [values[index] for index in self.results]
        for wrt in self.gradients:
            arguments, results = results + arguments, [arguments[i] for i in wrt]
        return arguments, results

    def encode(self) -> str:
        """Returns the form that PyTorch's graphs and exported programs hold."""
        return json.dumps(self._asdict(), separators=(",", ":"))

    @staticmethod
    def decode(text: str) -> "Graph":
        fields = json.loads(text)
        return Graph(
            fields["name"],
            tuple(Parameter(*each) for each in fields["parameters"]),
            tuple(
                Node(op, tuple(operands), tuple(elements), attribute)
                for op, operands, elements, attribute in fields["nodes"]
            ),
            tuple(fields["results"]),
            fields["batch_rank"],
            tuple(map(tuple, fields["gradients"])),
        )
