//===- Supported.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Refuses the types and ops that cannot be compiled.
//
//===----------------------------------------------------------------------===//

#include "Supported.h"

#include "Access.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "act/Dialect/Act/Transforms/Regions.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::act;

static LogicalResult refuseByName(Operation *op, StringRef reason) {
  return refuseHostOp(
      op->getLoc(),
      "'" + op->getName().getStringRef() + "' op cannot be compiled: ", reason);
}

static bool isStorable(Type type) {
  return findFormat(type) && !isFloat4(type);
}

static LogicalResult verifySignature(func::FuncOp function) {
  auto verifyTypes = [&](StringRef role, TypeRange types) -> LogicalResult {
    for (auto [index, type] : llvm::enumerate(types))
      if (isa<RankedTensorType>(type)
              ? !isStorable(getElementTypeOrSelf(type))
              : !isActFloat(type) && !type.isSignlessInteger(64))
        return emitError(function.getLoc())
               << role << " " << index << " of @" << function.getName()
               << " has type " << type
               << ", but a compiled function takes and returns only ranked "
                  "tensors and scalars of f16, bf16, f32, f64 or i64; tensors "
                  "may also be f8E4M3FN, f8E5M2, f8E8M0FNU, i1, i8, i16 or "
                  "i32, and results f4E2M1FN";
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
      (!isMap(generic) && !getCombiner(generic)))
    return refuseHostOp(
        generic.getLoc(), "this linalg op cannot be compiled: ",
        "it must be elementwise, with operands that are at most broadcast or "
        "transposed, or reduce whole dimensions of an input with one "
        "associative arith op, which --act-normalize-tensor-ops takes apart, "
        "so a product of matrices stays with the host");
  for (auto gather : generic.getBody()->getOps<tensor::ExtractOp>())
    return refuseHostOp(
        gather.getLoc(), "",
        "a gather cannot be compiled: the indices of 'tensor.extract' must be "
        "the same for all elements");
  for (Operation &nested : generic.getBody()->without_terminator())
    if (!isScalarArithmetic(&nested) && !isa<linalg::IndexOp>(nested))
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
    if (isa<FloatType>(type) && !findFormat(type))
      return emitError(op->getLoc())
             << "'" << op->getName() << "' op gives " << type
             << ", but the floats of a kernel are f16, bf16, f32, f64, "
                "f8E4M3FN, f8E5M2, f8E8M0FNU and f4E2M1FN";
    if (isa<Float8E8M0FNUType>(type) &&
        isa<arith::TruncFOp, arith::SIToFPOp, arith::UIToFPOp>(op))
      return emitError(op->getLoc()) << "a kernel cannot round to " << type
                                     << "; act.quantize computes such scales";
  }
  return WalkResult::advance();
}

static LogicalResult verifyOp(Operation *op) {
  if (op->walk(verifyResultTypes).wasInterrupted())
    return failure();
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return verifyGeneric(generic);
  if (auto named = dyn_cast<linalg::LinalgOp>(op);
      named && !isa<linalg::FillOp>(op)) {
    if (named.getNumReductionLoops() == 0 || isa<linalg::ReduceOp>(op))
      return emitError(op->getLoc())
             << "'" << op->getName()
             << "' op is no linalg.generic; run --act-normalize-tensor-ops "
                "first";
    return refuseByName(
        op, "products of matrices and convolutions stay with the host");
  }

  auto isPlain = [](Type type) {
    return !isa<TensorType>(type) ||
           (isa<RankedTensorType>(type) &&
            getElementTypeOrSelf(type).isIntOrIndexOrFloat());
  };
  bool isSupported =
      llvm::all_of(op->getResultTypes(), isPlain) &&
      TypeSwitch<Operation *, bool>(op)
          .Case([](linalg::FillOp fill) {
            return fill.hasPureTensorSemantics() &&
                   fill.value().getType() ==
                       getElementTypeOrSelf(fill.output());
          })
          .Case<cf::AssertOp, func::ReturnOp, tensor::EmptyOp,
                tensor::ExtractOp, tensor::SplatOp>([](auto) { return true; })
          .Case([](arith::ConstantOp constant) {
            auto type = dyn_cast<ShapedType>(constant.getType());
            return !type || isa<SplatElementsAttr>(constant.getValue()) ||
                   (isa<DenseElementsAttr>(constant.getValue()) &&
                    isStorable(type.getElementType()));
          })
          .Case([](tensor::DimOp dim) {
            return uint64_t(dim.getConstantIndex().value_or(-1)) <
                   uint64_t(dim.getSource().getType().getRank());
          })
          .Default([](Operation *other) {
            return isView(other) || isScalarArithmetic(other);
          });
  if (isSupported)
    return success();
  return refuseByName(op, "a function may hold act ops, elementwise arith, "
                          "math and linalg ops, reductions and views");
}

LogicalResult act::verifySupported(func::FuncOp function) {
  return success(succeeded(verifySignature(function)) &&
                 llvm::all_of(function.front(), [](Operation &op) {
                   return succeeded(verifyOp(&op));
                 }));
}
