"""Reads version 1 of a program, which exports of release 0.1 hold.

That was a list of MLIR ops. Its values were numbered with one for each result, and an
operand was such a number, or a literal in a string.
"""

import re
from typing import Any

from .dtypes import BY_ELEMENT
from .program import Argument, Parameter, Program, Ref


def migrate(fields: dict[str, Any]) -> Program:
    parameters = fields["parameters"]
    values = [Ref(index) for index in range(len(parameters))]
    steps: list[list[Argument]] = []

    def add(*step: Argument) -> int:
        steps.append(list(step))
        return len(parameters) + len(steps) - 1

    for op, given, elements, attribute in fields["nodes"]:
        operands = [values[i] if isinstance(i, int) else float(i) for i in given]
        dtype = BY_ELEMENT[elements[0]]
        if op == "unsqueeze":
            index = add(op, *operands, int(attribute))
        elif op == "act.split":
            index = add("split", *operands, re.findall(r"\((\w+)\)", attribute)[0])
        elif op == "act.live_rows":
            index = add("live_rows", *operands)
        elif op == "act.quantize" and len(elements) == 2:
            # With `counts`, the scales that are returned are those of a later op.
            is_column_major = any(
                len(values) + 1 == _skip_live_rows(fields, each)
                for each in fields["column_major"]
            )
            index = add("find_scales", *operands, dtype, attribute, is_column_major)
        else:
            index = add("elementwise", op, attribute, dtype, operands)
        items = range(len(elements)) if len(elements) > 1 else [None]
        values += [Ref(index, item) for item in items]

    return Program(
        fields["name"],
        [Parameter(name) for name, _, rank in parameters if rank is not None],
        [name for name, _, rank in parameters if rank is None],
        steps,
        [values[index] for index in fields["results"]],
        [None] * len(fields["results"]),
        batch_rank=fields["batch_rank"],
        gradients=tuple(map(tuple, fields["gradients"])),
    )


def _skip_live_rows(fields: dict[str, Any], value: int) -> int:
    """Returns the value whose live rows `value` is, or else that value itself."""
    first = len(fields["parameters"])
    for op, operands, elements, _ in fields["nodes"]:
        if first == value and op == "act.live_rows":
            return int(operands[0])
        first += len(elements)
    return value
