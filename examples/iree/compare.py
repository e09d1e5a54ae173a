#!/usr/bin/env python3
"""Runs what build.py wrote in IREE, with act's kernels and without them."""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import iree.runtime as iree
import numpy as np
import regions

Array = np.ndarray[Any, Any]
DRIVERS = {"cpu": "local-task", "cuda": "cuda"}
# Of the largest element. The two differ in the order of their sums, in f32.
TOLERANCE = 1e-5


# A buffer must not outlive its device.
@functools.cache
def open_device(kind: str) -> iree.HalDevice:
    # IREE does not lend a buffer that comes from one of CUDA's pools.
    iree.flags.parse_flags("--cuda_async_allocations=false")
    driver = iree.get_driver(DRIVERS[kind])
    return driver.create_default_device(allocators=["caching"])


def load(
    path: Path, device: iree.HalDevice, *imports: iree.VmModule
) -> Callable[..., Any]:
    config = iree.Config(device=device)
    module = iree.VmModule.mmap(config.vm_instance, str(path))
    main: Callable[..., Any] = iree.load_vm_modules(*imports, module, config=config)[
        -1
    ].main
    return main


def load_with_act(
    folder: Path, device: iree.HalDevice, kind: str
) -> Callable[..., Any]:
    act = regions.make_module((folder / "regions.mlir").read_text(), device, kind)
    return load(folder / "host.vmfb", device, act)


def find_error(results: object, expected: list[Array]) -> float:
    actual: Any = results if isinstance(results, tuple) else [results]
    pairs = zip(actual, expected, strict=True)
    return float(np.max([abs(a.to_host() - b).max() / abs(b).max() for a, b in pairs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", choices=DRIVERS, default="cpu")
    parser.add_argument("--turns", type=int, default=21)
    options = parser.parse_args()

    folder, device = options.folder, open_device(options.device)
    inputs = [
        iree.asdevicearray(device, x) for x in np.load(folder / "inputs.npz").values()
    ]
    expected = list(np.load(folder / "expected.npz").values())
    mains = {
        "IREE with act": load_with_act(folder, device, options.device),
        "IREE alone": load(folder / "model.vmfb", device),
    }
    errors = {name: find_error(run(*inputs), expected) for name, run in mains.items()}
    times: dict[str, list[float]] = {name: [] for name in mains}
    for _ in range(options.turns):
        for name, run in mains.items():
            start = time.perf_counter()
            run(*inputs)
            times[name].append(time.perf_counter() - start)
    for name, error in errors.items():
        milliseconds = 1e3 * statistics.median(times[name])
        print(f"{name}: {milliseconds:.2f} ms, and {error:.1e} from PyTorch")
    if not errors["IREE with act"] <= TOLERANCE:
        raise SystemExit(f"the results are further than {TOLERANCE} from PyTorch's")


if __name__ == "__main__":
    main()
