"""The benchmark command, on the CPU with its smallest cases. No time is judged."""

import dataclasses
import fcntl
import importlib
import json
import os
import re
import runpy
import subprocess
import sys
from collections import deque
from pathlib import Path
from unittest import mock

import pytest
import torch

import act_mlir.torch as act

pytest.importorskip("matplotlib")

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"


@pytest.fixture(autouse=True)
def harness(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def command(tmp_path):
    """Returns what runs the command, and gives its status and its results."""
    main = runpy.run_path(BENCHMARKS / "run.py")["main"]

    def run(pattern, *options):
        status = main([pattern, "--device=cpu", f"--output={tmp_path}", *options])
        return status, json.loads((tmp_path / "results.json").read_text())["results"]

    return run


def test_measures_and_reports(command, tmp_path, capsys):
    pattern = "^silu_mul(_vjp)? 1x14336"
    status, (forward, vjp) = command(pattern, "--peers", "eager", "Liger")
    assert status == 0
    assert (forward["bytes"], vjp["bytes"]) == (3 * 14336 * 2, 5 * 14336 * 2)
    assert forward["times"].keys() == vjp["times"].keys() == {"act", "eager", "limit"}
    assert vjp["absent"] == {"Liger": "it needs a GPU"}
    assert "over the best peer" in capsys.readouterr().out
    assert (tmp_path / "cases.png").read_bytes().startswith(b"\x89PNG")

    from harness.results import Run
    from harness.tables import update_page, write_tables

    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- table tokens -->\nstale\n<!-- end -->\nAfter\n")
    update_page(page, write_tables(Run.load(tmp_path / "results.json")))
    before, *middle, after = page.read_text().splitlines()
    assert (before, after) == ("Before", "After") and "stale" not in middle
    assert sum(line.startswith("| `silu_mul") for line in middle) == 2


def test_a_run_on_the_cpu_leaves_the_other_tables(command, tmp_path):
    from harness.results import Run
    from harness.tables import update_page, write_tables

    command("^gelu 1024x4096 bf16 threads=1$")
    page = tmp_path / "page.md"
    page.write_text(
        "".join(f"<!-- table {name} -->\n<!-- end -->\n" for name in ("setup", "cpu"))
    )
    assert update_page(page, write_tables(Run.load(tmp_path / "results.json"))) == [
        "cpu"
    ]
    assert "1024x4096" in page.read_text() and "measured on" in page.read_text()


def test_resumes_only_on_the_same_machine(command, tmp_path, capsys):
    _, (first,) = command("^silu 1x14336", "--peers")
    earlier = (tmp_path / "results.json").rename(tmp_path / "earlier.json")
    capsys.readouterr()
    _, results = command("^silu (1|16)x14336", "--peers", f"--resume={earlier}")
    assert results[0] == first and results[1]["case"]["shape"] == [16, 14336]
    assert "] silu 1x14336" not in capsys.readouterr().out

    earlier.write_text(earlier.read_text().replace(torch.__version__, "1.0"))
    with pytest.raises(SystemExit, match=r"its PyTorch is 1\.0"):
        command("^silu 1x14336", "--peers", f"--resume={earlier}")


def test_every_function_has_a_case():
    from harness.cases import list_cases
    from harness.functions import FUNCTIONS

    cases = list_cases()
    assert len(set(cases)) == len(cases)
    assert {c.function for c in cases} == FUNCTIONS.keys()


def spoil_last_element(y):
    y[..., -1] = torch.nan
    return y


@pytest.mark.parametrize(
    ("entry", "wrong"),
    [
        ("silu", act.gelu),
        ("silu", lambda x: spoil_last_element(act.silu(x))),
        ("silu_vjp", lambda x: x * x.detach().sigmoid()),
    ],
    ids=["other function", "one element", "gradient"],
)
def test_wrong_result_is_not_timed(command, monkeypatch, entry, wrong):
    from harness.functions import FUNCTIONS

    function = dataclasses.replace(FUNCTIONS["silu"], act=wrong)
    monkeypatch.setitem(FUNCTIONS, "silu", function)
    status, (bad, good) = command(f"^({entry}|silu_mul) 1x14336", "--peers")
    assert status == 1
    assert bad["error"].startswith("WrongResultError") and not bad["times"]
    assert not good["error"] and good["times"]


def test_wrong_peer_is_listed(command, monkeypatch):
    from harness import peers

    library = peers.Library({"silu_mul": peers.forward(torch.mul)})
    monkeypatch.setattr(peers, "load_library", lambda *_: library)
    status, (result,) = command("^silu_mul 1x14336", "--peers", "Liger")
    assert status == 0 and result["times"].keys() == {"act", "limit"}
    assert result["absent"]["Liger"].startswith("WrongResultError")


def test_missing_library_is_listed(monkeypatch):
    from harness.cases import Case
    from harness.peers import list_contestants, load_library
    from harness.results import LIBRARIES

    packages = ("liger_kernel", "flag_gems", "quack", "flashinfer", "helion", "vllm")
    for package in packages:
        monkeypatch.setitem(sys.modules, package, None)
    load_library.cache_clear()
    contestants, absent = list_contestants(Case("rms_norm", (1, 8)), "cuda", LIBRARIES)
    assert [each.name for each in contestants] == ["act"]
    for peer, package in zip(LIBRARIES, packages, strict=True):
        assert re.match(rf"ModuleNotFoundError: .*\b{package}\b", absent[peer])


@pytest.mark.parametrize("entry", ["silu_mul", "silu_mul_vjp", "gelu_"])
def test_small_case_is_timed_between_products(entry):
    from harness.cases import Case
    from harness.devices import Device
    from harness.kernels import measure_kernel
    from harness.results import Result

    class Clockwork(Device):
        """A product takes 3 microseconds, any other call 2, and a batch's start 50."""

        products = 0

        def product(self):
            self.products += 1

        def is_small(self, _):
            return True

        def record(self, calls, passes):
            self.products = 0
            result = calls[0]()
            time = 50 + passes * (3 * self.products + 2 * (result is not None))
            return super().record(calls, passes)._replace(run=lambda: time)

        def _time_each(self, batches):
            return [batch.run() for batch in batches]

    result = Result(Case(entry.removesuffix("_vjp"), (2, 64), entry.endswith("_vjp")))
    measure_kernel(result, Clockwork(), ["eager"])
    assert result.product == 3.5
    assert {name: result.time(name) for name in result.times} == dict.fromkeys(
        ("act", "eager", "limit"), 2
    )


def test_added_time_follows_drift_and_stays_positive():
    from harness.devices import PRODUCTS, subtract_products

    times = {PRODUCTS: [3, 5, 9], "act": [4, 6, 10], "noise": [3, 4, 9.01]}
    assert subtract_products(times) == {"act": [1, 1, 1], "noise": [0.1] * 3}


@pytest.mark.parametrize("format", ["mxfp8", "mxfp4", "nvfp4", "int8"])
def test_check_tells_a_wrong_format_from_a_rounded_one(format):
    from harness.cases import Case
    from harness.check import ACT_TOLERANCE, Reference, WrongResultError
    from harness.functions import FUNCTIONS
    from harness.operands import Maker

    case = Case(f"silu_and_mul_{format}", (16, 4096))
    operands = Maker(case, "cpu").make()
    reference = Reference(case, operands)
    values, scales = FUNCTIONS[case.function].act(*operands.inputs)
    reference.check([values, scales], ACT_TOLERANCE)
    values.view(torch.uint8)[:4] = 0
    with pytest.raises(WrongResultError, match="result 0"):
        reference.check([values, scales], ACT_TOLERANCE)


def test_broken_gpu_does_not_hide_who_broke_it(tmp_path, monkeypatch):
    from harness.kernels import PeerCrashError

    # This looks for Triton, so it must come before the stand-in.
    importlib.import_module("torch._dynamo.callback")

    def fail():
        raise RuntimeError("an illegal memory access was encountered")

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "triton", mock.Mock())
        patch.setattr(torch.cuda, "synchronize", fail)
        lock = runpy.run_module("harness.gpu_lock")["GpuLock"](tmp_path / "lock")
        with pytest.raises(PeerCrashError), lock.hold():
            raise PeerCrashError("Liger", "it crashed")
        with pytest.raises(RuntimeError, match="illegal"), lock.hold():
            pass
    with (tmp_path / "lock").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_misses_come_worst_first():
    from harness.cases import Case
    from harness.results import Result, Run
    from harness.targets import list_targets

    def result(tokens, time):
        times = {"act": [time], "limit": [100], "eager": [400], "compile": [102]}
        return Result(Case("gelu", (tokens, 8)), "map", 10**8, times)

    run = Run({}, [result(1, 103), result(2, 101), result(3, 110)])
    limit, peer, mean = list_targets(run)
    assert [miss.value for miss in limit.misses] == [1.10, 1.03]
    assert [miss.case for miss in peer.misses] == ["gelu 3x8 bf16"]
    assert mean.misses[0].value == pytest.approx((103 * 101 * 110) ** (1 / 3) / 102)


def test_dead_worker_loses_one_job(tmp_path, monkeypatch):
    from harness.pool import WorkerError, run_jobs

    (tmp_path / "mortal.py").write_text(
        "import os\ndef start(): return lambda n: 6 // n if n >= 0 else os._exit(1)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    import mortal

    values = dict(run_jobs(deque([1, -1, 0, 2, 3]), mortal.start, workers=2))
    assert isinstance(values.pop(-1), WorkerError)
    assert isinstance(values.pop(0), ZeroDivisionError)
    assert values == {1: 6, 2: 3, 3: 2}


def test_the_sweep_has_a_ratio_for_each_width(tmp_path, capsys):
    main = runpy.run_path(BENCHMARKS / "widths.py")["main"]
    output = tmp_path / "ratios.json"
    options = ["--device=cpu", "--step=19999", "--elements=50000", f"--output={output}"]
    main(["rms_norm", *options])
    ratios = json.loads(output.read_text())
    assert {entry: list(each) for entry, each in ratios.items()} == {
        "rms_norm": ["64", "20063"],
        "rms_norm_vjp": ["64", "20063"],
    }
    assert "| `rms_norm_vjp` | others |" in capsys.readouterr().out


def test_jax_is_timed_beside_act_alone():
    pytest.importorskip("jaxlib")
    command = [
        sys.executable,
        BENCHMARKS / "jax_jit.py",
        "rms_norm_vjp",
        "--shape",
        "8",
        "64",
    ]
    table = subprocess.check_output(command, text=True)
    assert re.search(r"`rms_norm_vjp` \| \d+ (\| \d+ \(\S+ x\) ){3}\|", table)
