"""Other people's work on a GPU, as PTX that the driver runs without a toolkit."""

import ctypes
import time
from contextlib import contextmanager

GATE_SECONDS = 4

# Holds its stream until the host opens it or the time is up, and then each thread
# stores a 1.
GATE = """
.version 7.8
.target sm_%(chip)d
.address_size 64
.visible .entry run(.param .u64 flag, .param .u64 out) {
  .reg .u64 flagAt, outAt, now, deadline;
  .reg .u32 isOpen, thread;
  .reg .pred goOn;
  %(trigger)s
  ld.param.u64 flagAt, [flag];
  ld.param.u64 outAt, [out];
  mov.u64 deadline, %%globaltimer;
  add.u64 deadline, deadline, %(nanoseconds)d;
poll:
  ld.volatile.u32 isOpen, [flagAt];
  mov.u64 now, %%globaltimer;
  setp.lt.u64 goOn, now, deadline;
  setp.eq.and.u32 goOn, isOpen, 0, goOn;
  @goOn bra poll;
  mov.u32 thread, %%tid.x;
  mad.wide.u32 outAt, thread, 4, outAt;
  st.f32 [outAt], 1.0;
  ret;
}
"""

# Reads two numbers, and only then waits for the kernel before it.
EARLY_READER = """
.version 7.8
.target sm_90
.address_size 64
.visible .entry run(.param .u64 first, .param .u64 second, .param .u64 out) {
  .reg .u64 at;
  .reg .f32 a, b;
  ld.param.u64 at, [first];
  ld.volatile.f32 a, [at];
  ld.param.u64 at, [second];
  ld.volatile.f32 b, [at];
  ld.param.u64 at, [out];
  st.volatile.v2.f32 [at], {a, b};
  griddepcontrol.wait;
  ret;
}
"""

PROGRAMMATIC_STREAM_SERIALIZATION = 6
STREAM_NON_BLOCKING = 1
PORTABLE_AND_MAPPED = 3
RESOURCE_TYPE_SM = 1
RESOURCE_BYTES = 144
GREEN_DEFAULT_STREAM = 1


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int), ("value", ctypes.c_int64 * 8))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("num_attributes", ctypes.c_uint),
    )


def call(name, *arguments):
    code = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    assert code == 0, f"{name} returned {code}"


def get(name, *arguments):
    """Calls an entry point whose first parameter receives a handle."""
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


@contextmanager
def current(context):
    call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        get("cuCtxPopCurrent_v2")


class Neighbour:
    """A kernel of one block, in the current context, whose parameters are addresses."""

    def __init__(self, ptx):
        module = get("cuModuleLoadData", ptx.encode())
        self.function = get("cuModuleGetFunction", module, b"run")

    def launch(self, stream, *addresses, threads=1, starts_early=False):
        early = LaunchAttribute(PROGRAMMATIC_STREAM_SERIALIZATION, (1,))
        config = LaunchConfig(
            (1, 1, 1), (threads, 1, 1), 0, stream, ctypes.pointer(early), starts_early
        )
        values = [ctypes.c_void_p(address) for address in addresses]
        parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        call("cuLaunchKernelEx", ctypes.byref(config), self.function, parameters, None)


class Gate(Neighbour):
    def __init__(self, lets_next_start=False):
        trigger = "griddepcontrol.launch_dependents;" if lets_next_start else ""
        chip, nanoseconds = 90 if lets_next_start else 80, GATE_SECONDS * 10**9
        super().__init__(
            GATE % {"chip": chip, "trigger": trigger, "nanoseconds": nanoseconds}
        )
        flag = get("cuMemHostAlloc", ctypes.c_size_t(4), PORTABLE_AND_MAPPED)
        self.is_open = ctypes.c_int.from_address(flag.value)

    @contextmanager
    def closed(self, stream, out):
        """Holds `stream` during the block. Then `out` is filled with ones."""
        self.is_open.value = 0
        flag = ctypes.addressof(self.is_open)
        start = time.monotonic()
        self.launch(stream, flag, out.data_ptr(), threads=out.numel())
        try:
            yield
        finally:
            self.is_open.value = 1
        assert time.monotonic() - start < GATE_SECONDS, "something waited for the gate"


@contextmanager
def own_context():
    get("cuCtxCreate_v2", 0, 0)
    context = get("cuCtxPopCurrent_v2")
    try:
        yield context
    finally:
        call("cuCtxDestroy_v2", context)


@contextmanager
def green_context(num_sms=16):
    whole, part = (ctypes.create_string_buffer(RESOURCE_BYTES) for _ in range(2))
    call("cuDeviceGetDevResource", 0, whole, RESOURCE_TYPE_SM)
    num_parts = ctypes.byref(ctypes.c_uint(1))
    call("cuDevSmResourceSplitByCount", part, num_parts, whole, None, 0, num_sms)
    description = get("cuDevResourceGenerateDesc", part, 1)
    green = get("cuGreenCtxCreate", description, 0, GREEN_DEFAULT_STREAM)
    try:
        yield get("cuCtxFromGreenCtx", green)
    finally:
        call("cuGreenCtxDestroy", green)
