"""What compiled calls save, allocate and overwrite."""

import copy
import gc
import itertools
import shutil

import pytest
import torch
from cases import assert_identical, distance, random, value_and_gradients
from torch._inductor import config, inductor_prims

import act_mlir.torch as act

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs g++")


@pytest.fixture(autouse=True)
def compile_afresh():
    """Inductor's cache cannot tell that act has changed."""
    torch.compiler.reset()
    with config.patch(fx_graph_cache=False, compile_threads=1):
        yield


def measure_peak_bytes(step, device):
    step()
    if device == "cuda":
        # Garbage that is freed during the step would lower its peak.
        gc.collect()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        step()
    events = [e for e in profile.kineto_results.events() if e.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate((event.nbytes() for event in events), initial=0))


def llama_mlp(device):
    llama = pytest.importorskip("transformers.models.llama.modeling_llama")
    config = llama.LlamaConfig(hidden_size=128, intermediate_size=448)
    return llama.LlamaMLP(config), random((1, 256, 128), device), {}


def dit_block(device):
    block = pytest.importorskip("diffusers.models.attention").BasicTransformerBlock(
        64,
        4,
        16,
        activation_fn="gelu-approximate",
        num_embeds_ada_norm=16,
        attention_bias=True,
        norm_elementwise_affine=False,
        norm_type="ada_norm_zero",
    )
    labels = torch.arange(16, device=device)
    x = random((16, 64, 64), device)
    return block, x, {"timestep": labels, "class_labels": labels}


@pytest.mark.parametrize("make", [llama_mlp, dit_block])
def test_patched_block_takes_no_more_memory(make, device):
    torch.manual_seed(0)
    plain, x, arguments = make(device)
    patched = copy.deepcopy(plain.to(device).eval())
    assert act.patch(patched)
    cotangent = random(x.shape, device, seed=1)

    def measure(module):
        compiled = torch.compile(module, fullgraph=True, dynamic=False)
        inputs = [x.requires_grad_(), *module.parameters()]

        def step():
            y = compiled(x, **arguments)
            return y.detach(), *torch.autograd.grad(y, inputs, cotangent)

        return measure_peak_bytes(step, device), step()

    (allowed, expected), (peak, actual) = measure(plain), measure(patched)
    assert distance(actual, expected) < 1e-5
    assert peak <= allowed


@pytest.mark.parametrize("dynamic", [False, True])
def test_chain_of_calls_needs_one_buffer(dynamic, device):
    def chain(x):
        hidden = act.layer_norm(act.gelu(x).view(4, -1, 256))
        return act.silu(act.silu_mul(hidden, hidden).transpose(0, 2))

    x = random((64, 256), device)
    compiled = torch.compile(chain, fullgraph=True, dynamic=dynamic)
    assert measure_peak_bytes(lambda: compiled(x), device) == x.nbytes
    assert_identical(compiled(x), chain(x))
    assert compiled(x).stride() == chain(x).stride()


def test_argument_that_lends_only_its_shape_is_not_saved(device):
    def function(x, gate, branch):
        return act.gated_residual(act.gelu(x), gate, branch)

    inputs = [random((4, 8), device, seed=i).requires_grad_() for i in range(3)]
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        compiled(*inputs)
    assert {each.data_ptr() for each in saved} == {each.data_ptr() for each in inputs}


@act.fuse
def two_ways(x):
    return act.gelu(x), act.silu(x)


@act.fuse
def alone_and_broadcast(row, x):
    return act.gelu(row), row * x


def used_later(x):
    hidden = act.gelu(x)
    return act.silu_mul(act.silu(hidden), hidden)


def used_through_a_view(x):
    hidden = act.gelu(x)
    return act.silu_mul(act.silu(hidden.view(-1)).view_as(x), hidden)


def read_across(x):
    hidden = act.gelu(x)
    return act.silu_mul(hidden, hidden.T)


def two_results(x):
    return act.silu_mul(*two_ways(act.gelu(x)))


def read_by_two_kernels(x):
    return act.silu_mul(*alone_and_broadcast(act.gelu(x[:1]), x))


def summed(x):
    return act.modulate(act.gelu(x), act.silu(x[0]), act.golu(x))


def view_of_an_input(x):
    return act.gelu(x.T)


def concatenated(x):
    piece = x @ x
    whole = act.gelu(torch.cat([piece, x @ x.T]))
    return act.silu_mul(whole[:8], piece)


def lowered_to_itself(x):
    """Inductor lowers this op to its input, though its schema promises a copy."""
    same = inductor_prims.force_stride_order
    hidden = act.golu(x)
    first = act.gelu(same(hidden, hidden.stride()))
    return act.modulate(first, act.silu(same(x, x.stride())), hidden)


@pytest.mark.parametrize(
    "function",
    [
        used_later,
        used_through_a_view,
        read_across,
        two_results,
        read_by_two_kernels,
        summed,
        view_of_an_input,
        concatenated,
        lowered_to_itself,
    ],
)
def test_nothing_that_is_needed_is_overwritten(function, device):
    x = random((8, 8), device)
    compiled = torch.compile(function, fullgraph=True)
    assert_identical(compiled(x), function(x))
    assert_identical(x, random((8, 8), device))


def test_backward_writes_over_what_was_saved(device):
    def function(x):
        return act.gelu(act.silu(act.golu(x)))

    x, cotangent = (random((64, 256), device, seed=seed) for seed in (0, 99))
    compiled = torch.compile(function, fullgraph=True)
    x.requires_grad_()
    results = [compiled(x) for _ in range(2)]

    def backward():
        return torch.autograd.grad(results.pop(), x, cotangent)

    assert measure_peak_bytes(backward, device) == 0
    assert_identical(value_and_gradients(compiled, x), value_and_gradients(function, x))


@pytest.mark.parametrize("dynamic", [False, True])
def test_memory_that_is_saved_twice_is_not_overwritten(dynamic, device):
    def function(x):
        hidden = act.gelu(x)
        # Most views are made again from their base, but those of a split are saved.
        (first,), (second,) = hidden.split(8), hidden.split(9)
        return act.silu_mul(act.silu(first), second)

    x = random((8, 8), device)
    compiled = torch.compile(function, fullgraph=True, dynamic=dynamic)
    assert_identical(value_and_gradients(compiled, x), value_and_gradients(function, x))


def test_backward_may_be_repeated(device):
    def function(x, up):
        return act.gelu(act.silu_mul(act.layer_norm(x), up))

    inputs = [random((4, 8), device, seed=i).requires_grad_() for i in range(2)]
    _, *expected = value_and_gradients(function, *inputs)
    result = torch.compile(function, fullgraph=True)(*inputs)
    cotangent = random((4, 8), device, seed=99)
    for _ in range(2):
        actual = torch.autograd.grad(result, inputs, cotangent, retain_graph=True)
        assert_identical(actual, expected)


def test_result_of_another_type_gets_its_own_memory(device):
    def function(x):
        return act.layer_norm_modulate(act.gelu(x), x[0], out_dtype=torch.float16)

    x = random((4, 8), device, torch.bfloat16)
    assert_identical(torch.compile(function, fullgraph=True)(x), function(x))
