"""A patched model saves, adds and allocates no more than it must."""

import pytest
import torch
from patching import (
    assert_same,
    count_ops,
    make_blocks,
    make_rows,
    train,
    with_patched_copy,
)

from act_mlir.torch import _patch


@pytest.fixture(scope="module", autouse=True)
def new_captures():
    """Blocks share captures, and one that ends at another test's hook fits these."""
    _patch._find_frames.cache_clear()


def list_saved(model, x):
    """Returns the storages of activations that the backward pass keeps alive."""
    saved = {}

    def save(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(save, lambda tensor: tensor):
        output = model(x)
    weights = {each.data_ptr() for each in model.parameters()}
    return output, [each for address, each in saved.items() if address not in weights]


def test_a_residual_saves_nothing(device):
    _, patched = with_patched_copy(make_blocks(device, count=1))
    _, saved = list_saved(patched, make_rows(device).requires_grad_())
    # The norm's input and result, and the gate's two inputs and result.
    assert sorted(each.shape[-1] for each in saved) == [16, 16, 24, 24, 24]


def test_cotangents_and_biases_are_added_in_the_kernels(device):
    (plain, patched), x = with_patched_copy(make_blocks(device)), make_rows(device)

    def count_sums(model):
        def step():
            y = model(x.requires_grad_())
            return torch.autograd.grad(y, [x, *model.parameters()], y.detach())

        ops = count_ops(step)
        return sum(ops[f"aten::{op}"] for op in ("add", "add_", "sum")), step()

    (before, expected), (after, actual) = count_sums(plain), count_sums(patched)
    assert before > 0 and after == 0
    assert_same(actual, expected)


def find_gate_gradients(model, x, **options):
    """Returns the addresses of the gate's inputs, and of their gradients."""
    y = model(x)
    nodes = [
        node for node, _ in y.grad_fn.next_functions if node and "View" in node.name()
    ]
    while "Recorded" not in nodes[0].name():
        nodes = [*nodes[1:], *(node for node, _ in nodes[0].next_functions if node)]
    inputs = {each.data_ptr() for each in nodes[0].saved_tensors if each is not None}
    gradients = set()
    nodes[0].register_hook(
        lambda given, _: gradients.update(t.data_ptr() for t in given if t is not None)
    )
    y.sum().backward(**options)
    return inputs, gradients


@pytest.mark.parametrize("is_kept", [False, True])
def test_the_last_backward_pass_writes_over_what_it_saved(is_kept, device):
    _, patched = with_patched_copy(make_blocks(device, count=1))
    inputs, gradients = find_gate_gradients(
        patched, make_rows(device), retain_graph=is_kept
    )
    assert len(inputs & gradients) == (0 if is_kept else 2)


def test_a_graph_that_is_kept_gives_the_same_again(device):
    plain, patched = with_patched_copy(make_blocks(device))
    x, results = make_rows(device), []
    for model in (plain, patched):
        loss = model(x).square().sum()
        for is_kept in (True, True, False):
            results.append(
                torch.autograd.grad(
                    loss, list(model.parameters()), retain_graph=is_kept
                )
            )
    for each in results[1:]:
        assert_same(each, results[0])


@pytest.mark.parametrize("watcher", ["saving hook", "forward hook"])
def test_what_a_hook_keeps_is_not_overwritten(watcher, device):
    _, patched = with_patched_copy(make_blocks(device, count=1))
    x, kept = make_rows(device), []
    train(patched, x)
    if watcher == "saving hook":
        output, kept = list_saved(patched, x)
    else:
        patched[0].gate.register_forward_hook(lambda *call: kept.append(call[-1]))
        output = patched(x)
    copies = [each.detach().clone() for each in kept]
    output.sum().backward()
    assert kept and all(map(torch.equal, kept, copies))


def test_what_a_gradient_has_saved_is_not_overwritten(device):
    results = []
    for model in with_patched_copy(make_blocks(device, count=1)):
        x, weight = make_rows(device).requires_grad_(), model[0].down.weight
        total = model(x).sum()
        (slope,) = torch.autograd.grad(total, model[0].gate.weight, create_graph=True)
        torch.autograd.grad(total, x)
        results.append(torch.autograd.grad(slope.square().sum(), weight))
    assert_same(*results)
