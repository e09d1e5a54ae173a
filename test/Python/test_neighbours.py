"""Other streams, contexts and kernels on the GPU are not disturbed."""

import ctypes
import time

import neighbours
import pytest
from neighbours import Gate, call, current, get
from support import SOURCE, import_torch

import act_mlir

torch = import_torch()

pytestmark = pytest.mark.usefixtures("cuda")

NORM = """
func.func @norm(%x: !t) -> !t {
  %y = act.rms_norm %x epsilon(1.0e-6) : !t
  return %y : !t
}
"""


@pytest.mark.parametrize("worker", ["torch", "act"])
def test_background_work_stops_no_stream(cuda, worker, request):
    program = act_mlir.compile(f"{SOURCE}// {request.node.name}")
    x, ones = torch.ones(800, 64, device=cuda), torch.zeros(1, device=cuda)
    y, gate = torch.empty_like(x), Gate()
    busy, idle = torch.cuda.Stream(), torch.cuda.Stream()

    def work_on_idle_stream():
        with torch.cuda.stream(idle):
            (torch.neg if worker == "torch" else program.gelu)(x, out=y)
        idle.synchronize()

    torch.cuda.synchronize()
    work_on_idle_stream()
    # A first call, which leaves the other variants to the background thread.
    program.modulate_vjp(x, x, x[:1])
    torch.cuda.synchronize()

    with gate.closed(busy.cuda_stream, ones):
        # A miss counts when its kernel is begun, so by the third, two are done.
        enough = act_mlir.cache_info().misses + 3
        while act_mlir.cache_info().misses < enough:
            work_on_idle_stream()
            to_go = enough - act_mlir.cache_info().misses
            assert not busy.query(), f"the gate timed out with {to_go} kernels to go"
    busy.synchronize()


@pytest.fixture(params=["green", "own"])
def context(request, cuda):
    """A context that is not current, while the primary one is."""
    torch.zeros(1, device=cuda)
    is_green = request.param == "green"
    if is_green and not hasattr(ctypes.CDLL("libcuda.so.1"), "cuGreenCtxCreate"):
        pytest.skip("the driver has no green contexts")
    with neighbours.green_context() if is_green else neighbours.own_context() as made:
        yield made


def test_call_waits_its_turn_in_another_context(cuda, context):
    x, y = torch.zeros(3, device=cuda), torch.zeros(3, device=cuda)
    weigh, primary = act_mlir.compile(SOURCE).weigh, get("cuCtxGetCurrent")
    with current(context):
        gate, created = Gate(), get("cuStreamCreate", neighbours.STREAM_NON_BLOCKING)

    def call_on(stream, caller):
        external = torch.cuda.ExternalStream(stream) if stream else None
        with torch.cuda.stream(external), current(caller):
            weigh(x, out=y)
            assert get("cuCtxGetCurrent").value == caller.value

    def wait_for(stream):
        with current(context):
            call("cuStreamSynchronize", ctypes.c_void_p(stream))
        torch.cuda.synchronize()

    for case, stream, caller in [
        ("its default stream", 0, context),
        ("its stream", created.value, context),
        ("its stream, from the primary context", created.value, primary),
    ]:
        # The first call loads the kernel, which may wait for a gate.
        call_on(stream, caller)
        wait_for(stream)
        x.zero_()
        y.zero_()
        torch.cuda.synchronize()
        with current(context), gate.closed(stream, x), current(primary):
            call_on(stream, caller)
            # Time for a kernel on the wrong stream to overtake.
            time.sleep(0.1)
        wait_for(stream)
        assert y.tolist() == [1, 2, 4], case
    call("cuStreamDestroy_v2", created)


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
    with Gate(lets_next_start=True).closed(0, late):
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

    gate, ones = Gate(), torch.zeros(1, device=cuda)
    for _ in range(10):
        for result in results:
            result.fill_(torch.nan)
        # Both are queued before either can start.
        with gate.closed(0, ones):
            function(*arguments, out=out)
            seen = read_early(*results)
        assert seen.tolist() == expected
