"""Describes the machine and the software of a run."""

import contextlib
import datetime
import importlib.metadata
import platform
import re
import subprocess
from pathlib import Path

import torch

_PACKAGES = (
    *("triton", "liger-kernel", "flag-gems", "quack-kernels", "flashinfer-python"),
    *("nvidia-cutlass-dsl", "helion", "vllm", "transformers", "diffusers"),
)


def describe_machine(device: str) -> dict[str, str]:
    setup = {"date": datetime.date.today().isoformat()}
    if device == "cuda":
        setup["card"] = torch.cuda.get_device_name()
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            setup["driver"] = subprocess.check_output(query, text=True).split()[0]
    if model := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
        setup["CPU"] = model[1]
    setup |= {"Python": platform.python_version(), "PyTorch": torch.__version__}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            setup[package] = importlib.metadata.version(package)
    return setup
