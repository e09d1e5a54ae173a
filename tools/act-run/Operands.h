//===- Operands.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The memory of one call on a device.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_OPERANDS_H
#define ACT_TOOLS_ACT_RUN_OPERANDS_H

#include "Inputs.h"

namespace mlir::act::tool {

/// Owns a copy of the inputs, room for the results and a workspace.
class Operands {
public:
  /// Checks `inputs` against `function` before it allocates anything.
  static Result<Operands> create(actrt::Device &device,
                                 const actrt::Function &function,
                                 const Inputs &inputs);

  const actrt::Call &getCall() const { return call; }

  /// Waits for the default stream, and copies the results to the host.
  Result<std::vector<Array>> downloadResults() const;

private:
  explicit Operands(actrt::Device &device) : device(&device) {}

  Result<void *> allocate(size_t bytes);
  Status addResult(const Shape &shape, ElementType type);
  Status addResultOver(const Shape &shape, const actrt::Tensor &argument);

  actrt::Device *device;
  std::vector<actrt::Allocation> allocations;
  actrt::Call call;
  /// For each result, the shape of the dense block that it lies in.
  std::vector<Shape> resultBlocks;
};

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_OPERANDS_H
