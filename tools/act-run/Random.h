//===- Random.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Seeded random tensors, fast enough for benchmark sizes.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_RANDOM_H
#define ACT_TOOLS_ACT_RUN_RANDOM_H

#include "Array.h"

namespace mlir::act::tool {

/// Returns values close to a standard normal distribution, the same for the
/// same `seed`.
Result<Array> createRandomArray(const Shape &shape, ElementType type,
                                uint64_t seed);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_RANDOM_H
