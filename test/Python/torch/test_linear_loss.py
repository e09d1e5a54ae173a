"""`linear_cross_entropy` against PyTorch's two ops in f64."""

import itertools
from collections import Counter
from functools import partial

import pytest
import torch
from cases import RecordOps, assert_identical, distance, random
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from act_mlir.torch import linear_cross_entropy

every_reduction = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])


def make(device, dtype=torch.float64, rows=(3, 13), width=8, classes=21):
    """Returns x, weight and bias, and a target that ignores every fifth row."""
    tensors = [
        random((*rows, width), device, dtype, 0),
        random((classes, width), device, dtype, 1) * width**-0.5,
        random((classes,), device, dtype, 2),
    ]
    generator = torch.Generator().manual_seed(3)
    target = torch.randint(classes, rows, generator=generator)
    target.view(-1)[1::5] = -100
    return [each.requires_grad_() for each in tensors], target.to(device)


def chunked(x, weight, bias, target, **options):
    return linear_cross_entropy(x, weight, target, bias, **options)


def whole(x, weight, bias, target, **options):
    logits = F.linear(x, weight, bias).reshape(-1, len(weight))
    loss = F.cross_entropy(logits, target.reshape(-1).long(), **options)
    return loss.view(target.shape) if options.get("reduction") == "none" else loss


def differentiate(function, tensors, target, scale=1.0, **options):
    loss = function(*tensors, target, **options)
    cotangent = scale * random(loss.shape, loss.device, torch.bfloat16, 4).to(loss)
    leaves = [each for each in tensors if each is not None and each.requires_grad]
    return [loss.detach(), *torch.autograd.grad(loss, leaves, cotangent)]


def in_f64(tensors):
    return [each.detach().double().requires_grad_() for each in tensors]


def assert_same_as_whole(tensors, target, function=chunked, **options):
    torch.testing.assert_close(
        differentiate(function, tensors, target, **options),
        differentiate(whole, tensors, target, **options),
        rtol=1e-11,
        atol=1e-12,
        equal_nan=True,
    )


def count_ops(run):
    with torch.autograd.profiler.profile() as profile:
        run()
    return Counter(event.name for event in profile.function_events)


@every_reduction
@pytest.mark.parametrize("chunk_size", [None, 1, 13, 100])
def test_any_chunks(reduction, chunk_size, device):
    function = partial(chunked, chunk_size=chunk_size)
    assert_same_as_whole(*make(device), function, reduction=reduction)


@every_reduction
def test_smoothing_and_another_ignored_class(reduction, device):
    tensors, target = make(device)
    options = {"ignore_index": 2, "label_smoothing": 0.1, "reduction": reduction}
    assert_same_as_whole(tensors, target.clamp(min=2).int(), **options)


@every_reduction
@pytest.mark.parametrize("rows", [(), (20,), (2, 3, 4), (0,), (2, 0)], ids=str)
def test_leading_dimensions(rows, reduction, device):
    assert_same_as_whole(*make(device, rows=rows), reduction=reduction)


@every_reduction
def test_every_row_is_ignored(reduction, device):
    tensors, target = make(device)
    assert_same_as_whole(tensors, target.fill_(-100), reduction=reduction)


def test_shifted_rows_and_a_transposed_weight(device):
    (x, weight, _), target = make(device)
    assert_same_as_whole([x[:, :-1], weight.T.contiguous().T, None], target[:, 1:])


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("trained", range(3), ids=["x", "weight", "bias"])
def test_frozen_arguments(trained, reduction, device):
    tensors, target = make(device)
    tensors = [each.requires_grad_(i == trained) for i, each in enumerate(tensors)]
    assert_same_as_whole(tensors, target, reduction=reduction)


@every_reduction
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(mode, reduction, device):
    tensors, target = make(device)
    with mode():
        loss = chunked(*tensors, target, reduction=reduction)
    assert not loss.requires_grad
    torch.testing.assert_close(loss, whole(*tensors, target, reduction=reduction))


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_many_chunks_are_as_accurate_as_one_product(dtype, reduction, device):
    tensors, target = make(device, dtype, rows=(1024,))
    run = partial(differentiate, target=target, reduction=reduction)
    exact, eager = run(whole, in_f64(tensors)), run(whole, tensors)
    actual = run(partial(chunked, chunk_size=8), tensors)
    for ours, theirs, expected in zip(actual, eager, exact, strict=True):
        assert ours.dtype == dtype
        # A sum of 128 chunks in a 16-bit type would be several times as far.
        bound = 1.5 * distance([theirs], [expected]) + torch.finfo(dtype).eps / 2
        assert distance([ours], [expected]) <= bound + 4 * 2.0**-23


def test_loss_scale_saves_small_probabilities_in_f16(device):
    (x, weight, bias), target = make(device, torch.float16, rows=(8,))
    with torch.no_grad():
        weight /= 8
        bias[-1] = -14
    tensors, target = [x, weight, bias], target.clamp(max=len(bias) - 2)
    options = {"scale": 2.0**12, "reduction": "sum"}
    actual = differentiate(chunked, tensors, target, **options)[-1]
    expected = differentiate(whole, in_f64(tensors), target, **options)[-1]
    assert actual[-1].item() == pytest.approx(expected[-1].item(), rel=0.02)


@every_reduction
def test_autocast(reduction, device):
    (x, weight, bias), target = make(device, torch.float32)
    tensors = [x.bfloat16(), weight, bias]
    run = partial(differentiate, target=target, reduction=reduction)
    actual = run(torch.autocast(device, torch.bfloat16)(chunked), tensors)
    assert [each.dtype for each in actual] == [
        torch.float32,
        *(each.dtype for each in tensors),
    ]
    for ours, expected in zip(actual, run(whole, in_f64(tensors)), strict=True):
        # The product was rounded to bf16, and no more than that went wrong.
        assert 2.0**-20 < distance([ours], [expected]) < 2.0**-7


def test_out_dtype(device):
    tensors, target = make(device, torch.bfloat16)
    loss = chunked(*tensors, target, out_dtype=torch.float32, chunk_size=64)
    logits = F.linear(tensors[0].flatten(0, 1), *tensors[1:]).double()
    torch.testing.assert_close(loss, F.cross_entropy(logits, target.flatten()).float())


def test_class_out_of_range_gives_nan(device):
    tensors, target = make(device, rows=(4,))
    target[2] = 21
    losses = chunked(*tensors, target, reduction="none")
    assert losses.isnan().tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("reduction", "frozen", "products"),
    [("mean", False, 3), ("sum", False, 3), ("mean", True, 2), ("none", False, 4)],
)
def test_products_for_each_chunk(reduction, frozen, products, device):
    tensors, target = make(device, rows=(32,))
    tensors[1].requires_grad_(not frozen)
    run = partial(differentiate, chunked, tensors, target, reduction=reduction)
    ops = count_ops(partial(run, chunk_size=16))
    assert ops["aten::mm"] + ops["aten::addmm"] + ops["aten::addmm_"] == 2 * products
    # The host reads no value, and so never waits for a device.
    assert not ops["aten::_local_scalar_dense"] and not ops["aten::nonzero"]


def measure_peak_bytes(run, device):
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(
        profile_memory=True, use_kineto=True
    ) as profile:
        run()
    events = [e for e in profile.kineto_results.events() if e.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events))


@every_reduction
def test_logits_never_exist_whole(reduction, device):
    rows, classes = 1024, 2048
    tensors, target = make(device, torch.float32, (rows,), classes=classes)
    peaks = {}
    for function in (whole, chunked):
        run = partial(differentiate, function, tensors, target, reduction=reduction)
        run()
        peaks[function] = measure_peak_bytes(run, device)
    assert 2 * peaks[chunked] < rows * classes * 4 < peaks[whole]


@every_reduction
def test_backward_twice(reduction, device):
    tensors, target = make(device)
    loss = 3 * chunked(*tensors, target, reduction=reduction).sum()
    first = [g.clone() for g in torch.autograd.grad(loss, tensors, retain_graph=True)]
    assert_identical(torch.autograd.grad(loss, tensors), first)


@every_reduction
def test_in_a_checkpoint(reduction, device):
    calls = []

    def function(*args, **options):
        calls.append(None)
        return chunked(*args, **options)

    wrapped = partial(checkpoint, function, use_reentrant=False)
    assert_same_as_whole(*make(device), wrapped, reduction=reduction)
    assert len(calls) == 2


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_compiles_once_for_any_number_of_rows(reduction, device):
    # On the CPU, Inductor would spend most of a minute in the C++ compiler.
    backend = "inductor" if device == "cuda" else "aot_eager"
    torch.compiler.reset()
    compiled = torch.compile(chunked, fullgraph=True, dynamic=True, backend=backend)
    options = {"reduction": reduction, "label_smoothing": 0.1}
    assert_same_as_whole(*make(device), compiled, **options)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same_as_whole(*make(device, rows=(5, 40)), compiled, **options)


def test_compiles_without_gradients(device):
    tensors, target = make(device)
    torch.compiler.reset()
    compiled = torch.compile(chunked, fullgraph=True, backend="aot_eager")
    with torch.no_grad():
        torch.testing.assert_close(compiled(*tensors, target), whole(*tensors, target))


def test_under_a_dispatch_mode(device):
    with RecordOps():
        assert_same_as_whole(*make(device))


def test_compiles_under_autocast(device):
    tensors, target = make(device, torch.float32)
    torch.compiler.reset()
    compiled = torch.compile(chunked, fullgraph=True, backend="aot_eager")
    autocast = torch.autocast(device, torch.bfloat16)
    assert_identical(
        differentiate(autocast(compiled), tensors, target),
        differentiate(autocast(chunked), tensors, target),
    )


def test_in_a_cuda_graph(cuda):
    tensors, target = make(cuda, torch.bfloat16)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        differentiate(chunked, tensors, target)
    with torch.cuda.graph(graph, stream=stream):
        captured = torch.autograd.grad(chunked(*tensors, target), tensors)
    target[0] = -100
    graph.replay()
    assert_identical(captured, torch.autograd.grad(chunked(*tensors, target), tensors))


def test_meta_tensors():
    tensors, target = make("meta")
    results = differentiate(chunked, tensors, target)
    assert [each.shape for each in results] == [(), *(t.shape for t in tensors)]


@every_reduction
def test_second_derivative_is_refused(reduction):
    tensors, target = make("cpu")
    loss = chunked(*tensors, target, reduction=reduction).sum()
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(loss, tensors, create_graph=True)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": [1.0]}, TypeError, "'x' must be a tensor, not list"),
        ({"x": torch.ones(2, 5)}, RuntimeError, r"are \[2, 5\] and \[3, 4\]"),
        ({"x": torch.ones(2, 4).long()}, NotImplementedError, "'x' cannot be of"),
        ({"weight": torch.ones(4)}, RuntimeError, r"\[classes, width\]"),
        ({"weight": torch.ones(3, 4).half()}, RuntimeError, "must have one type"),
        ({"weight": torch.ones(3, 4, device="meta")}, RuntimeError, "is on meta"),
        ({"bias": torch.ones(4)}, RuntimeError, r"'bias' must be \[3\]"),
        ({"target": torch.ones(2)}, RuntimeError, "int64 or int32"),
        ({"target": torch.ones(2, 1).long()}, RuntimeError, r"so be \[2\]"),
        ({"reduction": "max"}, ValueError, "'reduction'"),
        ({"ignore_index": 0.5}, ValueError, "'ignore_index'"),
        ({"label_smoothing": 2}, ValueError, "'label_smoothing'"),
        ({"chunk_size": 0}, ValueError, "'chunk_size'"),
        ({"out_dtype": torch.int32}, TypeError, "'out_dtype'"),
    ],
)
def test_errors(change, error, message):
    arguments = {
        "x": torch.ones(2, 4),
        "weight": torch.ones(3, 4),
        "target": torch.ones(2).long(),
    }
    with pytest.raises(error, match=message):
        linear_cross_entropy(**arguments | change)
