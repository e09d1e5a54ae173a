"""Each function in JAX's own ops, and how act's results are compared with it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import act_mlir.jax as act

# The bound of a gradient in docs/numerics.md, relative to the result.
BOUNDS = {
    "bfloat16": 2.0**-7,
    "float16": 2.0**-10,
    "float32": 2.0**-20,
    "float64": 1e-12,
}
LABELS = np.array([[3, 0, -100, 15, 7, 1], [2, 2, 9, -100, 4, 11]] * 2, np.int32)


def sample(*shapes, dtype="float32", seed=0):
    random = np.random.default_rng(seed)
    return [random.standard_normal(each).astype(jnp.dtype(dtype)) for each in shapes]


def in_f64(function, *arrays):
    """Runs `function` on the CPU, with every float widened."""

    def widen(x):
        x = np.asarray(x)
        return x.astype(np.float64) if jnp.issubdtype(x.dtype, jnp.floating) else x

    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
        return jax.device_get(jax.jit(function)(*jax.tree.map(widen, arrays)))


def assert_close(actual, expected, roundings=1):
    """A sum that cancels may be off by what its largest term may in f32."""
    leaves = jax.tree.leaves(actual), jax.tree.leaves(expected)
    for found, exact in zip(*leaves, strict=True):
        bound = roundings * BOUNDS[found.dtype.name]
        slack = min(bound, roundings * BOUNDS["float32"]) * np.abs(exact).max(initial=0)
        assert found.shape == exact.shape
        found = np.asarray(found).astype(np.float64)
        np.testing.assert_allclose(found, exact, rtol=bound, atol=slack)


def check(transform, function, reference, *arrays, roundings=1):
    """Compares `transform(function)`, under `jit`, with `transform(reference)`."""
    actual = jax.jit(transform(function))(*arrays)
    assert_close(actual, in_f64(transform(reference), *arrays), roundings)
    return actual


def with_gradients(function):
    """Gives the results and all gradients, for cotangents that every type holds."""

    def make_cotangent(y):
        steps = np.arange(y.size).reshape(y.shape) * 7 % 11
        return jnp.zeros_like(y) + ((steps - 4.5) / 4).astype(y.dtype)

    def run(*arrays):
        results, pull_back = jax.vjp(function, *arrays)
        return results, pull_back(jax.tree.map(make_cotangent, results))

    return run


def sigmoid(x):
    return 1 / (1 + jnp.exp(-x))


def silu(x):
    return x * sigmoid(x)


def gelu(x):
    return x * jax.lax.erfc(-x / np.sqrt(2)) / 2


def gelu_tanh(x):
    return x * sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3))


def golu(x, alpha=1, beta=1, gamma=1):
    return alpha * x * jnp.exp(-beta * jnp.exp(-gamma * x))


def gate_halves(activation):
    return lambda x: activation(x[..., :8]) * x[..., 8:]


def swigluoai(x):
    gate, up = jnp.minimum(x[..., ::2], 1.3125), jnp.clip(x[..., 1::2], -1.3125, 1.3125)
    return gate * sigmoid(1.5 * gate) * (up + 1)


def rms_norm(x, weight=1, bias=0, eps=1e-6):
    return x / jnp.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight + bias


def layer_norm(x, *rest, **options):
    return rms_norm(x - x.mean(-1, keepdims=True), *rest, **options)


def modulate(x, scale, shift):
    return x * (1 + scale[:, None]) + shift[:, None]


def rope(x, cos, sin):
    first, second = jnp.split(x, 2, -1)
    return x * cos + jnp.concatenate([-second, first], -1) * sin


def rope_in_pairs(x, cos, sin):
    even, odd = x[..., 0:8:2], x[..., 1:8:2]
    pairs = jnp.stack([even * cos - odd * sin, odd * cos + even * sin], -1)
    return jnp.concatenate([pairs.reshape(*x.shape[:-1], 8), x[..., 8:]], -1)


def cross_entropy(logits, target=LABELS, label_smoothing=0.0, reduction="mean"):
    classes, is_live = logits.shape[-1], target != -100
    wanted = (1 - label_smoothing) * jax.nn.one_hot(target, classes, dtype=logits.dtype)
    wanted += label_smoothing / classes
    losses = -(wanted * jax.nn.log_softmax(logits)).sum(-1) * is_live
    if reduction == "none":
        return losses
    return losses.sum() / (is_live.sum() if reduction == "mean" else 1)


class Case(NamedTuple):
    function: Callable
    reference: Callable
    shapes: list


X, ROW, SAMPLE = (4, 6, 16), (16,), (4, 16)
SMOOTHED = {"label_smoothing": 0.125, "reduction": "none"}
CASES = {
    "gelu": Case(act.gelu, gelu, [X]),
    "gelu_tanh": Case(partial(act.gelu, approximate="tanh"), gelu_tanh, [X]),
    "gelu_backward": Case(
        act.gelu_backward, lambda dy, x: jax.vjp(gelu, x)[1](dy)[0], [X, X]
    ),
    "silu": Case(act.silu, silu, [X]),
    "golu": Case(act.golu, golu, [X]),
    "learned_golu": Case(
        lambda x, alpha: act.golu(x, alpha, 0.5, 1.25),
        lambda x, alpha: golu(x, alpha, 0.5, 1.25),
        [X, ROW],
    ),
    "silu_mul": Case(act.silu_mul, lambda gate, up: silu(gate) * up, [X, X]),
    "gelu_mul": Case(act.gelu_mul, lambda gate, up: gelu(gate) * up, [X, (6, 1)]),
    "silu_and_mul": Case(act.silu_and_mul, gate_halves(silu), [X]),
    "gelu_and_mul": Case(act.gelu_and_mul, gate_halves(gelu), [X]),
    "gelu_tanh_and_mul": Case(act.gelu_tanh_and_mul, gate_halves(gelu_tanh), [X]),
    "silu_and_mul_with_clamp": Case(
        partial(act.silu_and_mul_with_clamp, limit=1.3125),
        lambda x, y: silu(jnp.minimum(x, 1.3125)) * jnp.clip(y, -1.3125, 1.3125),
        [X, X],
    ),
    "swigluoai_and_mul": Case(
        partial(act.swigluoai_and_mul, alpha=1.5, limit=1.3125), swigluoai, [X]
    ),
    "modulate": Case(act.modulate, modulate, [X, SAMPLE, SAMPLE]),
    "gated_residual": Case(
        act.gated_residual, lambda x, gate, y: x + gate[:, None] * y, [X, SAMPLE, X]
    ),
    "layer_norm": Case(act.layer_norm, layer_norm, [X, ROW, ROW]),
    "rms_norm": Case(
        partial(act.rms_norm, eps=0.5), partial(rms_norm, eps=0.5), [X, ROW]
    ),
    "layer_norm_modulate": Case(
        act.layer_norm_modulate,
        lambda x, *rest: modulate(layer_norm(x), *rest),
        [X, SAMPLE, SAMPLE],
    ),
    "rms_norm_modulate": Case(
        lambda x, scale, weight: act.rms_norm_modulate(x, scale, weight=weight),
        lambda x, scale, weight: modulate(rms_norm(x, weight), scale, 0 * scale),
        [X, SAMPLE, ROW],
    ),
    "softmax": Case(act.softmax, jax.nn.softmax, [X]),
    "log_softmax": Case(act.log_softmax, jax.nn.log_softmax, [X]),
    "cross_entropy": Case(
        partial(act.cross_entropy, target=LABELS), cross_entropy, [X]
    ),
    "smoothed_cross_entropy": Case(
        partial(act.cross_entropy, target=LABELS, **SMOOTHED),
        partial(cross_entropy, **SMOOTHED),
        [X],
    ),
    "rope": Case(act.rope, rope, [X, (6, 16), (6, 16)]),
    "partial_rope": Case(
        partial(act.rope, interleaved=True, rotary_dim=8),
        rope_in_pairs,
        [X, (6, 4), (6, 4)],
    ),
    "add_rms_norm": Case(
        act.add_rms_norm,
        lambda x, residual, weight: (rms_norm(x + residual, weight), x + residual),
        [X, X, ROW],
    ),
}
