"""The bytes of a new result that no kernel writes are zeros."""

import shutil

import numpy as np
import pytest
import torch
from cases import RecordOps, assert_identical, random

import act_mlir
import act_mlir.torch as act

COUNTS = [2, 0, 9, -1]

LIVE_ROWS = """
!t = tensor<?x?x?xf32>
func.func @negate(%x: !t, %counts: tensor<?xi32>) -> !t {
  %y = arith.negf %x : !t
  %live = act.live_rows %y, %counts : !t, tensor<?xi32>
  return %live : !t
}
"""


def soil(device):
    """Frees blocks of many sizes whose bits are all ones, for the next call to get."""
    blocks = [
        torch.full((size,), 255, dtype=torch.uint8, device=device)
        for size in range(16, 8192, 16)
        for _ in range(8)
    ]
    del blocks


def as_bytes(tensor):
    return tensor.cpu().contiguous().view(torch.uint8)


def read_storage(tensor):
    return tensor.new_empty(0).set_(tensor.untyped_storage()).cpu()


@pytest.fixture(params=["direct", "dispatcher", "export", "aot_eager", "inductor"])
def run(request, device):
    """Calls a function a second time, once fresh memory is no longer zeros."""
    route = request.param
    if route == "inductor" and not shutil.which("g++"):
        pytest.skip("Inductor needs g++")

    def call(function, *arguments):
        if route == "export":
            forward = {"forward": lambda self, *args: function(*args)}
            module = type("Module", (torch.nn.Module,), forward)()
            target = torch.export.export(module, arguments).module()
        elif route == "dispatcher":

            def target(*args):
                with RecordOps():
                    return function(*args)
        elif route == "direct":
            target = function
        else:
            torch.compiler.reset()
            target = torch.compile(
                function, fullgraph=True, dynamic=True, backend=route
            )
        target(*arguments)
        soil(device)
        return target(*arguments)

    # Inductor's cache cannot tell that act has changed.
    with torch.compiler.config.patch(force_disable_caches=route == "inductor"):
        yield call


def assert_padded_with_zeros(scales, expected):
    *batch, tokens, groups = expected.shape
    padded = torch.zeros(*batch, groups, -(-tokens // 4) * 4)
    padded[..., :tokens] = expected.cpu().mT
    assert_identical(scales, expected)
    assert_identical(read_storage(scales), padded.flatten())


def assert_dead_rows_are_zeros(results, whole, counts):
    is_live = torch.arange(whole[0].shape[-2]) < counts.cpu()[..., None]
    for result, expected in zip(results, whole, strict=True):
        assert_identical(as_bytes(result), as_bytes(expected) * is_live[..., None])


@pytest.mark.parametrize(
    ("shape", "group_size"), [((5, 96), 32), ((3, 6, 64), 32), ((7, 64), None)], ids=str
)
def test_padding(shape, group_size, run, device):
    x = random(shape, device)
    _, scales = run(lambda x: act.quantize(x, group_size, column_major_scales=True), x)
    assert_padded_with_zeros(scales, act.quantize(x, group_size)[1])


@act.fuse
def add_and_quantize(x, branch):
    x = x + branch
    return x, *act.quantize(x, 32, column_major_scales=True)


def test_padding_beside_a_result_that_inductor_writes_in_place(run, device):
    x = random((5, 96), device)
    total, _, scales = run(lambda x: add_and_quantize(act.gelu(x), x), x)
    assert_identical(total, act.gelu(x) + x)
    assert_padded_with_zeros(scales, act.quantize(total, 32)[1])


@pytest.mark.parametrize(
    ("tokens", "options"),
    [
        (5, {}),
        (5, {"group_size": 32}),
        (4, {"group_size": 32, "column_major_scales": True}),
        (5, {"group_size": 32, "column_major_scales": True}),
    ],
    ids=str,
)
def test_dead_rows(tokens, options, run, device):
    x = random((4, tokens, 128), device)
    counts = torch.tensor(COUNTS, dtype=torch.int32, device=device)
    results = run(
        lambda x, counts: act.silu_and_mul_quant(act.gelu(x), counts=counts, **options),
        x,
        counts,
    )
    whole = act.silu_and_mul_quant(act.gelu(x), **options)
    assert_dead_rows_are_zeros(results, whole, counts)
    if options.get("column_major_scales"):
        assert_padded_with_zeros(results[1], results[1].contiguous())


def test_dead_rows_with_a_given_scale(run, device):
    x, scale = random((4, 5, 32), device), torch.tensor(0.01, device=device)
    counts = torch.tensor(COUNTS, dtype=torch.int32, device=device)
    values = run(
        lambda x, scale, counts: act.quantize(x, scale=scale, counts=counts)[0],
        x,
        scale,
        counts,
    )
    assert_dead_rows_are_zeros([values], act.quantize(x, scale=scale)[:1], counts)


@pytest.mark.parametrize("column_major", [False, True])
def test_dead_rows_under_vmap(column_major, device):
    x = random((2, 4, 5, 64), device)
    counts = torch.tensor([COUNTS, COUNTS[::-1]], dtype=torch.int32, device=device)
    results = torch.vmap(
        lambda x, counts: act.quantize(
            x, 32, counts=counts, column_major_scales=column_major
        )
    )(x, counts)
    assert_dead_rows_are_zeros(results, act.quantize(x, 32), counts)


def test_a_graph_clears_at_each_replay(cuda):
    x, counts = random((4, 5, 64), cuda), torch.full((4,), 5, device=cuda).int()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = act.quantize(x, 32, counts=counts, column_major_scales=True)
    graph.replay()
    counts.copy_(torch.tensor(COUNTS))
    graph.replay()
    assert_dead_rows_are_zeros(results, act.quantize(x, 32), counts)


def test_scales_of_rows_without_elements(device):
    x = torch.empty(50, 0, device=device)
    act.quantize(x, floor=448.0)
    soil(device)
    assert (act.quantize(x, floor=448.0)[1] == 1).all()


class Foreign:
    """An array of no library that act knows."""

    def __init__(self, tensor):
        self.__dlpack__ = tensor.__dlpack__
        self.__dlpack_device__ = tensor.__dlpack_device__


@pytest.mark.parametrize("wrap", [lambda x: x, Foreign], ids=["torch", "dlpack"])
def test_program(wrap, device):
    negate, x = act_mlir.compile(LIVE_ROWS).negate, random((4, 5, 32), device)
    for values in ([5] * 4, [5] * 4, COUNTS):
        counts = torch.tensor(values, dtype=torch.int32, device=device)
        soil(device)
        result = negate(wrap(x), wrap(counts))
        result = torch.tensor(result) if isinstance(result, np.ndarray) else result
        assert_dead_rows_are_zeros([torch.from_dlpack(result)], [-x], counts)
        del result

    out = torch.ones_like(x)
    negate(wrap(x), wrap(torch.zeros_like(counts)), out=wrap(out))
    assert (out == 1).all()
