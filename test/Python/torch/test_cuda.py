"""Streams, graphs, devices and processes."""

import cases
import pytest
import torch
from cases import (
    assert_identical,
    needs_cuda,
    random,
    run_python,
    value_and_gradients,
)

import act_mlir.torch as act


def test_import_and_cpu_calls_leave_cuda_to_a_forked_child(device):
    run_python(
        """
        import os, sys, torch
        import act_mlir.torch as act

        torch.set_num_threads(1)
        expected = act.gelu(torch.ones(4))
        assert not torch.cuda.is_initialized()
        if os.fork() == 0:
            x = torch.ones(4, device=sys.argv[1])
            is_right = torch.allclose(act.gelu(x).cpu(), expected)
            is_right &= torch.allclose(act.silu(x).cpu(), torch.ones(4).sigmoid())
            os._exit(0 if is_right else 1)
        assert os.wait()[1] == 0
        """,
        device,
    )


@needs_cuda
def test_first_call_of_the_process_is_captured():
    run_python(
        """
        import torch
        import act_mlir.torch as act

        x = torch.zeros(4, 77, 64, device="cuda")
        scale = torch.zeros(4, 64, device="cuda", requires_grad=True)
        cotangent = torch.ones_like(x)
        # Starts autograd's thread, which is PyTorch's to warm up.
        warm = torch.ones(1, device="cuda", requires_grad=True)
        torch.autograd.grad(warm * 2, warm, torch.ones_like(warm))

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = act.modulate(x, scale, 0.5)
            (gradient,) = torch.autograd.grad(result, scale, cotangent)
        for value in (1.0, 2.0):
            x.fill_(value)
            graph.replay()
            assert (result == value + 0.5).all() and (gradient == 77 * value).all()
        """
    )


@needs_cuda
def test_first_call_of_the_process_comes_from_a_new_thread():
    run_python(
        """
        from concurrent.futures import ThreadPoolExecutor
        import torch
        import act_mlir.torch as act

        x = torch.full((8,), 3.0, device="cuda")
        out = torch.empty_like(x)
        # With `out` the thread allocates nothing, so PyTorch gives it no context.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(act.silu_and_mul_with_clamp_out, x, x, out, 1.0).result()
        assert torch.allclose(out.cpu(), torch.ones(8).sigmoid())
        """
    )


@needs_cuda
def test_side_stream():
    source = random((1 << 16,), "cuda")
    expected = value_and_gradients(act.gelu, source)
    cotangent = random(source.shape, "cuda", seed=99)
    x = torch.zeros_like(source)
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        # On any other stream the kernels would run now, and read zeros.
        torch.cuda._sleep(200_000_000)
        x.copy_(source).requires_grad_()
        result = act.gelu(x)
        (gradient,) = torch.autograd.grad(result, x, cotangent)
    torch.cuda.synchronize()
    assert_identical((result, gradient), expected)


@needs_cuda
def test_cpu_tensor_beside_a_cuda_one():
    x = random((4,), "cuda")
    with pytest.raises(RuntimeError, match="'gate' is on cuda:0 and 'up' is on cpu"):
        act.silu_mul(x, x.cpu())
    with pytest.raises(RuntimeError, match="'out' must have device cuda:0"):
        act.silu_and_mul(x, out=torch.empty(2))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_runs_on_the_device_of_its_tensors():
    x = random((64,), "cuda:1")
    with torch.cuda.device(0):
        assert cases.assert_matches(act.gelu, cases.gelu, x).device == x.device
        assert torch.cuda.current_device() == 0
    with pytest.raises(RuntimeError, match="same device"):
        act.silu_mul(x, x.to("cuda:0"))


@needs_cuda
def test_allocates_only_its_results():
    packed = random((256, 1024), "cuda", torch.bfloat16).requires_grad_()
    cotangent = random((512, 256), "cuda", torch.bfloat16).T
    torch.autograd.grad(act.silu_and_mul(packed), packed, cotangent)
    before = torch.cuda.memory_stats()["requested_bytes.all.allocated"]
    torch.autograd.grad(act.silu_and_mul(packed), packed, cotangent)
    after = torch.cuda.memory_stats()["requested_bytes.all.allocated"]
    assert after - before == cotangent.nbytes + packed.nbytes


def test_call_works_after_a_result_that_cannot_be_allocated(device):
    x = random((8,), device)
    expected = act.gelu(x)
    # Its result would take a petabyte.
    huge = x.expand(1 << 45, 8)
    error = torch.cuda.OutOfMemoryError if device == "cuda" else RuntimeError
    for argument in (huge, huge.detach().requires_grad_()):
        with pytest.raises(error, match="memory"):
            act.gelu(argument)
    assert torch.equal(act.gelu(x), expected)


@needs_cuda
def test_call_works_after_the_gpu_ran_out_of_memory():
    run_python(
        """
        import pytest, torch
        import act_mlir.torch as act

        # A gigabyte, so that other processes on this GPU keep their memory.
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction((1 << 30) / total)
        x = torch.ones(1 << 26, device="cuda")
        expected, hoard = act.gelu(x[:4]).cpu(), []
        with pytest.raises(torch.cuda.OutOfMemoryError):
            for _ in range(4):
                hoard.append(act.gelu(x))
        hoard.clear()
        assert torch.equal(act.gelu(x)[-4:].cpu(), expected)
        """
    )


def doubled(packed):
    return act.silu_and_mul(packed * 2)


def written_in_place(x):
    return act.silu_mul(act.gelu(x * 2), act.layer_norm(x))


@needs_cuda
@pytest.mark.parametrize("function", [doubled, written_in_place])
def test_reduce_overhead_beside_triton(function):
    """Inductor makes a Triton kernel of the doubling, and a CUDA graph of it all."""
    pytest.importorskip("triton")
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, mode="reduce-overhead")
    # The first call warms up, the second records, and the others replay.
    for seed in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        packed = random((8, 64), "cuda", seed=seed)
        actual = value_and_gradients(compiled, packed)
        assert_identical(actual, value_and_gradients(function, packed))
        del actual
    torch.compiler.reset()
