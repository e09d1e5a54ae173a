//===- CudaDriver.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Loads the CUDA driver and words its errors.
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"

#include <algorithm>
#include <dlfcn.h>

using namespace actrt;
using namespace actrt::cuda;

Result<Driver> Driver::load(const char *library) {
  void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return Error{std::string("no NVIDIA driver was found: ") + dlerror()};

  Driver driver;
  const char *missing = nullptr;
  auto find = [&](auto &entryPoint, const char *symbol) {
    using Pointer = std::remove_reference_t<decltype(entryPoint)>;
    entryPoint = reinterpret_cast<Pointer>(dlsym(handle, symbol));
    if (!entryPoint && !missing)
      missing = symbol;
  };
#define ACT_FIND(name, suffix, ...) find(driver.name, #name suffix);
  ACT_CUDA_ENTRY_POINTS(ACT_FIND)

  // The youngest entry point, cuLaunchKernelEx, sets the version.
  if (missing)
    return Error{"the NVIDIA driver is too old: it supports CUDA " +
                 driver.getVersion() + " and lacks " + missing +
                 ", but act needs CUDA 11.8 or later"};
  ACT_CUDA_LIBRARY_ENTRY_POINTS(ACT_FIND)
#undef ACT_FIND
  return driver;
}

int Driver::getVersionNumber() const {
  int version = 0;
  return cuDriverGetVersion && cuDriverGetVersion(&version) == kSuccess
             ? version
             : 0;
}

std::string Driver::getVersion() const {
  int version = getVersionNumber();
  if (version == 0)
    return "(unknown)";
  return std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10);
}

static const char *getAdvice(Code code) {
  if (std::count(std::begin(kStickyCodes), std::end(kStickyCodes), code) != 0)
    return "; a kernel has failed, perhaps an earlier one of another library, "
           "and this process cannot use the GPU again";
  switch (code) {
  case kNotInitialized:
    return "; if this process was forked after CUDA had started, spawn it "
           "instead";
  case kStubLibrary:
    return "; libcuda.so.1 is the toolkit's stub, so take its folder off the "
           "library path";
  case kJitCompilerNotFound:
  case kJitCompilationDisabled:
    return "; this driver compiles no PTX, so it needs an artifact from "
           "act-compile --machine-code";
  case kInvalidHandle:
  case kContextIsDestroyed:
    return "; a stream does not outlast its context, nor a program a reset of "
           "the GPU's primary context";
  case kMpsClientTerminated:
  case kExternalDevice:
    return "; this process cannot use the GPU again";
  default:
    return "";
  }
}

Error Driver::makeError(Code code, const std::string &action) const {
  const char *reason = nullptr;
  if (cuGetErrorString(code, &reason) != kSuccess || !reason)
    reason = "unknown error";
  return {"cannot " + action + ": " + reason + " (CUDA error " +
              std::to_string(code) + ")" + getAdvice(code),
          /*isFromDevice=*/true};
}
