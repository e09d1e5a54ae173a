"""The entry points of act-compile, act-opt and act-run."""

import os
import signal
import sys

from act_mlir import _native


def _run(name: str) -> int:
    # Python's own handling of these would wait for the tool to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _native.run_tool(*map(os.fsencode, [name, *sys.argv[1:]]))


def act_compile() -> int:
    return _run("act-compile")


def act_opt() -> int:
    return _run("act-opt")


def act_run() -> int:
    return _run("act-run")
