"""What torch-mlir and `act.fuse` write compiles as it is, and to fast kernels."""

import pytest
from exporting import export
from programs import torch
from running import assert_near, run

import act_mlir
import act_mlir.torch as act

F = torch.nn.functional


def rms_norm(x, weight):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight


def rope(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + torch.cat((-x[..., half:], x[..., :half]), dim=-1) * sin


X, ROW, TABLE = (2, 5, 3, 64), (64,), (5, 1, 64)
FUNCTIONS = {
    "rms_norm": (rms_norm, X, ROW),
    "nn_rms_norm": (lambda x, weight: F.rms_norm(x, ROW, weight), X, ROW),
    "layer_norm": (
        lambda x, weight, bias: F.layer_norm(x, ROW, weight, bias),
        X,
        ROW,
        ROW,
    ),
    "softmax": (lambda x: x.softmax(-1), X),
    "log_softmax": (lambda x: x.log_softmax(-1), X),
    "variance": (lambda x: x.var(-1, keepdim=True) * x, X),
    "rope": (rope, X, TABLE, TABLE),
}


@pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_torch_mlirs_output_is_one_kernel(name, is_dynamic):
    function, *shapes = FUNCTIONS[name]
    torch.manual_seed(0)
    inputs = [torch.randn(shape) for shape in shapes]
    batch = {0: torch.export.Dim("batch")} if is_dynamic else None
    source = export(function, inputs, dynamic=[batch, *[None] * (len(inputs) - 1)])
    exact = [each.double().requires_grad_() for each in inputs]
    y = function(*exact)
    done = run(source, "main", inputs, 1, "emulated")
    assert len(done.launches) == 1, done.remarks
    assert_near(done, [y.detach()], "f32", 8)

    wrt = [0] if name == "rope" else range(len(inputs))
    seed = torch.randn(y.shape)
    done = run(
        act_mlir.generate_vjp(source, "main", wrt),
        "main_vjp",
        [seed, *inputs],
        len(wrt),
        "emulated",
    )
    assert len(done.main_launches) == 1, done.remarks
    assert_near(done, torch.autograd.grad(y, [exact[i] for i in wrt], seed), "f32", 16)


def norm_and_rotate_in_place(x, weight, cos, sin):
    """As Wan has it: one norm over all heads, and every other entry of the tables."""
    x = F.rms_norm(x, (768,), weight, 1e-6).unflatten(2, (6, -1))
    even, odd = x.unflatten(-1, (-1, 2)).unbind(-1)
    cos, sin = cos[..., 0::2], sin[..., 1::2]
    y = torch.empty_like(x)
    y[..., 0::2] = even * cos - odd * sin
    y[..., 1::2] = even * sin + odd * cos
    return y


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("target", ["emulated", "cuda"])
def test_rotation_in_place_takes_vectors(batch, target, request):
    if target == "cuda":
        request.getfixturevalue("cuda")
    torch.manual_seed(0)
    shapes = (batch, 5, 768), (768,), (1, 5, 1, 128), (1, 5, 1, 128)
    inputs = [torch.randn(shape) for shape in shapes]
    exact = [each.double().requires_grad_() for each in inputs]
    y = norm_and_rotate_in_place(*exact)
    seed = torch.randn(y.shape)
    source = act.fuse(norm_and_rotate_in_place).ir(*inputs)
    entry = "norm_and_rotate_in_place"
    forward = run(source, entry, inputs, 1, target)
    assert_near(forward, [y.detach()], "f32", 8)
    source = act_mlir.generate_vjp(source, entry, [0, 1])
    backward = run(source, f"{entry}_vjp", [seed, *inputs], 2, target)
    assert_near(backward, torch.autograd.grad(y, exact[:2], seed), "f32", 16)
    for done in (forward, backward):
        (launch,) = (each for each in done.launches if "statistics of rows" in each)
        assert "single elements" not in launch
        assert "held in registers" in launch

    slowest = run(
        source, f"{entry}_vjp", [seed, *inputs], 2, target, "variant=long_rows_v1"
    )
    assert all(map(torch.equal, backward.results, slowest.results))
