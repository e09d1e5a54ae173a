"""A program that release 0.1 exported still gives the results that it stored."""

import json
import runpy
from pathlib import Path

import pytest
import torch
from cases import RecordOps
from torch.export.passes import move_to_device_pass

import act_mlir.torch as act

INPUTS = Path(__file__).parents[2] / "Artifact" / "Inputs"
RELEASE = INPUTS / "release-0.1"
compare = runpy.run_path(str(INPUTS / "run_release.py"))["compare"]

ELEMENTS = {
    torch.float8_e4m3fn: "f8E4M3FN",
    torch.float8_e5m2: "f8E5M2",
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.float32: "f32",
    torch.float64: "f64",
}


def list_calls(exported):
    ops = (torch.ops.act.call.default, torch.ops.act.call_into.default)
    return [node for node in exported.graph.nodes if node.target in ops]


def test_stored_results(device):
    exported = move_to_device_pass(torch.export.load(RELEASE / "export.pt2"), device)
    assert not any("version" in node.args[0] for node in list_calls(exported))
    inputs, stored = torch.load(RELEASE / "export.pt")
    results = exported.module()(*(tensor.to(device) for tensor in inputs))
    assert results.keys() == stored.keys()
    for name, expected in stored.items():
        actual = results[name]
        assert (actual.dtype, actual.stride()) == (expected.dtype, expected.stride())
        arrays = (each.cpu().double().numpy() for each in (actual, expected))
        compare(name, *arrays, ELEMENTS[expected.dtype], device)


class Gelu(torch.nn.Module):
    def forward(self, x):
        return act.gelu(x)


def test_a_new_export_has_a_version():
    (call,) = list_calls(torch.export.export(Gelu(), (torch.ones(4),)))
    assert json.loads(call.args[0])["version"] == 2


# A later version may have any other fields.
LATER = json.dumps({"version": 3, "name": "gelu", "regions": []})
REFUSAL = r"gelu\(\): the program has version 3, but .* reads versions up to 2"


def test_a_later_export_is_refused(tmp_path):
    exported = torch.export.export(Gelu(), (torch.ones(4),))
    (call,) = list_calls(exported)
    call.update_arg(0, LATER)
    torch.export.save(exported, tmp_path / "later.pt2")
    with pytest.raises(RuntimeError, match=REFUSAL):
        torch.export.load(tmp_path / "later.pt2").module()(torch.ones(4))


@pytest.mark.parametrize("place", ["cpu", "meta"])
def test_a_later_program_is_refused_by_each_op(place):
    x = torch.ones(4, device=place)
    with RecordOps(), pytest.raises(RuntimeError, match=REFUSAL):
        torch.ops.act.call_into(LATER, [x], [x], [])
    assert x.is_meta or (x == 1).all()
    with pytest.raises(RuntimeError, match=REFUSAL):
        torch.ops.act.call(LATER, [x.requires_grad_()], [])
