"""DDP and DTensor, on two local processes."""

import pytest
import torch
import torch.distributed as dist
from cases import CASES, assert_accurate, assert_identical, random
from ranks import join_group
from torch import nn

import act_mlir.torch as act

if not dist.is_available() or not dist.is_gloo_available():
    pytest.skip("needs torch.distributed with gloo", allow_module_level=True)

from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
)
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    RowwiseParallel,
    parallelize_module,
)


class SwiGLU(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.gate, self.up, self.down = (
            nn.Linear(4, 6),
            nn.Linear(4, 6),
            nn.Linear(6, 4),
        )
        self.double()

    def forward(self, x):
        return self.down(act.silu_mul(self.gate(x), self.up(x)))


def check_ddp(mesh):
    x = random((2, 3, 4), "cpu", torch.float64)
    whole, replica = SwiGLU(), nn.parallel.DistributedDataParallel(SwiGLU())
    whole(x).mean().backward()
    replica(x[dist.get_rank()]).mean().backward()
    for actual, expected in zip(replica.parameters(), whole.parameters(), strict=True):
        assert_accurate(actual.grad, expected.grad)


def check_tensor_parallel(mesh):
    plan = {
        "gate": ColwiseParallel(use_local_output=False),
        "up": ColwiseParallel(use_local_output=False),
        "down": RowwiseParallel(),
    }
    whole, parallel = SwiGLU(), parallelize_module(SwiGLU(), mesh, plan)
    x = random((3, 4), "cpu", torch.float64)
    with CommDebugMode() as communication:
        result = parallel(x)
    # The sum after `down`.
    assert communication.get_total_counts() == 1
    assert_accurate(result, whole(x).detach())
    result.sum().backward()
    whole(x).sum().backward()
    for actual, expected in zip(parallel.parameters(), whole.parameters(), strict=True):
        assert_accurate(actual.grad.full_tensor(), expected.grad)


def compare(mesh, function, tensors, placements):
    """Checks the value and two orders of gradients. Returns the sharded value."""

    def derivatives(tensors):
        result = function(*tensors)
        first = torch.autograd.grad(result, tensors, result, create_graph=True)
        second = torch.autograd.grad(first, tensors, tensors)
        return result, *first, *second

    tensors = [tensor.requires_grad_() for tensor in tensors]
    sharded = [
        distribute_tensor(tensor.detach(), mesh, [placement]).requires_grad_()
        for tensor, placement in zip(tensors, placements, strict=True)
    ]
    results = derivatives(sharded)
    for actual, expected in zip(results, derivatives(tensors), strict=True):
        assert_accurate(actual.full_tensor(), expected.detach())
    return results[0]


def check_every_function(mesh):
    for case in CASES:
        inputs = case.inputs("cpu", torch.float64)
        for dim in range(inputs[0].ndim):
            placements = [Shard(dim)] + [Replicate()] * (len(inputs) - 1)
            result = compare(mesh, case.function, inputs, placements)
            is_split = dim == 1 and case.name.endswith("and_mul")
            is_normed = dim == inputs[0].ndim - 1 and "norm" in case.name
            is_whole = is_split or is_normed
            assert result.placements == (Replicate() if is_whole else Shard(dim),)


def check_placements(mesh):
    def shard(shape, placement):
        tensor = random(shape, "cpu", torch.float64)
        return distribute_tensor(tensor, mesh, [placement]).requires_grad_()

    # Sharded tokens need no communication, and leave the scale's gradient to be summed.
    x, scale = shard((2, 6, 4), Shard(1)), shard((2, 4), Replicate())
    with CommDebugMode() as communication:
        result = act.modulate(x, scale)
        gradients = torch.autograd.grad(result, [x, scale], x)
    assert communication.get_total_counts() == 0
    assert [each.placements for each in gradients] == [(Shard(1),), (Partial(),)]

    # A partial sum is completed before anything nonlinear.
    local = random((3, 4), "cpu")
    partial = DTensor.from_local(local, mesh, [Partial()])
    assert_identical(act.gelu(partial).full_tensor(), act.gelu(2 * local))

    for shapes, placements in [
        ([(4, 6), (4, 6)], [Shard(0), Shard(1)]),
        ([(4, 6), (1, 6)], [Replicate(), Shard(0)]),
        ([(1, 6), (6,)], [Shard(0), Replicate()]),
    ]:
        tensors = [random(shape, "cpu", torch.float64) for shape in shapes]
        compare(mesh, act.silu_mul, tensors, placements)

    with pytest.raises(RuntimeError, match="DTensors"):
        act.silu_mul(partial, local)


def check_unused_result(mesh):
    fused = act.fuse(lambda x, y: (2 * x, torch.log(y) * x))
    x, y = (
        distribute_tensor(torch.zeros(4, 6), mesh, [Shard(dim)]).requires_grad_()
        for dim in (0, 1)
    )
    first, _ = fused(x, y)
    with CommDebugMode() as communication:
        first.backward(torch.ones_like(first))
    assert communication.get_total_counts() == 0
    assert (x.grad.full_tensor() == 2).all() and y.grad is None


def check_in_place_and_compiled(mesh):
    x = distribute_tensor(random((4, 6), "cpu"), mesh, [Shard(0)])
    expected = act.gelu(random((4, 6), "cpu"))
    compiled = torch.compile(lambda x: act.gelu(x), fullgraph=True, backend="aot_eager")
    assert_identical(compiled(x).full_tensor(), expected)
    act.gelu_(x)
    assert_identical(x.full_tensor(), expected)


def check_quantizers(mesh):
    def assert_same(sharded, whole):
        for actual, expected in zip(sharded, whole, strict=True):
            assert_identical(actual.float().full_tensor(), expected.float())

    packed = random((2, 4, 128), "cpu")
    for dim, placement in enumerate([Shard(0), Shard(1), Replicate()]):
        sharded = distribute_tensor(packed, mesh, [Shard(dim)])
        for group_size in (32, None):
            results = act.quantize(sharded, group_size, column_major_scales=True)
            assert [each.placements for each in results] == [(placement,)] * 2
            assert_same(results, act.quantize(packed, group_size))

    counts = torch.tensor([3, 1], dtype=torch.int32)
    expected = act.silu_and_mul_quant(2 * packed, 32)
    act.silu_and_mul_quant(packed, 32, counts=counts, out=expected)
    for dim in (0, 1):
        sharded = distribute_tensor(packed, mesh, [Shard(dim)])
        # Tokens are gathered, since a count is of them all.
        whole = sharded.redistribute(placements=[Replicate()]) if dim else sharded
        out = act.silu_and_mul_quant(2 * whole, 32)
        replicated = distribute_tensor(counts, mesh, [Replicate()])
        act.silu_and_mul_quant(sharded, 32, counts=replicated, out=out)
        assert_same(out, expected)


def run_rank(rank, store, checks):
    join_group(rank, store)
    mesh = init_device_mesh("cpu", (2,))
    for check in checks:
        check(mesh)
    dist.barrier()
    dist.destroy_process_group()


# Checks share processes, which take seconds to start.
@pytest.mark.parametrize(
    "checks",
    [
        [
            check_ddp,
            check_tensor_parallel,
            check_placements,
            check_quantizers,
            check_unused_result,
            check_in_place_and_compiled,
        ],
        [check_every_function],
    ],
    ids=["models_and_placements", "every_function"],
)
def test_on_two_processes(checks, tmp_path, monkeypatch):
    # These are tests of CPU tensors, which should not claim a GPU for each rank. A rank
    # has started the driver by the time that it could hide the GPUs itself.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    torch.multiprocessing.spawn(run_rank, (tmp_path / "store", checks), nprocs=2)
