"""The threads that share a large call on the CPU."""

import pytest
from support import import_torch, run

# Nothing but the package may start a thread.
QUIET = {"OPENBLAS_NUM_THREADS": 1, "ACT_NUM_THREADS": ""}

COUNT_THREADS = """
gelu = act_mlir.compile(SOURCE).gelu
gelu(sample(1024, 1024))
print(len(os.listdir("/proc/self/task")))
"""


def test_the_variable_sets_the_count():
    assert run(COUNT_THREADS, **QUIET | {"ACT_NUM_THREADS": 5}) == "5"


def test_the_default_is_the_affinity_mask():
    restrict = """
allowed = sorted(os.sched_getaffinity(0))
for cpus in allowed[:1], allowed[:2]:
    os.sched_setaffinity(0, cpus)
    act_mlir.compile(SOURCE).gelu(sample(1024, 1024))
    assert len(os.listdir("/proc/self/task")) == len(cpus)
"""
    run(restrict, **QUIET)


@pytest.mark.parametrize("count", ["0", "-2", "2x"])
def test_a_variable_that_is_no_count_is_an_error(count):
    message = run(
        """
        try:
            act_mlir.compile(SOURCE).gelu(sample(2, 2))
        except RuntimeError as error:
            print(error)
        """,
        ACT_NUM_THREADS=count,
    )
    assert f"ACT_NUM_THREADS is '{count}'" in message


def test_exit_does_not_wait_for_a_daemon_that_keeps_calling():
    run(
        """
        import threading
        gelu, x = act_mlir.compile(SOURCE).gelu, sample(1024, 1024)
        has_called = threading.Event()
        def call():
            while True:
                gelu(x)
                has_called.set()
        threading.Thread(target=call, daemon=True).start()
        has_called.wait()
        """,
        ACT_NUM_THREADS=4,
    )


def test_pytorch_lends_its_threads_except_to_a_forked_child():
    import_torch()
    run(
        """
        import torch, act_mlir.torch as act
        def count_threads():
            return len(os.listdir("/proc/self/task"))

        x = torch.from_numpy(sample(1024, 1024))
        torch.set_num_threads(1)
        before = count_threads()
        alone = act.gelu(x).numpy()
        assert count_threads() == before

        torch.set_num_threads(3)
        before = count_threads()
        assert np.array_equal(act.gelu(x).numpy(), alone)
        assert count_threads() == before + 2
        x.exp()
        assert count_threads() == before + 2

        if os.fork() == 0:
            is_same = np.array_equal(act.gelu(x).numpy(), alone)
            os._exit(0 if is_same and count_threads() == 3 else 1)
        assert os.wait()[1] == 0
        """,
        **QUIET | {"ACT_NUM_THREADS": 7},
    )


def test_a_pytorch_without_the_interface_leaves_the_threads_to_the_package():
    import_torch()
    run(
        """
        import ctypes, torch
        ctypes.CDLL = lambda path: object()
        import act_mlir.torch as act

        x = torch.from_numpy(sample(1024, 1024))
        before = len(os.listdir("/proc/self/task"))
        y = act.gelu(x)
        assert len(os.listdir("/proc/self/task")) == before + 6
        torch.testing.assert_close(y, torch.nn.functional.gelu(x))
        """,
        **QUIET | {"ACT_NUM_THREADS": 7},
    )
