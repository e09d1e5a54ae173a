# shellcheck shell=bash
# Steps that the scripts share. Sourcing this file enters the source root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

build_folder=build

# Without these, ccache gives up on every file that uses a precompiled header.
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so these are taken as installed: $*" >&2
    return
  fi

  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0

  echo "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}"
}

install_toolchain() {
  local packages=(ccache cmake g++ libgmock-dev libgtest-dev libzstd-dev
    ninja-build nlohmann-json3-dev python3-dev zlib1g-dev)
  if [[ -z ${MLIR_DIR:-} ]]; then
    packages+=(clang-22 libmlir-22-dev lld-22 llvm-22-dev llvm-22-tools mlir-22-tools)
  fi
  install_packages "${packages[@]}"
}

# install_venv [FOLDER REQUIREMENTS]
install_venv() {
  local venv=${1:-.venv}
  if [[ ! -x $venv/bin/pip ]]; then
    install_packages python3-venv
    python3 -m venv "$venv"
  fi
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --requirement "${2:-requirements-dev.txt}"
}

# Installs the package into .venv as links to python/ and to build/'s extension.
install_package() {
  ln -sfn ../../build/lib/_native.abi3.so python/act_mlir/_native.abi3.so
  .venv/bin/python -m pip install --quiet --disable-pip-version-check \
    --no-build-isolation --no-deps --editable . \
    --config-settings=wheel.cmake=false --config-settings=wheel.platlib=true \
    --config-settings=editable.mode=inplace
}

# Configures the build folder, with any flags that are given. One that is there
# already keeps its other settings.
configure() {
  local flags=()
  if [[ -n ${MLIR_DIR:-} ]]; then
    # The cached LLVM_DIR would belong to the MLIR that was used before.
    flags+=(-ULLVM_DIR "-DMLIR_DIR=$MLIR_DIR")
  fi

  if [[ ! -f $build_folder/build.ninja ]]; then
    # -O1 builds faster, and the kernels' speed does not depend on it.
    flags+=(-GNinja -DCMAKE_BUILD_TYPE=Release "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG")
    if command -v clang++-22 >/dev/null; then
      # Other compilers have other warnings, which should not stop a user.
      flags+=(-DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22
        "-DCMAKE_CXX_FLAGS=-Xclang -fno-pch-timestamp" -DACT_WARNINGS_AS_ERRORS=ON)
      if command -v ld.lld-22 >/dev/null; then
        flags+=(-DCMAKE_{EXE,MODULE,SHARED}_LINKER_FLAGS=-fuse-ld=lld)
      fi
    fi
    if command -v ccache >/dev/null; then
      flags+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
    fi
  fi

  flags+=("$@")
  if ((${#flags[@]})); then
    cmake -S . -B "$build_folder" "${flags[@]}"
  fi
}

# Builds the given targets.
build() {
  cmake --build "$build_folder" --parallel "$(nproc)" --target "$@"
}
