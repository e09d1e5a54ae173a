//===- KernelOps.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What a kernel computes: the accessors and the verifiers.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/ActOps.h"

#include "OpSupport.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::act;

int64_t act::getGroupSize(AffineExpr index) {
  auto division = dyn_cast<AffineBinaryOpExpr>(index);
  if (!division || division.getKind() != AffineExprKind::FloorDiv ||
      !isa<AffineDimExpr>(division.getLHS()))
    return 1;
  auto size = dyn_cast<AffineConstantExpr>(division.getRHS());
  return size && size.getValue() >= KernelOp::kLeastGroup &&
                 llvm::isPowerOf2_64(size.getValue())
             ? size.getValue()
             : 1;
}

int64_t act::getGroupSize(AffineMap map) {
  return map.getNumResults() == 0 ? 1 : getGroupSize(map.getResults().back());
}

//===----------------------------------------------------------------------===//
// KernelOp
//===----------------------------------------------------------------------===//

void KernelOp::build(OpBuilder &builder, OperationState &state,
                     ValueRange inputs, Value counts, ValueRange outputs,
                     ArrayRef<AffineMap> maps) {
  build(builder, state,
        llvm::filter_to_vector(outputs.getTypes(), llvm::IsaPred<TensorType>),
        inputs, counts, outputs, builder.getAffineMapArrayAttr(maps),
        /*target=*/nullptr, /*wave=*/nullptr, /*variants=*/nullptr);
}

void KernelOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : getOperation()->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

unsigned KernelOp::getNumLoops() {
  return cast<AffineMapAttr>(getMaps()[0]).getValue().getNumDims();
}

AffineMap KernelOp::getMap(OpOperand &operand) {
  unsigned position = operand.getOperandNumber();
  if (getCounts() && position >= getInputs().size() &&
      position-- == getInputs().size())
    return AffineMap::get(getNumLoops(), 0,
                          getAffineDimExpr(kExpertLoop, getContext()));
  return cast<AffineMapAttr>(getMaps()[position]).getValue();
}

SmallVector<int64_t> KernelOp::getStaticExtents() {
  SmallVector<int64_t> extents(getNumLoops(), ShapedType::kDynamic);
  for (OpOperand &operand : getOperation()->getOpOperands())
    for (auto [index, extent] :
         llvm::zip_equal(getMap(operand).getResults(),
                         cast<ShapedType>(operand.get().getType()).getShape()))
      if (auto loop = dyn_cast<AffineDimExpr>(index);
          loop && ShapedType::isStatic(extent))
        extents[loop.getPosition()] = extent;
  return extents;
}

Value KernelOp::getYielded(OpOperand &output) {
  return getBody()->back().getOperand(output.getOperandNumber() -
                                      getOutputs().getBeginOperandIndex());
}

ReduceOp KernelOp::getReduction(OpOperand &output) {
  auto reduction = getYielded(output).getDefiningOp<ReduceOp>();
  return reduction && reduction.getScope() == ReductionScope::Output ? reduction
                                                                     : nullptr;
}

bool KernelOp::isSummary(OpOperand &output) {
  return (hasReduction(ReductionScope::Row) ||
          hasReduction(ReductionScope::Group)) &&
         !getReduction(output) &&
         !getMap(output).getResultPosition(
             getAffineDimExpr(getNumLoops() - 1, getContext()));
}

bool KernelOp::hasReduction(ReductionScope scope) {
  return llvm::any_of(getBody()->getOps<ReduceOp>(),
                      [&](ReduceOp op) { return op.getScope() == scope; });
}

bool KernelOp::isRowWise() {
  return getCounts() ||
         llvm::any_of(getMaps().getAsValueRange<AffineMapAttr>(),
                      [](AffineMap map) { return getGroupSize(map) != 1; }) ||
         hasReduction(ReductionScope::Row) ||
         hasReduction(ReductionScope::Group);
}

bool KernelOp::needsWholeRows() {
  return hasReduction(ReductionScope::Row) ||
         (hasReduction(ReductionScope::Output) && isRowWise());
}

static LogicalResult verifyOperand(KernelOp op, OpOperand &operand,
                                   llvm::SmallBitVector &indexed) {
  auto refuse = [&] {
    return op.emitOpError() << "operand " << operand.getOperandNumber() << " ";
  };
  auto type = cast<ShapedType>(operand.get().getType());
  if (!type.getElementType().isIntOrFloat() ||
      type.getElementTypeBitWidth() % 8 != 0)
    return refuse() << "must hold numbers of whole bytes";
  if (isa<TensorType>(type) != (op.getNumResults() != 0))
    return op.emitOpError("must take tensors alone, or memrefs alone");
  AffineMap map = op.getMap(operand);
  if (map.getNumDims() != op.getNumLoops() || map.getNumSymbols() != 0 ||
      map.getNumResults() != type.getRank())
    return refuse() << "needs a map from " << op.getNumLoops() << " loops to "
                    << type.getRank() << " indices";
  for (auto [dim, index] : llvm::enumerate(map.getResults())) {
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      indexed.set(loop.getPosition());
    else if (index != 0 && getGroupSize(index) == 1)
      return refuse() << "has an index that is no loop, group or 0";
    else if (index != 0 && (dim + 1 != map.getNumResults() ||
                            !index.isFunctionOfDim(op.getNumLoops() - 1)))
      return refuse() << "may divide only the last loop into groups, in its "
                         "last dimension";
  }
  return success();
}

LogicalResult KernelOp::verify() {
  if (getOutputs().empty() ||
      getMaps().size() != getInputs().size() + getOutputs().size())
    return emitOpError("needs an output, and a map for each input and output");
  if (Value counts = getCounts()) {
    auto type = cast<ShapedType>(counts.getType());
    if (type.getRank() != 1 || !type.getElementType().isSignlessInteger(32))
      return emitOpError("counts must have rank 1 and hold i32");
    if (getNumLoops() <= kTokenLoop + 1)
      return emitOpError("has counts, and so needs loops over experts, tokens "
                         "and columns");
  }
  llvm::SmallBitVector indexed(getNumLoops());
  for (OpOperand &operand : getOperation()->getOpOperands())
    if (failed(verifyOperand(*this, operand, indexed)))
      return failure();
  if (!indexed.all())
    return emitOpError() << "has no operand that gives the extent of loop "
                         << indexed.find_first_unset();
  return success();
}

namespace {
/// The points over which a value of a kernel's body is the same.
enum class Uniformity : uint8_t { Row, Group, Point };

/// Follows a kernel's body, and checks what each reduction may depend on.
class BodyChecker {
public:
  explicit BodyChecker(KernelOp op) : op(op) {}

  LogicalResult run();

private:
  LogicalResult checkReduction(ReduceOp reduction);
  LogicalResult checkOutput(OpOperand &output);

  KernelOp op;
  /// Lacks what comes from outside the body, which is uniform.
  DenseMap<Value, Uniformity> uniformity;
  DenseSet<Value> needsGroups;
  std::optional<uint64_t> group;
  /// The loops with several steps that each output's reduction is over.
  llvm::SmallBitVector reducedByAll;
};
} // namespace

LogicalResult BodyChecker::checkReduction(ReduceOp reduction) {
  if (reduction.getScope() == ReductionScope::Output) {
    if (!llvm::all_of(reduction->getUsers(), llvm::IsaPred<YieldOp>))
      return reduction.emitOpError("over an output can only be yielded");
    return success();
  }
  if (op.getNumLoops() == 0)
    return reduction.emitOpError("needs a loop to reduce");
  if (reduction.getScope() == ReductionScope::Row) {
    if (needsGroups.contains(reduction.getTerm()))
      return reduction.emitOpError("over a row cannot depend on one over a "
                                   "group");
    uniformity[reduction] = Uniformity::Row;
    return success();
  }
  if (group && group != reduction.getGroup())
    return reduction.emitOpError() << "must have the groups of " << *group
                                   << " that an earlier one has";
  group = reduction.getGroup();
  uniformity[reduction] = Uniformity::Group;
  needsGroups.insert(reduction);
  return success();
}

LogicalResult BodyChecker::checkOutput(OpOperand &output) {
  auto refuse = [&] {
    return op.emitOpError() << "operand " << output.getOperandNumber() << " ";
  };
  AffineMap map = op.getMap(output);
  int64_t ownGroup = getGroupSize(map);
  llvm::SmallBitVector unused = getUnusedDimsBitVector(map);
  for (auto [loop, extent] : llvm::enumerate(op.getStaticExtents()))
    unused[loop] = unused[loop] && extent != 1;

  if (op.getReduction(output)) {
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return refuse() << "is reduced, and so cannot repeat or divide a loop";
    if (op.isRowWise() &&
        ((reducedByAll &= unused).none() || map.getNumResults() == 0 ||
         !map.getResults().back().isFunctionOfDim(op.getNumLoops() - 1)))
      return refuse() << "is reduced beside rows or groups, and so must end in "
                         "the last loop, and share a reduced loop with the "
                         "other such outputs";
    return success();
  }
  bool isSummary = op.isSummary(output);
  if (isSummary) {
    unused.reset(op.getNumLoops() - 1);
    if (uniformity.lookup(op.getYielded(output)) >
        (group == uint64_t(ownGroup) ? Uniformity::Group : Uniformity::Row))
      return refuse() << "has one element for each row or group, but gets a "
                         "value that varies within one";
  }
  if (unused.any() ||
      (ownGroup != 1 && (!isSummary || group != uint64_t(ownGroup))))
    return refuse() << "has elements that several points would write; reduce "
                       "them with 'act.reduce output'";
  return success();
}

LogicalResult BodyChecker::run() {
  for (Value element : op.getBody()->getArguments())
    uniformity[element] = Uniformity::Point;
  for (Operation &nested : llvm::drop_end(*op.getBody())) {
    if (auto reduction = dyn_cast<ReduceOp>(nested)) {
      if (failed(checkReduction(reduction)))
        return failure();
      continue;
    }
    if (!isMemoryEffectFree(&nested) || nested.getNumRegions() != 0 ||
        llvm::any_of(nested.getOperandTypes(), llvm::IsaPred<ShapedType>))
      return nested.emitOpError("cannot be part of a kernel, which holds only "
                                "reductions and pure ops on scalars");
    Uniformity own = Uniformity::Row;
    for (Value operand : nested.getOperands()) {
      own = std::max(own, uniformity.lookup(operand));
      if (needsGroups.contains(operand))
        needsGroups.insert_range(nested.getResults());
    }
    for (Value result : nested.getResults())
      uniformity[result] = own;
  }
  reducedByAll.resize(op.getNumLoops(), true);
  return success(llvm::all_of(op.getOutputsMutable(), [&](OpOperand &output) {
    return succeeded(checkOutput(output));
  }));
}

/// Verifies the types that `op`'s one block takes and yields.
static LogicalResult verifySignature(Operation *op, ArrayRef<Type> arguments,
                                     ArrayRef<Type> results) {
  Block &block = op->getRegion(0).front();
  if (!llvm::equal(block.getArgumentTypes(), arguments))
    return op->emitOpError() << "region must take (" << arguments << ")";
  auto yield = dyn_cast<YieldOp>(block.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), results))
    return op->emitOpError()
           << "region must end in an 'act.yield' of (" << results << ")";
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  auto getElements = [](ValueRange values) {
    return llvm::map_to_vector(
        values, [](Value value) { return getElementTypeOrSelf(value); });
  };
  return success(succeeded(verifySignature(*this, getElements(getInputs()),
                                           getElements(getOutputs()))) &&
                 succeeded(BodyChecker(*this).run()) &&
                 succeeded(act::detail::verifyVariants(*this)));
}

//===----------------------------------------------------------------------===//
// ReduceOp
//===----------------------------------------------------------------------===//

Operation *ReduceOp::getOnlyOp() {
  Block &block = *getBody();
  Operation *op = block.back().getOperand(0).getDefiningOp();
  return op && op->getNumOperands() == 2 &&
                 llvm::is_contained(op->getOperands(), block.getArgument(0)) &&
                 llvm::is_contained(op->getOperands(), block.getArgument(1))
             ? op
             : nullptr;
}

bool ReduceOp::isExact() {
  return isa_and_present<arith::MaximumFOp, arith::MinimumFOp>(getOnlyOp());
}

LogicalResult ReduceOp::verifyRegions() {
  if ((getScope() == ReductionScope::Group) != getGroup().has_value())
    return emitOpError("has a size if, and only if, it is over a group");
  if (std::optional<uint64_t> size = getGroup();
      size && (!llvm::isPowerOf2_64(*size) || *size < KernelOp::kLeastGroup ||
               *size > KernelOp::kLargestGroup))
    return emitOpError() << "has groups of " << *size
                         << ", but a group is a power of two from "
                         << KernelOp::kLeastGroup << " to "
                         << KernelOp::kLargestGroup;
  if (!isa<FloatAttr>(getIdentity()))
    return emitOpError("needs a number as its identity");
  if (failed(verifySignature(*this, {getType(), getType()}, getType())))
    return failure();
  for (Operation &op : *getBody())
    if (!isMemoryEffectFree(&op) || op.getNumRegions() != 0)
      return op.emitOpError("cannot be part of a combiner, which has neither "
                            "side effects nor regions");
  return success();
}
