"""A traced function as plain data, which knows types and ranks but no size."""

import itertools
import json
from typing import NamedTuple, TypeVar

import torch

# Of an encoded graph. Exported programs hold those, so whatever an earlier reader
# would get wrong takes a new version, and `decode` goes on reading the earlier ones.
VERSION = 2

ELEMENTS = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.bool: "i1",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float8_e4m3fn: "f8E4M3FN",
    torch.float8_e5m2: "f8E5M2",
}
FLOAT_TYPES = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
INTEGER_TYPES = {torch.int32, torch.int64}
FP8_TYPES = {torch.float8_e4m3fn, torch.float8_e5m2}
DTYPES = {element: dtype for dtype, element in ELEMENTS.items()}

# Yields its first operand in the node's type, broadcast against the others.
CONVERT = "convert"
# Inserts a dimension of extent 1. The attribute is its place, counted from the end.
UNSQUEEZE = "unsqueeze"
# These work on the last dimension. The attribute is "start:stop", or a layout.
SLICE = "slice"
CONCAT = "concat"
DOUBLE = "double"
# Sums over the last dimension, or with the attribute "all" over all but the batch.
SUM = "sum"
# 0 where an integer is the attribute, and otherwise 1.
DIFFERS = "differs"
SPLIT = "act.split"
SOFTMAX = "act.softmax"
LOG_SOFTMAX = "act.log_softmax"
CROSS_ENTROPY = "act.cross_entropy"
ROPE = "act.rope"
LAYER_NORM = "act.layer_norm"
RMS_NORM = "act.rms_norm"
QUANTIZE = "act.quantize"
LIVE_ROWS = "act.live_rows"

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
    """An MLIR op whose float tensor operands have one rank."""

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
    # The values that quantisation gives, which have no gradient.
    quantized: tuple[int, ...] = ()
    # Those among them that are allocated column-major.
    column_major: tuple[int, ...] = ()
    # How many leading dimensions `vmap` has added to every tensor.
    batch_rank: int = 0
    # For each time that the function is differentiated, the arguments chosen.
    # Each time, the cotangents become the first arguments.
    gradients: tuple[tuple[int, ...], ...] = ()

    @property
    def tensors(self) -> list[Parameter]:
        return [each for each in self.parameters if each.rank is not None]

    @property
    def outputs(self) -> list[int]:
        """The results, less those without a gradient if that is what is computed."""
        omitted = self.quantized if self.gradients else ()
        return [index for index in self.results if index not in omitted]

    @property
    def counts(self) -> int | None:
        """The parameter that counts the live rows of every result, if one does."""
        values = itertools.count(len(self.parameters))
        for node in self.nodes:
            defined = [next(values) for _ in node.elements]
            if node.op == LIVE_ROWS and defined[0] in self.results:
                return int(node.operands[1])
        return None

    def find_results(self, values: tuple[int, ...]) -> tuple[int, ...]:
        """Returns the places of `values` among what a call returns."""
        returned = () if self.gradients else self.results
        return tuple(place for place, index in enumerate(returned) if index in values)

    def signature(self, values: list[_T]) -> tuple[list[_T], list[_T]]:
        """Given a fact about each value, returns those of tensor arguments and results.

        A cotangent is like its result, and a gradient is like its argument.
        """
        arguments = values[: len(self.tensors)]
        results = [values[index] for index in self.outputs]
        for wrt in self.gradients:
            arguments, results = results + arguments, [arguments[i] for i in wrt]
        return arguments, results

    def encode(self) -> str:
        """Returns the form that PyTorch's graphs and exported programs hold."""
        return json.dumps({"version": VERSION, **self._asdict()}, separators=(",", ":"))

    @staticmethod
    def decode(text: str) -> "Graph":
        fields = json.loads(text)
        # Release 0.1 wrote version 1, and did not say so.
        version = fields.get("version", 1)
        if version not in range(1, VERSION + 1):
            raise RuntimeError(
                f"{fields.get('name', 'act')}(): the program has version {version!r}, "
                f"but this act-mlir reads versions up to {VERSION}; upgrade act-mlir, "
                "or export the model again with this one"
            )
        return Graph(
            fields["name"],
            tuple(Parameter(*each) for each in fields["parameters"]),
            tuple(
                Node(op, tuple(operands), tuple(elements), attribute)
                for op, operands, elements, attribute in fields["nodes"]
            ),
            tuple(fields["results"]),
            tuple(fields["quantized"]),
            tuple(fields["column_major"]),
            fields["batch_rank"],
            tuple(map(tuple, fields["gradients"])),
        )
