"""Runs a command that writes the files `old` and `new`, once with each fault.

Usage: write_with_faults.py FAILING_DISK_LIBRARY COMMAND...

`old` exists. Each fault must leave it as it was, and the folder with nothing else.
"""

import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

library, *command = sys.argv[1:]
old = Path("old")


def run(
    prepare: Callable[[], None] | None = None, **variables: object
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        preexec_fn=prepare,
        capture_output=True,
        text=True,
        check=False,
    )


def expect(result: subprocess.CompletedProcess[str], status: int, cause: str) -> None:
    assert result.returncode == status, result
    assert cause in result.stderr and "crash" not in result.stderr, result
    assert list(Path().iterdir()) == [old], list(Path().iterdir())
    assert old.read_bytes() == b"old"


def limit_file_size() -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


for path in Path().iterdir():
    path.unlink()
old.write_bytes(b"old")
old.chmod(0o640)
expect(run(limit_file_size), 1, "cannot write 'old': File too large")

preloaded = {"LD_PRELOAD": library}
without_unnamed_files = preloaded | {"FAILING_DISK_NEEDS_NAMES": "1"}
for disk in (preloaded, without_unnamed_files):
    full = run(FAILING_DISK=Path.cwd(), **disk)
    expect(full, 1, "cannot write 'old': No space left on device")
    for number in (signal.SIGINT, signal.SIGTERM):
        # A shell's background job ignores SIGINT, and its children would too.
        signal.signal(number, signal.SIG_DFL)
        stopped = run(FAILING_DISK=Path.cwd(), FAILING_DISK_SIGNAL=+number, **disk)
        expect(stopped, -number, "")

try:
    os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
except OSError:
    print("SIGKILL is not tried: every file needs a name on this file system")
else:
    number = signal.SIGKILL
    killed = run(FAILING_DISK=Path.cwd(), FAILING_DISK_SIGNAL=+number, **preloaded)
    expect(killed, -number, "")

for disk in (preloaded, without_unnamed_files):
    old.write_bytes(b"old")
    assert run(**disk).returncode == 0
    assert {path.name for path in Path().iterdir()} == {"old", "new"} & {*command}
    assert old.stat().st_size > 100 and old.stat().st_mode & 0o777 == 0o640
