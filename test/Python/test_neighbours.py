"""Other streams, contexts and kernels on the GPU are not disturbed."""

import ctypes
import time

import neighbours
import pytest
from support import SOURCE, import_torch, run

import act_mlir

torch = import_torch()

pytestmark = pytest.mark.usefixtures("cuda")

NORM = """
func.func @norm(%x: !t) -> !t {
  %y = act.rms_norm %x epsilon(1.0e-6) : !t
  return %y : !t
}
"""


def test_background_work_stops_no_stream():
    """A load would wait for the busy stream, whose gate would then time out."""
    run(
        """
        import threading, torch
        from neighbours import Gate
        x, ones = torch.ones(800, 64, device="cuda"), torch.zeros(1, device="cuda")
        program, gate = act_mlir.compile(SOURCE), Gate()
        busy, idle = torch.cuda.Stream(), torch.cuda.Stream()
        def work_on_idle_stream():
            with torch.cuda.stream(idle):
                program.gelu(x + 1)
            idle.synchronize()
        torch.cuda.synchronize()
        work_on_idle_stream()
        program.modulate_vjp(x, x, x[:1])
        torch.cuda.synchronize()

        with gate.closed(busy.cuda_stream, ones):
            compiled = act_mlir.cache_info().misses
            background = threading.Thread(target=act_mlir.wait_for_background_work)
            background.start()
            while background.is_alive():
                work_on_idle_stream()
            work_on_idle_stream()
            assert not busy.query()
            assert act_mlir.cache_info().misses > compiled

        # What was compiled meanwhile is loaded by the call that needs it.
        compiled, odd = act_mlir.cache_info(), x[:, 1:]
        dx, dscale = program.modulate_vjp(odd, odd, odd[:1])
        assert (dx == 2).all() and (dscale == 800).all()
        assert act_mlir.cache_info() == compiled
        """,
        ACT_CACHE_SIZE=0,
        CUDA_CACHE_DISABLE=1,
    )


@pytest.mark.parametrize("kind", ["green", "own"])
def test_call_waits_its_turn_in_another_context(kind):
    if kind == "green" and not hasattr(ctypes.CDLL("libcuda.so.1"), "cuGreenCtxCreate"):
        pytest.skip("the driver has no green contexts")
    run(
        """
        import ctypes, time, torch
        from neighbours import *
        x, y = torch.zeros(3, device="cuda"), torch.zeros(3, device="cuda")
        weigh, primary = act_mlir.compile(SOURCE).weigh, get("cuCtxGetCurrent")
        is_green = os.environ["KIND"] == "green"
        context = make_green_context() if is_green else make_own_context()
        with current(context):
            gate, stream = Gate(), get("cuStreamCreate", STREAM_NON_BLOCKING).value

        def call_on(stream, caller):
            with torch.cuda.stream(
                torch.cuda.ExternalStream(stream) if stream else None
            ), current(caller):
                weigh(x, out=y)
                assert get("cuCtxGetCurrent").value == caller.value

        def wait_for(stream):
            with current(context):
                call("cuStreamSynchronize", ctypes.c_void_p(stream))
            torch.cuda.synchronize()

        for handle, caller in [(0, context), (stream, context), (stream, primary)]:
            # The first call loads the kernel, which may wait for a gate.
            call_on(handle, caller)
            wait_for(handle)
            x.zero_(), y.zero_()
            torch.cuda.synchronize()
            with current(context), gate.closed(handle, x), current(primary):
                call_on(handle, caller)
                # Time for a kernel on the wrong stream to overtake.
                time.sleep(0.1)
            wait_for(handle)
            assert y.tolist() == [1, 2, 4], (handle, caller is primary, y)
        """,
        KIND=kind,
    )


@pytest.fixture(scope="module")
def read_early(cuda):
    """Queues a kernel that reads the last element of two tensors before it waits."""
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("dependent launch needs sm_90")
    seen = torch.zeros(2, device=cuda)
    reader = neighbours.Neighbour(neighbours.EARLY_READER)

    def read(first, second):
        lasts = [tensor.view(-1)[-1:].data_ptr() for tensor in (first, second)]
        reader.launch(0, *lasts, seen.data_ptr(), starts_early=True)
        return seen

    # The tests mean something only if it does overtake a kernel that lets it.
    late = torch.zeros(1, device=cuda)
    with neighbours.Gate(lets_next_start=True).closed(0, late):
        read(late, late)
        time.sleep(0.1)
    if seen.tolist() != [0, 0]:
        pytest.skip("this GPU starts no kernel early")
    return read


@pytest.mark.parametrize("shape", [(8, 2**18), (512, 1024), (16384, 1024)])
@pytest.mark.parametrize("name", ["gelu", "norm", "modulate_vjp"])
def test_next_kernel_may_read_before_it_waits(cuda, read_early, name, shape):
    function = act_mlir.compile(SOURCE + NORM).functions[name]
    x = torch.rand(shape, device=cuda)
    arguments = (x, x, x[:1]) if name == "modulate_vjp" else (x,)
    out = function(*arguments)
    results = out if isinstance(out, tuple) else (out, out)
    expected = [result.view(-1)[-1].item() for result in results]

    gate, ones = neighbours.Gate(), torch.zeros(1, device=cuda)
    for _ in range(10):
        for result in results:
            result.fill_(torch.nan)
        # Both are queued before either can start.
        with gate.closed(0, ones):
            function(*arguments, out=out)
            seen = read_early(*results)
        assert seen.tolist() == expected
