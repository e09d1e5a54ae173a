"""The dispatcher's ops under opcheck, torch.compile and torch.export."""

import shutil

import pytest
import torch
from cases import (
    RecordOps,
    assert_identical,
    every_case,
    random,
    run_python,
    value_and_gradients,
)
from torch.fx.experimental.proxy_tensor import make_fx

import act_mlir.torch as act

needs_compiler = pytest.mark.skipif(
    not shutil.which("g++"), reason="Inductor needs g++"
)
BACKENDS = ["aot_eager", pytest.param("inductor", marks=needs_compiler)]


@pytest.fixture(autouse=True)
def forget_compiled_code():
    torch.compiler.reset()


@act.fuse
def geglu(x, bias, up):
    return act.gelu(x + bias) * up


def block(x, scale, bias):
    """Calls act alone, so compiling it may not change a bit."""
    hidden = act.modulate(x, scale)
    return act.silu_and_mul(geglu(hidden, bias, act.golu(x, 1.5)))


def block_inputs(device, batch, tokens, width):
    shapes = [(batch, tokens, width), (batch, width), (width,)]
    return [random(shape, device, seed=i) for i, shape in enumerate(shapes)]


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


@every_case
def test_opcheck(case, device):
    with RecordOps() as recorded:
        value_and_gradients(case.function, *case.inputs(device))
    forward, backward = recorded.of_act()
    for op, (program, tensors, numbers) in (forward, backward):
        tensors = [tensor.detach().requires_grad_() for tensor in tensors]
        torch.library.opcheck(op, (program, tensors, numbers))


def test_opcheck_with_out(device):
    with RecordOps() as recorded:
        act.silu_and_mul(random((3, 8), device), out=torch.empty(3, 4, device=device))
    ((op, args),) = recorded.of_act()
    torch.library.opcheck(op, args)


@every_case
def test_compiles_to_one_graph(case, device):
    compiled = torch.compile(
        lambda *inputs: case.function(*inputs), fullgraph=True, backend="aot_eager"
    )
    inputs = case.inputs(device)
    assert_identical(
        value_and_gradients(compiled, *inputs),
        value_and_gradients(case.function, *inputs),
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_dynamic_shapes_compile_once(backend, device):
    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend=backend)
    for sizes, stance in [((2, 3, 8), "default"), ((5, 7, 12), "fail_on_recompile")]:
        inputs = block_inputs(device, *sizes)
        with torch.compiler.set_stance(stance):
            actual = value_and_gradients(compiled, *inputs)
        assert_identical(actual, value_and_gradients(block, *inputs))


@needs_compiler
def test_inductor_agrees_on_strides(device):
    def function(x):
        return act.silu_and_mul(act.gelu(x.permute(2, 0, 1)))

    x = random((3, 8, 5), device)
    result = torch.compile(function, fullgraph=True)(x)
    assert_identical(result, function(x))
    assert result.stride() == function(x).stride()


@pytest.mark.parametrize("backend", BACKENDS)
def test_compiled_calls_write_in_place(backend, device):
    def function(x, packed, out):
        act.gelu_(x)
        act.silu_and_mul(x, out=out)
        return act.silu_and_mul_fwd(packed)

    def run(function):
        tensors = [random(shape, device) for shape in [(3, 8), (3, 6), (3, 4)]]
        return function(*tensors), *tensors

    compiled = torch.compile(function, fullgraph=True, backend=backend)
    assert_identical(run(compiled), run(function))


def test_compiled_in_place_call_is_differentiable(device):
    def function(x):
        return act.gelu_(x * 2)

    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    x = random((3, 8), device)
    assert_identical(value_and_gradients(compiled, x), value_and_gradients(function, x))


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_code_follows_numbers_types_and_functions(dynamic, device):
    def times(factor):
        return act.fuse(
            lambda x, limit: act.silu_and_mul_with_clamp(x, x, limit) * factor
        )

    @torch.compile(fullgraph=True, dynamic=dynamic, backend="aot_eager")
    def compiled(function, x, limit):
        return function(act.silu_and_mul_with_clamp(x, x, limit), limit=limit)

    x, twice = random((16,), device), times(2)
    for function, y, limit in [
        (twice, x, 0.5),
        (twice, x, 0.25),
        (twice, x.half(), 0.25),
        (times(3), x, 0.25),
    ]:
        expected = function(act.silu_and_mul_with_clamp(y, y, limit), limit)
        assert_identical(compiled(function, y, limit), expected)


def test_fused_function_is_compiled_directly(device):
    x, bias = random((3, 8), device), random((8,), device, seed=1)
    compiled = torch.compile(geglu, fullgraph=True, backend="aot_eager")
    assert_identical(compiled(x, bias, x), geglu(x, bias, x))


def test_compiled_transform(device):
    gradients = torch.vmap(torch.func.grad(lambda x: act.gelu(x).sum()))
    compiled = torch.compile(gradients, fullgraph=True, backend="aot_eager")
    x = random((3, 8), device)
    assert_identical(compiled(x), act.gelu_backward(torch.ones_like(x), x))


def test_size_that_depends_on_data(device):
    def function(x):
        chosen = x[x[:, 0] > 0]
        return act.silu_mul(act.silu_and_mul(chosen), chosen[:, :4])

    x = random((9, 8), device)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        result = torch.compile(function, fullgraph=True, backend="aot_eager")(x)
    assert_identical(result, function(x))


def test_make_fx_on_real_tensors_records_the_call(device):
    traced = make_fx(lambda x: act.gelu(x))(random((4,), device))
    x = random((4,), device, seed=1)
    assert_identical(traced(x), act.gelu(x))


@pytest.mark.parametrize("strict", [False, True], ids=["non_strict", "strict"])
def test_export_with_dynamic_shapes(strict, device):
    batch, tokens, half = torch.export.dims("batch", "tokens", "half")
    shapes = ((batch, tokens, 2 * half), (batch, 2 * half), (2 * half,))
    exported = torch.export.export(
        Module(block),
        tuple(block_inputs(device, 2, 3, 8)),
        dynamic_shapes={"inputs": shapes},
        strict=strict,
    )
    for program in (exported, exported.run_decompositions()):
        for sizes in [(5, 7, 12), (1, 4, 6)]:
            inputs = block_inputs(device, *sizes)
            actual = value_and_gradients(program.module(), *inputs)
            assert_identical(actual, value_and_gradients(block, *inputs))


def test_exported_program_runs_in_another_process(device, tmp_path):
    def function(x, scale, bias):
        hidden = act.gelu_(block(x, scale, bias))
        return act.silu_and_mul_with_clamp(hidden, hidden, float("inf"))

    inputs = block_inputs(device, 2, 3, 8)
    exported = torch.export.export(Module(function), tuple(inputs))
    torch.export.save(exported, tmp_path / "program.pt2")
    torch.save((inputs, function(*inputs)), tmp_path / "tensors.pt")
    run_python(
        """
        import sys, torch, act_mlir.torch
        inputs, expected = torch.load(sys.argv[2])
        assert torch.equal(torch.export.load(sys.argv[1]).module()(*inputs), expected)
        """,
        tmp_path / "program.pt2",
        tmp_path / "tensors.pt",
    )


@pytest.mark.parametrize("compiled_autograd", [False, True])
def test_eager_call_is_differentiated_in_compiled_code(compiled_autograd, device):
    """The graphs look alike, and differ only in what their nodes call."""
    with torch._dynamo.config.patch(compiled_autograd=compiled_autograd):
        backward = torch.compile(lambda loss: loss.backward(), backend="aot_eager")
        for function in (act.gelu, act.silu, act.gelu):
            x = random((3, 8), device).requires_grad_()
            backward(function(x).sum())
            assert_identical(x.grad, torch.autograd.grad(function(x).sum(), x)[0])


def test_compiled_call_names_a_bad_argument(device):
    compiled = torch.compile(lambda x: act.silu_mul(x, x[:, :3]), backend="aot_eager")
    with pytest.raises(RuntimeError, match="3 from dimension 1 of 'up'"):
        compiled(random((2, 4), device))
