//===- Plan.h -------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Checks a call against its function's manifest, and works out what to launch.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_RUNTIME_PLAN_H
#define ACT_LIB_RUNTIME_PLAN_H

#include "Overlap.h"
#include "act/Runtime/Evaluator.h"
#include "act/Runtime/Program.h"

namespace actrt {

/// A call that is ready to launch. The next call of the same function reuses
/// its memory, and the values that have not changed.
struct Plan {
  Values values;
  /// For each `BufferId`, its address, or a scalar's bits in its own type.
  std::vector<uint64_t> buffers;
  /// For each argument and result. A scalar's are empty.
  std::vector<Bounds> bounds;
  std::vector<const Launch *> launches;
  /// How much of the caller's workspace the launches use.
  size_t workspaceBytes = 0;
  /// The address of each parameter of the kernel that is being launched.
  std::vector<void *> parameters;
};

/// Implements `Program::checkTypes`.
Status checkOperandTypes(const Function &function,
                         const std::vector<Argument> &arguments,
                         const std::vector<Tensor> *results);

/// Implements `Program::getRequirements`.
Result<Requirements> planRequirements(const Function &function,
                                      const std::vector<Argument> &arguments);

/// Checks everything about `call` but which of its operands share memory.
Status planCall(const Function &function, const Call &call,
                const IncrementalEvaluator &evaluator,
                const std::vector<Allocation> &constants, Plan &plan);

/// Returns a name for errors, such as "result 0".
std::string describeBuffer(const Function &function, size_t buffer);

Grid getGrid(const Launch &launch, const Plan &plan);

} // namespace actrt

#endif // ACT_LIB_RUNTIME_PLAN_H
