"""Patched models under DDP and FSDP2, on two local processes."""

import pytest
import torch
import torch.distributed as dist
from patching import assert_fused, assert_same, make_blocks, make_rows, train
from ranks import join_group

import act_mlir.torch as act

if not dist.is_available() or not dist.is_gloo_available():
    pytest.skip("needs torch.distributed with gloo", allow_module_level=True)

from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor


def replicate(model):
    return torch.nn.parallel.DistributedDataParallel(model)


def shard(model):
    mesh = init_device_mesh("cpu", (2,))
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
    return model


def check(distribute, patch_first):
    """Each rank takes half of the batch, and must learn as one that takes it all."""
    whole, model, x = make_blocks(), make_blocks(), make_rows()
    if patch_first:
        act.patch(model)
    model = distribute(model)
    if not patch_first:
        act.patch(model)

    rank = dist.get_rank()
    optimizer = torch.optim.SGD(whole.parameters(), lr=0.1)
    our_optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        output, *gradients = train(model, x[rank])
        expected, *expected_gradients = train(whole, x)
        assert_same(output, expected[rank])
        assert_same(
            [g.full_tensor() if isinstance(g, DTensor) else g for g in gradients],
            expected_gradients,
        )
        optimizer.step()
        our_optimizer.step()
    assert_fused(lambda: train(model, x[rank]))


def run_rank(rank, store):
    join_group(rank, store)
    # The checks share processes, which take seconds to start.
    check(replicate, patch_first=True)
    check(replicate, patch_first=False)
    check(shard, patch_first=True)
    check(shard, patch_first=False)
    dist.barrier()
    dist.destroy_process_group()


def test_ddp_and_fsdp2(tmp_path, monkeypatch):
    # These are tests of CPU tensors, which should not claim a GPU for each rank.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    torch.multiprocessing.spawn(run_rank, (tmp_path / "store",), nprocs=2)
