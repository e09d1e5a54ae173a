"""Decides what a backward pass computes, and from which tensors."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from ._constants import differentiate
from ._sharing import find_sharing


class Vjp(NamedTuple):
    # Computes the gradients that are not just a cotangent. None if all are.
    program: str | None
    # For each input, its gradient's place in (None, *cotangents, *results).
    places: list[int]


def plan_vjp(program: str, needed: Sequence[bool], tensors: Sequence[Tensor]) -> Vjp:
    """`tensors` are the cotangents, and then one input for each of `needed`."""
    wrt = [index for index, is_needed in enumerate(needed) if is_needed]
    places = [0] * len(needed)
    # Compiled autograd traces this with Dynamo, which cannot ask the compiler.
    if wrt and not is_dynamo_compiling():
        sharing = find_sharing(differentiate(program, tuple(wrt)), tensors)
        for index, cotangent in zip(wrt, sharing.originals, strict=True):
            if cotangent is not None:
                places[index] = 1 + cotangent
    computed = tuple([index for index in wrt if not places[index]])
    for place, index in enumerate(computed):
        places[index] = 1 + len(tensors) - len(needed) + place
    return Vjp(differentiate(program, computed) if computed else None, places)


def replace_unread(program: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Lets a tensor that is read stand in for one that only lends its shape.

    A traced backward pass then does not use the latter, which need not be saved.
    """
    unread = find_sharing(program, tensors).unread
    read = [tensor for place, tensor in enumerate(tensors) if place not in unread]
    replaced = list(tensors)
    for place in unread:
        twins = (each for each in read if _are_alike(each, tensors[place]))
        replaced[place] = next(twins, tensors[place])
    return replaced


def _are_alike(lhs: Tensor, rhs: Tensor) -> bool:
    return lhs.dtype == rhs.dtype and statically_known_true(
        sym_eq(tuple(lhs.shape), tuple(rhs.shape))
    )
