//===- Normalize.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Brings a function into the few kinds of op that fusion works on.
//
//===----------------------------------------------------------------------===//

#include "../Math/Conversions.h"
#include "Fusion.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::act;

/// Replaces `op` by a map that reads its first operand at `indices`.
static void replaceWithMap(IRRewriter &rewriter, Operation *op,
                           ArrayRef<AffineExpr> indices,
                           ArrayRef<OpFoldResult> extents) {
  Location loc = op->getLoc();
  auto type = cast<RankedTensorType>(op->getResultTypes().front());
  SmallVector<Value> dynamicExtents;
  for (auto [dim, extent] : llvm::enumerate(extents))
    if (type.isDynamicDim(dim))
      dynamicExtents.push_back(
          getValueOrCreateConstantIndexOp(rewriter, loc, extent));
  Value init = tensor::EmptyOp::create(rewriter, loc, type, dynamicExtents);
  rewriter.replaceOpWithNewOp<linalg::GenericOp>(
      op, type, op->getOperand(0), init,
      ArrayRef{AffineMap::get(type.getRank(), 0, indices, op->getContext()),
               rewriter.getMultiDimIdentityMap(type.getRank())},
      SmallVector<utils::IteratorType>(type.getRank(),
                                       utils::IteratorType::parallel),
      [](OpBuilder &nested, Location loc, ValueRange args) {
        linalg::YieldOp::create(nested, loc, args.front());
      });
}

/// Rewrites a cast or a reshape, if it keeps all dimensions but unit ones.
static void convertReshape(IRRewriter &rewriter, Operation *op) {
  Value source = op->getOperand(0);
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    if (auto expansion = source.getDefiningOp<tensor::ExpandShapeOp>();
        expansion &&
        expansion.getReassociation() == collapse.getReassociation()) {
      auto cast = rewriter.replaceOpWithNewOp<tensor::CastOp>(
          op, collapse.getType(), expansion.getSrc());
      rewriter.setInsertionPoint(cast);
      return convertReshape(rewriter, cast);
    }
  auto from = dyn_cast<RankedTensorType>(source.getType());
  auto to = dyn_cast<RankedTensorType>(op->getResultTypes().front());
  if (!from || !to)
    return;
  auto getCarriers = [&](RankedTensorType type) {
    return llvm::filter_to_vector(
        llvm::seq<unsigned>(type.getRank()), [&](unsigned dim) {
          return isa<tensor::CastOp>(op) || type.getDimSize(dim) != 1;
        });
  };
  SmallVector<unsigned> sourceDims = getCarriers(from);
  SmallVector<unsigned> resultDims = getCarriers(to);
  if (sourceDims.size() != resultDims.size())
    return;

  SmallVector<AffineExpr> indices(from.getRank(),
                                  rewriter.getAffineConstantExpr(0));
  SmallVector<OpFoldResult> extents(to.getRank(), rewriter.getIndexAttr(1));
  for (auto [sourceDim, resultDim] : llvm::zip_equal(sourceDims, resultDims)) {
    indices[sourceDim] = rewriter.getAffineDimExpr(resultDim);
    extents[resultDim] = resolveExtent(rewriter, source, sourceDim);
  }
  replaceWithMap(rewriter, op, indices, extents);
}

static void normalize(IRRewriter &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  TypeSwitch<Operation *>(op)
      .Case([&](tensor::DimOp dim) {
        std::optional<int64_t> index = dim.getConstantIndex();
        auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
        if (index && type && *index >= 0 && *index < type.getRank())
          rewriter.replaceOp(
              dim, getValueOrCreateConstantIndexOp(
                       rewriter, dim.getLoc(),
                       resolveExtent(rewriter, dim.getSource(), *index)));
      })
      .Case([&](tensor::SplatOp splat) {
        replaceWithMap(rewriter, splat, {},
                       getMixedValues(splat.getType().getShape(),
                                      splat.getDynamicSizes(), rewriter));
      })
      .Case([&](linalg::GenericOp generic) { joinGroups(rewriter, generic); })
      .Case<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
          [&](auto) { convertReshape(rewriter, op); });
}

static bool isStorable(Type type) { return isActFloat(type) || isFloat8(type); }

static LogicalResult verifySignature(func::FuncOp function) {
  auto verifyTypes = [&](StringRef role, TypeRange types) -> LogicalResult {
    for (auto [index, type] : llvm::enumerate(types)) {
      auto tensorType = dyn_cast<RankedTensorType>(type);
      Type element = getElementTypeOrSelf(type);
      if (tensorType ? !isStorable(element) && !(role == "argument" &&
                                                 element.isSignlessInteger(32))
                     : !isActFloat(type))
        return emitError(function.getLoc())
               << role << " " << index << " of @" << function.getName()
               << " has type " << type
               << ", but a compiled function takes and returns only ranked "
                  "tensors and scalars of f16, bf16, f32 or f64; tensors may "
                  "also be f8E4M3FN or f8E5M2, and those that it takes i32";
    }
    return success();
  };
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " has branches, but a compiled function has one block";
  return success(
      succeeded(verifyTypes("argument", function.getArgumentTypes())) &&
      succeeded(verifyTypes("result", function.getResultTypes())));
}

static bool isScalarArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>) &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
}

static LogicalResult verifyGeneric(linalg::GenericOp generic) {
  if (generic.getNumResults() == 0 ||
      (!getDefiningMap(generic.getResult(0)) && !isReduction(generic)))
    return emitError(generic.getLoc())
           << "this linalg op cannot be compiled: it must be elementwise, with "
              "operands that are at most broadcast or transposed, or an f32 or "
              "f64 reduction of whole dimensions: a sum from 0, a product from "
              "1, or an arith.maximumf or arith.minimumf from any constant";
  for (Operation &nested : generic.getBody()->without_terminator())
    if (!isScalarArithmetic(&nested))
      return emitError(nested.getLoc())
             << "'" << nested.getName()
             << "' op cannot be part of a kernel, which holds only scalar "
                "arith and math ops; --act-approximate-primitives lowers act's "
                "own";
  return success();
}

/// LLVM leaves wider arithmetic to a library, and aborts if a GPU would need
/// it. Other narrow floats it does not have at all.
static WalkResult verifyResultTypes(Operation *op) {
  for (Type type : op->getResultTypes()) {
    if (type.isIntOrFloat() && type.getIntOrFloatBitWidth() > 64)
      return emitError(op->getLoc())
             << "'" << op->getName() << "' op gives " << type
             << ", but a kernel computes in at most 64 bits";
    if (isa<FloatType>(type) && !isStorable(type))
      return emitError(op->getLoc())
             << "'" << op->getName() << "' op gives " << type
             << ", but the floats of a kernel are f16, bf16, f32, f64, "
                "f8E4M3FN and f8E5M2";
  }
  return WalkResult::advance();
}

static LogicalResult verifySupported(Operation *op) {
  if (op->walk(verifyResultTypes).wasInterrupted())
    return failure();
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return verifyGeneric(generic);
  if (isa<linalg::LinalgOp>(op))
    return emitError(op->getLoc()) << "'" << op->getName()
                                   << "' op is no linalg.generic; run "
                                      "--linalg-generalize-named-ops first";
  bool isSupported =
      TypeSwitch<Operation *, bool>(op)
          .Case<cf::AssertOp, func::ReturnOp, tensor::EmptyOp>(
              [](auto) { return true; })
          .Case([](arith::ConstantOp constant) {
            auto type = dyn_cast<ShapedType>(constant.getType());
            return !type || isa<SplatElementsAttr>(constant.getValue()) ||
                   (isa<DenseElementsAttr>(constant.getValue()) &&
                    isStorable(type.getElementType()));
          })
          .Case([](tensor::DimOp dim) {
            return dim.getConstantIndex().has_value();
          })
          .Case([](tensor::ExtractOp extract) {
            return extract.getIndices().empty();
          })
          .Case([](tensor::ExtractSliceOp slice) {
            return slice.getType().getRank() ==
                       slice.getSourceType().getRank() &&
                   isStorable(slice.getType().getElementType());
          })
          .Case([](tensor::InsertSliceOp insert) {
            return matchPacking(insert) ||
                   llvm::all_of(insert->getUsers(), [&](Operation *user) {
                     auto next = dyn_cast<tensor::InsertSliceOp>(user);
                     return next && next.getDest() == insert &&
                            matchPacking(next);
                   });
          })
          .Default(isScalarArithmetic);
  if (isSupported)
    return success();
  return emitError(op->getLoc())
         << "'" << op->getName()
         << "' op cannot be compiled: a function may hold act ops, elementwise "
            "arith, math and linalg ops, broadcasts and slices";
}

LogicalResult act::normalizeToGenerics(func::FuncOp function) {
  if (failed(verifySignature(function)))
    return failure();
  IRRewriter rewriter(function.getContext());
  for (Operation &op : llvm::make_early_inc_range(function.front()))
    normalize(rewriter, &op);
  // Besides removing dead ops, this makes equal extents the same value.
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  return success(llvm::all_of(function.front(), [](Operation &op) {
    return succeeded(verifySupported(&op));
  }));
}
