"""What is compiled for a GPU, and when, against a driver that runs nothing."""

import re
import textwrap

import pytest
import support

import act_mlir

PRELUDE = """
import ctypes, signal, threading, time
from test_dlpack import Producer
driver = ctypes.CDLL("libcuda.so.1")
loads, loads_elsewhere, launches, waits, is_capturing, last_gpu = (
    ctypes.c_int.in_dll(driver, "fake" + name) for name in
    "NumLoads NumLoadsElsewhere NumLaunches NumWaits IsCapturing LastGpu".split()
)
def wait_for_compilation():
    signal.alarm(60)
    misses = act_mlir.cache_info().misses
    while act_mlir.cache_info().misses == misses:
        time.sleep(0.001)
def on_gpu(*shape, gpu=0):
    return Producer(sample(*shape), device=(2, gpu))
program = act_mlir.compile(SOURCE)
"""

CONTEXTS = """
import pytest
from act_mlir import _dlpack, _native
last_context = ctypes.c_void_p.in_dll(driver, "fakeLastContext")
def get(entry_point, *arguments):
    handle = ctypes.c_void_p()
    assert entry_point(ctypes.byref(handle), *arguments) == 0
    return handle
def launch_on(stream):
    library = _dlpack.LIBRARY._replace(get_stream=lambda ordinal: stream)
    before = get(driver.cuCtxGetCurrent).value
    _native.Launcher(SOURCE, "weigh", "", library).into((on_gpu(3),), on_gpu(3))
    assert get(driver.cuCtxGetCurrent).value == before
    return last_context.value
assert driver.cuInit(0) == 0
primary = get(driver.cuDevicePrimaryCtxRetain, 0)
"""


@pytest.fixture(scope="module")
def driver(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    flags = ["-DFAKE_DRIVER_OLD"] if getattr(request, "param", "") == "11.8" else []
    return support.build_library("FakeDriver.c", folder / "libcuda.so.1", *flags).parent


old_and_new = pytest.mark.parametrize("driver", ["11.8", "13.0"], indirect=True)


@pytest.fixture
def run(driver, tmp_path):
    return lambda *code, **environment: support.run(
        PRELUDE + "".join(map(textwrap.dedent, code)),
        LD_LIBRARY_PATH=driver,
        ACT_CACHE_DIR=tmp_path / "cache",
        **environment,
    )


def test_a_call_loads_only_the_kernels_that_it_launches(run):
    run(
        """
        program.gelu(on_gpu(8, 64))
        program.gelu(on_gpu(16, 855))
        assert (loads.value, launches.value) == (1, 2)
        program.modulate_vjp(on_gpu(800, 64), on_gpu(800, 64), on_gpu(1, 64))
        assert (loads.value, launches.value) == (3, 4)
        """,
        ACT_BACKGROUND_COMPILE=0,
    )


def test_no_width_compiles_after_the_background_work(run):
    code = """
        def call(width):
            program.modulate_vjp(on_gpu(8, width), on_gpu(8, width), on_gpu(1, width))
        call(64)
        act_mlir.wait_for_background_work()
        before = act_mlir.cache_info()
        for width in range(100):
            call(width)
        assert act_mlir.cache_info() == before
        print(act_mlir.cache_info().misses)
    """
    assert run(code) != "0"
    assert run(code) == "0"


@old_and_new
def test_only_a_call_loads(run):
    """A load may stop every stream, so no other thread makes one."""
    run(
        """
        program.modulate_vjp(on_gpu(800, 64), on_gpu(800, 64), on_gpu(1, 64))
        program.gelu(on_gpu(8, 64))
        act_mlir.wait_for_background_work()
        assert loads.value == launches.value == 3 and act_mlir.cache_info().misses > 10
        program.gelu(Producer(sample(8, 65)[:, 1:], device=(2, 0)))
        assert (loads.value, loads_elsewhere.value) == (4, 0)
        """
    )


@old_and_new
def test_default_streams_are_the_current_contexts(run):
    run(
        CONTEXTS,
        """
        default_streams = 0, 1, 2
        own = get(driver.cuCtxCreate_v2, 0, 0)
        assert {launch_on(stream) for stream in default_streams} == {own.value}
        get(driver.cuCtxPopCurrent_v2)
        assert {launch_on(stream) for stream in default_streams} == {primary.value}
        get(driver.cuCtxCreate_v2, 0, 1)
        assert {launch_on(stream) for stream in default_streams} == {primary.value}
        """,
    )


@old_and_new
def test_other_streams_bring_their_context(run):
    run(
        CONTEXTS,
        """
        own = get(driver.cuCtxCreate_v2, 0, 0)
        own_stream = get(driver.cuStreamCreate, 1).value
        driver.cuCtxPushCurrent_v2(primary)
        primary_stream = get(driver.cuStreamCreate, 1).value
        is_capturing.value = 1
        # The primary context is current, then the caller's own, then none.
        for is_last in (False, False, True):
            assert launch_on(own_stream) == own.value
            assert launch_on(primary_stream) == primary.value
            if not is_last:
                get(driver.cuCtxPopCurrent_v2)
        assert loads.value <= 2
        """,
    )


@old_and_new
def test_new_context_with_the_handle_of_a_destroyed_one(run):
    run(
        CONTEXTS,
        """
        for _ in range(3):
            own = get(driver.cuCtxCreate_v2, 0, 0)
            assert launch_on(0) == own.value
            driver.cuCtxDestroy_v2(own)
        assert launch_on(0) == primary.value
        """,
    )


@old_and_new
def test_stream_of_another_gpu_is_refused(run):
    run(
        CONTEXTS,
        """
        get(driver.cuCtxCreate_v2, 0, 1)
        stream = get(driver.cuStreamCreate, 1).value
        with pytest.raises(RuntimeError, match="stream belongs to another GPU"):
            launch_on(stream)
        assert launches.value == 0
        """,
    )


def test_background_work_starts_by_itself_after_a_pause(run):
    run(
        """
        start = time.monotonic()
        program.gelu(on_gpu(8, 64))
        wait_for_compilation()
        assert time.monotonic() - start >= 0.25
        """
    )


def test_kernels_are_those_of_the_whole_module(run, tmp_path):
    """They are read from the cache, since most are never loaded."""
    run(
        """
        program.gelu(on_gpu(8, 64))
        program.modulate_vjp(on_gpu(8, 64), on_gpu(8, 64), on_gpu(1, 64))
        act_mlir.wait_for_background_work()
        """
    )

    def get_bodies(ptx):
        # Labels and shared memory are numbered across a module.
        ptx = re.sub(r"(BB|__wg_\w+_)\d+", r"\1", re.sub(r"\s*//.*", "", ptx))
        return dict(re.findall(r"\.entry (\w+)(.*?)\n}", ptx, re.DOTALL))

    whole = get_bodies(act_mlir.compile(support.SOURCE).ptx("sm_90"))
    entries = [path.read_text() for path in (tmp_path / "cache").iterdir()]
    alone = get_bodies("".join(entries))
    assert {"gelu_flat", "gelu_rows_v1", "modulate_vjp_finish"} <= alone.keys()
    assert alone == {name: whole[name] for name in alone}


def test_each_gpu_gets_its_own_program(run):
    run(
        """
        for gpu in (1, 0, 1):
            result = program.gelu(on_gpu(2, 2, gpu=gpu))
            assert last_gpu.value == gpu and result.__dlpack_device__() == (2, gpu)
        assert loads.value == 2 and waits.value == 3
        """,
        ACT_BACKGROUND_COMPILE=0,
    )


@old_and_new
def test_kernels_and_constants_load_during_a_capture(run):
    run(
        """
        from act_mlir import _dlpack, _native
        library = _dlpack.LIBRARY._replace(get_stream=lambda ordinal: 0x50)
        is_capturing.value = 1
        _native.Launcher(SOURCE, "weigh", "", library).into((on_gpu(3),), on_gpu(3))
        assert launches.value == 1
        gelu = _native.Launcher(SOURCE, "gelu", "", library)
        gelu.into((on_gpu(8, 64),), on_gpu(8, 64))
        act_mlir.wait_for_background_work()
        before = act_mlir.cache_info()
        shifted = Producer(sample(8, 65)[:, 1:], device=(2, 0))
        gelu.into((on_gpu(8, 64),), shifted)
        assert loads.value == launches.value == 3 and act_mlir.cache_info() == before
        """
    )


@old_and_new
def test_call_works_once_there_is_memory(run):
    run(
        """
        import pytest
        free = ctypes.c_long.in_dll(driver, "fakeFreeBytes")
        x, row, out = on_gpu(8, 64), on_gpu(1, 64), on_gpu(8, 64)
        for call, message in [
            (lambda: program.weigh(on_gpu(3)), "allocate 12 bytes"),
            (lambda: program.gelu(x), "allocate 2048 bytes"),
            (lambda: program.silu(x, 1, out=out), "cannot load the PTX"),
        ]:
            free.value, before = 0, launches.value
            with pytest.raises(RuntimeError, match=message):
                call()
            assert launches.value == before
            free.value = 4096
            call()
            assert launches.value == before + 1

        # There is room for the results, but not for the workspace.
        free.value = 2048 + 256
        with pytest.raises(RuntimeError, match="out of memory"):
            program.modulate_vjp(x, x, row)
        assert free.value == 2048 + 256
        """,
        ACT_BACKGROUND_COMPILE=0,
    )


def test_result_is_freed_with_its_last_capsule(run):
    run(
        """
        free = ctypes.c_long.in_dll(driver, "fakeFreeBytes")
        before, result = free.value, program.gelu(on_gpu(8, 64))
        capsules = [result.__dlpack__(), result.__dlpack__(max_version=(1, 0))]
        del result
        while capsules:
            assert free.value == before - 2048
            capsules.pop()
        assert free.value == before
        """,
        ACT_BACKGROUND_COMPILE=0,
    )


def test_managed_memory_is_the_gpus(run):
    run(
        """
        class Managed(Producer):
            def __dlpack__(self, *, stream, **rest):
                assert stream is None
                return super().__dlpack__(stream=stream, **rest)
        result = program.gelu(Managed(sample(2, 2), device=(13, 0)))
        assert launches.value == 1 and result.__dlpack_device__() == (2, 0)
        """,
        ACT_BACKGROUND_COMPILE=0,
    )


def test_fork_and_exit_during_background_work(run):
    run(
        """
        program.gelu(on_gpu(8, 64))
        wait_for_compilation()
        if os.fork() == 0:
            signal.alarm(60)
            act_mlir.wait_for_background_work()
            x = sample(2, 2)
            assert_close(program.gelu(x), gelu(x))
            sys.exit()
        assert os.wait()[1] == 0
        program.silu(on_gpu(8, 64), 1)
        wait_for_compilation()
        """
    )
