"""A model's last product and its cross-entropy, a chunk of rows at a time.

The derivative of a summed loss takes the gradients while each chunk of logits is at
hand. Only that of a loss for each row has to compute the logits again.
"""

import functools
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike, DTypeLike

from .._build.dtypes import FLOAT_TYPES, find_dtype, widen
from .._definitions.functions import check_out_dtype
from .._definitions.linear_loss import (
    HALF_COTANGENT,
    check_chunk_size,
    check_shapes,
    choose_chunk_size,
)
from .._definitions.row_functions import check_reduction
from ._arguments import as_dtype, as_option, to_array
from ._row_functions import Reduction, cross_entropy, find_divisor
from ._sharding import find_explicit_mesh, vary_alike

# "x" with a row for each label, "weight", and perhaps "bias".
_Inputs = dict[str, Array]


class _Options(NamedTuple):
    ignore_index: int
    label_smoothing: float
    chunk_size: int


def _widen(dtype: DTypeLike) -> DTypeLike:
    return widen(find_dtype(jnp.dtype(dtype))).name


def _cut(rows: Array, size: int) -> Array:
    """A chunk is every so many rows, so that it has some of each shard's."""
    length, *rest = rows.shape
    count = (length + size - 1) // size
    padding = [(0, count * size - length, 0), *[(0, 0, 0)] * len(rest)]
    padded = jax.lax.pad(rows, jnp.zeros((), rows.dtype), padding)
    return padded.reshape(size, count, *rest).swapaxes(0, 1)


def _join(chunks: Array, length: int) -> Array:
    rows = jax.lax.collapse(chunks.swapaxes(0, 1), 0, 2)
    return jax.lax.dynamic_slice_in_dim(rows, 0, length)


def _run_chunks(
    options: _Options,
    inputs: _Inputs,
    target: Array,
    cotangents: Array | None = None,
    wanted: Collection[str] = (),
) -> tuple[Array, _Inputs]:
    """Returns each row's loss, and the `wanted` gradients. Neither is rounded."""
    x, weight = inputs["x"], inputs["weight"]
    wide = _widen(x.dtype)
    bias = inputs["bias"][None].astype(wide) if "bias" in inputs else 0
    multiply = functools.partial(jnp.matmul, preferred_element_type=wide)

    def find_losses(logits: Array, labels: Array) -> Array:
        return cross_entropy(
            logits,
            labels,
            ignore_index=options.ignore_index,
            label_smoothing=options.label_smoothing,
            reduction="none",
            out_dtype=wide,
        )

    def run_chunk(sums: _Inputs, chunk: tuple[Array, ...]) -> tuple[_Inputs, Any]:
        rows, labels, dlosses = chunk
        logits = (multiply(rows, weight.T) + bias).astype(x.dtype)
        if not wanted:
            return sums, (find_losses(logits, labels), None)
        losses, pull_back = jax.vjp(lambda each: find_losses(each, labels), logits)
        (dlogits,) = pull_back(dlosses)
        terms = {"weight": multiply(dlogits.T, rows), "bias": dlogits.sum(0, wide)}
        dx = multiply(dlogits, weight) if "x" in wanted else None
        return {name: sums[name] + terms[name] for name in sums}, (losses, dx)

    # The rows that pad the last chunk have a cotangent of zero.
    cut = functools.partial(_cut, size=options.chunk_size)
    zeros = {name: jnp.zeros_like(inputs[name], wide) for name in wanted if name != "x"}
    gradients, (losses, dx) = jax.lax.scan(
        run_chunk, zeros, jax.tree.map(cut, (x, target, cotangents))
    )
    if dx is not None:
        gradients["x"] = _join(dx, x.shape[0])
    return _join(losses, x.shape[0]), gradients


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _find_total(options: _Options, inputs: _Inputs, target: Array) -> Array:
    return _run_chunks(options, inputs, target)[0].sum()


@functools.partial(_find_total.defjvp, symbolic_zeros=True)
def _differentiate_total(
    options: _Options, primals: tuple[_Inputs, Array], tangents: tuple[_Inputs, Array]
) -> tuple[Array, Array]:
    inputs, target = primals
    moving = {k: v for k, v in tangents[0].items() if not isinstance(v, SymbolicZero)}
    dtype = inputs["x"].dtype
    factor = HALF_COTANGENT if dtype == jnp.float16 else 1.0
    cotangents = jnp.full_like(target, factor, _widen(dtype))
    losses, gradients = _run_chunks(options, inputs, target, cotangents, moving)
    total = losses.sum()
    terms = (jnp.sum(gradients[k] * v.astype(total.dtype)) for k, v in moving.items())
    return total, sum(terms, jnp.zeros_like(total)) / factor


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _find_row_losses(options: _Options, inputs: _Inputs, target: Array) -> Array:
    return _run_chunks(options, inputs, target)[0]


def _save(
    options: _Options, inputs: _Inputs, target: Array
) -> tuple[Array, tuple[_Inputs, Array]]:
    return _find_row_losses(options, inputs, target), (inputs, target)


def _pull_back_rows(
    options: _Options, saved: tuple[_Inputs, Array], cotangents: Array
) -> tuple[_Inputs, None]:
    inputs, target = saved
    gradients = _run_chunks(options, inputs, target, cotangents, inputs)[1]
    return {name: gradients[name].astype(inputs[name].dtype) for name in inputs}, None


_find_row_losses.defvjp(_save, _pull_back_rows)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _compute(
    options: _Options, reduction: Reduction, inputs: _Inputs, target: Array
) -> Array:
    def compute(inputs: _Inputs, target: Array) -> Array:
        labels, *arrays = vary_alike([target.reshape(-1), *inputs.values()])
        flat = dict(zip(inputs, arrays, strict=True))
        flat["x"] = flat["x"].reshape(labels.size, flat["x"].shape[-1])
        if reduction == "none":
            return _find_row_losses(options, flat, labels).reshape(target.shape)
        total = _find_total(options, flat, labels)
        return total / find_divisor(
            labels, options.ignore_index, reduction, total.dtype
        )

    mesh = find_explicit_mesh(map(jax.typeof, [target, *inputs.values()]))
    if mesh is None:
        return compute(inputs, target)
    # How to shard the products is for XLA to choose.
    rows = jax.typeof(inputs["x"]).sharding.spec[:-1] if reduction == "none" else ()
    with jax.sharding.use_abstract_mesh(mesh):
        automatic: Callable[..., Array] = jax.sharding.auto_axes(
            compute, out_sharding=jax.P(*rows)
        )
        return automatic(inputs, target)


def linear_cross_entropy(
    x: ArrayLike,
    weight: ArrayLike,
    target: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: Reduction = "mean",
    out_dtype: DTypeLike | None = None,
    chunk_size: int | None = None,
) -> Array:
    """Returns `cross_entropy(x @ weight.T + bias, target)` in little memory.

    The logits exist for only `chunk_size` rows at a time, forward and backward.
    """
    given = {"x": x, "weight": weight, **({} if bias is None else {"bias": bias})}
    inputs: _Inputs = {}
    for name, each in given.items():
        what = f"linear_cross_entropy(): argument '{name}'"
        inputs[name] = to_array(what, each)
        found, expected = inputs[name].dtype, inputs["x"].dtype
        if find_dtype(found) not in FLOAT_TYPES:
            raise TypeError(f"{what} cannot be of type {found}")
        if found != expected:
            raise TypeError(f"{what} must be {expected}, as 'x' is, not {found}")
    x, target = (
        inputs["x"],
        to_array("linear_cross_entropy(): argument 'target'", target),
    )
    check_shapes(x, inputs["weight"], inputs.get("bias"), target, ValueError)
    check_reduction(reduction)
    check_chunk_size(chunk_size)
    dtype = as_dtype("out_dtype", out_dtype)
    check_out_dtype(dtype)

    if jax.export.is_symbolic_dim(target.size):
        size = chunk_size or choose_chunk_size(0, x.shape[-1])
    else:
        size = chunk_size or choose_chunk_size(target.size, x.shape[-1])
        size = min(size, max(target.size, 1))
    smoothing = float(as_option("label_smoothing", label_smoothing))
    as_option("ignore_index", ignore_index)
    options = _Options(ignore_index, smoothing, size)
    loss: Array = _compute(options, reduction, inputs, target)
    return loss.astype(dtype.name if dtype else x.dtype)
