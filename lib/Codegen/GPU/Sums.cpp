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

/// The sums that one finishing kernel has shared memory for.
static constexpr unsigned kMaxSumsPerKernel = 24;

static bool isReader(OpOperand &use) {
  Operation *user = use.getOwner();
  auto generic = dyn_cast<linalg::GenericOp>(user);
  return generic ? generic.isDpsInput(&use)
                 : !isa<memref::DeallocOp, memref::DimOp,
                        memref::ExtractStridedMetadataOp>(user);
}

/// Makes sure that only maps read `sum`, since only they can add its parts. If
/// anything else does, all readers get a finished copy.
static void finishForOtherReaders(linalg::GenericOp producer, Value sum) {
  auto canAddParts = [](Operation *user) {
    auto generic = dyn_cast<linalg::GenericOp>(user);
    return generic && !Kernel::isRowWise(generic) &&
           generic.getNumDpsInputs() <= kMaxSumsPerKernel &&
           llvm::none_of(generic.getRegionOutputArgs(),
                         [](BlockArgument init) { return !init.use_empty(); });
  };
  if (llvm::all_of(sum.getUses(), [&](OpOperand &use) {
        return !isReader(use) || canAddParts(use.getOwner());
      }))
    return;
  ImplicitLocOpBuilder builder(producer.getLoc(), producer);
  builder.setInsertionPointAfter(sum.getDefiningOp());
  Value finished = allocateLike(builder, sum, getElementTypeOrSelf(sum));
  sum.replaceUsesWithIf(finished, isReader);
  builder.setInsertionPointAfter(producer);
  buildConvertingCopy(builder, sum, finished);
}

LogicalResult Sums::prepare(const Kernel &kernel) {
  for (unsigned sum : kernel.getSums()) {
    Value buffer = kernel.getOperands()[sum].memref;
    if (failed(takeZeroFill(kernel.getOp(), buffer)))
      return failure();
    finishForOtherReaders(kernel.getOp(), buffer);
  }
  return success();
}

void Sums::Parts::attachTo(View &view) const {
  view.base = base;
  view.numParts = count;
  view.partStride = stride;
}

void Sums::allocateParts(const KernelOperand &sum, Index count, Index capacity,
                         View &view) {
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
  parts[sum.memref] = {base, count, size, Index::getBool(builder, false)};
  parts[sum.memref].attachTo(view);
}

/// Returns the input that `op` writes to `init` as it is, or rounded to
/// nearest, if nothing else uses that buffer's values.
static OpOperand *getRoundedInput(linalg::GenericOp op, OpOperand &init) {
  Value value = op.getMatchingYieldValue(&init)->get();
  if (auto rounding = value.getDefiningOp<arith::TruncFOp>();
      rounding && value.hasOneUse() && !rounding.getRoundingmode() &&
      !rounding.getFastmathAttr())
    value = rounding.getIn();
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBody() || !value.hasOneUse())
    return nullptr;
  OpOperand *input = op.getMatchingOpOperand(argument);
  auto isOnlyReader = [&](OpOperand &use) {
    return isReader(use) == (&use == input);
  };
  return llvm::all_of(input->get().getUses(), isOnlyReader) ? input : nullptr;
}

/// Returns `sum`, which is `input` of `op`, as it lies in `init`. They must
/// have the same dimensions, in any order and but for those of extent 1.
static std::optional<KernelOperand> moveTo(KernelOperand sum,
                                           linalg::GenericOp op,
                                           OpOperand &input, OpOperand &init) {
  AffineMap from = op.getMatchingIndexingMap(&input);
  AffineMap to = op.getMatchingIndexingMap(&init);
  if (!from.isProjectedPermutation())
    return std::nullopt;
  for (auto [index, extent] :
       llvm::zip_equal(to.getResults(), op.getShape(&init)))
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
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic)
      continue;
    for (OpOperand &init : generic.getDpsInitsMutable()) {
      OpOperand *input = getRoundedInput(generic, init);
      auto *sum = llvm::find_if(sums, [&](unsigned i) {
        return input && input->get() == kernel.getOperands()[i].memref;
      });
      if (sum == sums.end() || !isa<BlockArgument>(init.get()))
        return {};
      std::optional<KernelOperand> result =
          moveTo(kernel.getOperands()[*sum], generic, *input, init);
      if (!result)
        return {};
      results.emplace(*sum, *result);
    }
  }
  return results;
}

std::optional<Sums::Direct> Sums::storeDirectly(const Layout &layout,
                                                Index isPossible) {
  const Kernel &kernel = *layout.kernel;
  std::map<unsigned, KernelOperand> results = findResults(kernel);
  if (results.empty())
    return std::nullopt;

  Direct direct = {layout, isPossible & (layout.getNumPoints() > 0)};
  auto getParts = [&](unsigned sum) -> Parts & {
    return parts[kernel.getOperands()[sum].memref];
  };
  for (const auto &[sum, result] : results) {
    View &view = direct.layout.views[sum];
    view = View::get(isPossible.getBuilder(), result);
    view.numParts = isPossible.constant(1);
    view.partStride = isPossible.constant(0);
    direct.condition = direct.condition & (getParts(sum).count == 1);
    // In place, a result must wait until the kernel has read the input, which
    // may be the same elements or a slice of their argument.
    for (const View &input :
         ArrayRef(layout.views).take_front(kernel.getNumInputs()))
      for (const View &start :
           {input, View{input.base, isPossible.constant(0), {}}})
        direct.condition =
            direct.condition & (start.getAddress() != view.getAddress());
  }
  for (unsigned sum : kernel.getSums())
    getParts(sum).isStoredDirectly = direct.condition;
  return direct;
}

std::optional<Index> Sums::attachParts(Layout &layout) const {
  Index isDone;
  for (auto [operand, view] :
       llvm::zip_equal(layout.kernel->getOperands(), layout.views)) {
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

void act::storeSum(const View &view, Value total, Position position) {
  if (Type type = getElementTypeOrSelf(view.base); type != total.getType())
    total = arith::TruncFOp::create(view.offset.getBuilder(), type, total);
  view.store(total, position);
}
