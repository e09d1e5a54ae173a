//===- Sums.cpp -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Carries the parts of sums from kernel to kernel.
//
//===----------------------------------------------------------------------===//

#include "Sums.h"

#include "../Kernel/Buffers.h"

#include <map>

using namespace mlir;
using namespace mlir::act;

bool act::isReader(OpOperand &use) {
  Operation *user = use.getOwner();
  auto kernel = dyn_cast<KernelOp>(user);
  return kernel ? kernel.isDpsInput(&use)
                : !isa<memref::DeallocOp, memref::DimOp,
                       memref::ExtractStridedMetadataOp>(user);
}

void Sums::Parts::attachTo(View &view) const {
  view.base = base;
  view.numParts = count;
  view.partStride = stride;
  view.combiner = combiner;
  for (Index &own : view.strides)
    own = own * pitch;
}

bool Sums::mayBeTransposed(const Kernel &kernel, const KernelOperand &sum) {
  return kernel.getNumSections() > 1 && kernel.getOp().needsWholeRows() &&
         !kernel.sumsWithinRows() && !sum.spansLoops();
}

void Sums::allocateParts(const Kernel &kernel, const KernelOperand &sum,
                         Index count, Index capacity) {
  ImplicitLocOpBuilder &builder = count.getBuilder();
  SmallVector<Index> extents;
  for (int64_t dim :
       llvm::seq(cast<MemRefType>(sum.memref.getType()).getRank()))
    extents.emplace_back(builder,
                         builder.createOrFold<memref::DimOp>(sum.memref, dim));
  Index size = getProduct(builder, extents);
  Value buffer =
      allocateTemporary(builder, OpFoldResult((capacity * size).getValue()),
                        sum.getElementType());
  Value base =
      memref::ExtractStridedMetadataOp::create(builder, buffer).getBaseBuffer();
  // The halves of a head are several short sums with thousands of parts. A
  // block adds those of one element, and would use 4 bytes of each sector.
  Index isTransposed =
      Index::getBool(builder, mayBeTransposed(kernel, sum)) & (count > size);
  Index one = count.constant(1);
  parts[sum.memref] = {base,
                       count,
                       select(isTransposed, one, size),
                       select(isTransposed, count, one),
                       Index::getBool(builder, false),
                       sum.combiner};
}

void Sums::attachOwnParts(Layout &layout) const {
  for (unsigned sum : layout.kernel->getSums())
    parts.at(layout.kernel->getOperands()[sum].memref)
        .attachTo(layout.views[sum]);
}

/// Returns the input that `op` writes to `init` as it is, or rounded to
/// nearest, if nothing else uses that buffer's values.
static OpOperand *getRoundedInput(KernelOp op, OpOperand &init) {
  Value value = op.getYielded(init);
  if (auto rounding = value.getDefiningOp<arith::TruncFOp>();
      rounding && value.hasOneUse() && !rounding.getRoundingmode() &&
      !rounding.getFastmathAttr())
    value = rounding.getIn();
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBody() || !value.hasOneUse())
    return nullptr;
  OpOperand *input = &op->getOpOperand(argument.getArgNumber());
  auto isOnlyReader = [&](OpOperand &use) {
    return isReader(use) == (&use == input);
  };
  return llvm::all_of(input->get().getUses(), isOnlyReader) ? input : nullptr;
}

/// Returns `sum`, which is `input` of `op`, as it lies in `init`. They must
/// have the same dimensions, in any order and but for those of extent 1.
static std::optional<KernelOperand> moveTo(KernelOperand sum, KernelOp op,
                                           OpOperand &input, OpOperand &init) {
  AffineMap from = op.getMap(input);
  AffineMap to = op.getMap(init);
  if (!from.isProjectedPermutation())
    return std::nullopt;
  for (auto [index, extent] : llvm::zip_equal(
           to.getResults(), cast<MemRefType>(init.get().getType()).getShape()))
    if (extent != 1 && !from.getResultPosition(index))
      return std::nullopt;
  for (MutableArrayRef<unsigned> dims : sum.dims) {
    for (unsigned &dim : dims) {
      std::optional<unsigned> moved = to.getResultPosition(from.getResult(dim));
      if (!moved)
        return std::nullopt;
      dim = *moved;
    }
  }
  sum.memref = init.get();
  return sum;
}

/// Returns the result of the function that each sum of `kernel` becomes, by the
/// sum's position, or nothing unless the very next kernels round them and do no
/// more.
static std::map<unsigned, KernelOperand> findResults(const Kernel &kernel) {
  SmallVector<unsigned> sums = kernel.getSums();
  std::map<unsigned, KernelOperand> results;
  for (Operation *op = kernel.getOp(); results.size() < sums.size();) {
    op = op->getNextNode();
    if (!op)
      return {};
    auto next = dyn_cast<KernelOp>(op);
    if (!next)
      continue;
    for (OpOperand &init : next.getOutputsMutable()) {
      OpOperand *input = getRoundedInput(next, init);
      auto *sum = llvm::find_if(sums, [&](unsigned i) {
        return input && input->get() == kernel.getOperands()[i].memref;
      });
      if (sum == sums.end() || !isa<BlockArgument>(init.get()))
        return {};
      std::optional<KernelOperand> result =
          moveTo(kernel.getOperands()[*sum], next, *input, init);
      if (!result)
        return {};
      results.emplace(*sum, *result);
    }
  }
  return results;
}

bool Sums::areOnlyRounded(const Kernel &kernel) {
  return !findResults(kernel).empty();
}

std::optional<Sums::Direct> Sums::findDirectWay(const Layout &layout) const {
  const Kernel &kernel = *layout.kernel;
  std::map<unsigned, KernelOperand> results = findResults(kernel);
  if (results.empty())
    return std::nullopt;

  Index numPoints = layout.getNumPoints();
  Direct direct = {layout, numPoints > 0};
  for (const auto &[sum, result] : results) {
    View &view = direct.layout.views[sum];
    view = View::get(numPoints.getBuilder(), result);
    view.numParts = numPoints.constant(1);
    view.partStride = numPoints.constant(0);
    direct.condition = direct.condition &
                       (parts.at(kernel.getOperands()[sum].memref).count == 1);
    // In place, a result must wait until the kernel has read the input, which
    // may be the same elements or a slice of their argument.
    for (const View &input :
         ArrayRef(layout.views).take_front(kernel.getNumInputs()))
      for (const View &start :
           {input, View{input.base, numPoints.constant(0), {}}})
        direct.condition =
            direct.condition & (start.getAddress() != view.getAddress());
  }
  return direct;
}

void Sums::noteDirectStore(const Kernel &kernel, Index condition) {
  for (unsigned sum : kernel.getSums()) {
    Index &isStored = parts[kernel.getOperands()[sum].memref].isStoredDirectly;
    isStored = isStored | condition;
  }
}

std::optional<Index> Sums::attachInputParts(Layout &layout) const {
  Index isDone;
  for (auto [operand, view] :
       llvm::zip(layout.kernel->getOperands(), layout.views)) {
    if (auto found = parts.find(operand.memref); found != parts.end()) {
      found->second.attachTo(view);
      Index own = found->second.isStoredDirectly;
      isDone = isDone ? isDone | own : own;
    }
  }
  if (!isDone)
    return std::nullopt;
  return select(isDone, isDone.constant(0), layout.getNumPoints()) > 0;
}

void Sums::eraseBuffers() {
  for (Value sum : llvm::make_first_range(parts))
    eraseTemporary(sum.getDefiningOp<memref::AllocOp>());
}
