"""The functions that end in fp8, against a plain quantiser."""

import math
import shutil

import pytest
import torch
from cases import RecordOps, assert_identical, needs_cuda, random
from torch import func

import act_mlir.torch as act

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def saturate(x, dtype):
    largest = torch.finfo(dtype).max
    return x.clamp(-largest, largest).to(dtype)


def reference(x, group_size=None, dtype=E4M3, floor=1e-10, power_of_two=False):
    groups = x.detach().cpu().float().unflatten(-1, (-1, group_size or x.shape[-1]))
    amax = groups.abs().amax(-1, keepdim=True).clamp(min=floor)
    scales = amax / torch.full_like(amax, torch.finfo(dtype).max)
    if power_of_two:
        scales = scales.double().log2().ceil().exp2().float()
    return saturate(groups / scales, dtype).flatten(-2), scales.squeeze(-1)


def assert_same(actual, expected):
    for lhs, rhs in zip(actual, expected, strict=True):
        assert lhs.dtype == rhs.dtype
        assert_identical(lhs.cpu().float(), rhs.cpu().float())


def draw(shape, device):
    return 3 * random(shape, device, torch.bfloat16)


def make_out(device, *shape):
    """Returns values and scales that no quantiser would write, for groups of 32."""
    values = torch.full(shape, 7.0).to(E4M3).to(device)
    return values, torch.full((*shape[:-1], shape[-1] // 32), -1.0, device=device)


def assert_only_live_rows_are_written(out, packed, counts):
    expected = reference(act.silu_and_mul(packed), 32)
    before = make_out("cpu", *out[0].shape)
    is_live = (torch.arange(packed.shape[1]) < counts.cpu()[:, None])[..., None]
    for actual, live, dead in zip(out, expected, before, strict=True):
        assert_identical(
            actual.cpu().float(), live.float().where(is_live, dead.float())
        )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"group_size": 128},
        {"group_size": 32, "dtype": E5M2, "floor": 0.5},
        {"group_size": 64, "power_of_two": True},
    ],
    ids=str,
)
def test_computed_scales(options, device):
    packed = draw((5, 512), device)
    packed[0, :128], packed[1, 3] = 0, math.nan
    assert_same(act.quantize(packed, **options), reference(packed, **options))
    expected = reference(act.silu_and_mul(packed), **options)
    assert_same(act.silu_and_mul_quant(packed, **options), expected)


@pytest.mark.parametrize("shape", [(), (1,), (5, 1)])
def test_given_scale(shape, device):
    packed, scale = draw((5, 14), device), random(shape, device).abs() / 100
    values, returned = act.silu_and_mul_quant(packed, scale=scale)
    expected = saturate(act.silu_and_mul(packed).cpu().float() / scale.cpu(), E4M3)
    assert returned is scale
    out = torch.empty_like(values)
    assert act.silu_and_mul_quant(packed, scale=scale, out=out)[0] is out
    assert_same([values, out], [expected, expected])


@pytest.mark.parametrize("rounding", ["once", "eager"])
def test_limit(rounding, device):
    packed = draw((5, 128), device)
    gated = act.silu_and_mul_with_clamp(*packed.chunk(2, -1), 1.7, rounding=rounding)
    actual = act.silu_and_mul_quant(packed, 32, limit=1.7, rounding=rounding)
    assert_same(actual, reference(gated, 32))


@pytest.mark.parametrize(
    ("shape", "strides"), [((5, 96), (1, 8)), ((2, 4, 96), (12, 1, 4))]
)
def test_column_major_scales(shape, strides, device):
    x = draw(shape, device)
    results = act.quantize(x, 32, column_major_scales=True)
    on_meta = act.quantize(x.to("meta"), 32, column_major_scales=True)
    assert_same(results, reference(x, 32))
    assert results[0].is_contiguous()
    assert results[1].stride() == strides
    for meta, real in zip(on_meta, results, strict=True):
        assert (meta.dtype, meta.shape) == (real.dtype, real.shape)
        assert meta.stride() == real.stride()


def test_out_keeps_its_padding(device):
    x = draw((5, 64), device).requires_grad_()
    columns = torch.zeros(2, 16, device=device)
    out = (make_out(device, 5, 64)[0], columns.T[:5])
    act.quantize(x, 32, out=out)
    assert_same(out, reference(x, 32))
    assert not columns[:, 5:].any()


def test_counts(device):
    packed, out = draw((4, 3, 128), device), make_out(device, 4, 3, 64)
    counts = torch.tensor([2, 0, 9, -1], dtype=torch.int32, device=device)
    act.silu_and_mul_quant(packed, 32, counts=counts, out=out)
    assert_only_live_rows_are_written(out, packed, counts)
    new = act.silu_and_mul_quant(packed, 32, counts=counts, column_major_scales=True)
    assert_same([each[0, :2] for each in new], [each[0, :2] for each in out])


@needs_cuda
def test_graph_reads_the_counts_at_each_replay():
    packed, out = draw((3, 5, 128), "cuda"), make_out("cuda", 3, 5, 64)
    counts = torch.zeros(3, dtype=torch.int32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        act.silu_and_mul_quant(packed, 32, counts=counts, out=out)
    for values in ([1, 0, 2], [5, 0, 3]):
        counts.copy_(torch.tensor(values))
        graph.replay()
        assert_only_live_rows_are_written(out, packed, counts)


def test_results_have_no_gradient(device):
    x = draw((2, 32), device).requires_grad_()
    with RecordOps():
        dispatched = act.quantize(x)
    assert not any(each.requires_grad for each in (*act.quantize(x), *dispatched))


@act.fuse
def block(x, branch):
    x = x + act.silu(branch)
    values, scales = act.quantize(act.rms_norm(x), 32, column_major_scales=True)
    return values, x, scales


def test_fused_beside_a_result_that_has_a_gradient(device):
    x, branch = random((2, 3, 32), device).requires_grad_()
    values, total, scales = block(x, branch)
    assert_same([values, scales], reference(act.rms_norm(total), 32))
    assert not values.requires_grad and not scales.requires_grad

    def derivatives(function):
        gradient = torch.autograd.grad(function(branch).sum(), branch)
        return gradient, func.jvp(function, (branch,), (torch.ones_like(x),))[1]

    assert_identical(
        derivatives(lambda branch: block(x, branch)[1]),
        derivatives(lambda branch: x + act.silu(branch)),
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, counts: act.quantize(x)[1] * 2, "can only be returned"),
        (lambda x, counts: (*act.quantize(x, counts=counts), -x), "same 'counts'"),
    ],
)
def test_refuses_what_it_cannot_fuse(function, message):
    with pytest.raises(NotImplementedError, match=message):
        act.fuse(function)(torch.ones(1, 2, 4), torch.ones(1, dtype=torch.int32))


def test_vmap(device):
    packed = draw((2, 3, 4, 128), device)
    counts = torch.tensor([[4, 2, 3], [2, 2, 4]], dtype=torch.int32, device=device)
    results = torch.vmap(
        lambda x, counts: act.silu_and_mul_quant(x, 32, counts=counts)
    )(packed, counts)
    expected = reference(act.silu_and_mul(packed[:, :, :2]), 32)
    assert_same([each[:, :, :2] for each in results], expected)


class Serve(torch.nn.Module):
    def forward(self, packed):
        return act.silu_and_mul_quant(packed, 32, floor=1e-4, column_major_scales=True)


def test_opcheck(device):
    x, counts = draw((2, 3, 64), device), torch.tensor([1, 2]).int().to(device)
    out = make_out(device, 2, 3, 64)
    with RecordOps() as recorded:
        Serve()(x)
        act.quantize(x, 32, counts=counts, out=out)
    new, into = recorded.of_act()
    torch.library.opcheck(*new)
    # The check of the schema compares arguments with allclose, which lacks fp8.
    checks = ("test_faketensor", "test_aot_dispatch_dynamic")
    torch.library.opcheck(*into, test_utils=checks)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_dynamic_shapes_compile_once(backend, device):
    if backend == "inductor" and not shutil.which("g++"):
        pytest.skip("Inductor needs g++")

    def function(packed, counts, out):
        act.silu_and_mul_quant(packed, 32, counts=counts, out=out)
        return Serve()(packed)

    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    for sizes, stance in [((2, 5, 96), "default"), ((3, 10, 128), "fail_on_recompile")]:
        packed = draw((*sizes[:2], 2 * sizes[2]), device)
        counts = torch.arange(sizes[0], dtype=torch.int32, device=device)
        out = make_out(device, *sizes)
        with torch.compiler.set_stance(stance):
            actual = compiled(packed, counts, out)
        expected = Serve()(packed)
        assert_only_live_rows_are_written(out, packed, counts)
        assert_same(actual, expected)
        assert actual[1].stride() == expected[1].stride()


@pytest.mark.parametrize("strict", [False, True], ids=["non_strict", "strict"])
def test_export(strict, device):
    exported = torch.export.export(
        Serve(),
        (draw((5, 128), device),),
        dynamic_shapes=({0: torch.export.Dim("tokens")},),
        strict=strict,
    )
    packed = draw((8, 128), device)
    assert_same(exported.module()(packed), Serve()(packed))
