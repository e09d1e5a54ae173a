"""Each layer's work between two matrix products is one kernel, and so is its VJP."""

from functools import partial

import layers
import pytest
from programs import Program
from running import assert_near, backward, forward

LAYERS = {
    "add_rms_norm": layers.add_rms_norm,
    "heads": layers.heads,
    "heads_64": partial(layers.heads, size=64),
    "heads_80_interleaved": partial(layers.heads, size=80, layout="interleaved"),
    "heads_256": partial(layers.heads, size=256),
    "heads_96_partial": partial(layers.heads, size=96, rotated=32),
    "heads_80_unaligned": partial(layers.heads, size=80, rotated=20),
    "heads_partial_interleaved": partial(
        layers.heads, rotated=64, layout="interleaved"
    ),
    "heads_spelled": partial(layers.heads, rotate=layers.spelled_rope),
    "heads_spelled_interleaved": partial(
        layers.heads, rotate=layers.spelled_rope, layout="interleaved"
    ),
    "rope": partial(layers.heads, norm=False),
    "rope_partial": partial(layers.heads, norm=False, rotated=32),
    "routed_gate": layers.routed_gate,
    "gated_rms_norm": partial(layers.gated_rms_norm, group=1024),
    "gated_rms_norm_in_groups": layers.gated_rms_norm,
    "masked_softmax": layers.masked_softmax,
    "capped_cross_entropy": layers.capped_cross_entropy,
    "group_norm": partial(layers.group_norm_silu, side=8),
    "group_norm_unaligned": partial(layers.group_norm_silu, channels=320, side=5),
    "group_norm_of_one": partial(layers.group_norm_silu, batch=1),
    "group_norm_channels_last": partial(
        layers.group_norm_silu, channels=320, channels_last=True
    ),
    "group_norm_channels_last_aligned": partial(
        layers.group_norm_silu, channels=256, channels_last=True
    ),
    "sum_over_experts": layers.sum_over_experts,
}


@pytest.mark.parametrize("name", LAYERS)
def test_is_one_kernel(name, gpu):
    program = Program()
    results, wrt = LAYERS[name](program, "bf16")
    done, expected = forward(program, results, gpu)
    assert len(done.launches) == 1, done.remarks
    assert_near(done, expected, "bf16", 1)

    # Each op's cotangent is rounded, and the reference's is not.
    done, expected = backward(program, results, gpu, wrt=wrt)
    assert len(done.main_launches) == 1 and len(done.launches) <= 2, done.remarks
    assert_near(done, expected, "bf16", 3)


@pytest.mark.parametrize("name", LAYERS)
def test_in_f64(name):
    program = Program()
    results, _ = LAYERS[name](program, "f64")
    assert_near(*forward(program, results, "cpu"), "f64", 1000)
    assert_near(*backward(program, results, "cpu"), "f64", 1000)


@pytest.mark.parametrize("name", LAYERS)
def test_in_iree(name):
    program = Program()
    results, wrt = LAYERS[name](program, "f32")
    assert_near(*forward(program, results, "iree"), "f32", 32)
    assert_near(*backward(program, results, "iree", wrt=wrt), "f32", 128)
