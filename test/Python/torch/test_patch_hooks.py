"""Hooks on a patched model fire as on an unpatched one, and so offloading works."""

import pytest
import torch
from patching import (
    assert_fused,
    assert_same,
    find_unfused,
    make_blocks,
    make_language_model,
    make_rows,
    make_tokens,
    train,
    with_patched_copy,
)
from torch.nn.modules import module as every_module

import act_mlir.torch as act


# Each hook records what it sees, and changes it.
def forward_hook(module, seen):
    def hook(_, args, output):
        seen.append(output.detach())
        return output + 1

    return module.register_forward_hook(hook)


def pre_hook(module, seen):
    def hook(_, args):
        seen.append(args[0].detach())
        return args[0] + 1

    return module.register_forward_pre_hook(hook)


def backward_hook(module, seen):
    def hook(_, gradients, cotangents):
        seen.append(cotangents[0])
        return (2 * gradients[0],)

    return module.register_full_backward_hook(hook)


def tensor_hook(module, seen):
    def double(cotangent):
        seen.append(cotangent)
        return 2 * cotangent

    def hook(_, args, output):
        output.register_hook(double)

    return module.register_forward_hook(hook)


def global_hook(module, seen):
    def hook(called, args, output):
        if called is not module:
            return None
        seen.append(output.detach())
        return output + 1

    return every_module.register_module_forward_hook(hook)


def global_pre_hook(module, seen):
    def hook(called, args):
        if called is not module:
            return None
        seen.append(args[0].detach())
        return args[0] + 1

    return every_module.register_module_forward_pre_hook(hook)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(
    ("register", "name"),
    [
        (forward_hook, "1.act_fn"),
        (forward_hook, "1.norm"),
        (forward_hook, "1"),
        (pre_hook, "1.norm"),
        (backward_hook, "1.act_fn"),
        (tensor_hook, "1.act_fn"),
        (global_hook, "1.act_fn"),
        (global_pre_hook, "1.norm"),
    ],
)
def test_hook_is_honoured_until_it_is_removed(register, name, when):
    plain, patched, x = make_blocks(), make_blocks(), make_rows()
    unhooked, expected_seen, seen = train(plain, x), [], []
    with register(plain.get_submodule(name), expected_seen):
        expected = train(plain, x)

    if when == "after":
        act.patch(patched)
        train(patched, x)
    with register(patched.get_submodule(name), seen):
        if when == "before":
            act.patch(patched)
        for _ in range(2):
            assert_same(train(patched, x), expected)
    assert len(seen) == 2
    assert_same(seen, 2 * expected_seen)

    assert_same(train(patched, x), unhooked)
    assert_fused(lambda: train(patched, x))


def test_hook_in_one_block_leaves_act_in_the_others():
    model, x = make_blocks(count=3), make_rows()
    act.patch(model)
    forward_hook(model[1].act_fn, [])
    assert max(find_unfused(lambda: model(x)).values(), default=0) <= 1


def test_hook_on_a_parameter():
    models, x = with_patched_copy(make_blocks()), make_rows()
    for model in models:
        train(model, x)
        model[0].norm.weight.register_hook(torch.neg)
    assert_same(train(models[1], x), train(models[0], x))


def test_hidden_states_that_transformers_collects_in_hooks():
    plain, patched = with_patched_copy(make_language_model(num_hidden_layers=2))
    x = make_tokens()
    patched(x)
    assert_same(
        patched(x, output_hidden_states=True).hidden_states,
        plain(x, output_hidden_states=True).hidden_states,
    )


@pytest.mark.parametrize("when", ["before", "after"])
@torch.no_grad()
def test_offloading_by_accelerate(when, device):
    accelerate = pytest.importorskip("accelerate")
    from accelerate.hooks import remove_hook_from_module

    model, x = make_blocks(), make_rows(device)
    expected = make_blocks(device)(x)
    if when == "after":
        act.patch(model)
        model(x.cpu())
    accelerate.cpu_offload(model, torch.device(device))
    if when == "before":
        act.patch(model)
    for _ in range(2):
        assert_same(model(x), expected)
        assert all(each.is_meta for each in model.parameters())
    assert_fused(lambda: model(x))

    act.unpatch(model)
    assert_same(model(x), expected)
    assert find_unfused(lambda: model(x))
    remove_hook_from_module(model, recurse=True)
    assert_same(model.to(device)(x), expected)


def offload_blocks(model, device, folder):
    from diffusers.hooks import apply_group_offloading

    apply_group_offloading(
        model,
        torch.device(device),
        offload_type="block_level",
        num_blocks_per_group=1,
        # From memory, the CPU's weights would never leave.
        offload_to_disk_path=str(folder),
    )


def offload_leaves(model, device, folder):
    from diffusers.hooks import apply_group_offloading

    apply_group_offloading(
        model,
        torch.device(device),
        offload_type="leaf_level",
        offload_to_disk_path=str(folder),
    )


def store_in_fp8(model, device, folder):
    from diffusers.hooks import apply_layerwise_casting

    apply_layerwise_casting(model.to(device), torch.float8_e4m3fn, torch.float32)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("offload", [offload_blocks, offload_leaves, store_in_fp8])
@torch.no_grad()
def test_offloading_by_diffusers(offload, when, device, tmp_path):
    pytest.importorskip("diffusers")
    pytest.importorskip("accelerate", reason="diffusers offloads with accelerate")
    plain, patched = (torch.nn.Sequential(make_blocks()) for _ in range(2))
    x = make_rows(device)
    offload(plain, device, tmp_path / "plain")
    if when == "after":
        act.patch(patched)
        patched(x.cpu())
    offload(patched, device, tmp_path / "patched")
    if when == "before":
        act.patch(patched)
    for _ in range(2):
        assert_same(patched(x), plain(x))
    assert_fused(lambda: patched(x))


def test_layer_whose_forward_is_reset_still_runs_on_act():
    """`train()` does that to the norms of `transformers`, if `kernels` is installed."""
    plain, patched = with_patched_copy(make_language_model())
    del patched.model.norm.forward
    x = make_tokens()
    assert_same(train(patched, x), train(plain, x))
    assert_fused(lambda: train(patched, x))
