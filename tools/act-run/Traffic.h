//===- Traffic.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Counts the memory that a call must move.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_TRAFFIC_H
#define ACT_TOOLS_ACT_RUN_TRAFFIC_H

#include "Array.h"

namespace mlir::act::tool {

/// The distinct elements that a call reads from an argument or writes to a
/// result.
struct Transfer {
  ElementType type = ElementType::F32;
  bool isWrite = false;
  int64_t bytes = 0;
};

/// What a call moves. The workspace and a second reading of an element are the
/// kernels' own cost, and do not count.
struct Traffic {
  std::vector<Transfer> transfers;
  int64_t bytes = 0;
};

/// `launches` are those that `Program::explain` returns for `call`.
Traffic countTraffic(const actrt::Function &function, const actrt::Call &call,
                     llvm::ArrayRef<const actrt::Launch *> launches);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_TRAFFIC_H
