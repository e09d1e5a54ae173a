//===- OpSupport.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the files that define the ops' methods share.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_DIALECT_ACT_IR_OPSUPPORT_H
#define ACT_LIB_DIALECT_ACT_IR_OPSUPPORT_H

#include "act/Dialect/Act/IR/ActOps.h"

namespace mlir::act::detail {

// Defined in Verification.cpp.

LogicalResult verifyActivation(Operation *op, ArrayRef<InputInfo> infos);
LogicalResult verifyVjp(Operation *op, ArrayRef<InputInfo> infos,
                        ArrayRef<int64_t> wrt);

/// Checks that `operands`, which `getName` names, broadcast to one shape. Those
/// from position `firstColumnwise` on may have rank 1 beside higher ranks.
LogicalResult verifyBroadcast(Operation *op, ValueRange operands,
                              function_ref<std::string(unsigned)> getName,
                              unsigned firstColumnwise = -1U);

// Defined in Activation.cpp.

/// Appends the optional inputs if they are absent.
SmallVector<Scalar> addDefaults(ArrayRef<InputInfo> infos,
                                ArrayRef<Scalar> inputs);

SmallVector<NamedOperand> getNonNegativeInputs(ArrayRef<InputInfo> infos,
                                               ValueRange inputs);

/// Returns the operand that `verifyConstantOperands` would report.
std::optional<NamedOperand> findNegativeConstant(FormulaOpInterface op);

/// Builds the gradient of input `wrt`. `elements` starts with the cotangent.
Scalar buildGradient(ArrayRef<InputInfo> infos, ArrayRef<Scalar> elements,
                     unsigned wrt,
                     function_ref<Scalar(ArrayRef<Scalar>)> formula,
                     bool isPerRow);

SmallVector<Value> createVjp(Operation *forward, StringRef name,
                             OpBuilder &builder, ValueRange cotangents,
                             ArrayRef<int64_t> wrt);

LogicalResult reifyFormulaShapes(FormulaOpInterface op, OpBuilder &builder,
                                 ReifiedRankedShapedTypeDims &shapes);

/// Removes optional inputs that are all constants equal to their defaults.
LogicalResult dropDefaults(Operation *op, ArrayRef<InputInfo> infos,
                           ValueRange inputs, PatternRewriter &rewriter);

/// Removes unused gradients, and defaults that no gradient is asked of.
LogicalResult simplifyVjp(Operation *op, ArrayRef<InputInfo> infos,
                          ArrayRef<int64_t> wrt, PatternRewriter &rewriter);

// Defined in Folding.cpp.

/// Returns the value of result `index`, or null if it is not to be folded.
Attribute foldFormula(FormulaOpInterface op, unsigned index,
                      ArrayRef<Attribute> operands);

LogicalResult foldFormulas(FormulaOpInterface op, ArrayRef<Attribute> operands,
                           SmallVectorImpl<OpFoldResult> &results);

// Defined in KernelBody.cpp.

/// Checks what each value of the body of `op` may depend on.
LogicalResult verifyBody(KernelOp op);

// Defined in Schedules.cpp.

/// Checks that each variant of `op` suits what it computes, and its target.
LogicalResult verifyVariants(KernelOp op);

// Defined in ShapeInference.cpp.

/// Gives each op on tensors the InferShapedTypeOpInterface.
void attachShapeInference(MLIRContext &context);

inline unsigned getNumRequired(ArrayRef<InputInfo> infos) {
  return llvm::count_if(
      infos, [](const InputInfo &info) { return !info.defaultValue; });
}

} // namespace mlir::act::detail

#endif // ACT_LIB_DIALECT_ACT_IR_OPSUPPORT_H
