//===- Timing.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Times calls on a device, for `--bench` and `--tune`.
//
// Calls are timed in batches. On a GPU a batch is a CUDA graph, so that the
// host's cost of launching is left out.
//
//===----------------------------------------------------------------------===//

#include "Timing.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <chrono>

using namespace mlir::act;
using namespace mlir::act::tool;

/// Operands this small, such as those of a decoding step, are in the cache in
/// real use too, so they are not rotated.
static constexpr int64_t kTinyBytes = 4 << 20;
/// A cache does not evict strictly in order, so a rotation exceeds it well.
static constexpr int64_t kCacheMultiple = 4;
/// Long enough to hide the ten microseconds that starting a graph takes.
static constexpr double kBatchSeconds = 4e-3;
static constexpr double kMaxCallsPerBatch = 1000;
static constexpr int kTurns = 5;
static constexpr int kReplaysPerTurn = 5;

Result<Rotation> Rotation::create(const Target &target,
                                  const actrt::Function &function,
                                  const Inputs &inputs, int64_t bytesPerCall) {
  uint64_t count = 1;
  if (target.getCuda() && bytesPerCall > kTinyBytes)
    count = std::max<uint64_t>(
        count,
        llvm::divideCeil(kCacheMultiple * target.getCuda()->getL2CacheBytes(),
                         bytesPerCall));

  Rotation rotation;
  while (rotation.copies.size() < count) {
    Result<Operands> copy =
        Operands::create(target.getDevice(), function, inputs);
    if (!copy.ok())
      return copy.error();
    rotation.copies.push_back(std::move(*copy));
  }
  return rotation;
}

namespace {
/// The calls of one contender, and the times that they have taken.
class Batch {
public:
  Batch(const Target &target, const Executable &executable)
      : target(target), executable(executable) {}

  /// Warms up, and finds how often a batch must go through the rotation.
  Status prepare(const Rotation &rotation);
  Status takeTurn();
  double getMedian();

private:
  Status enqueue(actrt::Stream stream) const;
  /// Returns the seconds of several replays on a GPU, and of one on the host.
  Result<std::vector<double>> replay() const;

  const Target &target;
  const Executable &executable;
  actrt::Allocation workspace;
  std::vector<actrt::Call> calls;
  int passes = 1;
  std::vector<double> secondsPerCall;
};
} // namespace

Status Batch::enqueue(actrt::Stream stream) const {
  for (int pass = 0; pass < passes; ++pass)
    for (const actrt::Call &call : calls)
      if (Status status = executable.launch(call, stream); !status.ok())
        return status;
  return {};
}

Result<std::vector<double>> Batch::replay() const {
  if (actrt::CudaDevice *cuda = target.getCuda())
    return cuda->timeGraph(
        [this](actrt::Stream stream) { return enqueue(stream); },
        kReplaysPerTurn);

  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  if (Status status = enqueue(nullptr); !status.ok())
    return status.error();
  return std::vector{
      std::chrono::duration<double>(Clock::now() - start).count()};
}

Status Batch::prepare(const Rotation &rotation) {
  // The workspace's size depends on the tiling, so it is not the rotation's.
  Result<actrt::Requirements> requirements = actrt::Program::getRequirements(
      executable.getFunction(),
      rotation.getCopies().front().getCall().arguments);
  if (!requirements.ok())
    return requirements.error();
  Result<actrt::Allocation> allocation =
      target.getDevice().allocate(requirements->workspaceBytes);
  if (!allocation.ok())
    return allocation.error();
  workspace = std::move(*allocation);

  for (const Operands &copy : rotation.getCopies()) {
    actrt::Call &call = calls.emplace_back(copy.getCall());
    call.workspace = workspace.get();
    call.workspaceBytes = requirements->workspaceBytes;
  }

  // The first estimate includes the cost of starting, and the second corrects
  // it.
  double maxPasses = std::max(1.0, kMaxCallsPerBatch / calls.size());
  for (int estimate = 0; estimate < 2; ++estimate) {
    Result<std::vector<double>> seconds = replay();
    if (!seconds.ok())
      return seconds.error();
    passes = static_cast<int>(
        std::clamp(passes * kBatchSeconds / seconds->front(), 1.0, maxPasses));
  }
  return {};
}

Status Batch::takeTurn() {
  Result<std::vector<double>> seconds = replay();
  if (!seconds.ok())
    return seconds.error();
  for (double batchSeconds : *seconds)
    secondsPerCall.push_back(batchSeconds / passes / calls.size());
  return {};
}

double Batch::getMedian() {
  llvm::sort(secondsPerCall);
  return secondsPerCall[secondsPerCall.size() / 2];
}

Result<std::vector<double>>
tool::timeCalls(const Target &target, llvm::ArrayRef<Contender> contenders) {
  std::vector<Batch> batches;
  for (const Contender &contender : contenders) {
    Batch &batch = batches.emplace_back(target, contender.executable);
    if (Status status = batch.prepare(contender.rotation); !status.ok())
      return status.error();
  }

  for (int turn = 0; turn < kTurns; ++turn)
    for (Batch &batch : batches)
      if (Status status = batch.takeTurn(); !status.ok())
        return status.error();

  std::vector<double> medians;
  medians.reserve(batches.size());
  for (Batch &batch : batches)
    medians.push_back(batch.getMedian());
  return medians;
}

std::string tool::formatTime(double seconds) {
  return llvm::formatv("{0:f2} us", seconds * 1e6);
}
