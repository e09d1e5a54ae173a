//===- Cuda.h -------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// NVIDIA GPUs, through the CUDA driver API. The driver is loaded on first use,
// so nothing here needs CUDA to build or to start.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_RUNTIME_CUDA_H
#define ACT_RUNTIME_CUDA_H

#include "act/Artifact/Artifact.h"
#include "act/Runtime/Device.h"
#include "act/Runtime/Program.h"

#include <functional>

namespace actrt {

/// A GPU. Its memory is the primary context's, and a kernel runs in the context
/// of its stream. The default stream is the current context's if that is on
/// this GPU, and otherwise the primary one's. No context has to be current.
class CudaDevice : public Device {
public:
  /// Fails if there is no driver or no such GPU, and says which.
  static Result<std::unique_ptr<CudaDevice>> open(int ordinal = 0);

  /// Returns the GPU's own chip, such as "sm_90".
  virtual std::string getChip() const = 0;

  virtual size_t getL2CacheBytes() const = 0;

  /// Hands the PTX to the driver. Fails, naming both sides, if the GPU is older
  /// than the artifact's chip or the driver is older than its PTX.
  virtual Result<Program> load(const Artifact &artifact) = 0;

  /// Does the same for PTX or machine code that has no manifest, and finds the
  /// named kernels. The driver may hold up all of the context's streams until
  /// they are idle, so this is only for a thread that needs the kernels now.
  virtual Result<std::unique_ptr<Kernels>>
  loadKernels(const std::string &image,
              const std::vector<std::string> &names) = 0;

  /// Captures what `enqueue` puts on the stream it is given into a CUDA graph,
  /// warms up, and returns the seconds that each of `replays` replays took.
  virtual Result<std::vector<double>>
  timeGraph(const std::function<Status(Stream)> &enqueue, int replays) = 0;
};

} // namespace actrt

#endif // ACT_RUNTIME_CUDA_H
