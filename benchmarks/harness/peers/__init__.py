"""Who competes on a case: act, PyTorch, and the libraries that have its function."""

import functools
from collections.abc import Collection
from importlib import import_module
from typing import NamedTuple

import torch

from ..cases import Case
from ..functions import FUNCTIONS
from ..operands import Call, Operands, bind
from ..results import describe_error
from .library import Binder, Function, Library, forward


class Contestant(NamedTuple):
    # Of several that are named "peer/variant", the fastest counts.
    name: str
    bind: Binder
    overwrites_inputs: bool


@functools.cache
def load_library(peer: str, device: str) -> Library | str:
    """Returns what the module named after `peer` offers, or why it cannot."""
    if device != "cuda":
        return "it needs a GPU"
    try:
        library: Library = import_module(f".{peer.lower()}", __name__).load()
    except Exception as error:
        return describe_error(error)
    return library


def _compile(formula: Function) -> Binder:
    # With `fullgraph`, Dynamo fails where it would otherwise fall back to eager.
    compiled = torch.compile(formula, fullgraph=True, dynamic=False)

    def bind_compiled(operands: Operands) -> Call:
        x, *rest = operands.inputs
        if operands.cotangents:
            # Inductor 2.11 fails on a norm's gradient of shape [1, 1, width].
            rest = [t.flatten() if t.shape[:-1] == (1, 1) else t for t in rest]
        return bind(compiled, operands._replace(inputs=[x, *rest]))

    return bind_compiled


def list_contestants(
    case: Case, device: str, peers: Collection[str]
) -> tuple[list[Contestant], dict[str, str]]:
    """Returns act and the `peers` that have the function, and who is absent why."""
    function = FUNCTIONS[case.function]
    in_place = function.is_in_place
    contestants = [Contestant("act", forward(function.act), in_place)]
    absent = {}
    for peer in peers:
        overwrites = in_place
        if peer == "eager":
            binders = {peer: forward(function.formula)}
        elif peer == "compile":
            binders = {peer: _compile(function.formula)}
        elif isinstance(library := load_library(peer, device), str):
            binders, absent[peer] = {}, library
        else:
            binders = {
                peer + key.removeprefix(case.entry): binder
                for key, binder in library.binders.items()
                if key.partition("/")[0] == case.entry
            }
            overwrites |= case.entry in library.overwriting
        contestants += [Contestant(*each, overwrites) for each in binders.items()]
    return contestants, absent
