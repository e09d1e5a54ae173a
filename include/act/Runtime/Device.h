//===- Device.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The interface to something that holds memory and runs kernels.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_RUNTIME_DEVICE_H
#define ACT_RUNTIME_DEVICE_H

#include "act/Artifact/Manifest.h"
#include "act/Artifact/Result.h"

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace actrt {

/// A `CUstream`. Null is the default stream, and host devices have no other.
using Stream = void *;

/// Device memory, freed with the pointer. It must not outlive its device.
using Allocation = std::unique_ptr<void, std::function<void(void *)>>;

class Device {
public:
  virtual ~Device() = default;

  /// Returns a name for reports, such as "NVIDIA H200".
  virtual std::string getName() const = 0;

  /// Returns memory aligned to at least 16 bytes. `bytes` may be 0.
  virtual Result<Allocation> allocate(size_t bytes) = 0;

  /// Copy after the work on the default stream, and wait for the copy.
  virtual Status upload(void *destination, const void *source,
                        size_t bytes) = 0;
  virtual Status download(void *destination, const void *source,
                          size_t bytes) = 0;

  /// Waits for the work on the default stream.
  virtual Status synchronize() { return {}; }

  /// Returns a copy of `bytes` that is ready for any stream. Unlike the methods
  /// above, this is safe while a stream is being captured into a graph.
  virtual Result<Allocation>
  createConstant(const std::vector<uint8_t> &bytes) = 0;
};

/// Returns the memory of this process as a device.
std::unique_ptr<Device> createCpuDevice();

/// Returns the memory of this process as a device whose allocations lie between
/// inaccessible pages, so that a stray access faults.
std::unique_ptr<Device> createEmulatedDevice();

struct Grid {
  int64_t numBlocks;
  int64_t blockSize;
  int64_t sharedBytes = 0;
  int64_t clusterSize = 1;
};

/// The kernels of a module, ready to run on one device.
class Kernels {
public:
  virtual ~Kernels() = default;

  /// Precedes the `launches` of each call of `function`, so that kernels may be
  /// compiled when they are first needed.
  virtual Status prepare(const Function &function,
                         const std::vector<const Launch *> &launches) {
    return {};
  }

  /// Starts `launch.kernel` on `grid`. `parameters` holds the
  /// address of each of its parameters. Safe to call from several threads.
  virtual Status launch(const Launch &launch, Grid grid, void **parameters,
                        Stream stream) = 0;
};

} // namespace actrt

#endif // ACT_RUNTIME_DEVICE_H
