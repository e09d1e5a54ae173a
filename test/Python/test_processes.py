"""The package among threads, forks and other libraries, and its tools."""

import os
import shutil
import subprocess
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import SOURCE, assert_close, run, sample, silu

import act_mlir
from act_mlir import _native

PATH = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])


def test_import_and_cpu_calls_start_no_thread_and_load_no_driver():
    run(
        """
        from pathlib import Path
        act_mlir.compile(SOURCE).gelu(sample(2, 2))
        assert len(os.listdir("/proc/self/task")) == 1
        assert "libcuda" not in Path("/proc/self/maps").read_text()
        assert "torch" not in sys.modules
        """,
        OPENBLAS_NUM_THREADS=1,
    )


def test_threads_share_a_function_from_its_first_call(monkeypatch):
    monkeypatch.setenv("ACT_CACHE_SIZE", "0")
    program, barrier = act_mlir.compile(SOURCE), threading.Barrier(8)

    def call(thread):
        x = sample(40 + thread, 129, seed=thread)[:, :: 1 + thread % 2]
        barrier.wait()
        for _ in range(50):
            assert_close(program.silu(x, thread / 8), silu(x, thread / 8))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(8)))


@pytest.mark.parametrize(
    "work",
    [
        "act_mlir.compile(SOURCE)",
        "program.ptx()",
        "program.gelu(x)",
        "act_mlir.generate_vjp(SOURCE, 'gelu')",
    ],
)
def test_compiling_releases_the_gil(work):
    # With this interval, the other thread runs only if the GIL is given up.
    run(
        f"""
        import threading
        program, x = act_mlir.compile(SOURCE), sample(2, 2)
        sys.setswitchinterval(1000)
        gate, passed = threading.Lock(), []
        gate.acquire()
        threading.Thread(target=lambda: passed.append(gate.acquire())).start()
        gate.release()
        assert any({work} is not None and passed for _ in range(20))
        """,
        ACT_CACHE_SIZE=0,
    )


def test_fork_while_another_thread_compiles():
    run(
        """
        import signal, threading, time
        x = sample(3, 3)
        for _ in range(5):
            program = act_mlir.compile(SOURCE)
            thread = threading.Thread(target=program.gelu, args=[x])
            thread.start()
            time.sleep(0.03)
            if os.fork() == 0:
                signal.alarm(60)
                assert_close(program.gelu(x), gelu(x))
                assert_close(program.silu(x, 1), silu(x))
                os._exit(0)
            assert os.wait()[1] == 0
            thread.join()
        """,
        ACT_CACHE_SIZE=0,
    )


def test_exit_while_a_daemon_thread_compiles():
    run(
        """
        import threading, time
        def compile_forever():
            while True:
                act_mlir.compile(SOURCE).ptx()
        threading.Thread(target=compile_forever, daemon=True).start()
        time.sleep(0.2)
        """
    )


@pytest.mark.skipif(not shutil.which("nm"), reason="needs nm")
def test_exports_only_its_entry_point():
    command = ["nm", "--dynamic", "--defined-only", _native.__file__]
    symbols = subprocess.check_output(command, text=True).splitlines()
    assert [line.split()[-1] for line in symbols] == ["PyInit__native"]


def test_shares_a_process_with_tritons_llvm():
    pytest.importorskip("triton")
    run(
        """
        from triton._C.libtriton import llvm
        llvm.init_targets()
        program, x = act_mlir.compile(SOURCE), sample(2, 2)
        assert_close(program.gelu(x), gelu(x))
        assert ".entry gelu_flat" in program.ptx()
        """,
        ACT_CACHE_SIZE=0,
    )


def test_tools(tmp_path):
    def call(tool, *arguments):
        command = [shutil.which(tool, path=PATH), *arguments]
        return subprocess.run(
            command, input=SOURCE, capture_output=True, text=True, check=False
        )

    assert "linalg.generic" in call("act-opt", "--act-to-linalg-pipeline").stdout
    assert call("act-compile", "-", "-o", tmp_path / "a.act").returncode == 0
    arguments = [tmp_path / "a.act", "--device=cpu", "--entry=gelu"]
    checked = call("act-run", *arguments, "--input=random:4x4", "--check")
    assert "largest error" in checked.stdout
    refused = call("act-run", *arguments)
    assert refused.returncode == 1 and refused.stderr.startswith("act-run: error: ")
