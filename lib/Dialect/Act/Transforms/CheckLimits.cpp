//===- CheckLimits.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Refuses functions that are beyond the compiler's limits, before anything is
// inlined or folded.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/Transforms/Passes.h"
#include "act/Support/Limits.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::act {
#define GEN_PASS_DEF_CHECKLIMITSPASS
#include "act/Dialect/Act/Transforms/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static LogicalResult checkValue(Value value) {
  // LLVM has no such type, and divides by its width.
  if (getElementTypeOrSelf(value).isInteger(0))
    return emitError(value.getLoc()) << "an integer needs at least one bit";
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return success();
  if (type.getRank() > kMaxRank)
    return emitError(value.getLoc()) << "a tensor has rank " << type.getRank()
                                     << "; the limit is " << kMaxRank;
  uint64_t numElements = 1;
  for (int64_t extent : type.getShape())
    if (extent > 0)
      numElements = llvm::SaturatingMultiply<uint64_t>(numElements, extent);
  if (numElements > uint64_t{1} << kMaxElementsLog2)
    return emitError(value.getLoc())
           << type << " has too many elements; the limit is 2^"
           << kMaxElementsLog2;
  if (type.getEncoding())
    return emitError(value.getLoc())
           << type << " has an encoding, but a compiled function holds only "
           << "plain tensors; remove " << type.getEncoding();
  return success();
}

static LogicalResult checkValues(Operation *op) {
  // A folder would write out every element that the type claims.
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && isa<SparseElementsAttr>(constant.getValue()) &&
      static_cast<uint64_t>(
          cast<ElementsAttr>(constant.getValue()).getNumElements()) >
          kMaxAttributeParts)
    return emitError(op->getLoc())
           << "a sparse constant has more than " << kMaxAttributeParts
           << " elements; pass it as an argument";
  SmallVector<Value> values(op->getResults());
  for (Region &region : op->getRegions())
    llvm::append_range(values, region.getArguments());
  return success(llvm::all_of(
      values, [](Value value) { return succeeded(checkValue(value)); }));
}

namespace {
/// Finds what inlining would make of each function, without doing it.
class FunctionChecker {
public:
  struct Size {
    uint64_t numOps = 0;
    unsigned callDepth = 0;
  };

  FailureOr<Size> check(func::FuncOp function, unsigned numCallers = 0);

private:
  LogicalResult addCall(func::CallOp call, unsigned numCallers, Size &size);

  SymbolTableCollection symbols;
  /// A function that is being checked has an entry, but no size yet.
  DenseMap<Operation *, std::optional<Size>> sizes;
};
} // namespace

LogicalResult FunctionChecker::addCall(func::CallOp call, unsigned numCallers,
                                       Size &size) {
  auto callee =
      symbols.lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
  if (sizes.contains(callee) && !sizes.lookup(callee))
    return emitError(call.getLoc())
           << "this call of @" << call.getCallee()
           << " is recursive, but a compiled function has its calls inlined";
  FailureOr<Size> inner =
      numCallers < kMaxNesting ? check(callee, numCallers + 1) : Size();
  if (failed(inner))
    return failure();
  size.numOps += inner->numOps;
  size.callDepth = std::max(size.callDepth, inner->callDepth + 1);
  if (numCallers + size.callDepth > kMaxNesting)
    return emitError(call.getLoc())
           << "calls nest more than " << kMaxNesting << " deep";
  return success();
}

FailureOr<FunctionChecker::Size> FunctionChecker::check(func::FuncOp function,
                                                        unsigned numCallers) {
  if (std::optional<Size> known = sizes[function])
    return *known;
  unsigned numOperands = function.getNumArguments() + function.getNumResults();
  if (numOperands > kMaxFunctionOperands)
    return emitError(function.getLoc())
           << "@" << function.getName() << " has " << numOperands
           << " arguments and results; the limit is " << kMaxFunctionOperands;
  if (failed(checkValues(function)))
    return failure();

  Size size;
  WalkResult result = function.getBody().walk([&](Operation *op) -> WalkResult {
    if (auto call = dyn_cast<func::CallOp>(op))
      return addCall(call, numCallers, size);
    size.numOps += !isa<func::ReturnOp>(op);
    return checkValues(op);
  });
  if (result.wasInterrupted())
    return failure();
  if (size.numOps > kMaxFunctionOps)
    return emitError(function.getLoc())
           << "@" << function.getName() << " has " << size.numOps << " ops"
           << (size.callDepth ? " with its calls inlined" : "")
           << "; the limit is " << kMaxFunctionOps
           << ", so split it into functions that are launched in turn";
  sizes[function] = size;
  return size;
}

namespace {
struct CheckLimitsPass : act::impl::CheckLimitsPassBase<CheckLimitsPass> {
  void runOnOperation() override {
    FunctionChecker checker;
    WalkResult result = getOperation().walk([&](func::FuncOp function) {
      return WalkResult(LogicalResult(checker.check(function)));
    });
    if (result.wasInterrupted())
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
