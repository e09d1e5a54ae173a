"""Configures lit for the .mlir and .test files under this folder."""

import ctypes
import os
import shlex
import shutil
import sys
from pathlib import Path

import lit.formats


def has_gpu() -> bool:
    """Asks the driver itself, so that a broken runtime cannot skip its own tests."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return (
        driver.cuInit(0) == 0
        and driver.cuDeviceGetCount(ctypes.byref(count)) == 0
        and count.value > 0
    )


def find_python() -> str:
    if config.act_python:
        return config.act_python
    venv = Path(config.act_source, ".venv", "bin", "python")
    return str(venv) if venv.exists() else sys.executable


config.name = "act"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(Path(config.act_source, "test"))
config.test_exec_root = str(Path(config.act_build, "test"))

# The tools of this build come first, then FileCheck, not and the rest of LLVM's.
config.environment["PATH"] = os.pathsep.join(
    [str(Path(config.act_build, "bin")), config.llvm_tools, config.environment["PATH"]]
)
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
config.environment.update(
    (name, value) for name, value in os.environ.items() if name.startswith("CUDA_")
)

fake_driver = shlex.quote(f"{config.test_exec_root}/CAPI/fake-driver")
config.substitutions += [
    ("%fake_driver", f"env FAKE_DRIVER_LOG=1 LD_LIBRARY_PATH={fake_driver}"),
    ("%python", shlex.quote(find_python())),
    ("%act_source", shlex.quote(config.act_source)),
    ("%act_build", shlex.quote(config.act_build)),
]

if config.act_sanitizer_options:
    config.available_features.add("sanitizers")
    config.environment["ASAN_OPTIONS"] = config.act_sanitizer_options
    config.environment["UBSAN_OPTIONS"] = "abort_on_error=1:print_stacktrace=1"
    # These need the installed tree, the plugin or the language server.
    config.excludes += ["Docs", "Examples", "Plugin", "act-lsp-server"]
else:
    config.excludes += ["Fuzz"]

if shutil.which("ptxas", path=config.environment["PATH"]):
    config.available_features.add("ptxas")
if Path(config.act_build, "build.ninja").exists():
    config.available_features.add("ninja")
if has_gpu():
    config.available_features.add("cuda")
