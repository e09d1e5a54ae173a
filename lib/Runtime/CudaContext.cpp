//===- CudaContext.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Chooses the context that a thread's calls to the driver work in.
//
//===----------------------------------------------------------------------===//

#include "CudaContext.h"

using namespace actrt;
using namespace actrt::cuda;

static Handle getCurrentContext(const Driver &driver) {
  Handle current = nullptr;
  return driver.cuCtxGetCurrent(&current) == kSuccess ? current : nullptr;
}

static bool isDefault(Stream stream) {
  auto value = reinterpret_cast<uintptr_t>(stream);
  return value == 0 || value == kLegacyStream || value == kPerThreadStream;
}

ContextScope::ContextScope(const Driver &driver, Handle context)
    : driver(driver), context(getCurrentContext(driver)) {
  enter(context);
}

ContextScope::ContextScope(const Gpu &gpu, Stream stream)
    : driver(gpu.driver), context(getCurrentContext(driver)) {
  auto isOnGpu = [&] {
    int device = 0;
    return context == gpu.primaryContext ||
           (context && driver.cuCtxGetDevice(&device) == kSuccess &&
            device == gpu.device);
  };

  // A driver may decline to name the context of a green context's stream. One
  // that has green contexts finds it by itself when it launches.
  Handle owner = nullptr;
  Code code =
      isDefault(stream) ? kSuccess : driver.cuStreamGetCtx(stream, &owner);
  guessed = !owner && !isDefault(stream);
  if (code != kSuccess && code != kNotSupported) {
    status = driver.makeError(code, "find the stream's context");
  } else if (owner) {
    enter(owner);
    if (ok() && !isOnGpu())
      status = Error{"the stream belongs to another GPU than the program, "
                     "which is on GPU " +
                     std::to_string(gpu.device)};
  } else if (!isOnGpu()) {
    enter(gpu.primaryContext);
  }
}

ContextScope::~ContextScope() {
  Handle popped = nullptr;
  if (isPushed)
    driver.cuCtxPopCurrent(&popped);
}

void ContextScope::enter(Handle wanted) {
  if (context == wanted)
    return;
  status = driver.check(driver.cuCtxPushCurrent(wanted), "switch to the GPU");
  isPushed = status.ok();
  if (isPushed)
    context = wanted;
}
