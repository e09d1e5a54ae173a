//===- Timing.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Times calls on a device, for `--bench` and `--tune`.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_TIMING_H
#define ACT_TOOLS_ACT_RUN_TIMING_H

#include "Operands.h"
#include "Target.h"

namespace mlir::act::tool {

/// Scratch copies of a call's operands, which timed calls may overwrite. On a
/// GPU there are enough that no call finds its operands in the L2 cache.
class Rotation {
public:
  /// `bytesPerCall` is the memory that one call moves.
  static Result<Rotation> create(const Target &target,
                                 const actrt::Function &function,
                                 const Inputs &inputs, int64_t bytesPerCall);

  llvm::ArrayRef<Operands> getCopies() const { return copies; }

private:
  std::vector<Operands> copies;
};

/// Something to time. Executables of one function may share a rotation.
struct Contender {
  const Executable &executable;
  const Rotation &rotation;
};

/// Returns the median seconds per call of each contender. They take turns, so
/// that a drifting clock affects them all alike.
Result<std::vector<double>> timeCalls(const Target &target,
                                      llvm::ArrayRef<Contender> contenders);

/// Returns a time in microseconds, with its unit.
std::string formatTime(double seconds);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_TIMING_H
