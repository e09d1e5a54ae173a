"""The disk cache."""

import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from support import (
    SOURCE,
    assert_close,
    build_library,
    finish,
    gelu,
    run,
    sample,
    start,
)

import act_mlir

GELU = SOURCE[: SOURCE.index("func.func @silu")]

CALL_IN_CHILD = """
x = sample(5, 33)
assert_close(act_mlir.compile(SOURCE).gelu(x), gelu(x))
print(act_mlir.cache_info().misses)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    path = tmp_path / "100% new" / "cache"
    monkeypatch.setenv("ACT_CACHE_DIR", str(path))
    return path


def count_misses(source=GELU, options=""):
    """Compiles anew, checks the result, and returns how much was not cached."""
    before, x = act_mlir.cache_info(), sample(5, 33)
    assert_close(act_mlir.compile(source, options).gelu(x), gelu(x))
    return act_mlir.cache_info().misses - before.misses


def measure(folder):
    return sum(entry.stat().st_size for entry in folder.glob("*.actcache"))


def test_key_holds_the_source_and_the_options(folder):
    everything = count_misses()
    assert everything == len(list(folder.iterdir())) > 0
    assert count_misses() == 0
    assert count_misses(GELU.replace("%y", "%z")) == everything
    assert count_misses(options="unroll=1") == everything


def test_names_stay_out_of_paths(folder, tmp_path):
    name = "../../escaped/%x"
    program = act_mlir.compile(GELU.replace("@gelu", f'@"{name}"'))
    x = sample(5, 33)
    assert_close(getattr(program, name)(x), gelu(x))
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.parent for path in files} == {folder}
    assert all(re.fullmatch(r"[0-9a-f]{32}\.actcache", path.name) for path in files)


def test_key_holds_the_build_of_the_compiler(folder, tmp_path):
    everything = run(CALL_IN_CHILD)
    copy = tmp_path / "act_mlir"
    shutil.copytree(Path(act_mlir.__file__).parent, copy)
    in_copy = f"""
        import importlib.machinery
        sys.meta_path.insert(0, importlib.machinery.PathFinder)
        sys.path.insert(0, {str(tmp_path)!r})
        for name in [name for name in sys.modules if name.startswith("act_mlir")]:
            del sys.modules[name]
        import act_mlir
        exec({CALL_IN_CHILD!r})
    """
    assert run(in_copy) == "0"

    with (copy / "_native.abi3.so").open("r+b") as extension:
        note = b"\x03\0\0\0GNU\0"
        extension.seek(extension.read(4096).index(note) + len(note))
        extension.write(b"next")
    assert run(in_copy) == everything != "0"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9] + b"x" * 9,
    ],
    ids=["emptied", "truncated", "overwritten"],
)
def test_damaged_entries_are_replaced(folder, damage):
    everything = count_misses()
    for entry in folder.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert count_misses() == everything
    assert count_misses() == 0


def test_eight_processes_fill_it_at_once(folder):
    code = "print(flush=True)\nsys.stdin.read()" + CALL_IN_CHILD
    read, write = os.pipe()
    children = [start(code, stdin=read) for _ in range(8)]
    for child in children:
        child.stdout.readline()
    os.close(read)
    os.close(write)
    most = max(int(finish(child)) for child in children)
    assert len(list(folder.iterdir())) >= most > 0
    assert all(entry.name.count(".") == 1 for entry in folder.iterdir())
    assert run(CALL_IN_CHILD) == "0"


@pytest.mark.parametrize("is_filled", [False, True])
def test_read_only_folder(is_filled):
    # Root may write anywhere, so the child gives up being root.
    code = """
import numpy.random, numpy.testing
assert_close(sample(1), sample(1))
if os.geteuid() == 0:
    os.setuid(65534)
folder = os.environ["ACT_CACHE_DIR"]
assert os.access(folder, os.R_OK) and not os.access(folder, os.W_OK)
"""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if is_filled:
            run(CALL_IN_CHILD, ACT_CACHE_DIR=folder)
        before = set(folder.iterdir())
        folder.chmod(0o555)
        misses = run(code + CALL_IN_CHILD, ACT_CACHE_DIR=folder)
        assert (misses == "0") == is_filled
        assert set(folder.iterdir()) == before


@pytest.mark.parametrize("is_killed", [False, True], ids=["full disk", "killed"])
def test_write_that_stops_half_way(folder, tmp_path, is_killed):
    environment = {
        "LD_PRELOAD": build_library("FailingDisk.c", tmp_path / "disk.so"),
        "FAILING_DISK": tmp_path.resolve(),
    }
    if is_killed:
        try:
            os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
        except OSError:
            pytest.skip("every file needs a name on this file system")
        child = start(CALL_IN_CHILD, FAILING_DISK_SIGNAL=+signal.SIGKILL, **environment)
        child.communicate()
        assert child.returncode == -signal.SIGKILL
    else:
        assert run(CALL_IN_CHILD, **environment) != "0"
    assert not list(folder.iterdir())
    assert count_misses() > count_misses() == 0


def test_limit_on_the_size_of_files(folder):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(limit + CALL_IN_CHILD, PYTHONDONTWRITEBYTECODE=1) != "0"
    assert not list(folder.glob("*"))


def test_folder_that_is_a_file(folder):
    folder.parent.touch()
    assert count_misses() == count_misses() > 0


def test_evicts_what_was_used_least_recently(folder, monkeypatch):
    count_misses()
    bound = 3 * measure(folder)
    monkeypatch.setenv("ACT_CACHE_SIZE", str(bound))
    other = folder / "notes.txt"
    other.write_text("not an entry")
    os.utime(other, (0, 0))

    for spaces in range(1, 6):
        count_misses(GELU + " " * spaces)
        assert measure(folder) <= bound
        assert count_misses() == 0
    assert count_misses(GELU + " ") > 0
    assert other.exists()


def test_size_of_0_turns_it_off(folder, monkeypatch):
    monkeypatch.setenv("ACT_CACHE_SIZE", "0M")
    assert count_misses() == count_misses() > 0
    assert not folder.exists()


@pytest.mark.parametrize("size", ["big", "-1", "1.5G", "M"])
def test_invalid_size(monkeypatch, size):
    monkeypatch.setenv("ACT_CACHE_SIZE", size)
    with pytest.raises(ValueError, match=f"ACT_CACHE_SIZE is '{size}'"):
        act_mlir.compile(GELU)


def test_default_folder_is_private(tmp_path, monkeypatch):
    monkeypatch.delenv("ACT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    count_misses()
    assert measure(tmp_path / "act-mlir") > 0
    assert (tmp_path / "act-mlir").stat().st_mode & 0o077 == 0
