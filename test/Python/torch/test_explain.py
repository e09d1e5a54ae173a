"""`explain` tells what runs where, and why."""

import re
from pathlib import Path

import pytest
import torch
from patching import (
    WIDTH,
    Block,
    assert_fused,
    find_unfused,
    make_blocks,
    make_language_model,
    make_rows,
    make_tokens,
)

import act_mlir.torch as act
from act_mlir.torch._capture.dynamo import names


def test_regions_with_their_calls_kernels_and_bytes(device):
    model, x = make_blocks(device, count=3), make_rows(device)
    explanation = act.explain(model, x)
    by_ops = {row.ops.removeprefix("dropout "): row for row in explanation.regions}
    assert by_ops.keys() == {"mul pow mean add rsqrt mul", "silu mul", "add"}
    assert {(row.calls, row.kernels) for row in explanation.regions} == {(3, 1)}
    # The norm reads its rows and its weight, and writes as many rows.
    norm = by_ops["mul pow mean add rsqrt mul"]
    assert norm.bytes == 3 * (2 * x.nbytes + 4 * WIDTH)
    assert norm.where.startswith("patching.py:")
    assert [(row.ops, row.calls) for row in explanation.left] == [("linear", 9)]
    assert not explanation.uncaptured
    assert norm.where in str(explanation)


def test_leaves_the_model_as_it_was():
    model, x = make_blocks(), make_rows()
    act.explain(model, x)
    assert find_unfused(lambda: model(x))
    act.patch(model)
    act.explain(model, x)
    assert_fused(lambda: model(x))


class Awkward(Block):
    def forward(self, x):
        x = super().forward(x).cumsum(-1)
        for _ in range(2):
            x = x.tanh() * x.sum().item()
        return x


def test_says_what_stayed_with_pytorch():
    model, x = Awkward(), make_rows()
    for _ in range(2):
        explanation = act.explain(model, x)
        (row,) = [
            each for each in explanation.uncaptured if each.ops == "Awkward.forward"
        ]
        assert "loop" in row.reason and row.calls == 1
        assert not any("tanh" in each.ops for each in explanation.regions)
    act.patch(model)
    assert find_unfused(lambda: model(x))["aten::tanh"] == 2


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_group_norm_stays_where_pytorch_is_faster(layout):
    model = torch.nn.Sequential(torch.nn.GroupNorm(2, 6), torch.nn.SiLU())
    x = torch.randn(2, 6, 4, 5).contiguous(memory_format=layout)
    reasons = [row.reason for row in act.explain(model, x).left]
    expected = ["PyTorch is faster at a group norm whose channels are last"]
    assert reasons == (expected if layout == torch.channels_last else [])


def test_takes_a_function():
    explanation = act.explain(lambda x: (x + 1).cumsum(0).exp(), torch.ones(4))
    assert sorted(row.ops for row in explanation.regions) == ["add", "exp"]
    (row,) = explanation.left
    assert (row.ops, row.reason, row.bytes) == (
        "cumsum",
        "act has no rule for aten.cumsum",
        16,
    )


def test_a_cache_ends_a_graph_in_each_layer():
    model = make_language_model(num_hidden_layers=2)
    with torch.no_grad():
        explanation = act.explain(model, make_tokens(), use_cache=True)
    assert [
        row.calls for row in explanation.uncaptured if "passes around" in row.reason
    ] == [2]


def test_a_package_whose_name_begins_with_torch_is_the_users():
    file, scope = f"{Path(torch.__file__).parent}vision/layers.py", {"torch": torch}
    exec(
        compile("def inner(x): return torch.nn.functional.silu(x)", file, "exec"), scope
    )
    inner = scope["inner"]
    (row,) = act.explain(lambda x: inner(x), make_rows()).regions
    assert row.where == "layers.py:1"


def test_only_a_product_is_called_one():
    explanation = act.explain(lambda x: x.cummax(-1)[0] @ x.mT, make_rows())
    reasons = {row.ops: row.reason for row in explanation.left}
    assert reasons["cummax"] == "act has no rule for aten.cummax"
    assert reasons["matmul"].startswith("products")


@pytest.mark.parametrize("name", names.NAMES)
def test_pytorch_has_each_private_name(name):
    assert names.find(name) is not None


def test_each_private_name_that_is_looked_up_is_listed():
    files = Path(act.__file__).parent.rglob("*.py")
    text = "".join(each.read_text() for each in files)
    used = set(re.findall(r'find\(\s*"(torch[\w.]+)"', text))
    assert used and used <= set(names.NAMES)


def test_a_missing_name_costs_only_its_feature(monkeypatch):
    monkeypatch.delattr("torch._dynamo.convert_frame.fullgraph_capture")
    x, model = make_rows(), make_blocks()
    with pytest.raises(NotImplementedError, match="needs for fuse"):
        act.fuse(lambda x: x + 1)(x)
    act.patch(model)
    assert_fused(lambda: act.gelu(model(x)))
