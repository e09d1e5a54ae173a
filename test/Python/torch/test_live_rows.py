"""`live_rows` behind regions that do not quantise."""

import pytest
import torch
from cases import assert_identical, random

import act_mlir.torch as act

REGIONS = {
    "gate": lambda x: [act.gelu_and_mul(x)],
    "norm": lambda x: act.add_rms_norm(x, x.tanh(), None),
    "softmax": lambda x: [act.softmax(x), x.amax(-1, keepdim=True)],
    "rope": lambda x: [act.rope(x, x.cos(), x.sin())],
    "heads": lambda x: [act.rms_norm(x.unflatten(-1, (4, -1)))],
}


@pytest.mark.parametrize("name", REGIONS)
def test_a_region_leaves_zeros_in_dead_rows(name, device):
    region = REGIONS[name]
    fused = act.fuse(lambda x, counts: [act.live_rows(y, counts) for y in region(x)])
    x = random((4, 5, 64), device, torch.bfloat16)
    counts = [2, 0, 9, -1]
    expected = act.fuse(region)(x)
    for expert, count in enumerate(counts):
        x[expert, max(count, 0) :] = torch.nan
        for result in expected:
            result[expert, max(count, 0) :] = 0
    counts = torch.tensor(counts, dtype=torch.int32, device=device)
    assert_identical(list(fused(x, counts)), list(expected))
    assert fused.ir(x, counts).count("act.live_rows") == len(expected)


def test_has_no_gradient():
    x, counts = torch.ones(1, 2, 4, requires_grad=True), torch.ones(1).int()
    with pytest.raises(NotImplementedError, match="has no gradient"):
        act.live_rows(x, counts).sum().backward()


def test_can_only_be_returned():
    with pytest.raises(NotImplementedError, match="can only be returned"):
        act.fuse(lambda x, counts: act.live_rows(x, counts) + 1)(
            torch.ones(1, 2, 4), torch.ones(1).int()
        )
