//===- Encodings.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The two ways to an encoded result: by maps and views, and by a kernel's
// store.
//
//===----------------------------------------------------------------------===//

#include "Encodings.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "act/Dialect/Act/Scalar/Bits.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

static constexpr int64_t kPair = KernelOp::kPair;

/// Halves `index`, if each run of the loop `column` fills whole bytes of it.
static bool packIndex(Linear &index, unsigned column,
                      const Polynomial &extent) {
  auto halve = [](Polynomial &number) {
    std::optional<Polynomial> half = number.divideExactly(kPair);
    number = half.value_or(0);
    return half.has_value();
  };
  const Step *own = index.find(column);
  if (!own || own->stride != 1 || own->group != 1 ||
      !extent.divideExactly(kPair) || !halve(index.offset))
    return false;
  for (Step &step : index.steps) {
    if (step.loop == column)
      step.group = kPair;
    else if (!halve(step.stride))
      return false;
  }
  return true;
}

bool Encoding::applyTo(Piece &piece) const {
  if (piece.columns.empty())
    return layout && piece.hasStatistics();
  unsigned column = piece.columns.back();
  if (!layout)
    return packIndex(piece.destination.back(), column, piece.extents[column]);
  return llvm::any_of(piece.destination, [&](const Linear &index) {
    return index.find(column) && index.find(column)->group == piece.getGroup();
  });
}

/// Builds the bytes of `values` from their even and their odd elements.
static Value buildBytes(ImplicitLocOpBuilder &builder, Value values,
                        unsigned position) {
  Location loc = builder.getLoc();
  SmallVector<OpFoldResult> extents = reifySplitPartShape(builder, loc, values);
  size_t rank = extents.size();
  if (auto half = dyn_cast<Value>(extents.back())) {
    Value isEven =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                              tensor::DimOp::create(builder, values, rank - 1),
                              arith::AddIOp::create(builder, half, half));
    cf::AssertOp::create(builder, isEven,
                         "result " + std::to_string(position) +
                             " has two f4E2M1FN in a byte, but an odd width");
  }
  SmallVector<OpFoldResult> offsets(rank, builder.getIndexAttr(0)),
      strides(rank, builder.getIndexAttr(1));
  strides.back() = builder.getIndexAttr(kPair);
  SmallVector<Value> halves;
  for (int64_t first : llvm::seq(kPair)) {
    offsets.back() = builder.getIndexAttr(first);
    halves.push_back(tensor::ExtractSliceOp::create(builder, values, offsets,
                                                    extents, strides));
  }
  Type byte = builder.getI8Type();
  return buildMap(
      builder, loc, halves,
      SmallVector<AffineMap>(kPair, builder.getMultiDimIdentityMap(rank)),
      extents, byte, [&](ArrayRef<Scalar> pair) {
        Bits low = {Bits::of(pair[0]).castTo<arith::ExtUIOp>(byte)};
        Bits high = {Bits::of(pair[1]).castTo<arith::ExtUIOp>(byte)};
        return (low | (high << 8 / kPair)).value;
      });
}

FailureOr<SmallVector<Encoding>> act::expandEncodings(func::FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  SmallVector<Encoding> encodings(function.getNumResults());
  for (auto op : llvm::to_vector(function.getOps<TileScalesOp>())) {
    for (OpOperand &use : op->getUses())
      if (use.getOwner() == terminator)
        encodings[use.getOperandNumber()] = {op.getScales(), op.getLayout()};
    IRRewriter rewriter(op);
    rewriter.replaceOp(op, expandTiles(rewriter, op));
  }

  for (auto [i, result] : llvm::enumerate(terminator->getOpOperands())) {
    auto type = dyn_cast<RankedTensorType>(result.get().getType());
    if (!type || !isFloat4(type))
      continue;
    if (type.getRank() == 0 || (ShapedType::isStatic(type.getShape().back()) &&
                                type.getShape().back() % kPair != 0))
      return emitError(function.getLoc())
             << "result " << i << " of @" << function.getName() << " has type "
             << type
             << ", but needs an even width, as two elements share a byte";
    ImplicitLocOpBuilder builder(result.get().getLoc(), terminator);
    encodings[i].source = result.get();
    result.set(buildBytes(builder, result.get(), i));
    function.setResultAttr(i, ActDialect::ElementAttrHelper::getNameStr(),
                           TypeAttr::get(type.getElementType()));
  }
  function.setType(FunctionType::get(function.getContext(),
                                     function.getArgumentTypes(),
                                     terminator->getOperandTypes()));
  return encodings;
}
