//===- CudaDriver.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The part of the CUDA driver's binary interface that the runtime uses,
// declared here so that building needs no CUDA toolkit.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_RUNTIME_CUDADRIVER_H
#define ACT_LIB_RUNTIME_CUDADRIVER_H

#include "act/Runtime/Cuda.h"

namespace actrt::cuda {

/// A `CUresult`.
using Code = int;
inline constexpr Code kSuccess = 0;
inline constexpr Code kOutOfMemory = 2;
inline constexpr Code kNotInitialized = 3;
inline constexpr Code kStubLibrary = 34;
inline constexpr Code kNoDevice = 100;
inline constexpr Code kJitCompilerNotFound = 221;
inline constexpr Code kUnsupportedPtxVersion = 222;
inline constexpr Code kJitCompilationDisabled = 223;
inline constexpr Code kInvalidHandle = 400;
inline constexpr Code kNotFound = 500;
inline constexpr Code kContextIsDestroyed = 709;
inline constexpr Code kNotSupported = 801;
inline constexpr Code kMpsClientTerminated = 810;
inline constexpr Code kExternalDevice = 911;

/// The faults of a kernel, such as an illegal address. Every later call of the
/// process returns the same code.
inline constexpr Code kStickyCodes[] = {226, 700, 702, 710, 714, 715,
                                        716, 717, 718, 719, 721};

/// CUDA 12.3 gave graphs the kind of edge that a dependent launch is captured
/// as.
inline constexpr int kFirstVersionWithProgrammaticEdges = 12030;

// Values of `CUdevice_attribute`.
inline constexpr int kL2CacheSize = 38;
inline constexpr int kComputeCapabilityMajor = 75;
inline constexpr int kComputeCapabilityMinor = 76;
inline constexpr int kMaxSharedMemoryPerBlockOptin = 97;

/// A `CUfunction_attribute`, and its value until it is set.
inline constexpr int kMaxDynamicSharedSizeBytes = 8;
inline constexpr int kDefaultSharedBytes = 48 * 1024;

// Values of `CUjit_option`.
inline constexpr int kJitErrorLogBuffer = 5;
inline constexpr int kJitErrorLogBufferSize = 6;

// Values of `CUstream` that, like null, stand for a stream of the current
// context.
inline constexpr uintptr_t kLegacyStream = 1;
inline constexpr uintptr_t kPerThreadStream = 2;

inline constexpr int kBufferId = 7;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr int kCaptureModeThreadLocal = 1;
inline constexpr int kCaptureModeRelaxed = 2;
inline constexpr int kClusterDimension = 4;
inline constexpr int kProgrammaticStreamSerialization = 6;

/// A context, library, module, kernel, stream, event or graph.
using Handle = void *;

using OwnedHandle = std::unique_ptr<void, Code (*)(Handle)>;

/// A `CUlaunchAttribute`, whose value is a union of 64 bytes.
struct LaunchAttribute {
  int id = 0;
  alignas(8) int value[16] = {};
};

/// A `CUlaunchConfig`.
struct LaunchConfig {
  unsigned grid[3] = {1, 1, 1};
  unsigned block[3] = {1, 1, 1};
  unsigned sharedMemoryBytes = 0;
  Handle stream = nullptr;
  LaunchAttribute *attributes = nullptr;
  unsigned numAttributes = 0;
};

static_assert(sizeof(LaunchAttribute) == 72 && sizeof(LaunchConfig) == 56);
static_assert(sizeof(void *) == 8, "device addresses are passed as pointers");

/// Lists each entry point: its name, the suffix of the version to use, and its
/// parameters.
// clang-format off
#define ACT_CUDA_ENTRY_POINTS(X)                                               \
  X(cuInit, "", unsigned)                                                      \
  X(cuDriverGetVersion, "", int *)                                             \
  X(cuGetErrorString, "", Code, const char **)                                 \
  X(cuDeviceGetCount, "", int *)                                               \
  X(cuDeviceGet, "", int *, int)                                               \
  X(cuDeviceGetName, "", char *, int, int)                                     \
  X(cuDeviceGetAttribute, "", int *, int, int)                                 \
  X(cuDevicePrimaryCtxRetain, "", Handle *, int)                               \
  X(cuDevicePrimaryCtxRelease, "_v2", int)                                     \
  X(cuCtxGetCurrent, "", Handle *)                                             \
  X(cuCtxGetDevice, "", int *)                                                 \
  X(cuCtxPushCurrent, "_v2", Handle)                                           \
  X(cuCtxPopCurrent, "_v2", Handle *)                                          \
  X(cuMemAlloc, "_v2", void **, size_t)                                        \
  X(cuMemAllocAsync, "", void **, size_t, Handle)                              \
  X(cuMemFree, "_v2", void *)                                                  \
  X(cuMemGetInfo, "_v2", size_t *, size_t *)                                   \
  X(cuMemcpyHtoD, "_v2", void *, const void *, size_t)                         \
  X(cuMemcpyHtoDAsync, "_v2", void *, const void *, size_t, Handle)            \
  X(cuMemcpyDtoH, "_v2", void *, const void *, size_t)                         \
  X(cuPointerGetAttribute, "", void *, int, void *)                            \
  X(cuModuleLoadDataEx, "", Handle *, const void *, unsigned, int *, void **)  \
  X(cuModuleUnload, "", Handle)                                                \
  X(cuModuleGetFunction, "", Handle *, Handle, const char *)                   \
  X(cuFuncSetAttribute, "", Handle, int, int)                                  \
  X(cuLaunchKernelEx, "", const LaunchConfig *, Handle, void **, void **)      \
  X(cuStreamCreate, "", Handle *, unsigned)                                    \
  X(cuStreamDestroy, "_v2", Handle)                                            \
  X(cuStreamGetCtx, "", Handle, Handle *)                                      \
  X(cuStreamSynchronize, "", Handle)                                           \
  X(cuStreamBeginCapture, "_v2", Handle, int)                                  \
  X(cuStreamEndCapture, "", Handle, Handle *)                                  \
  X(cuThreadExchangeStreamCaptureMode, "", int *)                              \
  X(cuGraphInstantiateWithFlags, "", Handle *, Handle, unsigned long long)     \
  X(cuGraphLaunch, "", Handle, Handle)                                         \
  X(cuGraphExecDestroy, "", Handle)                                            \
  X(cuGraphDestroy, "", Handle)                                                \
  X(cuEventCreate, "", Handle *, unsigned)                                     \
  X(cuEventDestroy, "_v2", Handle)                                             \
  X(cuEventRecord, "", Handle, Handle)                                         \
  X(cuEventElapsedTime, "", float *, Handle, Handle)

/// Those that came with CUDA 12, and are null in an older driver.
#define ACT_CUDA_LIBRARY_ENTRY_POINTS(X)                                       \
  X(cuLibraryLoadData, "", Handle *, const void *, int *, void **, unsigned,   \
    int *, void **, unsigned)                                                  \
  X(cuLibraryUnload, "", Handle)                                               \
  X(cuLibraryGetKernel, "", Handle *, Handle, const char *)                    \
  X(cuKernelSetAttribute, "", int, int, Handle, int)                           \
  X(cuKernelGetFunction, "", Handle *, Handle)
// clang-format on

struct Driver {
#define ACT_DECLARE(name, suffix, ...) Code (*name)(__VA_ARGS__) = nullptr;
  ACT_CUDA_ENTRY_POINTS(ACT_DECLARE)
  ACT_CUDA_LIBRARY_ENTRY_POINTS(ACT_DECLARE)
#undef ACT_DECLARE

  bool hasLibraries() const { return cuLibraryLoadData != nullptr; }

  /// Finds the entry points in a shared library, which stays loaded.
  static Result<Driver> load(const char *library);

  /// Returns the newest CUDA that the driver supports, such as "12.4".
  std::string getVersion() const;

  /// Returns the same as a number, such as 12040, or 0 if it is unknown.
  int getVersionNumber() const;

  /// Returns "cannot <action>: <the driver's reason>", and what to do if the
  /// reason does not tell.
  Error makeError(Code code, const std::string &action) const;

  Status check(Code code, const char *action) const {
    return code == kSuccess ? Status() : makeError(code, action);
  }
};

/// Implements `CudaDevice::open`. `driver` must outlive the result.
Result<std::unique_ptr<CudaDevice>> openDevice(const Driver &driver,
                                               int ordinal);

/// Implements `CudaDevice::timeGraph` in the current context.
Result<std::vector<double>>
timeGraph(const Driver &driver, const std::function<Status(Stream)> &enqueue,
          int replays);

} // namespace actrt::cuda

#endif // ACT_LIB_RUNTIME_CUDADRIVER_H
