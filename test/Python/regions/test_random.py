"""Seeded programs of maps, views and reductions agree with PyTorch, in any order."""

import os
import random

import layers
import pytest
from programs import Program
from running import assert_near, backward, forward

NUM_SEEDS = int(os.environ.get("ACT_RANDOM_PROGRAMS", "24"))
EXTENTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 40)


class Generator:
    def __init__(self, seed, element):
        self.random, self.p, self.element = random.Random(seed), Program(seed), element
        shape = self.random.choices(EXTENTS[:6], k=self.random.randint(0, 2))
        self.values = [self.argument([*shape, self.random.choice([*EXTENTS, 96, 640])])]

    def argument(self, shape):
        dynamic = [
            d for d, n in enumerate(shape) if n != 1 and self.random.random() < 0.5
        ]
        return self.p.argument(self.element, tuple(shape), dynamic)

    def dim(self, x):
        return self.random.choice([*range(x.rank), x.rank - 1])

    def partner(self, x):
        """Returns something that broadcasts to `x`."""
        fitting = [
            y
            for y in self.values
            if y.rank <= x.rank
            and all(
                y.broadcasts(d) or (y.shape[d] == x.shape[d]) for d in range(-y.rank, 0)
            )
        ]
        if self.random.random() < 0.7:
            return self.random.choice(fitting)
        return self.argument([n if self.random.random() < 0.6 else 1 for n in x.shape])

    def unary(self, x):
        return self.p.apply(self.random.choice(["math.tanh", "arith.negf"]), x)

    def binary(self, x):
        op = self.random.choice(["arith.addf", "arith.subf", "arith.mulf"])
        return self.p.apply(op, x, self.partner(x))

    def mask(self, x):
        return self.p.where(self.p.below(x, self.dim(x), self.dim(x)), x, 0.5)

    def reduce(self, x):
        dims = {self.dim(x) for _ in range(self.random.randint(1, 2))}
        op = self.random.choice(["arith.addf", "arith.addf", "arith.maximumf"])
        keepdim = len(dims) == x.rank or self.random.random() < 0.7
        y = self.p.reduce(op, x, dims, keepdim)
        if op == "arith.addf":
            y = self.p.apply("arith.mulf", y, (y.data.numel() / x.data.numel()) ** 0.5)
        return (
            self.p.apply("arith.subf", x, y)
            if keepdim and self.random.random() < 0.7
            else y
        )

    def row_op(self, x):
        if self.random.random() < 0.5:
            return self.p.act("softmax", lambda x: x.softmax(-1), x)
        if x.shape[-1] % 2:
            return x
        tables = [self.argument(x.shape[-1:]) for _ in range(2)]
        return layers.rope(
            self.p, x, *tables, self.random.choice(["halves", "interleaved"])
        )

    def transpose(self, x):
        return self.p.transpose(x, self.random.sample(range(x.rank), x.rank))

    def slice(self, x):
        dim, stride = self.dim(x), self.random.choice([1, 1, 1, 2, 3])
        offset = self.random.randrange(x.shape[dim])
        size = self.random.randint(1, (x.shape[dim] - offset - 1) // stride + 1)
        if stride > 1 or x.is_static[dim]:
            return self.p.slice(x, dim, offset, size, stride)
        size, rest = (
            x.shape[dim] - offset,
            self.p.compute("subi", self.p.extent(x, dim), offset),
        )
        return self.p.slice(x, dim, offset, size, 1, (offset, rest))

    def concat(self, x):
        dim = self.dim(x)
        fitting = [
            y
            for y in self.values
            if y.rank == x.rank
            and all(y.shape[d] == x.shape[d] for d in range(x.rank) if d != dim)
        ]
        return self.p.concat([self.random.choice(fitting), x], dim)

    def roll(self, x):
        dim = self.dim(x)
        extent, half = self.p.extent(x, dim), x.shape[dim] // 2
        if not half:
            return x
        cut = half if x.is_static[dim] else self.p.compute("divui", extent, 2)
        rest = (
            extent - half if x.is_static[dim] else self.p.compute("subi", extent, cut)
        )
        first = self.p.slice(x, dim, 0, half, 1, (0, cut))
        second = self.p.slice(x, dim, half, x.shape[dim] - half, 1, (cut, rest))
        return self.p.apply("arith.mulf", x, self.p.concat([second, first], dim))

    def reshape(self, x):
        if x.rank > 1 and (x.rank > 3 or self.random.random() < 0.5):
            return self.p.flatten(x, self.random.randrange(x.rank - 1))
        dim = self.dim(x)
        divisors = [n for n in EXTENTS if x.shape[dim] % n == 0]
        return self.p.unflatten(x, dim, self.random.choice(divisors))

    def build(self):
        steps = [
            self.unary,
            self.binary,
            self.binary,
            self.mask,
            self.reduce,
            self.reduce,
            self.row_op,
        ]
        steps += [
            self.transpose,
            self.slice,
            self.concat,
            self.roll,
            self.reshape,
            self.reshape,
        ]
        for _ in range(self.random.randint(3, 9)):
            x = self.random.choice([*self.values, *self.values[-1:] * 8])
            self.values.append(self.random.choice(steps)(x))
        return [
            self.values[-1],
            *self.random.sample(self.values[1:], self.random.randint(0, 1)),
        ]


@pytest.mark.parametrize("seed", range(NUM_SEEDS))
def test_values_and_gradients(seed, device):
    # Only f64 is sure to find the same maximum as the reference.
    generator = Generator(seed, "f64")
    results = generator.build()
    if not any(each.data.requires_grad for each in results):
        results.append(generator.values[0])
    assert_near(*forward(generator.p, results, device), "f64", 1e5)
    assert_near(*backward(generator.p, results, device), "f64", 1e5)


@pytest.mark.parametrize("seed", range(NUM_SEEDS))
def test_values_in_16_bits(seed, gpu):
    generator = Generator(NUM_SEEDS + seed, "f16")
    assert_near(*forward(generator.p, generator.build(), gpu), "f16", 4)


@pytest.mark.parametrize("seed", range(NUM_SEEDS // 3))
def test_second_derivatives(seed):
    generator = Generator(seed, "f64")
    results = [generator.p.apply("math.tanh", each) for each in generator.build()]
    assert_near(*backward(generator.p, results, "cpu", order=2), "f64", 1e6)
