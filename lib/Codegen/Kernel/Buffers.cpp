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
#include "mlir/IR/Matchers.h"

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

LogicalResult act::takeZeroFill(linalg::GenericOp op, Value sum) {
  for (Operation *user : sum.getUsers()) {
    auto fill = dyn_cast<linalg::FillOp>(user);
    if (fill && sum.getDefiningOp<memref::AllocOp>() &&
        matchPattern(fill.value(), m_AnyZeroFloat())) {
      fill.erase();
      return success();
    }
  }
  return emitError(op.getLoc())
         << "a sum must go to a temporary that a linalg.fill zeroes";
}

LogicalResult act::eraseKernel(const Kernel &kernel) {
  for (const Statistic &statistic : kernel.getStatistics())
    if (failed(takeZeroFill(kernel.getOp(), statistic.buffer)))
      return failure();
  for (linalg::GenericOp op : kernel.getOps())
    op.erase();
  for (const Statistic &statistic : kernel.getStatistics())
    if (llvm::none_of(kernel.getOperands(), [&](const KernelOperand &operand) {
          return operand.memref == statistic.buffer;
        }))
      eraseTemporary(statistic.buffer.getDefiningOp<memref::AllocOp>());
  return success();
}

void act::buildConvertingCopy(ImplicitLocOpBuilder &builder, Value source,
                              Value target) {
  int64_t rank = cast<MemRefType>(target.getType()).getRank();
  ValueRange inputs =
      isa<MemRefType>(source.getType()) ? ValueRange(source) : ValueRange();
  linalg::GenericOp::create(
      builder, inputs, target,
      SmallVector<AffineMap>(inputs.size() + 1,
                             builder.getMultiDimIdentityMap(rank)),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &nested, Location loc, ValueRange args) {
        ScalarBuilder scalars(loc, nested, ScalarBuilder::Arithmetic::Rounded);
        Scalar element = scalars.wrap(inputs.empty() ? source : args.front());
        linalg::YieldOp::create(
            scalars, element.convertTo(args.back().getType()).getValue());
      });
}
