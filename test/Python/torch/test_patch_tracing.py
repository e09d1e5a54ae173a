"""The `act` backend of `torch.compile`, and patched models under PyTorch's tracers."""

import copy
from pathlib import Path

import pytest
import support
import torch
from cases import RecordOps
from patching import (
    WIDTH,
    assert_fused,
    assert_same,
    assert_trains_alike,
    make_blocks,
    make_language_model,
    make_rows,
    make_tokens,
    train,
    with_patched_copy,
)
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func


@pytest.fixture(autouse=True)
def forget_compiled_code():
    torch.compiler.reset()


def test_backend_is_found_without_an_import():
    code = """
        sys.path.insert(0, os.environ["TESTS"])
        from patching import *

        assert "act_mlir.torch" not in sys.modules
        compiled = torch.compile(make_blocks(), backend="act")
        assert_trains_alike(make_blocks(), compiled, make_rows())
    """
    support.run(code, TESTS=Path(__file__).parent)


def test_backend_on_a_language_model(device):
    plain = make_language_model(device)
    compiled = torch.compile(copy.deepcopy(plain), backend="act", dynamic=True)
    for length in (7, 9):
        assert_trains_alike(plain, compiled, make_tokens(device, length))


@pytest.mark.parametrize("resets", [False, True])
def test_patching_leaves_other_models_free_to_compile(resets):
    """Both run the same decorators, in which a patch captures nothing."""
    plain, patched = with_patched_copy(make_language_model())
    expected = train(patched, make_tokens())
    if resets:
        torch.compiler.reset()
    assert_same(train(torch.compile(plain, backend="eager"), make_tokens()), expected)


def test_backend_on_a_patched_model():
    plain, patched = with_patched_copy(make_blocks())
    compiled = torch.compile(patched, backend="act", fullgraph=True)
    assert_trains_alike(plain, compiled, make_rows())


@pytest.mark.parametrize("how", ["backend", "patch"])
def test_training_step_in_a_cuda_graph(how, cuda):
    plain, x = make_blocks(cuda), make_rows(cuda)
    if how == "backend":
        model = torch.compile(make_blocks(cuda), backend="act")
    else:
        _, model = with_patched_copy(plain)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        assert_fused(lambda: train(model, x))
    with torch.cuda.graph(graph, stream=stream):
        captured = train(model, x)
    x += 1
    graph.replay()
    assert_same(captured, train(plain, x))


def test_backend_with_reduce_overhead(cuda):
    plain = make_blocks(cuda)
    compiled = torch.compile(make_blocks(cuda), backend="act", mode="reduce-overhead")
    for shift in range(4):
        x = make_rows(cuda) + shift
        torch.compiler.cudagraph_mark_step_begin()
        assert_same(train(compiled, x), train(plain, x))


class Recorder:
    """A backend that keeps the ops of each forward graph."""

    def __init__(self):
        self.graphs = []
        self.backend = aot_autograd(
            fw_compiler=self.record,
            bw_compiler=lambda graph, _: make_boxed_func(graph.forward),
        )

    def record(self, graph, inputs):
        self.graphs.append({str(node.target) for node in graph.graph.nodes})
        return make_boxed_func(graph.forward)

    def assert_one_graph_with_act(self):
        (ops,) = self.graphs
        assert "act.call.default" in ops
        assert not ops & {"aten.silu.default", "aten.rsqrt.default"}


@pytest.mark.parametrize("called_before", [False, True])
def test_compiled_model_keeps_the_kernels(called_before, device):
    (plain, patched), x = with_patched_copy(make_blocks(device)), make_rows(device)
    if called_before:
        patched(x)
    recorder = Recorder()
    compiled = torch.compile(patched, backend=recorder.backend, fullgraph=True)
    assert_same(train(compiled, x), train(plain, x))
    recorder.assert_one_graph_with_act()


def test_compiled_language_model_keeps_the_kernels(device):
    plain, patched = with_patched_copy(make_language_model(device))
    x, recorder = make_tokens(device), Recorder()
    compiled = torch.compile(patched, backend=recorder.backend, fullgraph=True)
    assert_same(train(compiled, x), train(plain, x))
    recorder.assert_one_graph_with_act()


def test_blocks_compiled_alone_make_one_graph():
    plain, patched = with_patched_copy(make_blocks(count=3))
    x, recorder = make_rows().requires_grad_(), Recorder()
    for block in patched:
        block.compile(backend=recorder.backend, fullgraph=True)
    assert_same(train(patched, x), train(plain, x))
    recorder.assert_one_graph_with_act()


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict, device):
    (plain, patched), x = with_patched_copy(make_blocks(device)), make_rows(device)
    shapes = ({1: torch.export.Dim("length")},)
    program = torch.export.export(patched, (x,), dynamic_shapes=shapes, strict=strict)
    assert "torch.ops.act.call" in program.graph_module.code
    assert program.state_dict.keys() == plain.state_dict().keys()
    longer = torch.cat([x, 2 * x], dim=1)
    assert_same(program.module()(longer), plain(longer))


def gradients_of_each_sample(model, x):
    def loss(weights, sample):
        return torch.func.functional_call(model, weights, sample).square().mean()

    weights = {name: 1.5 * each.detach() for name, each in model.named_parameters()}
    gradients = torch.func.vmap(torch.func.grad(loss), (None, 0))(weights, x)
    return list(gradients.values())


def tangents(model, x):
    return torch.func.jvp(model, (x,), (x.flip(-1),))


def jacobian(model, x):
    return torch.func.jacrev(model)(x[0, 0]).view(WIDTH, WIDTH)


@pytest.mark.parametrize("transform", [gradients_of_each_sample, tangents, jacobian])
def test_transform(transform, device):
    plain, patched = with_patched_copy(make_blocks(device, count=1))
    x = make_rows(device)
    assert_same(transform(patched, x), transform(plain, x))
    assert_fused(lambda: transform(patched, x))


def test_dispatch_mode_sees_the_calls():
    (plain, patched), x = with_patched_copy(make_blocks()), make_rows()
    with RecordOps() as recorded:
        output = patched(x)
    assert recorded.of_act()
    assert_same(output, plain(x))
