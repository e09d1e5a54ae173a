"""A patched module is the module that it was: its code, its state and its life."""

import copy
import functools
import gc
import inspect
import io
import pickle
import weakref

import pytest
import torch
from cases import assert_identical, distance, random
from patching import (
    WIDTH,
    Block,
    assert_fused,
    assert_same,
    assert_trains_alike,
    count_ops,
    find_unfused,
    make_blocks,
    make_language_model,
    make_rows,
    make_tokens,
    train,
    with_patched_copy,
)
from torch import nn

import act_mlir.torch as act


def test_patch_and_unpatch(device):
    model, x = make_language_model(device), make_tokens(device)

    def describe():
        return (
            [(name, id(each), type(each)) for name, each in model.named_modules()],
            [(name, id(each)) for name, each in model.named_parameters()],
            # `generate` and `Trainer` choose their arguments by it.
            inspect.signature(model.forward),
            repr(model),
        )

    description, state = describe(), copy.deepcopy(model.state_dict())
    before, ops = train(model, x), count_ops(lambda: train(model, x))

    report = act.patch(model)
    assert report and report.keys() <= dict(model.named_modules()).keys()
    assert_same(train(model, x), before)
    assert_fused(lambda: train(model, x))
    assert describe() == description
    assert_identical(model.state_dict(), state)

    assert sorted(act.unpatch(model)) == sorted(report)
    assert_identical(train(model, x), before)
    assert count_ops(lambda: train(model, x)) == ops
    assert act.unpatch(model) == []


def test_other_instances_stay_unpatched():
    plain, patched = with_patched_copy(make_blocks())
    assert_trains_alike(plain, patched, make_rows())


def test_one_unpatch_undoes_two_patches():
    model, x = make_blocks(), make_rows()
    unfused = find_unfused(lambda: model(x))
    act.patch(model[0])
    act.patch(model)
    act.patch(model)
    assert_fused(lambda: model(x))
    act.unpatch(model)
    assert find_unfused(lambda: model(x)) == unfused


@pytest.mark.parametrize(
    "name", ["gelu", "gelu_fast", "gelu_new", "gelu_pytorch_tanh", "quick_gelu", "silu"]
)
def test_activation_alone(name, device):
    activations = pytest.importorskip("transformers.activations")
    module, x = activations.get_activation(name), random((64,), device)
    expected = module(x.double())
    assert list(act.patch(module)) == [""]
    assert_same(module(x).double(), expected, tolerance=2.0**-21)
    assert_fused(lambda: module(x))


class Modulate(nn.Module):
    def forward(self, x, scale, shift):
        return x * (1 + scale) + shift


def test_rounding(device):
    module = Modulate()
    tensors = [random((8, 64), device, torch.bfloat16, seed) for seed in range(3)]
    eager, exact = module(*tensors), module(*(each.double() for each in tensors))

    act.patch(module)
    assert_identical(module(*tensors), eager)
    assert not count_ops(lambda: module(*tensors))["aten::mul"]
    act.patch(module, rounding="once")
    assert module(*tensors).dtype == torch.bfloat16
    assert distance([module(*tensors)], [exact]) < 0.8 * distance([eager], [exact])
    act.patch(module, rounding="eager")
    assert_identical(module(*tensors), eager)
    with pytest.raises(ValueError, match="rounding"):
        act.patch(module, rounding="twice")


def test_second_derivative(device):
    def penalise(model):
        x = make_rows(device).requires_grad_()
        (slope,) = torch.autograd.grad(model(x).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), list(model.parameters()))

    plain, patched = with_patched_copy(make_blocks(device, count=1))
    assert_same(penalise(patched), penalise(plain))


def load_other_weights(model):
    state = {name: 1.5 * each for name, each in model.state_dict().items()}
    model.load_state_dict(state, assign=True)


@pytest.mark.parametrize(
    "change",
    [
        load_other_weights,
        lambda model: model[0].norm.weight.data.neg_(),
        lambda model: model[0].norm.weight.requires_grad_(False),
        lambda model: setattr(model[1].norm, "eps", 0.5),
        lambda model: setattr(model[1], "act_fn", nn.Tanh()),
        lambda model: setattr(model[0], "norm", nn.LayerNorm(WIDTH)),
        lambda model: model.pop(1),
    ],
    ids=["state", "data", "frozen", "number", "activation", "norm", "fewer"],
)
def test_change_after_the_first_call(change):
    models, x = with_patched_copy(make_blocks()), make_rows()
    for model in models:
        train(model, x)
        change(model)
    assert_same(train(models[1], x), train(models[0], x))


def test_other_modules_put_in_before_patching():
    model = make_blocks()
    model[0].act_fn, model[1].norm = nn.Tanh(), nn.LayerNorm(WIDTH)
    assert_trains_alike(*with_patched_copy(model), make_rows())


def test_cast_after_the_first_call():
    plain, patched = with_patched_copy(make_blocks(count=1))
    patched(make_rows())
    x = make_rows().double()
    assert_same(patched.double()(x), plain.double()(x), tolerance=1e-13)


@pytest.mark.parametrize("when", ["before", "after"])
def test_forward_that_a_library_replaced_on_the_class(when, monkeypatch):
    def forward(self, x):
        return self.down_proj(self.act_fn(self.up_proj(x)) - self.gate_proj(x))

    mlp, x = make_language_model().model.layers[0].mlp, make_rows(width=2 * WIDTH)
    expected = forward(mlp, x)
    if when == "before":
        monkeypatch.setattr(type(mlp), "forward", forward)
    act.patch(mlp)
    mlp(x)
    monkeypatch.setattr(type(mlp), "forward", forward)
    assert_same(mlp(x), expected)
    assert_fused(lambda: mlp(x))


def test_forward_that_a_library_replaced_on_the_instance():
    model, x = make_blocks(), make_rows()
    model[0].act_fn.forward = torch.relu
    expected = model(x)
    act.patch(model)
    assert_same(model(x), expected)
    act.unpatch(model)
    assert model[0].act_fn.forward is torch.relu


def test_unpatch_after_a_library_has_wrapped_forward():
    model, x, calls = make_blocks(), make_rows(), []
    unfused, expected = find_unfused(lambda: model(x)), model(x)

    def wrap(name, forward):
        @functools.wraps(forward)
        def wrapper(*args):
            calls.append(name)
            return forward(*args)

        return wrapper

    act.patch(model)
    for name, module in model.named_modules():
        module.forward = wrap(name, module.forward)
    assert_same(model(x), expected)
    act.unpatch(model)
    assert find_unfused(lambda: model(x)) == unfused
    calls.clear()
    assert_identical(model(x), expected)
    assert sorted(calls) == sorted(dict(model.named_modules()))


class Awkward(Block):
    """Between its fusible parts is what no graph can hold."""

    def forward(self, x):
        x = self.norm(x).sort(dim=-1).values
        self.total = x.sum().item()
        if self.total < 0:
            x = -x
        if len(x) > 2:
            raise KeyError("too many")
        return super().forward(x[x[..., 0] > x[..., 0].median()])


def test_what_act_cannot_take_runs_as_before(device):
    torch.manual_seed(0)
    plain, patched = with_patched_copy(Awkward().to(device))
    x = make_rows(device)
    for shift in (1 / 2, -1 / 2):
        assert_same(train(patched, x + shift), train(plain, x + shift))
        assert plain.total * shift > 0
        assert patched.total == pytest.approx(plain.total, rel=1e-4)
    assert_fused(lambda: train(patched, x))
    with pytest.raises(KeyError, match="too many"):
        patched(torch.cat([x, x]))


def test_activation_in_place_still_writes_its_input():
    module, x = nn.SiLU(inplace=True), make_rows()
    expected = module(x.clone())
    act.patch(module)
    assert module(x) is x
    assert_same(x, expected)


def save_and_load(model):
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    return torch.load(file, weights_only=False)


@pytest.mark.parametrize(
    "clone",
    [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model)), save_and_load],
    ids=["deepcopy", "pickle", "save"],
)
def test_copy_is_patched_and_has_its_own_weights(clone):
    model, x = make_blocks(), make_rows()
    report, expected = act.patch(model), train(model, x)
    copied = clone(model)
    for parameter in model.parameters():
        nn.init.zeros_(parameter)
    assert_identical(train(copied, x), expected)
    assert_fused(lambda: copied(x))

    assert sorted(act.unpatch(copied)) == sorted(report)
    assert find_unfused(lambda: copied(x))
    assert_fused(lambda: model(x))


def test_replica_of_data_parallel_uses_its_own_weights():
    def replicate(module):
        """As `nn.parallel.replicate`, which needs GPUs, but with other weights."""
        replica = module._replicate_for_data_parallel()
        for name, child in module.named_children():
            setattr(replica, name, replicate(child))
        for name, parameter in module.named_parameters(recurse=False):
            setattr(replica, name, 1.5 * parameter)
        return replica

    (plain, patched), x = with_patched_copy(make_blocks()), make_rows()
    patched(x)
    assert_same(replicate(patched)(x), replicate(plain)(x))


@pytest.mark.parametrize(
    ("make", "sample"), [(make_blocks, make_rows), (make_language_model, make_tokens)]
)
def test_del_frees_the_weights_at_once(make, sample):
    model = make()
    gc.collect()
    gc.disable()
    try:
        act.patch(model)
        train(model, sample())
        weights = [weakref.ref(each.untyped_storage()) for each in model.parameters()]
        assert all(each() is not None for each in weights)
        del model
        assert all(each() is None for each in weights)
    finally:
        gc.enable()
