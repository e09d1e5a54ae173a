"""Writes a function in MLIR, and at the same time evaluates it with PyTorch in f64."""

import itertools
import math
from dataclasses import dataclass

from support import import_torch

torch = import_torch()

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "i1": torch.bool,
    "i8": torch.int8,
    "i32": torch.int32,
    "i64": torch.int64,
}
SCALAR_OPS = {
    "arith.addf": torch.add,
    "arith.subf": torch.sub,
    "arith.mulf": torch.mul,
    "arith.divf": torch.div,
    "arith.negf": torch.neg,
    "math.tanh": torch.tanh,
    "math.exp": torch.exp,
    "math.rsqrt": torch.rsqrt,
    "math.log1p": torch.log1p,
    "math.absf": torch.abs,
}
REDUCTIONS = {
    "arith.addf": (torch.sum, 0.0),
    "arith.maximumf": (torch.amax, -math.inf),
    "arith.minimumf": (torch.amin, math.inf),
}


@dataclass
class Value:
    name: str
    element: str
    data: torch.Tensor
    # For each dimension, whether the type gives its extent.
    is_static: tuple

    @property
    def shape(self):
        return tuple(self.data.shape)

    @property
    def rank(self):
        return self.data.ndim

    @property
    def type(self):
        extents = [
            n if s else "?" for n, s in zip(self.shape, self.is_static, strict=True)
        ]
        return f"tensor<{'x'.join(map(str, [*extents, self.element]))}>"

    def broadcasts(self, dim):
        return self.shape[dim] == 1 and self.is_static[dim]


def join(items):
    return ", ".join(map(str, items))


def affine_map(rank, indices):
    return f"affine_map<({join(f'd{i}' for i in range(rank))}) -> ({join(indices)})>"


class Program:
    """Each op's value is rounded to its type, and its gradient is not."""

    def __init__(self, seed=0):
        self.generator = torch.Generator().manual_seed(seed)
        self.arguments, self.lines = [], []
        self._numbers = itertools.count()

    def _name(self):
        return f"%v{next(self._numbers)}"

    def _define(self, text):
        name = self._name()
        self.lines.append(f"{name} = {text}")
        return name

    def _emit(self, element, data, is_static, write):
        if data.is_floating_point():
            error = data.detach().to(DTYPES[element]).double() - data.detach()
            data = data + error.nan_to_num(0, 0, 0)
        value = Value("", element, data, tuple(is_static))
        value.name = self._define(write(value))
        return value

    def source(self, results):
        arguments = join(f"{each.name}: {each.type}" for each in self.arguments)
        types = join(each.type for each in results)
        body = [*self.lines, f"return {join(r.name for r in results)} : {types}"]
        return (
            f"func.func @f({arguments}) -> ({types}) {{\n  "
            + "\n  ".join(body)
            + "\n}\n"
        )

    def random(self, *shape):
        return torch.randn(shape, generator=self.generator, dtype=torch.float64)

    def argument(self, element, shape, dynamic=(), data=None):
        data = (self.random(*shape) if data is None else data).to(DTYPES[element])
        if data.is_floating_point():
            data = data.double().requires_grad_()
        is_static = tuple(dim not in dynamic for dim in range(len(shape)))
        self.arguments.append(Value(self._name(), element, data, is_static))
        return self.arguments[-1]

    # Sizes are numbers, or the names of index values.

    def index(self, size):
        return (
            size
            if isinstance(size, str)
            else self._define(f"arith.constant {size} : index")
        )

    def extent(self, x, dim):
        if x.is_static[dim]:
            return x.shape[dim]
        return self._define(
            f"tensor.dim {x.name}, {self.index(dim % x.rank)} : {x.type}"
        )

    def compute(self, op, lhs, rhs):
        return self._define(f"arith.{op} {self.index(lhs)}, {self.index(rhs)} : index")

    def _empty(self, like, extents):
        dynamic = [
            self.index(n) for n, s in zip(extents, like.is_static, strict=True) if not s
        ]
        return self._define(f"tensor.empty({join(dynamic)}) : {like.type}")

    def _constant(self, number, element):
        text = f"{number:.17e}"
        if math.isinf(number):
            width = {"f64": torch.int64, "f32": torch.int32}.get(element, torch.int16)
            bits = torch.tensor(number, dtype=DTYPES[element]).view(width)
            text = hex(bits.item() % (1 << 8 * bits.itemsize))
        return self._define(f"arith.constant {text} : {element}")

    def _generic(self, inputs, maps, init, result, reduced, body):
        rank = maps[0].split("->")[0].count("d")
        kinds = ['"reduction"' if i in reduced else '"parallel"' for i in range(rank)]
        elements = [f"%e{i}: {x.element}" for i, x in enumerate([*inputs, result])]
        return (
            f"linalg.generic {{indexing_maps = [{join(maps)}], "
            f"iterator_types = [{join(kinds)}]}} "
            f"ins({join(x.name for x in inputs)} : {join(x.type for x in inputs)}) "
            f"outs({init} : {result.type}) {{\n  ^bb0({join(elements)}):\n    {body}\n"
            f"    linalg.yield %y : {result.element}\n  }} -> {result.type}"
        )

    def map(self, element, data, body, *inputs):
        """`body` computes %y from %e0 and so on. The inputs broadcast as in NumPy."""
        rank = data.ndim
        sources = [
            [x for x in inputs if x.rank >= -dim and not x.broadcasts(dim)]
            for dim in range(-rank, 0)
        ]
        extents = [
            self.extent(s[0], dim - rank) if s else 1 for dim, s in enumerate(sources)
        ]
        maps = [
            affine_map(
                rank,
                [0 if x.broadcasts(d) else f"d{rank + d}" for d in range(-x.rank, 0)],
            )
            for x in inputs
        ]
        maps.append(affine_map(rank, [f"d{i}" for i in range(rank)]))
        return self._emit(
            element,
            data,
            [isinstance(n, int) for n in extents],
            lambda y: self._generic(inputs, maps, self._empty(y, extents), y, (), body),
        )

    def apply(self, op, *operands):
        inputs = [x for x in operands if isinstance(x, Value)]
        element = inputs[0].element
        names = iter(f"%e{i}" for i in range(len(inputs)))
        spelled = [
            next(names) if isinstance(x, Value) else self._constant(x, element)
            for x in operands
        ]
        exact = [
            x.data
            if isinstance(x, Value)
            else torch.tensor(x, dtype=torch.float64).to(DTYPES[element]).double()
            for x in operands
        ]
        return self.map(
            element,
            SCALAR_OPS[op](*exact),
            f"%y = {op} {join(spelled)} : {element}",
            *inputs,
        )

    def convert(self, x, element):
        if element == x.element:
            return x
        op = (
            "extf"
            if DTYPES[element].itemsize > DTYPES[x.element].itemsize
            else "truncf"
        )
        return self.map(
            element, x.data, f"%y = arith.{op} %e0 : {x.element} to {element}", x
        )

    def where(self, mask, x, number):
        other = self._constant(number, x.element)
        body = f"%y = arith.select %e0, %e1, {other} : {x.element}"
        return self.map(
            x.element, torch.where(mask.data, x.data, number), body, mask, x
        )

    def below(self, x, first, second):
        """Returns where the index in `second` is at most that in `first`."""
        steps = torch.meshgrid(*map(torch.arange, x.shape), indexing="ij")
        body = (
            f"%i = linalg.index {first} : index\n"
            f"    %j = linalg.index {second} : index\n"
            "    %y = arith.cmpi sle, %j, %i : index"
        )
        return self.map("i1", steps[second] <= steps[first], body, x)

    def reduce(self, op, x, dims, keepdim=False):
        function, start = REDUCTIONS[op]
        dims = sorted(dim % x.rank for dim in dims)
        kept = [d for d in range(x.rank) if keepdim or d not in dims]
        extents = [1 if d in dims else self.extent(x, d) for d in kept]

        def write(y):
            fill = f"linalg.fill ins({self._constant(start, x.element)} : {x.element})"
            init = self._define(
                f"{fill} outs({self._empty(y, extents)} : {y.type}) -> {y.type}"
            )
            maps = [
                [f"d{d}" for d in range(x.rank)],
                [0 if d in dims else f"d{d}" for d in kept],
            ]
            body = f"%y = {op} %e0, %e1 : {x.element}"
            return self._generic(
                [x], [affine_map(x.rank, m) for m in maps], init, y, dims, body
            )

        return self._emit(
            x.element,
            function(x.data, dims, keepdim),
            [isinstance(n, int) for n in extents],
            write,
        )

    def mean(self, x, dims):
        count = math.prod(x.shape[dim] for dim in dims)
        return self.apply(
            "arith.divf", self.reduce("arith.addf", x, dims, True), float(count)
        )

    def act(self, op, reference, *inputs, clauses="", element=None):
        """Applies the act op whose value is `reference` of the inputs."""
        data, x = reference(*[each.data for each in inputs]), inputs[0]
        is_static = [
            s or n != m
            for s, n, m in zip(x.is_static, data.shape, x.shape, strict=True)
        ]
        names, types = join(v.name for v in inputs), join(v.type for v in inputs)
        return self._emit(
            element or x.element,
            data,
            is_static,
            lambda y: f"act.{op} {names} {clauses} : ({types}) -> {y.type}",
        )

    # Views

    def transpose(self, x, order):
        extents = [self.extent(x, dim) for dim in order]
        return self._emit(
            x.element,
            x.data.permute(order),
            [x.is_static[dim] for dim in order],
            lambda y: (
                f"linalg.transpose ins({x.name} : {x.type}) "
                f"outs({self._empty(y, extents)} : {y.type}) "
                f"permutation = {list(order)}"
            ),
        )

    def slice(self, x, dim, offset, size, stride=1, symbols=None):
        """`symbols` are what the IR has in place of the offset and the size."""
        dim %= x.rank
        offsets, strides = [0] * x.rank, [1] * x.rank
        sizes = [self.extent(x, d) for d in range(x.rank)]
        (offsets[dim], sizes[dim]), strides[dim] = symbols or (offset, size), stride
        return self._emit(
            x.element,
            x.data.index_select(dim, offset + stride * torch.arange(size)),
            [isinstance(n, int) for n in sizes],
            lambda y: (
                f"tensor.extract_slice {x.name}[{join(offsets)}] [{join(sizes)}] "
                f"[{join(strides)}] : {x.type} to {y.type}"
            ),
        )

    def concat(self, parts, dim):
        dim %= parts[0].rank
        is_static = [
            (all if d == dim else any)(x.is_static[d] for x in parts)
            for d in range(parts[0].rank)
        ]
        return self._emit(
            parts[0].element,
            torch.cat([x.data for x in parts], dim),
            is_static,
            lambda y: (
                f"tensor.concat dim({dim}) {join(x.name for x in parts)} "
                f": ({join(x.type for x in parts)}) -> {y.type}"
            ),
        )

    def _groups(self, dim, rank):
        return [[*range(d + (d > dim), d + (d >= dim) + 1)] for d in range(rank - 1)]

    def unflatten(self, x, dim, inner):
        dim %= x.rank
        sizes = [self.extent(x, d) for d in range(x.rank)]
        outer = (
            sizes[dim] // inner
            if x.is_static[dim]
            else self.compute("divui", sizes[dim], inner)
        )
        sizes[dim : dim + 1] = [outer, inner]
        return self._emit(
            x.element,
            x.data.unflatten(dim, (x.shape[dim] // inner, inner)),
            [isinstance(n, int) for n in sizes],
            lambda y: (
                f"tensor.expand_shape {x.name} {self._groups(dim, y.rank)} "
                f"output_shape [{join(sizes)}] : {x.type} into {y.type}"
            ),
        )

    def flatten(self, x, dim):
        """Joins `dim` and the next."""
        dim %= x.rank
        is_static = list(x.is_static)
        is_static[dim : dim + 2] = [all(is_static[dim : dim + 2])]
        return self._emit(
            x.element,
            x.data.flatten(dim, dim + 1),
            is_static,
            lambda y: (
                f"tensor.collapse_shape {x.name} {self._groups(dim, x.rank)} "
                f": {x.type} into {y.type}"
            ),
        )
