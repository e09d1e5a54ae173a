"""Checks what a caller passes."""

from numbers import Integral, Real

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from .._build.dtypes import DType, find_dtype


def to_array(name: str, value: object) -> jax.Array:
    if not isinstance(value, jax.Array | np.ndarray | np.generic):
        raise TypeError(f"{name} must be an array, not {type(value).__name__}")
    return jnp.asarray(value)


def as_option(name: str, number: object) -> str:
    """Turns a number that is compiled into the kernel into an option."""
    if not isinstance(number, Real):
        found = "a traced value" if isinstance(number, jax.core.Tracer) else None
        raise TypeError(
            f"argument '{name}' must be a constant number, "
            f"not {found or type(number).__name__}"
        )
    return f"{int(number) if isinstance(number, Integral) else float(number)}"


def as_dtype(name: str, dtype: DTypeLike | None) -> DType | None:
    if dtype is None:
        return None
    try:
        return find_dtype(jax.dtypes.canonicalize_dtype(dtype).name)
    except TypeError:
        raise TypeError(f"argument '{name}' must be a type, not {dtype!r}") from None
