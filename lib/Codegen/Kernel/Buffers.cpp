//===- Buffers.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The temporaries of a bufferized function.
//
//===----------------------------------------------------------------------===//

#include "Buffers.h"

#include "act/Dialect/Act/Scalar/Scalar.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::act;

Value act::allocateTemporary(ImplicitLocOpBuilder &builder,
                             ArrayRef<OpFoldResult> extents, Type elementType) {
  Value buffer = memref::AllocOp::create(builder, extents, elementType);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(builder.getBlock()->getTerminator());
  memref::DeallocOp::create(builder, buffer);
  return buffer;
}

Value act::allocateLike(ImplicitLocOpBuilder &builder, Value buffer,
                        Type elementType) {
  return allocateTemporary(
      builder, buffer.getDefiningOp<memref::AllocOp>().getMixedSizes(),
      elementType);
}

void act::eraseViews(func::FuncOp function) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (isa<ExtractViewOp, TiledViewOp>(op) && op.use_empty())
      op.erase();
}

void act::eraseTemporary(memref::AllocOp alloc) {
  IRRewriter rewriter(alloc);
  Location loc = alloc.getLoc();
  SmallVector<Value> extents =
      getValueOrCreateConstantIndexOp(rewriter, loc, alloc.getMixedSizes());
  SmallVector<Value> strides(extents.size(),
                             arith::ConstantIndexOp::create(rewriter, loc, 1));
  for (size_t dim = strides.size(); dim > 1; --dim)
    strides[dim - 2] = rewriter.createOrFold<arith::MulIOp>(
        loc, strides[dim - 1], extents[dim - 1]);
  Value zero = arith::ConstantIndexOp::create(rewriter, loc, 0);

  for (Operation *user : llvm::make_early_inc_range(alloc->getUsers())) {
    if (auto dim = dyn_cast<memref::DimOp>(user))
      dim.replaceAllUsesWith(extents[*dim.getConstantIndex()]);
    if (auto metadata = dyn_cast<memref::ExtractStridedMetadataOp>(user)) {
      metadata.getOffset().replaceAllUsesWith(zero);
      metadata.getSizes().replaceAllUsesWith(extents);
      metadata.getStrides().replaceAllUsesWith(strides);
    }
    user->erase();
  }
  alloc.erase();
}

void act::buildConvertingCopy(ImplicitLocOpBuilder &builder, Value source,
                              Value target) {
  auto type = cast<MemRefType>(target.getType());
  ValueRange inputs =
      isa<MemRefType>(source.getType()) ? ValueRange(source) : ValueRange();
  auto op = KernelOp::create(
      builder, inputs, /*counts=*/nullptr, target,
      SmallVector<AffineMap>(inputs.size() + 1,
                             builder.getMultiDimIdentityMap(type.getRank())));
  Block &body = op.getRegion().emplaceBlock();
  Value element =
      inputs.empty()
          ? source
          : body.addArgument(getElementTypeOrSelf(source), op.getLoc());
  ScalarBuilder scalars(op.getLoc(), OpBuilder::atBlockEnd(&body),
                        ScalarBuilder::Arithmetic::Rounded);
  YieldOp::create(
      scalars,
      scalars.wrap(element).convertTo(type.getElementType()).getValue());
}
