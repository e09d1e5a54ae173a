"""Installs what cmake/WheelToolchain.cmake builds against. Usage: FOLDER

Debian's MLIR and C++ library need Debian's C library, which most servers predate.
conda-forge builds its own against glibc 2.17.
"""

import asyncio
import re
import sys
import sysconfig
from pathlib import Path

from rattler import Gateway, install

# These are taken without their dependencies, which are shared libraries and tools.
# Whatever is linked from them needs a notice in licenses/.
PACKAGES = [
    "llvmdev ==22.1.0",
    "mlir ==22.1.0",
    "nlohmann_json ==3.12.0",
    "zlib ==1.3.2",
    "zstd-static ==1.5.7",
    "sysroot_linux-64 ==2.17",
    "kernel-headers_linux-64 ==3.10.0",
    # The GCC that compiled LLVM. mlir-tblgen runs on the last two.
    "libgcc-devel_linux-64 ==14.3.0",
    "libstdcxx-devel_linux-64 ==14.3.0",
    "libgcc ==14.3.0",
    "libstdcxx ==14.3.0",
]


async def install_packages(folder: Path) -> None:
    gateway, records = Gateway(), []
    for package in PACKAGES:
        found = await gateway.query(
            ["conda-forge"], ["linux-64", "noarch"], [package], recursive=False
        )
        builds = [record for source in found for record in source]
        if not builds:
            sys.exit(f"conda-forge has no {package}")
        records.append(max(builds, key=lambda record: record.build_number))
    await install(records, folder, show_progress=False)


def satisfy_cmake_packages(folder: Path) -> None:
    """They refuse to load unless every file of LLVM exists, also those left out."""
    for exports in folder.glob("lib/cmake/*/*-release.cmake"):
        for name in re.findall(r'_IMPORT_PREFIX}/([^";]+)', exports.read_text()):
            if not (folder / name).exists():
                (folder / name).touch()


def expose_python_configuration(folder: Path) -> None:
    """Debian's pyconfig.h includes another by a path that is not in the sysroot."""
    name = Path(sysconfig.get_config_var("MULTIARCH") or "")
    name /= f"python{sysconfig.get_python_version()}"
    header = Path("/usr/include") / name
    link = folder / "x86_64-conda-linux-gnu/sysroot/usr/include" / name
    if header.exists() and not link.exists():
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(header)


if __name__ == "__main__":
    toolchain = Path(sys.argv[1]).resolve()
    asyncio.run(install_packages(toolchain))
    satisfy_cmake_packages(toolchain)
    expose_python_configuration(toolchain)
