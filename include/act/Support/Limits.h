//===- Limits.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The limits on what the compiler reads. Each is far above real use, and
// docs/limits.md lists them.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_SUPPORT_LIMITS_H
#define ACT_SUPPORT_LIMITS_H

#include <cstdint>

namespace mlir::act {

/// Bytes of text or bytecode.
inline constexpr uint64_t kMaxSourceBytes = uint64_t{64} << 20;

/// The same for a module with regions, which may hold a model's weights.
inline constexpr uint64_t kMaxModelBytes = uint64_t{4} << 30;

/// Brackets within brackets, regions within regions, and calls within calls.
/// MLIR recurses into each, on a stack that may be small.
inline constexpr unsigned kMaxNesting = 128;

/// The depth of an attribute, a type or a location with its aliases written
/// out, and the operators of an affine expression. A front end's location nests
/// once for each frame of a traceback.
inline constexpr unsigned kMaxAttributeDepth = 1024;

/// The parts of one of those. Each alias may double their number.
inline constexpr uint64_t kMaxAttributeParts = uint64_t{1} << 20;

/// Ops in a function, with its calls inlined. Each level of calls may double
/// their number.
inline constexpr uint64_t kMaxFunctionOps = 16384;

/// A function's arguments and results together.
inline constexpr unsigned kMaxFunctionOperands = 1024;

/// NumPy's limit too.
inline constexpr int64_t kMaxRank = 64;

/// The product of a type's static extents. The runtime takes no more.
inline constexpr unsigned kMaxElementsLog2 = 56;

} // namespace mlir::act

#endif // ACT_SUPPORT_LIMITS_H
