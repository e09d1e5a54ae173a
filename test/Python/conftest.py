"""Fixtures for all Python tests."""

import subprocess
import sys

import pytest

# A child asks, so that this process may still fork. It asks the driver itself, so
# that a broken runtime cannot skip its own tests.
ASK_FOR_GPU = """
import ctypes, sys
driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
sys.exit(driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count)
"""


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ACT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("ACT_CACHE_SIZE", raising=False)
        patch.delenv("ACT_BACKGROUND_COMPILE", raising=False)
        yield


@pytest.fixture(scope="session")
def cuda():
    command = [sys.executable, "-c", ASK_FOR_GPU]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        pytest.skip("the NVIDIA driver is missing or finds no GPU")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"
