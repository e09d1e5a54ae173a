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
#include "act/Dialect/Act/IR/Formats.h"
#include "act/Dialect/Act/IR/Indices.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::act;

int64_t act::getGroupSize(AffineExpr index) {
  std::optional<GroupedLoop> groups = matchGroups(index);
  int64_t number = groups ? groups->size : 1;
  bool isGroup = number >= KernelOp::kLeastGroup && llvm::isPowerOf2_64(number);
  return isGroup || number == KernelOp::kPair ? number : 1;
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
        /*sections=*/nullptr, /*concurrent=*/false, /*target=*/nullptr,
        /*wave=*/nullptr, /*variants=*/nullptr);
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

unsigned KernelOp::getNumRowLoops() {
  return getSections() ? getNumLoops() - llvm::sum_of(*getSections())
                       : std::max(getNumLoops(), 1U) - 1;
}

SmallVector<unsigned> KernelOp::getSectionLoops(unsigned section) {
  unsigned first = getNumRowLoops();
  if (!getSections())
    return llvm::to_vector(llvm::seq(first, getNumLoops()));
  first += llvm::sum_of(getSections()->take_front(section));
  return llvm::to_vector(
      llvm::seq<unsigned>(first, first + (*getSections())[section]));
}

std::optional<unsigned> KernelOp::findSection(AffineMap map) {
  for (unsigned section : llvm::seq(getNumSections()))
    for (unsigned loop : getSectionLoops(section))
      if (map.isFunctionOfDim(loop))
        return section;
  return std::nullopt;
}

AffineMap KernelOp::getMap(OpOperand &operand) {
  unsigned position = operand.getOperandNumber();
  if (getCounts() && position == getInputs().size())
    return AffineMap::get(getNumLoops(), 0,
                          getAffineDimExpr(kExpertLoop, getContext()));
  if (getCounts() && position > getInputs().size())
    --position;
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
         !getReduction(output) && !isPacked(output) &&
         (!findSection(getMap(output)) || getGroupSize(getMap(output)) != 1);
}

bool KernelOp::isPacked(OpOperand &output) {
  return getGroupSize(getMap(output)) == kPair;
}

bool KernelOp::hasReduction(ReductionScope scope) {
  return llvm::any_of(getBody()->getOps<ReduceOp>(),
                      [&](ReduceOp op) { return op.getScope() == scope; });
}

bool KernelOp::isRowWise() {
  return getCounts() || getSections() ||
         llvm::any_of(getMaps().getAsValueRange<AffineMapAttr>(),
                      [](AffineMap map) { return getGroupSize(map) != 1; }) ||
         hasReduction(ReductionScope::Row) ||
         hasReduction(ReductionScope::Group);
}

bool KernelOp::needsWholeRows() {
  return hasReduction(ReductionScope::Row) ||
         (hasReduction(ReductionScope::Output) && isRowWise());
}

bool KernelOp::sumsWithinRows() {
  return isRowWise() &&
         llvm::any_of(getOutputsMutable(), [&](OpOperand &output) {
           AffineMap map = getMap(output);
           return getReduction(output) &&
                  !llvm::all_of(
                      getSectionLoops(findSection(map).value_or(0)),
                      [&](unsigned loop) { return map.isFunctionOfDim(loop); });
         });
}

static LogicalResult verifyOperand(KernelOp op, OpOperand &operand,
                                   llvm::SmallBitVector &indexed) {
  auto refuse = [&] {
    return op.emitOpError() << "operand " << operand.getOperandNumber() << " ";
  };
  auto type = cast<ShapedType>(operand.get().getType());
  Type element = type.getElementType();
  if (!element.isIntOrFloat() ||
      (element.getIntOrFloatBitWidth() % 8 != 0 &&
       !((element.isInteger(1) || isFloat4(element)) && isa<TensorType>(type))))
    return refuse() << "must hold numbers of whole bytes";
  if (isa<TensorType>(type) != (op.getNumResults() != 0))
    return op.emitOpError("must take tensors alone, or memrefs alone");
  AffineMap map = op.getMap(operand);
  if (map.getNumDims() != op.getNumLoops() || map.getNumSymbols() != 0 ||
      map.getNumResults() != type.getRank())
    return refuse() << "needs a map from " << op.getNumLoops() << " loops to "
                    << type.getRank() << " indices";
  SmallVector<unsigned> columns =
      op.getSectionLoops(op.findSection(map).value_or(0));
  for (unsigned loop : llvm::seq(op.getNumRowLoops(), op.getNumLoops()))
    if (map.isFunctionOfDim(loop) && !llvm::is_contained(columns, loop))
      return refuse() << "belongs to two sections";
  for (auto [dim, index] : llvm::enumerate(map.getResults())) {
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      indexed.set(loop.getPosition());
    else if (index != 0 && getGroupSize(index) == 1)
      return refuse() << "has an index that is no loop, group or 0";
    else if (index != 0 && (dim + 1 != map.getNumResults() ||
                            !index.isFunctionOfDim(columns.back())))
      return refuse() << "may divide only the last loop into groups, in its "
                         "last dimension";
  }
  if (op.isPacked(operand) &&
      (!op.isDpsInit(&operand) || !element.isSignlessInteger(8)))
    return refuse() << "is indexed by pairs, and so must be an output of i8";
  return success();
}

LogicalResult KernelOp::verify() {
  if (getOutputs().empty() ||
      getMaps().size() != getInputs().size() + getOutputs().size())
    return emitOpError("needs an output, and a map for each input and output");
  if (std::optional<ArrayRef<int64_t>> sections = getSections();
      sections && (sections->empty() || *llvm::min_element(*sections) < 1 ||
                   *llvm::max_element(*sections) > getNumLoops() ||
                   llvm::sum_of(*sections) > getNumLoops()))
    return emitOpError("needs sections of at least one loop each, and of no "
                       "more loops than it has");
  if (Value counts = getCounts()) {
    auto type = cast<ShapedType>(counts.getType());
    if (type.getRank() != 1 || !type.getElementType().isSignlessInteger(32))
      return emitOpError("counts must have rank 1 and hold i32");
    if (getNumRowLoops() <= kTokenLoop)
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
  SmallVector<Type> yielded = getElements(getOutputs());
  for (auto [output, type] : llvm::zip_equal(getOutputsMutable(), yielded))
    if (isPacked(output))
      type = Float4E2M1FNType::get(getContext());
  return success(
      succeeded(verifySignature(*this, getElements(getInputs()), yielded)) &&
      succeeded(act::detail::verifyBody(*this)) &&
      succeeded(act::detail::verifyVariants(*this)));
}

//===----------------------------------------------------------------------===//
// IndexOp and ReduceOp
//===----------------------------------------------------------------------===//

LogicalResult IndexOp::verify() {
  unsigned numLoops = getParentOp().getNumLoops();
  if (getLoop() >= numLoops)
    return emitOpError() << "names loop " << getLoop() << " of " << numLoops;
  return success();
}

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
  return isa_and_present<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
                         arith::MinNumFOp>(getOnlyOp()) ||
         isa<IntegerType>(getType());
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
  if (getCondition() && getScope() != ReductionScope::Row)
    return emitOpError("can have a condition only if it is over a row");
  if (!isa<FloatAttr, IntegerAttr>(getIdentity()))
    return emitOpError("needs a number as its identity");
  if (failed(verifySignature(*this, {getType(), getType()}, getType())))
    return failure();
  for (Operation &op : *getBody())
    if (!isMemoryEffectFree(&op) || op.getNumRegions() != 0)
      return op.emitOpError("cannot be part of a combiner, which has neither "
                            "side effects nor regions");
  return success();
}
