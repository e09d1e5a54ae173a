"""Calls on several devices: under `shard_map`, and on explicit and automatic axes."""

from functools import partial

import jax
import numpy as np
import pytest
import references
from jax import P
from jax.sharding import AxisType, NamedSharding
from references import CASES, LABELS, assert_close, in_f64, sample, with_gradients

import act_mlir.jax as act

both_kinds = pytest.mark.parametrize("kind", ["Auto", "Explicit"])


@pytest.fixture
def make_mesh(devices):
    shape = (2, 2) if len(devices) >= 4 else (min(len(devices), 2), 1)
    return lambda kind="Auto": jax.make_mesh(
        shape, ("data", "model"), (AxisType[kind],) * 2, devices=devices[::-1]
    )


def place(mesh, arrays, specs):
    pairs = zip(arrays, specs, strict=True)
    return [jax.device_put(each, NamedSharding(mesh, spec)) for each, spec in pairs]


def run(function, *arrays):
    """Returns the results, and whether any array was gathered."""
    compiled = jax.jit(function).lower(*arrays).compile()
    return compiled(*arrays), "all-gather" in compiled.as_text()


@pytest.mark.parametrize("check_vma", [True, False])
def test_shard_map_sums_the_gradient_of_a_replicated_weight(make_mesh, check_vma):
    rows = P("data", "model")
    sharded = jax.shard_map(
        act.layer_norm,
        mesh=make_mesh(),
        in_specs=(rows, P(), P()),
        out_specs=rows,
        check_vma=check_vma,
    )
    arrays = sample(*CASES["layer_norm"].shapes)
    expected = in_f64(with_gradients(references.layer_norm), *arrays)
    assert_close(jax.jit(with_gradients(sharded))(*arrays), expected)
    assert_close(sharded(*arrays), expected[0])


@both_kinds
def test_shard_map_over_some_axes(make_mesh, kind):
    specs = [P(("data", "model")), P()]
    sharded = jax.shard_map(
        act.rms_norm,
        in_specs=(P("data"), P()),
        out_specs=P("data"),
        axis_names={"data"},
    )
    mesh, arrays = make_mesh(kind), sample(*CASES["rms_norm"].shapes)
    expected = in_f64(with_gradients(references.rms_norm), *arrays)
    with jax.set_mesh(mesh):
        found = jax.jit(with_gradients(sharded))(*place(mesh, arrays, specs))
    assert_close(found, expected)


def test_shard_map_knows_which_results_vary(make_mesh):
    mapped = partial(jax.shard_map, act.rms_norm, mesh=make_mesh(), out_specs=P("data"))
    x, weight = sample((4, 16), (16,))
    expected = in_f64(references.rms_norm, x, weight)
    assert_close(jax.jit(mapped(in_specs=(P("data"), P())))(x, weight), expected)
    weights = np.tile(weight, make_mesh().shape["model"])
    with pytest.raises(ValueError, match="out_specs"):
        jax.jit(mapped(in_specs=(P("data"), P("model"))))(x, weights)


def test_grad_inside_shard_map(make_mesh):
    def step(loss, x, weight, labels):
        return jax.grad(lambda w: loss(x, w, labels, reduction="sum"))(weight)

    sharded = jax.shard_map(
        partial(step, act.linear_cross_entropy),
        mesh=make_mesh(),
        in_specs=(P("data"), P(), P("data")),
        out_specs=P(),
    )
    arrays = [*sample((4, 6, 8), (16, 8)), LABELS]
    expected = in_f64(partial(step, linear_reference), *arrays)
    assert_close(jax.jit(sharded)(*arrays), expected, roundings=3)


def linear_reference(x, weight, labels, **options):
    return references.cross_entropy(x @ weight.T, labels, **options)


@both_kinds
@pytest.mark.parametrize(
    ("name", "specs"),
    [
        ("rms_norm", [P("data", "model"), P()]),
        ("learned_golu", [P("data", None, "model"), P("model")]),
        ("modulate", [P(("data", "model")), P(("data", "model")), P()]),
        ("cross_entropy", [P("data", "model")]),
    ],
)
def test_each_device_computes_its_own_shards(make_mesh, kind, name, specs):
    function, reference, shapes = CASES[name]
    mesh, arrays = make_mesh(kind), sample(*shapes)
    expected = in_f64(with_gradients(reference), *arrays)
    with jax.set_mesh(mesh):
        placed = place(mesh, arrays, specs)
        assert not run(function, *placed)[1]
        found = run(with_gradients(function), *placed)[0]
    assert_close(found, expected)
    assert found[1][0].sharding.is_equivalent_to(placed[0].sharding, 3)


@both_kinds
def test_rows_that_are_sharded_are_gathered(make_mesh, kind):
    """No mesh is set, and the weight is on none."""
    x, weight = sample((4, 16), (16,))
    (placed,) = place(make_mesh(kind), [x], [P("data", "model")])
    expected = in_f64(references.rms_norm, x, weight)
    assert_close(jax.jit(act.rms_norm)(placed, weight), expected)
    assert_close(act.rms_norm(placed, weight), expected)


@both_kinds
def test_sharded_rows_are_quantized_where_they_are(make_mesh, kind):
    function = jax.jit(partial(act.quantize, format="mxfp4", packed_scales=True))
    (x,) = sample((4, 6, 128))
    found, was_gathered = run(
        function, *place(make_mesh(kind), [x], [P("data", "model")])
    )
    for shards, whole in zip(found, function(x), strict=True):
        assert np.asarray(shards).tobytes() == np.asarray(whole).tobytes()
    assert not was_gathered


def test_shardings_that_only_jit_knows(devices):
    mesh = jax.sharding.Mesh(devices, "data")
    shardings = [NamedSharding(mesh, spec) for spec in (P("data"), P())]
    arrays = sample((8, 16), (16,))
    step = jax.jit(with_gradients(act.rms_norm), in_shardings=shardings)
    assert_close(step(*arrays), in_f64(with_gradients(references.rms_norm), *arrays))
    assert "all-gather" not in step.lower(*arrays).compile().as_text()


def test_uneven_shards_add_no_padding_to_a_sum(make_mesh):
    rows = NamedSharding(make_mesh(), P("data"))

    def constrained(x, alpha):
        return act.golu(jax.lax.with_sharding_constraint(x + 1, rows), alpha)

    reference = lambda x, alpha: references.golu(x + 1, alpha)  # noqa: E731
    references.check(with_gradients, constrained, reference, *sample((5, 16), (16,)))


@both_kinds
def test_vmap_over_a_sharded_batch(make_mesh, kind):
    per_sample = lambda f: jax.vmap(with_gradients(f), (0, None))  # noqa: E731
    mesh, arrays = make_mesh(kind), sample((4, 6, 16), (16,))
    expected = in_f64(per_sample(references.rms_norm), *arrays)
    with jax.set_mesh(mesh):
        placed = place(mesh, arrays, [P("data"), P()])
        found, was_gathered = run(per_sample(act.rms_norm), *placed)
    assert_close(found, expected)
    assert not was_gathered


@both_kinds
def test_linear_cross_entropy_of_sharded_rows(make_mesh, kind):
    step = partial(jax.value_and_grad, argnums=(0, 1))
    mesh, arrays = make_mesh(kind), [*sample((4, 6, 8), (16, 8)), LABELS]
    expected = in_f64(step(linear_reference), *arrays)
    with jax.set_mesh(mesh):
        placed = place(mesh, arrays, [P("data"), P(), P("data")])
        loss = partial(act.linear_cross_entropy, chunk_size=8)
        found, was_gathered = run(step(loss), *placed)
    assert_close(found, expected, roundings=3)
    assert not was_gathered
