"""A fused function, method or module means what its author wrote."""

import copy
import pickle

import pytest
import torch
from cases import RecordOps, assert_identical, random, value_and_gradients
from patching import assert_same, count_ops
from torch import nn
from torch.nn import functional as F

import act_mlir
import act_mlir.torch as act

ARITHMETIC = {
    f"aten::{op}" for op in ("add", "mul", "neg", "sum", "mean", "pow", "cat")
}


def assert_alike(fused, plain, *inputs):
    """Compares values and gradients, and that PyTorch computed none of them."""
    assert_same(
        value_and_gradients(fused, *inputs), value_and_gradients(plain, *inputs)
    )
    assert ARITHMETIC.isdisjoint(count_ops(lambda: fused(*inputs)))


class Negating(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * 2

    @staticmethod
    def backward(ctx, cotangent):
        return -cotangent * ctx.saved_tensors[0]


def test_custom_backward(device):
    def function(x):
        return Negating.apply(x + 1) * 3

    fused, x = act.fuse(function), random((8,), device).requires_grad_()
    assert_alike(fused, function, x)
    cotangent = torch.ones_like(x)
    assert ARITHMETIC.isdisjoint(
        count_ops(lambda: torch.autograd.grad(fused(x), x, cotangent))
    )


def test_no_grad(device):
    def function(x):
        with torch.no_grad():
            scale = x.abs().amax()
        return x / scale

    fused, x = act.fuse(function), random((8,), device)
    assert_alike(fused, function, x)
    with RecordOps() as recorded:
        fused(x.requires_grad_())
    assert len(recorded.of_act()) == 1 and torch.is_grad_enabled()


@pytest.mark.parametrize("requires_grad", [False, True])
def test_update_of_an_argument(requires_grad, device):
    def function(a, b):
        a += b
        a[:, :2].mul_(a[:, 2:].exp())
        return a, a * 2

    def run(function):
        x, b = (
            random((3, 4), device, seed=i).requires_grad_(requires_grad)
            for i in range(2)
        )
        a = x.clone()
        same, twice = function(a, b)
        assert same is a
        gradients = (
            torch.autograd.grad((a + twice).sum(), (x, b)) if requires_grad else ()
        )
        return [a, twice, *gradients]

    assert_same(run(act.fuse(function)), run(function))


def test_update_of_an_argument_that_another_overlaps():
    @act.fuse
    def function(a, b):
        a += 1
        return a * b

    x = torch.ones(6)
    with pytest.raises(NotImplementedError, match="may overlap"):
        function(x[:4], x[2:])
    assert (x == 1).all()
    assert function(x[:3], x[3:]).tolist() == [2, 2, 2]


def test_python_numbers_are_doubles(device):
    x = torch.ones(2, device=device)
    assert_identical(act.fuse(lambda x, d: x * (1 - d))(x, 0.9999), x * 1.0e-4)


FACTOR = 2.0
OUTSIDE = torch.ones(4)


def test_globals_are_read_at_each_call(monkeypatch):
    fused, x = act.fuse(lambda x: x * FACTOR + OUTSIDE), torch.ones(4)
    assert fused(x).tolist() == [3] * 4
    kernels = act_mlir.cache_info()
    monkeypatch.setitem(globals(), "FACTOR", 0.5)
    monkeypatch.setitem(globals(), "OUTSIDE", 2 * x)
    assert fused(x).tolist() == [2.5] * 4
    assert act_mlir.cache_info() == kernels


@pytest.mark.parametrize(
    "inner", [act.fuse(lambda x, b: x * b), lambda x, b: act.gated_residual(0.0, b, x)]
)
def test_numbers_that_change_under_torch_compile(inner, device):
    torch.compiler.reset()
    compiled = torch.compile(lambda x, a: inner(x * a, a + 1), backend="aot_eager")
    x = random((8,), device)
    for place, a in enumerate((0.5, 0.75, 1.25, 2.5)):
        with torch.compiler.set_stance("default" if place < 2 else "fail_on_recompile"):
            assert_identical(compiled(x, a), x * a * (a + 1))


def test_an_integer_may_be_a_size(device):
    def function(x, n):
        return x[..., :n] * F.softplus(x[..., -n:]) / n

    fused = act.fuse(function)
    for n in (2, 5, 3):
        assert_alike(
            lambda x, n=n: fused(x, n),
            lambda x, n=n: function(x, n),
            random((2, 8), device),
        )


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.rand(8)), 1e-6

    def forward(self, x):
        return self.weight * x * (x.pow(2).mean(-1, keepdim=True) + self.eps).rsqrt()


class FusedNorm(Norm):
    forward = act.fuse(Norm.forward)


@pytest.mark.parametrize("form", ["module", "bound", "method"])
def test_modules_and_methods(form, device):
    norm, x = (
        (FusedNorm if form == "method" else Norm)().to(device),
        random((3, 8), device),
    )
    fused = {"module": act.fuse(norm), "bound": act.fuse(norm.forward), "method": norm}[
        form
    ]
    for eps in (1e-6, 0.5):
        norm.eps, norm.weight = eps, nn.Parameter(torch.rand(8, device=device))
        assert_alike(fused, lambda x: Norm.forward(norm, x), x)
        gradients = [
            torch.autograd.grad(y.sum(), norm.weight)
            for y in (fused(x), Norm.forward(norm, x))
        ]
        assert_same(*gradients)
    assert_same(torch.vmap(fused)(x), Norm.forward(norm, x))


def test_a_fused_module_can_take_the_place_of_its_original():
    model, x = nn.Sequential(Norm()), random((3, 8), "cpu")
    keys, expected = list(model.state_dict()), model(x)
    model[0] = act.fuse(model[0])
    assert list(model.state_dict()) == keys
    for copied in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_same(copied(x), expected)
        nn.init.zeros_(copied[0].weight)
        assert not copied(x).any() and model(x).any()
    assert_same(torch.export.export(model, (x,)).module()(x), expected)


def test_export_keeps_a_branch_on_a_size():
    fused = act.fuse(lambda x: x * 2 if x.shape[0] > 4 else x * 3)
    module, shapes = nn.Module(), ({0: torch.export.Dim.AUTO},)
    module.forward = lambda x: fused(x)
    exported = torch.export.export(
        module, (torch.ones(6),), dynamic_shapes=shapes
    ).module()
    assert (exported(torch.ones(9)) == 2).all()
    with pytest.raises((AssertionError, RuntimeError), match=r">= 5|> 4"):
        exported(torch.ones(3))


def make_jagged(device):
    rows = [random((n, 8), device, seed=n) for n in (2, 5, 1)]
    return torch.nested.nested_tensor(rows, layout=torch.jagged, requires_grad=True)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda x, w: act.gelu(x), lambda x, w: F.gelu(x)),
        (lambda x, w: act.silu_mul(x, x), lambda x, w: F.silu(x) * x),
        (act.layer_norm, lambda x, w: F.layer_norm(x, (8,), w, eps=1e-6)),
        (act.fuse(lambda x, w: F.gelu(x) * w), lambda x, w: F.gelu(x) * w),
    ],
)
def test_jagged(ours, theirs, device):
    x, weight = make_jagged(device), random((8,), device)
    actual, expected = ours(x, weight), theirs(x, weight)
    assert actual.shape == expected.shape
    assert_same(actual.values(), expected.values())
    gradients = [
        torch.autograd.grad(y.values().square().sum(), x)[0] for y in (actual, expected)
    ]
    assert_same(*(each.values() for each in gradients))


def test_jagged_tokens_do_not_mix():
    with pytest.raises(NotImplementedError, match="dimensions 0 and 1"):
        act.fuse(lambda x: x - x.mean(1, keepdim=True))(make_jagged("cpu"))


def list_activations():
    names = ["CELU", "ELU", "GELU", "GLU", "Hardshrink", "Hardsigmoid", "Hardswish"]
    names += ["Hardtanh", "LeakyReLU", "LogSigmoid", "Mish", "PReLU", "ReLU", "ReLU6"]
    names += ["SELU", "SiLU", "Sigmoid", "Softplus", "Softshrink", "Softsign", "Tanh"]
    yield from (getattr(nn, name)() for name in [*names, "Tanhshrink"])
    yield from (cls(-1) for cls in (nn.Softmax, nn.Softmin, nn.LogSoftmax))
    yield from (nn.Threshold(0.1, 2), nn.RReLU().eval(), nn.Softmax2d())
    yield from (nn.LayerNorm(8), nn.RMSNorm(8), nn.GroupNorm(1, 3))


def test_activations_and_norms_of_pytorch(subtests, device):
    for module in list_activations():
        with subtests.test(type(module).__name__):
            assert_alike(
                act.fuse(module.to(device)), module, 3 * random((2, 3, 8), device)
            )


def test_activations_of_transformers(subtests, device):
    activations = pytest.importorskip("transformers.activations").ACT2FN
    for name in activations:
        with subtests.test(name):
            module = activations[name].to(device)
            assert_alike(act.fuse(module), module, 3 * random((2, 8), device))


def test_norms_and_rotations_of_the_libraries(subtests, device):
    pytest.importorskip("transformers"), pytest.importorskip("diffusers")
    from diffusers.models import embeddings, normalization
    from transformers.models.bamba import modeling_bamba as bamba
    from transformers.models.cohere import modeling_cohere as cohere
    from transformers.models.gemma2 import modeling_gemma2 as gemma
    from transformers.models.glm import modeling_glm as glm
    from transformers.models.llama4 import modeling_llama4 as llama4
    from transformers.models.phi3 import modeling_phi3 as phi

    x, angles = random((2, 4, 4, 8), device), random((2, 4, 8), device, seed=1)
    cos, sin = angles.cos(), angles.sin()
    turns = torch.polar(torch.ones_like(angles), angles)[..., :4]
    cases = {
        "gemma": (gemma.Gemma2RMSNorm(8), lambda x: [x]),
        "cohere": (cohere.CohereLayerNorm(8), lambda x: [x]),
        "gated": (bamba.BambaRMSNormGated(8, 4), lambda x: [x, x]),
        "rms": (normalization.RMSNorm(8, 1e-6, bias=True), lambda x: [x]),
        "fp32": (normalization.FP32LayerNorm(8), lambda x: [x]),
        "response": (normalization.GlobalResponseNorm(8), lambda x: [x]),
        "interleaved": (cohere.apply_rotary_pos_emb, lambda x: [x, x[:, :2], cos, sin]),
        "partial": (
            phi.apply_rotary_pos_emb,
            lambda x: [x, x[:, :2], cos[..., :4], sin[..., :4]],
        ),
        "repeated": (glm.apply_rotary_pos_emb, lambda x: [x, x[:, :2], cos, sin]),
        "complex": (llama4.apply_rotary_emb, lambda x: [x, x[:, :, :2], turns]),
        "flux": (embeddings.apply_rotary_emb, lambda x: [x, (cos[0], sin[0])]),
    }
    for name, (function, arrange) in cases.items():
        if isinstance(function, nn.Module):
            for parameter in function.to(device).parameters():
                nn.init.normal_(parameter)

        def run(function, arrange=arrange):
            leaf = x.clone().requires_grad_()
            results = function(*arrange(leaf))
            results = results if isinstance(results, tuple) else (results,)
            return [
                *results,
                *torch.autograd.grad(
                    results, leaf, [y.detach().cos() for y in results]
                ),
            ]

        with subtests.test(name):
            assert_same(run(act.fuse(function)), run(function))
