"""Runs programs on jagged nested tensors, as on one batch of all their tokens."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._build.program import load
from ._constants import constant_when_compiling
from ._library import call
from ._lookup import describe, find_module


def call_on_any(
    program: str, tensors: list[Tensor], numbers: list[float]
) -> Sequence[Tensor]:
    """Calls through the dispatcher."""
    jagged: list[Any] = [each for each in tensors if each.is_nested]
    if not jagged:
        return call(program, tensors, numbers)
    first = jagged[0]
    is_alike = all(
        isinstance(each.shape[1], torch.SymInt) and each.shape[:2] == first.shape[:2]
        for each in jagged
    )
    tokens = [each.values()[None] if each.is_nested else each for each in tensors]
    # Two tokens stand for any number, and one for a dimension that broadcasts.
    shapes = [
        (1, 2, *each.shape[2:]) if each.is_nested else tuple(each.shape)
        for each in tensors
    ]
    _check(
        program,
        is_alike,
        tuple([each.is_nested for each in tensors]),
        tuple([each.dtype for each in tensors]),
        tuple([tuple([int(size) for size in shape]) for shape in shapes if is_alike]),
    )
    return [
        torch.nested.nested_tensor_from_jagged(
            result[0],
            first.offsets(),
            first.lengths(),
            min_seqlen=first._maybe_min_seqlen,
            max_seqlen=first._maybe_max_seqlen,
        )
        for result in call(program, tokens, numbers)
    ]


@constant_when_compiling
def _check(
    program: str,
    is_alike: bool,
    are_jagged: tuple[bool, ...],
    dtypes: tuple[torch.dtype, ...],
    shapes: tuple[tuple[int, ...], ...],
) -> None:
    """Refuses a program in which one token's result depends on its place."""
    leading = {
        (i, d) for i, is_jagged in enumerate(are_jagged) if is_jagged for d in (0, 1)
    }
    if is_alike:
        tensors = [
            torch.empty(shape, dtype=dtype, device="meta")
            for dtype, shape in zip(dtypes, shapes, strict=True)
        ]
        module = find_module(program, describe(tensors))
        if leading.isdisjoint(module.indivisible | module.broadcast) and all(
            len(result.extents) > 1
            and all(
                extent.sources and extent.sources & leading
                for extent in result.extents[:2]
            )
            and result.extents[1].sources <= leading
            for result in module.results
        ):
            return
    raise NotImplementedError(
        f"{load(program).name}(): jagged tensors must share their offsets in dimension "
        "1, and nothing may be summed, moved or broadcast along dimensions 0 and 1"
    )
