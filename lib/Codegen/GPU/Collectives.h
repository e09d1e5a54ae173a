//===- Collectives.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Sums and maxima across the threads of a warp or a block.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_COLLECTIVES_H
#define ACT_LIB_CODEGEN_GPU_COLLECTIVES_H

#include "Launcher.h"

namespace mlir::act {

/// The most threads that `BlockReduction` joins.
inline constexpr int64_t kMaxRowThreads = 512;

Value combine(ImplicitLocOpBuilder &builder, bool isMaximum, Value a, Value b);

/// Returns the `value` of the other thread of a pair. The whole warp takes
/// part.
Value swapInPairs(ImplicitLocOpBuilder &builder, Value value);

/// Joins `value` over each `count` neighbouring threads, a power of two up to a
/// warp, in the order that `BlockReduction` would. The whole warp takes part.
Value reduceAcross(Value value, bool isMaximum, Index count);

/// Joins several values across a block, each in an order that the block's size
/// alone decides. Every thread must take part.
class BlockReduction {
public:
  explicit BlockReduction(const Thread &thread) : thread(thread) {}

  void add(Value value, bool isMaximum) {
    requests.push_back({value, isMaximum});
  }

  /// Returns the results, in the order of `add`. It has one barrier, and needs
  /// another before it runs again.
  Values finish() const;

private:
  struct Request {
    Value value;
    bool isMaximum;
  };

  const Thread &thread;
  SmallVector<Request> requests;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_COLLECTIVES_H
