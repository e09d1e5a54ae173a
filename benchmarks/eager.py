"""The functions of ops.mlir in eager PyTorch, timed as `act-run --bench` times."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# Operands are rotated through this many bytes, several times any L2 cache.
ROTATION_BYTES = 256 << 20
CALLS_PER_GRAPH = 16
REPLAYS = 9


def golu(x: Tensor, alpha: float, beta: float, gamma: float) -> Tensor:
    return alpha * x * torch.exp(-beta * torch.exp(-gamma * x))


def silu_mul(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def silu_mul_clamp(
    gate: Tensor, up: Tensor, limit: float, alpha: float, offset: float
) -> Tensor:
    gate = gate.clamp(max=limit)
    return gate * torch.sigmoid(alpha * gate) * (up.clamp(-limit, limit) + offset)


def modulate(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return x * (1 + scale) + shift


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    "silu_alpha": lambda x, alpha: x * torch.sigmoid(alpha * x),
    "golu": lambda x: x * torch.exp(-torch.exp(-x)),
    "golu_scalars": golu,
    "silu_mul": silu_mul,
    "silu_mul_clamp": silu_mul_clamp,
    "halves": lambda packed: silu_mul(*packed.chunk(2, dim=-1)),
    "interleaved": lambda packed: silu_mul(packed[:, ::2], packed[:, 1::2]),
    "modulate": modulate,
    "modulate_full": modulate,
}


def prepare(
    entry: str, arguments: Sequence[tuple[int, ...] | float]
) -> Callable[[], Any]:
    """Returns one call on fresh operands. A VJP is the backward pass alone."""
    function = FUNCTIONS[entry.removesuffix("_vjp")]
    values: list[Any] = [
        torch.randn(argument, dtype=torch.bfloat16, device="cuda")
        if isinstance(argument, tuple)
        else argument
        for argument in arguments
    ]
    if not entry.endswith("_vjp"):
        return lambda: function(*values)
    cotangent, *inputs = values
    if entry == "silu_alpha_vjp":
        inputs[1] = torch.tensor(inputs[1], device="cuda")
    tensors = [value.requires_grad_() for value in inputs if torch.is_tensor(value)]
    output = function(*inputs)
    return lambda: torch.autograd.grad(output, tensors, cotangent, retain_graph=True)


def time_eager(entry: str, arguments: Sequence[tuple[int, ...] | float]) -> float:
    """Returns the median microseconds of a call, replayed from a CUDA graph."""
    size = sum(2 * math.prod(a) for a in arguments if isinstance(a, tuple))
    # A backward pass runs on the stream of its forward pass.
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        calls = [
            prepare(entry, arguments) for _ in range(math.ceil(ROTATION_BYTES / size))
        ]
        calls *= math.ceil(CALLS_PER_GRAPH / len(calls))
        calls[0]()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            for call in calls:
                call()
        times = []
        for _ in range(REPLAYS):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            times.append(start.elapsed_time(end) * 1000 / len(calls))
    return float(statistics.median(times))
