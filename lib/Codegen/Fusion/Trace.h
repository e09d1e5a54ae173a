//===- Trace.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Follows one element of a tensor back through maps, views and statistics, to
// the elements of the tensors that are in memory.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_TRACE_H
#define ACT_LIB_CODEGEN_FUSION_TRACE_H

#include "Access.h"
#include "Reductions.h"

namespace mlir::act {

/// A scalar at each point of some loops.
struct TraceNode {
  enum class Kind : uint8_t {
    Constant,
    /// `value` itself: a scalar argument, or an extent.
    Capture,
    /// The element `access` of the tensor `value`.
    Load,
    /// The one index of `access`.
    Index,
    /// The op that defines `value`, applied to `operands`.
    Op,
    /// The operand combined over `loops`, as element `access` of the reduction
    /// that defines `value`, or as a part of that.
    Statistic,
  };
  Kind kind;
  Value value = {};
  Access access = {};
  /// Positions of earlier nodes.
  SmallVector<unsigned, 2> operands = {};
  SmallVector<unsigned, 1> loops = {};
  TypedAttr constant = {};
  /// A statistic may be over groups of so many steps of its last loop.
  int64_t group = 0;
  /// Why a tensor that could be computed is loaded, for a remark.
  StringRef reason = {};
};

struct Trace {
  /// Of the domain's loops, and then of those that statistics run over.
  Shape extents;
  /// Those that the last one needs.
  std::vector<TraceNode> nodes;
};

/// What all traces in a function go by.
struct TraceContext {
  Extents &facts;
  const Reductions &reductions;
  /// For each sum: the same, put together from tensors that kernels write.
  DenseMap<Value, Value> sums = DenseMap<Value, Value>();
};

struct TraceRequest {
  Value root;
  /// So many loops must stay as they are.
  unsigned numFixedLoops = 0;
  /// Whether the domain may become several.
  bool mayCut = true;
  /// The tensors to load and not compute, each with the reason.
  DenseMap<Value, StringRef> loaded = DenseMap<Value, StringRef>();
};

/// Traces the element `domain.point` of the root, or says how the domain must
/// change first.
std::variant<Trace, Reshaping> trace(const TraceContext &context,
                                     const TraceRequest &request,
                                     const Domain &domain);

/// Appends to `nodes` the start of the reduction `op` combined with their last.
void combineWithStart(std::vector<TraceNode> &nodes, linalg::GenericOp op);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_TRACE_H
