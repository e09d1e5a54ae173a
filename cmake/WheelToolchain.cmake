# Builds with the host's Clang against the folder that scripts/wheel_toolchain.py
# fills, so that the result needs nothing of a system but an old C library.

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ACT_WHEEL_TOOLCHAIN)
set(triple x86_64-conda-linux-gnu)
file(GLOB gcc ${ACT_WHEEL_TOOLCHAIN}/lib/gcc/${triple}/*)

set(CMAKE_SYSROOT ${ACT_WHEEL_TOOLCHAIN}/${triple}/sysroot)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_C_FLAGS_INIT "--gcc-install-dir=${gcc}")
set(CMAKE_CXX_FLAGS_INIT "--gcc-install-dir=${gcc} -Xclang -fno-pch-timestamp")

set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -static-libgcc -static-libstdc++")
# lld folds identical functions, of which MLIR has megabytes.
set(CMAKE_MODULE_LINKER_FLAGS_INIT "${CMAKE_EXE_LINKER_FLAGS_INIT} -Wl,--icf=all")

# No library may come from the host. Python's headers do, by their full path.
set(CMAKE_FIND_ROOT_PATH ${ACT_WHEEL_TOOLCHAIN})
list(APPEND CMAKE_PREFIX_PATH ${ACT_WHEEL_TOOLCHAIN})
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(MLIR_DIR ${ACT_WHEEL_TOOLCHAIN}/lib/cmake/mlir CACHE PATH "")
