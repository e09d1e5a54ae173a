//===- CudaContext.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Chooses the context that a thread's calls to the driver work in.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_RUNTIME_CUDACONTEXT_H
#define ACT_LIB_RUNTIME_CUDACONTEXT_H

#include "CudaDriver.h"

namespace actrt::cuda {

/// A GPU whose primary context has been retained.
struct Gpu {
  const Driver &driver;
  int device = 0;
  Handle primaryContext = nullptr;
  std::string name = {};
  /// 90 for sm_90.
  int chip = 0;
  /// The most shared memory that a block can have.
  int sharedBytes = 0;
};

/// Makes a context current for a scope.
class ContextScope {
public:
  ContextScope(const Driver &driver, Handle context);

  /// Takes the context that `stream` belongs to, which must be on `gpu`. A
  /// default stream belongs to the current context if that is on `gpu`, and
  /// otherwise to the primary one.
  ContextScope(const Gpu &gpu, Stream stream);

  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope();

  bool ok() const { return status.ok(); }
  const Error &error() const { return status.error(); }
  Handle getContext() const { return context; }
  /// Returns whether the driver declined to name the stream's context.
  bool isGuessed() const { return guessed; }

private:
  void enter(Handle wanted);

  const Driver &driver;
  /// The current context, or null.
  Handle context = nullptr;
  bool isPushed = false;
  bool guessed = false;
  Status status;
};

/// Lets this thread load and free for a scope. Such calls would otherwise break
/// a graph that any thread is capturing, though they put nothing on its stream.
class RelaxedCaptureScope {
public:
  explicit RelaxedCaptureScope(const Driver &driver) : driver(driver) {
    driver.cuThreadExchangeStreamCaptureMode(&mode);
  }
  RelaxedCaptureScope(const RelaxedCaptureScope &) = delete;
  RelaxedCaptureScope &operator=(const RelaxedCaptureScope &) = delete;
  ~RelaxedCaptureScope() { driver.cuThreadExchangeStreamCaptureMode(&mode); }

private:
  const Driver &driver;
  int mode = kCaptureModeRelaxed;
};

} // namespace actrt::cuda

#endif // ACT_LIB_RUNTIME_CUDACONTEXT_H
