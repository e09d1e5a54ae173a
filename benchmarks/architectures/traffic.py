"""The bytes that PyTorch's own memory-bound ops read, from PyTorch's profiler.

- Each ATen op counts once, with the bytes of its tensor arguments. The ops that it
  calls in turn do not count. An op that is only a name for others, such as `to`,
  `reshape` or `cross_entropy_loss`, counts as those, if it runs any.
- An expanded argument counts each element once. A lookup counts what it looks up, and
  an argument that is only written, or gives only a shape, does not count.
- Views and allocations read nothing.
- Matrix products, convolutions and attention are left out with all that runs inside
  them. So is the gradient of an attention that PyTorch composed of plain ops. The sum
  that makes a bias's gradient counts, and so do autograd's sums of cotangents.
"""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._C._profiler import (
    RecordScope,
    _ExperimentalConfig,
    _ExtraFields_TorchOp,
    _ProfilerEvent,
    _TensorMetadata,
)

_ATTENTION = re.compile(r"aten::.*attention")
_PRODUCT = re.compile(
    r"\w+::(.*(_mm|matmul|conv\dd|conv_transpose|convolution).*"
    r"|mm|bmm|mv|addmm_?|addmv_?|baddbmm_?|linear|einsum)$"
)
_READS_NOTHING = re.compile(
    r"aten::(.*_like|new_.*|empty.*|zeros|ones|full|arange|fill_|zero_|resize_|set_"
    r"|_unsafe_view|unsafe_split.*|detach_|_local_scalar_dense|is_.*|record_stream)$"
)
# The positions of the arguments that are read, where not all are.
_READ_ARGUMENTS = {"aten::copy_": [1], "aten::nll_loss_backward": [0, 2]}
# The position of the indices into the first argument.
_LOOKUPS = {"aten::embedding": 1, "aten::gather": 2, "aten::nll_loss_forward": 1}


def _count_bytes(argument: object) -> int:
    if isinstance(argument, list):
        return sum(map(_count_bytes, argument))
    if not isinstance(argument, _TensorMetadata):
        return 0
    sizes = zip(argument.sizes, argument.strides, strict=True)
    elements = math.prod(size if stride else min(size, 1) for size, stride in sizes)
    return elements * argument.dtype.itemsize


def _count_read(name: str, arguments: list[Any]) -> int:
    if name in _LOOKUPS:
        table, indices = arguments[0], arguments[_LOOKUPS[name]]
        width = table.sizes[-1] if name == "aten::embedding" else 1
        found: int = math.prod(indices.sizes) * width * table.dtype.itemsize
        return found + _count_bytes(indices)
    positions = _READ_ARGUMENTS.get(name, range(len(arguments)))
    return sum(_count_bytes(arguments[each]) for each in positions)


@functools.cache
def _does_work(name: str, overload: str) -> bool:
    """Whether this is an ATen op with a kernel of its own that reads memory."""
    if not name.startswith("aten::") or _READS_NOTHING.match(name):
        return False
    op = getattr(getattr(torch.ops.aten, name[len("aten::") :]), overload or "default")
    if op.is_view or torch.Tag.inplace_view in op.tags:
        return False
    keys = torch.DispatchKey
    return bool(
        op.has_kernel_for_dispatch_key(keys.CPU)
        or op.has_kernel_for_dispatch_key(keys.CUDA)
        or not op.has_kernel_for_dispatch_key(keys.CompositeImplicitAutograd)
    )


def _walk(
    events: list[_ProfilerEvent], in_attention: bool = False
) -> Iterator[tuple[_ExtraFields_TorchOp, bool]]:
    for event in events:
        inside = in_attention or bool(_ATTENTION.match(event.name))
        if isinstance(event.extra_fields, _ExtraFields_TorchOp):
            yield event.extra_fields, inside
        yield from _walk(event.children, inside)


def measure_reads(run: Callable[[], object]) -> Counter[str]:
    """Returns the bytes that each kind of op reads during `run()`."""
    with torch.autograd.profiler.profile(
        record_shapes=True,
        use_kineto=True,
        experimental_config=_ExperimentalConfig(capture_overload_names=True),
    ) as profile:
        run()
    # Unlike the public list of events, the tree has the types in a list of tensors.
    roots = profile.kineto_results.experimental_event_tree()

    # A node of the backward pass has the number of the last forward op that saw it.
    made_by_attention = {
        fields.sequence_number: inside
        for fields, inside in _walk([e for e in roots if "autograd::" not in e.name])
    }
    reads: Counter[str] = Counter()

    def visit(event: _ProfilerEvent) -> None:
        name, fields = event.name, event.extra_fields
        if not isinstance(fields, _ExtraFields_TorchOp):
            return
        if _ATTENTION.match(name) or _PRODUCT.match(name):
            return
        if fields.scope == RecordScope.BACKWARD_FUNCTION and made_by_attention.get(
            fields.sequence_number
        ):
            return
        if _does_work(name, event.overload_name):
            reads[name.removeprefix("aten::")] += _count_read(name, fields.inputs)
            return
        for child in event.children:
            visit(child)

    for root in roots:
        visit(root)
    return +reads
