"""A call as a primitive of JAX, and its rules for derivatives and `vmap`.

act derives VJPs, and JAX starts from JVPs. So a JVP is a second primitive, whose
transpose is the VJP. It runs only in forward mode, as the VJP's own VJP with respect
to the cotangents.
"""

# JAX passes the rules tracers, abstract values and symbolic zeros.
# ruff: noqa: ANN401

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla
from jax.sharding import AbstractMesh

from .._build.dtypes import FLOAT_TYPES, find_dtype
from ._callee import Axes, Callee, describe
from ._lowering import lower
from ._sharding import Plan, find_explicit_mesh, make_plan, vary_alike

# Takes the arrays.
_call_p = Primitive("act")
# Takes the arrays, and then a tangent for each of `wrt`.
_jvp_p = Primitive("act_jvp")


def call(callee: Callee, arrays: Sequence[jax.Array]) -> list[jax.Array]:
    return _apply(callee, (), *arrays)


def _split(operands: Sequence[Any], wrt: Sequence[int]) -> tuple[list[Any], list[Any]]:
    count = len(operands) - len(wrt)
    return list(operands[:count]), list(operands[count:])


def _bind(callee: Callee, wrt: tuple[int, ...], *operands: jax.Array) -> Any:
    alike = vary_alike(operands)
    if wrt:
        return _jvp_p.bind(*alike, callee=callee, wrt=wrt)
    return _call_p.bind(*alike, callee=callee)


def _plan(
    callee: Callee, wrt: Sequence[int], mesh: AbstractMesh, avals: Sequence[Any]
) -> Plan:
    arguments, results = callee.find_axes(describe(_split(avals, wrt)[0]))
    axes = Axes([*arguments, *(arguments[index] for index in wrt)], results)
    return make_plan(axes, mesh, avals)


# Outside `jit`, an abstract mesh would not say which devices are meant.
@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _reshard_and_bind(
    callee: Callee, wrt: tuple[int, ...], mesh: AbstractMesh, *operands: jax.Array
) -> Any:
    specs = _plan(callee, wrt, mesh, [*map(jax.typeof, operands)]).arguments
    with jax.sharding.use_abstract_mesh(mesh):
        return _bind(callee, wrt, *map(jax.reshard, operands, specs))


def _apply(callee: Callee, wrt: tuple[int, ...], *operands: jax.Array) -> list[Any]:
    """Returns the results, or with `wrt` their tangents."""
    # A wrong call is refused here, before `vmap` has changed its shapes.
    callee.find_results(describe(_split(operands, wrt)[0]))
    if (mesh := find_explicit_mesh(map(jax.typeof, operands))) is not None:
        return list(_reshard_and_bind(callee, wrt, mesh, *operands))
    return list(_bind(callee, wrt, *operands))


def _evaluate_abstractly(
    *avals: Any, callee: Callee, wrt: tuple[int, ...] = ()
) -> list[Any]:
    results = callee.find_results(describe(_split(avals, wrt)[0]))
    specs: Sequence[jax.P] = [jax.P()] * len(results)
    if (mesh := find_explicit_mesh(avals)) is not None:
        specs = _plan(callee, wrt, mesh, avals).results
    # All vary alike, but some may be on no mesh.
    like = min(avals, key=lambda each: each.sharding.mesh.empty)
    return [
        like.update(
            shape=shape,
            dtype=jnp.dtype(dtype),
            weak_type=False,
            sharding=like.sharding.update(spec=spec),
        )
        for (dtype, shape), spec in zip(results, specs, strict=True)
    ]


def _find_moving(tangents: Sequence[Any]) -> tuple[int, ...]:
    """The tangent of integers has the type `float0`."""
    return tuple(
        place
        for place, each in enumerate(tangents)
        if not isinstance(each, ad.Zero) and each.dtype != jax.float0
    )


def _differentiate_call(
    arrays: Sequence[Any], tangents: Sequence[Any], *, callee: Callee
) -> tuple[list[Any], list[Any]]:
    results = call(callee, arrays)
    if not (wrt := _find_moving(tangents)):
        return results, [
            ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results
        ]
    for place, result in enumerate(results):
        if find_dtype(result.dtype) not in FLOAT_TYPES:
            raise TypeError(
                f"'{callee}' has no derivative, since its result {place} is "
                f"{result.dtype}; pass its arguments through jax.lax.stop_gradient"
            )
    return results, _apply(callee, wrt, *arrays, *(tangents[i] for i in wrt))


def _pull_back(
    callee: Callee, wrt: Sequence[int], cotangents: Sequence[Any], arrays: Sequence[Any]
) -> list[Any]:
    """A gradient that is just a cotangent, as a residual's is, takes no memory."""
    operands = [*map(ad.instantiate_zeros, cotangents), *arrays]
    vjp = callee.differentiate(wrt, len(cotangents))
    originals = dict(
        zip(wrt, vjp.find_sharing(describe(operands)).originals, strict=True)
    )
    gradients = {i: operands[at] for i, at in originals.items() if at is not None}
    if rest := [index for index in wrt if index not in gradients]:
        vjp = callee.differentiate(rest, len(cotangents))
        gradients |= zip(rest, call(vjp, _replace_unread(vjp, operands)), strict=True)
    return [gradients[index] for index in wrt]


def _replace_unread(callee: Callee, arrays: Sequence[Any]) -> list[Any]:
    """Lets an array that is read stand in for one that only lends its shape.

    XLA then need not compute or keep the latter.
    """
    types = describe(arrays)
    unread = callee.find_sharing(types).unread
    twins = {types[i]: each for i, each in enumerate(arrays) if i not in unread}
    return [
        twins.get(types[i], each) if i in unread else each
        for i, each in enumerate(arrays)
    ]


def _transpose_jvp(
    cotangents: Sequence[Any], *operands: Any, callee: Callee, wrt: tuple[int, ...]
) -> list[Any]:
    arrays, tangents = _split(operands, wrt)
    pairs = zip(wrt, tangents, strict=True)
    wanted = [index for index, each in pairs if ad.is_undefined_primal(each)]
    if all(isinstance(each, ad.Zero) for each in cotangents):
        return [None] * len(operands)
    found = dict(
        zip(wanted, _pull_back(callee, wanted, cotangents, arrays), strict=True)
    )
    return [*[None] * len(arrays), *map(found.get, wrt)]


def _transpose_call(
    cotangents: Sequence[Any], *arrays: Any, callee: Callee
) -> list[Any]:
    """For a call that is linear in some arrays, as a VJP is in its cotangents."""
    wrt = tuple(i for i, each in enumerate(arrays) if ad.is_undefined_primal(each))
    anywhere = [
        ad.instantiate_zeros(ad.Zero(each.aval)) if i in wrt else each
        for i, each in enumerate(arrays)
    ]
    found = dict(zip(wrt, _pull_back(callee, wrt, cotangents, anywhere), strict=True))
    return [*map(found.get, range(len(arrays)))]


def _compute_jvp(*operands: Any, callee: Callee, wrt: tuple[int, ...]) -> list[Any]:
    arrays, tangents = _split(operands, wrt)
    # A VJP is linear in its cotangents, so any will do.
    results = callee.find_results(describe(arrays))
    cotangents = [jnp.zeros(shape, dtype) for dtype, shape in results]
    vjp = callee.differentiate(wrt, len(results))
    return _pull_back(vjp, range(len(results)), tangents, [*cotangents, *arrays])


def _differentiate_jvp(
    operands: Sequence[Any], tangents: Sequence[Any], **parameters: Any
) -> Any:
    moving = _find_moving(tangents)

    def compute(chosen: dict[int, Any]) -> list[Any]:
        return _compute_jvp(
            *(chosen.get(i, each) for i, each in enumerate(operands)), **parameters
        )

    return jax.jvp(
        compute, [{i: operands[i] for i in moving}], [{i: tangents[i] for i in moving}]
    )


def _batch(
    operands: Sequence[Any],
    dims: Sequence[int | None],
    *,
    callee: Callee,
    wrt: tuple[int, ...] = (),
) -> tuple[list[Any], list[int]]:
    mapped = {
        place: jnp.moveaxis(operands[place], dim, 0)
        for place, dim in enumerate(dims)
        if dim is not None
    }
    size = next(iter(mapped.values())).shape[0]
    arrays = _split(operands, wrt)[0]
    types = tuple(
        each._replace(shape=mapped[place].shape[1:]) if place in mapped else each
        for place, each in enumerate(describe(arrays))
    )

    def apply_to_sample(sample: dict[int, Any]) -> list[Any]:
        return _apply(callee, wrt, *(sample.get(*each) for each in enumerate(operands)))

    if found := callee.add_batch(types):
        batched, shareable = found
        # A tangent has the shape of its array.
        owners = [*range(len(arrays)), *wrt]
        shared = shareable - {owners[place] for place in mapped}
        for place, each in enumerate(operands):
            if place not in mapped:
                length = 1 if owners[place] in shared else size
                mapped[place] = jax.lax.broadcast(each, [length])
        results = _apply(batched, wrt, *(mapped[place] for place in sorted(mapped)))
    else:
        results = jax.lax.map(apply_to_sample, mapped)
    return results, [0] * len(results)


for _primitive in (_call_p, _jvp_p):
    _primitive.multiple_results = True
    _primitive.def_impl(functools.partial(xla.apply_primitive, _primitive))
    _primitive.def_abstract_eval(_evaluate_abstractly)
    batching.primitive_batchers[_primitive] = _batch
ad.primitive_jvps[_call_p] = _differentiate_call
ad.primitive_jvps[_jvp_p] = _differentiate_jvp
ad.primitive_transposes[_call_p] = _transpose_call
ad.primitive_transposes[_jvp_p] = _transpose_jvp
mlir.register_lowering(_jvp_p, mlir.lower_fun(_compute_jvp))
# A lowering that is cached sees copies of its operands, and not who donated them.
mlir.register_lowering(_call_p, lower, cacheable=False)
