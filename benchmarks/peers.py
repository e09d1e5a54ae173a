"""The functions of ops.mlir in PyTorch, timed as `act-run --bench` times."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch._functorch.config
from torch import Tensor
from torch.nn import functional

# Operands are rotated through this many bytes, several times any L2 cache.
ROTATION_BYTES = 256 << 20
# Less than this, as in a decoding step, is in the cache in real use too.
TINY_BYTES = 4 << 20
CALLS_PER_GRAPH = 16
TINY_CALLS_PER_GRAPH = 500
REPLAYS = 9

Arguments = Sequence[tuple[int, ...] | float]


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


def halves(packed: Tensor) -> Tensor:
    return silu_mul(*packed.chunk(2, dim=-1))


def quantize(x: Tensor, group: int) -> tuple[Tensor, Tensor]:
    groups = torch.unflatten(x.float(), -1, (-1, group))
    largest = torch.finfo(torch.float8_e4m3fn).max
    scales = groups.abs().amax(-1, keepdim=True).clamp(min=1e-10) / largest
    values = (groups / scales).clamp(-largest, largest).to(torch.float8_e4m3fn)
    return values.flatten(-2), scales.squeeze(-1)


def norm_modulate(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return modulate(functional.layer_norm(x, x.shape[-1:], eps=1e-6), scale, shift)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    "silu_alpha": lambda x, alpha: x * torch.sigmoid(alpha * x),
    "golu": lambda x: x * torch.exp(-torch.exp(-x)),
    "golu_scalars": golu,
    "silu_mul": silu_mul,
    "silu_mul_clamp": silu_mul_clamp,
    "gelu_mul": lambda gate, up: functional.gelu(gate) * up,
    "halves": halves,
    "halves_quant": lambda packed: quantize(halves(packed), 128),
    "halves_quant_token": lambda packed: quantize(halves(packed), packed.size(1) // 2),
    "interleaved": lambda packed: silu_mul(packed[:, ::2], packed[:, 1::2]),
    "modulate": modulate,
    "modulate_full": modulate,
    "norm_modulate": norm_modulate,
}


def prepare(
    entry: str, function: Callable[..., Any], arguments: Arguments
) -> Callable[[], Any]:
    """Returns one call on fresh operands. A VJP is the backward pass alone."""
    values: list[Any] = [
        torch.randn(argument, dtype=torch.bfloat16, device="cuda")
        if isinstance(argument, tuple)
        else argument
        for argument in arguments
    ]
    if entry == "norm_modulate_vjp" and values[-1].size(0) == 1:
        # Inductor 2.11 gives such a gradient of rank 3 the wrong shape, and fails.
        values[-2:] = [row.flatten() for row in values[-2:]]
    if not entry.endswith("_vjp"):
        return lambda: function(*values)
    cotangent, *inputs = values
    if entry == "silu_alpha_vjp":
        inputs[1] = torch.tensor(inputs[1], device="cuda")
    tensors = [value.requires_grad_() for value in inputs if torch.is_tensor(value)]
    output = function(*inputs)
    return lambda: torch.autograd.grad(output, tensors, cotangent, retain_graph=True)


def time_peer(entry: str, arguments: Arguments, *, compiled: bool) -> float:
    """Returns the median microseconds of a call, replayed from a CUDA graph."""
    size = sum(2 * math.prod(a) for a in arguments if isinstance(a, tuple))
    is_tiny = size <= TINY_BYTES
    function = FUNCTIONS[entry.removesuffix("_vjp")]
    if compiled:
        # A backward pass is replayed, so it may not overwrite what was saved.
        torch._functorch.config.donated_buffer = False
        function = torch.compile(function, fullgraph=True, dynamic=False)
    # A backward pass runs on the stream of its forward pass.
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        count = 1 if is_tiny else math.ceil(ROTATION_BYTES / size)
        calls = [prepare(entry, function, arguments) for _ in range(count)]
        calls *= TINY_CALLS_PER_GRAPH if is_tiny else math.ceil(CALLS_PER_GRAPH / count)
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
