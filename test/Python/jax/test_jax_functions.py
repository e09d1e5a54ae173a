"""Values and gradients of the built-in functions, and what they take and refuse."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references
from references import CASES, LABELS, assert_close, check, sample, with_gradients

import act_mlir.jax as act

pytestmark = pytest.mark.usefixtures("devices")


@pytest.mark.parametrize("name", CASES)
def test_f32(name):
    function, reference, shapes = CASES[name]
    check(with_gradients, function, reference, *sample(*shapes))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
@pytest.mark.parametrize("name", ["silu_mul", "layer_norm", "cross_entropy"])
def test_other_types(name, dtype):
    function, reference, shapes = CASES[name]
    with jax.enable_x64(dtype == "float64"):
        found = check(
            with_gradients, function, reference, *sample(*shapes, dtype=dtype)
        )
    assert {each.dtype.name for each in jax.tree.leaves(found)} == {dtype}


def test_a_large_sum_has_threads_and_a_workspace():
    arrays = sample((2048, 256), (256,), (256,))
    check(with_gradients, act.layer_norm, references.layer_norm, *arrays)


def test_without_jit():
    function, reference, shapes = CASES["rms_norm"]
    arrays = sample(*shapes)
    expected = references.in_f64(with_gradients(reference), *arrays)
    assert_close(with_gradients(function)(*arrays), expected)
    with jax.disable_jit():
        assert_close(function(*arrays), expected[0])


def test_subnormal_numbers_are_kept():
    x = np.float32([1e-40, -90])
    exact = x.astype(float) / (1 + np.exp(-x.astype(float)))
    np.testing.assert_allclose(np.asarray(jax.jit(act.silu)(x)), exact, rtol=1e-4)


def test_empty_arrays():
    x, weight = sample((0, 16), (16,))
    y, (dx, dweight) = jax.jit(with_gradients(act.rms_norm))(x, weight)
    assert y.shape == dx.shape == (0, 16)
    np.testing.assert_array_equal(dweight, np.zeros(16))
    assert jax.vmap(act.softmax)(x).shape == (0, 16)


def test_numbers_yield_to_arrays():
    (x,) = sample((8, 16), dtype="bfloat16")
    expected = references.in_f64(lambda x: references.golu(x, 1.1), x)
    # Under `jit` a number is a weakly typed array.
    for found in (
        act.golu(x, 1.1),
        jax.jit(act.golu)(x, 1.1),
        act.golu(x, jnp.full(16, 1.1)),
    ):
        assert found.dtype == jnp.bfloat16
        assert_close(found, expected)
    assert act.golu(x, np.ones(16, np.float32)).dtype == jnp.float32


def test_numbers_alone_and_their_gradients():
    assert_close(act.gelu(1), references.in_f64(references.gelu, 1.0))
    check(jax.grad, act.gelu, references.gelu, 0.5)
    transform = lambda f: jax.grad(lambda alpha, x: f(x, alpha).sum())  # noqa: E731
    check(transform, act.golu, references.golu, 1.5, *sample((8,)))


def test_the_sign_of_a_zero_is_not_lost_in_a_cache():
    x = jnp.ones(4)
    assert [np.signbit(act.golu(x, each)[0]) for each in (0.0, -0.0)] == [False, True]


def test_labels_may_be_weakly_typed():
    (logits,) = sample((5, 16))
    expected = references.in_f64(references.cross_entropy, logits, np.full(5, 3))
    assert_close(act.cross_entropy(logits, jnp.full(5, 3)), expected)


def linear_losses(**options):
    def reference(x, weight, bias):
        plain = {k: v for k, v in options.items() if k != "chunk_size"}
        return references.cross_entropy(x @ weight.T + bias, **plain)

    return (
        lambda x, w, bias: act.linear_cross_entropy(x, w, LABELS, bias, **options),
        reference,
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reduction": "sum", "chunk_size": 8},
        {**references.SMOOTHED, "chunk_size": 5},
    ],
    ids=["mean", "sum", "none"],
)
def test_linear_cross_entropy(options):
    arrays = sample((4, 6, 8), (16, 8), (16,))
    # The product, the loss, and the product of its gradient.
    check(with_gradients, *linear_losses(**options), *arrays, roundings=3)


def test_linear_cross_entropy_has_a_hessian():
    transform = lambda f: jax.hessian(f, argnums=2)  # noqa: E731
    arrays = sample((4, 6, 8), (16, 8), (16,))
    check(transform, *linear_losses(chunk_size=8), *arrays, roundings=3)


def test_linear_cross_entropy_keeps_small_gradients_in_f16():
    x, weight = np.zeros((4096, 8), np.float16), np.zeros((64, 8), np.float16)
    labels, bias = np.zeros(4096, np.int32), np.float16([0] * 63 + [-12])
    loss = lambda bias: 1024 * act.linear_cross_entropy(x, weight, labels, bias)  # noqa: E731
    expected = 1024 * np.exp(-12) / 63
    np.testing.assert_allclose(jax.grad(loss)(bias)[-1], expected, rtol=2.0**-9)


def test_linear_cross_entropy_holds_few_logits():
    rows, classes = 4096, 65536
    x, weight = (jax.ShapeDtypeStruct((n, 16), jnp.float32) for n in (rows, classes))
    step = jax.jit(jax.grad(act.linear_cross_entropy, (0, 1)))
    compiled = step.lower(x, weight, np.zeros(rows, np.int32)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 4 * rows * classes / 2


def test_linear_cross_entropy_of_no_rows():
    x, weight = sample((0, 8), (16, 8))
    loss = lambda w: act.linear_cross_entropy(x, w, LABELS[0, :0], reduction="sum")  # noqa: E731
    value, gradient = jax.value_and_grad(loss)(weight)
    assert value == 0 and not gradient.any()


X = np.ones((2, 4, 16), np.float32)
REFUSALS = {
    "integers": (lambda x: act.gelu(x.astype(int)), TypeError, "'x'.*int32"),
    "complex": (lambda x: act.silu_mul(x, x + 1j), TypeError, "'up'.*complex64"),
    "list": (lambda x: act.silu_mul(x, [1.0]), TypeError, "'up'.*list"),
    "none": (lambda x: act.gelu(None), TypeError, "'x'.*NoneType"),
    "width": (lambda x: act.rms_norm(x, x[0, 0, :5]), ValueError, "5 .* of 'weight'"),
    "rank": (lambda x: act.layer_norm(x[0, 0], x), ValueError, "'weight' has 3"),
    "odd": (lambda x: act.silu_and_mul(x[..., 1:]), ValueError, "even.*'packed'"),
    "no_rows": (lambda x: act.softmax(x.sum()), ValueError, "'x' must have"),
    "eps": (lambda x: act.rms_norm(x, eps=x.sum()), TypeError, "'eps'.*traced"),
    "option": (lambda x: act.gelu(x, True), TypeError, "'approximate'"),
    "out_dtype": (
        lambda x: act.gated_residual(x, x, x, out_dtype=int),
        TypeError,
        "'out_dtype'",
    ),
    "labels": (lambda x: act.cross_entropy(x, x[..., 0]), ValueError, "'target'"),
    "logits": (
        lambda x: act.cross_entropy(LABELS, LABELS[:, 0]),
        TypeError,
        "'logits'",
    ),
    "reduction": (
        lambda x: act.cross_entropy(x, LABELS, reduction="max"),
        ValueError,
        "'reduction'",
    ),
    "classes": (
        lambda x: act.linear_cross_entropy(x, x[0, :, 1:], LABELS),
        ValueError,
        "'weight'",
    ),
    "group": (lambda x: act.quantize(x, 32), ValueError, "'group_size'.*'x'"),
    "sample": (
        lambda x: jax.vmap(act.rms_norm)(x, x[:, 0, :5]),
        ValueError,
        "dimension 0 of 'weight'",
    ),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_the_argument(name):
    function, kind, message = REFUSALS[name]
    with pytest.raises(kind, match=message):
        jax.jit(function).trace(X)
