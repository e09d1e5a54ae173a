"""A patched model compiles each kernel once: for all blocks, lengths and processes."""

import json
from pathlib import Path

import pytest
import support
import torch
from patching import (
    Block,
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

import act_mlir
import act_mlir.torch as act


def count_kernels():
    act_mlir.wait_for_background_work()
    return sum(act_mlir.cache_info())


def test_identical_blocks_share_their_kernels(device):
    few, many, x = make_blocks(device, 2), make_blocks(device, 12), make_rows(device)
    act.patch(few)
    train(few, x)
    kernels = count_kernels()
    act.patch(many)
    assert_fused(lambda: train(many, x))
    assert count_kernels() == kernels


def test_new_sequence_length_compiles_no_kernel(device):
    plain, patched = with_patched_copy(make_language_model(device))
    train(patched, make_tokens(device))
    kernels = count_kernels()
    # More lengths than Dynamo would capture, some equal to other sizes of the model.
    for length in (9, 2, 1, 16, 32, 3, 48, 64, 5, 100, 11):
        x = make_tokens(device, length)
        # Over one key, the gradients of q and k are only noise, and have no scale.
        actual, expected = (
            [logits, torch.cat([each.flatten() for each in gradients])]
            for logits, *gradients in (train(patched, x), train(plain, x))
        )
        assert_same(actual, expected)
        assert_fused(lambda x=x: train(patched, x))
        assert count_kernels() == kernels, f"at a length of {length}"


class Named(Block):
    def forward(self, x, name):
        return super().forward(x) if name.startswith("block") else x


def test_no_limit_on_captures_reaches_the_user(recwarn):
    torch.manual_seed(0)
    (plain, patched), x = with_patched_copy(Named()), make_rows()
    patched(x, "block")
    kernels = count_kernels()
    for number in range(torch._dynamo.config.recompile_limit + 2):
        name = f"block {number}"
        assert_same(patched(x, name), plain(x, name))
        assert_fused(lambda name=name: patched(x, name))
    assert count_kernels() == kernels
    assert not [each for each in recwarn if "limit" in str(each.message)]


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate_runs_act_in_every_layer(cache, device):
    layers = 32 if cache == "dynamic" else 3
    model = make_language_model(device, num_hidden_layers=layers).eval()
    (plain, patched), prompt = with_patched_copy(model), make_tokens(device)
    mask = torch.ones_like(prompt)
    mask[0, :2] = 0

    def generate(model, tokens=3):
        return model.generate(
            prompt,
            attention_mask=mask,
            do_sample=False,
            min_new_tokens=tokens,
            max_new_tokens=tokens,
            cache_implementation=cache,
            disable_compile=True,
            return_dict_in_generate=True,
            output_logits=True,
        )

    actual, expected = generate(patched), generate(plain)
    assert torch.equal(actual.sequences, expected.sequences)
    assert_same(actual.logits, expected.logits, tolerance=2e-4)
    assert find_unfused(lambda: generate(plain))["aten::silu"] == 3 * layers

    kernels = count_kernels()
    assert_fused(lambda: generate(patched, tokens=4))
    assert count_kernels() == kernels


WITHOUT_OTHER_COMPILERS = """
import json
sys.modules["triton"] = None
started = []
sys.addaudithook(
    lambda event, args: event == "subprocess.Popen" and started.append(str(args[0]))
)
sys.path.insert(0, os.environ["TESTS"])
from patching import *

device = os.environ["DEVICE"]
assert_trains_alike(*with_patched_copy(make_blocks(device)), make_rows(device))
act_mlir.wait_for_background_work()
assert "torch._inductor.graph" not in sys.modules, "Inductor was asked to lower"
compilers = ("cc", "++", "clang", "ptxas")
assert not [each for each in started if each.endswith(compilers)], started
print(json.dumps(act_mlir.cache_info()))
"""


def test_next_process_reads_the_disk_cache(device, tmp_path):
    def run():
        output = support.run(
            WITHOUT_OTHER_COMPILERS,
            ACT_CACHE_DIR=tmp_path,
            TESTS=Path(__file__).parent,
            DEVICE=device,
            PATH="",
        )
        return act_mlir.CacheInfo(*json.loads(output.splitlines()[-1]))

    first, second = run(), run()
    assert first.misses > 0
    assert second.misses == 0 < second.hits


class Stack(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.ModuleList(make_blocks())

    def forward(self, x):
        self.was_traced = torch.compiler.is_compiling() or is_traced(x)
        for block in self.blocks:
            x = block(x)
        return x


def is_traced(x):
    return (x + 1).shape == x.shape and torch.compiler.is_compiling()


class Head(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stack = Stack()

    def forward(self, x):
        return self.stack(x).tanh()


def test_what_a_stack_calls_beside_its_modules_is_not_traced():
    """A library that is being traced builds masks which it would otherwise skip."""
    plain, patched = with_patched_copy(Head())
    assert_same(patched(make_rows()), plain(make_rows()))
    assert not patched.stack.was_traced
    assert_fused(lambda: patched(make_rows()))
