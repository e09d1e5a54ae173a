"""Derivatives of any order, `vmap` and control flow, also of compiled functions."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references
from references import CASES, LABELS, check, sample, with_gradients

import act_mlir
import act_mlir.jax as act

pytestmark = pytest.mark.usefixtures("devices")

PROGRAM = act_mlir.compile("""
!rows = tensor<?x?xf32>
func.func @scaled(%x: !rows, %beta: f32, %alpha: tensor<1x?xf32>) -> (!rows, !rows) {
  %y = act.golu %x, %alpha, %beta, %beta : (!rows, tensor<1x?xf32>, f32, f32) -> !rows
  %z = act.silu %x : !rows
  return %y, %z : !rows, !rows
}
func.func @round(%x: !rows) -> tensor<?x?xi32> {
  %y = arith.fptosi %x : !rows to tensor<?x?xi32>
  return %y : tensor<?x?xi32>
}
func.func @scaled_vjp(%x: !rows) -> !rows {
  return %x : !rows
}
""")
COMPILED = references.Case(
    lambda x, alpha: PROGRAM.scaled(x, 0.5, alpha),
    lambda x, alpha: (references.golu(x, alpha, 0.5, 0.5), references.silu(x)),
    [(6, 16), (1, 16)],
)
ALL = {**CASES, "compiled": COMPILED}


def list_calls(function, *arrays):
    """Returns the lines of act's custom calls."""
    lines = jax.jit(function).lower(*arrays).as_text().splitlines()
    return [line for line in lines if "custom_call @act_mlir" in line]


def add_up(function):
    return lambda *xs: sum((y * y).sum() for y in jax.tree.leaves(function(*xs)))


def test_a_compiled_function_has_gradients():
    check(with_gradients, *COMPILED[:2], *sample(*COMPILED.shapes))


@pytest.mark.parametrize(
    "name", ["learned_golu", "rms_norm", "cross_entropy", "compiled"]
)
def test_second_derivatives(name):
    function, reference, shapes = ALL[name]

    def twice(f):
        return with_gradients(lambda *xs: with_gradients(f)(*xs)[1])

    check(twice, function, reference, *sample(*shapes), roundings=2)


def test_third_derivatives():
    thrice = lambda f: jax.vmap(jax.grad(jax.grad(jax.grad(f))))  # noqa: E731
    check(thrice, act.gelu, references.gelu, *sample((16,)), roundings=3)


@pytest.mark.parametrize("name", ["silu_and_mul", "add_rms_norm", "compiled"])
def test_forward_mode(name):
    function, reference, shapes = ALL[name]
    forward = lambda f: lambda xs, tangents: jax.jvp(f, xs, tangents)  # noqa: E731
    check(forward, function, reference, sample(*shapes), sample(*shapes, seed=1))


def test_labels_may_have_a_tangent():
    def forward(f):
        still = np.zeros(LABELS.shape, jax.float0)
        return lambda x, dx, labels: jax.jvp(f, (x, labels), (dx, still))

    arrays = *sample((4, 6, 16), (4, 6, 16)), LABELS
    rows = [
        partial(f, reduction="none")
        for f in (act.cross_entropy, references.cross_entropy)
    ]
    check(forward, *rows, *arrays)


def test_a_vjp_can_be_transposed():
    def transpose(f):
        return lambda x, dx: jax.linear_transpose(jax.vjp(f, x)[1], x)((dx,))

    check(transpose, act.softmax, jax.nn.softmax, *sample((6, 16), (6, 16)))


@pytest.mark.parametrize("inner", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
def test_hessians(outer, inner):
    hessian = lambda f: outer(inner(f))  # noqa: E731
    check(hessian, act.rms_norm, references.rms_norm, *sample(4, 4), roundings=2)


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("layer_norm", (1, None, 0)),
        ("layer_norm", (None, 0, None)),
        ("modulate", (0, None, 2)),
        ("partial_rope", (None, 0, 0)),
        ("cross_entropy", (0,)),
        ("compiled", (1, None)),
    ],
)
def test_vmap_inside_and_outside_grad(name, axes):
    function, reference, shapes = ALL[name]
    arrays = sample(
        *(
            shape if axis is None else (*shape[:axis], 3, *shape[axis:])
            for shape, axis in zip(shapes, axes, strict=True)
        )
    )

    def both(f):
        outside, inside = (
            jax.vmap(with_gradients(f), axes),
            with_gradients(jax.vmap(f, axes)),
        )
        return lambda *xs: (outside(*xs), inside(*xs))

    check(both, function, reference, *arrays)


def test_vmap_of_labels_and_of_numbers():
    (logits,) = sample((6, 16))
    labelled = partial(jax.vmap, in_axes=(None, 0))
    check(labelled, act.cross_entropy, references.cross_entropy, logits, LABELS)
    check(labelled, act.golu, references.golu, logits, jnp.full(3, 0.5))


def test_vmap_does_not_copy_a_shared_weight():
    nest = lambda f: jax.vmap(jax.vmap(f, (0, None)), (0, None))  # noqa: E731
    arrays = sample((4, 6, 16), (16,))
    check(with_gradients, nest(act.rms_norm), nest(references.rms_norm), *arrays)
    calls = list_calls(with_gradients(nest(act.rms_norm)), *arrays)
    assert len(calls) == 2 and all("tensor<1x1x16xf32>" in each for each in calls)


def test_scan_with_checkpoints():
    def stack(norm):
        layer = jax.checkpoint(lambda x, weight: (x + norm(x, weight), None))
        return jax.grad(add_up(lambda *xs: jax.lax.scan(layer, *xs)[0]), (0, 1))

    check(
        stack, act.rms_norm, references.rms_norm, *sample((6, 16), (3, 16)), roundings=6
    )


def test_a_backward_pass_computes_only_what_is_needed():
    def backward(dy, x, gate, branch):
        return jax.vjp(lambda x, y: act.gated_residual(x, gate, y), x, branch)[1](dy)

    arrays = sample((6, 16), (6, 16), (16,), (6, 16))
    (call,) = list_calls(backward, *arrays)
    assert call.endswith("-> tensor<6x16xf32>")
    # Neither `x` nor `branch` is read.
    compiled = jax.jit(backward).lower(*arrays).compile()
    assert compiled.memory_analysis().argument_size_in_bytes == 4 * (6 * 16 + 16)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: PROGRAM.scaled(x, 1, x[0]), ValueError, "argument 2 .* rank 1"),
        (lambda x: PROGRAM.scaled(x, 1, x[:1, 1:]), ValueError, "argument 2"),
        (lambda x: PROGRAM.scaled(x > 0, 1, x[:1]), TypeError, "argument 0 .* i1"),
        (
            lambda x: PROGRAM.scaled(x, 1, x[:1] * 1j),
            TypeError,
            "argument 2 .* complex",
        ),
        (lambda x: PROGRAM.scaled(x, x.sum(), x[:1]), TypeError, "argument 1 .* f32"),
        (lambda x: PROGRAM.scaled(x, 1), TypeError, "3 arguments"),
        (lambda x: jax.vjp(PROGRAM.round, x), TypeError, "result 0 is int32"),
        (lambda x: PROGRAM.scaled_vjp(x, out=x), TypeError, "'out'"),
    ],
)
def test_a_compiled_function_names_the_wrong_argument(call, kind, message):
    with pytest.raises(kind, match=message):
        jax.jit(call).trace(np.ones((6, 16), np.float32))
