//===- ActInterfaces.td ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The interfaces through which passes use an op without knowing its name.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_ACTINTERFACES_TD
#define ACT_DIALECT_ACT_IR_ACTINTERFACES_TD

include "mlir/IR/OpBase.td"

def Act_FormulaOpInterface : OpInterface<"FormulaOpInterface"> {
  let cppNamespace = "::mlir::act";
  let description = [{
    An op that evaluates scalar formulas at each point of its operands'
    broadcast shape. A result with a smaller shape is the sum of its formula
    over the points that fall on each element. Through `act.scalar.mean` and its like, a
    formula may use all the points of a row.
  }];
  let methods = [
    InterfaceMethod<[{
        Builds the formula of result `index` from one element of each operand.
      }],
      "::mlir::act::Scalar", "buildFormula",
      (ins "unsigned":$index, "::llvm::ArrayRef<::mlir::act::Scalar>":$elements)>,
    InterfaceMethod<[{
        Returns the operand whose shape result `index` has, or null if it has
        the broadcast shape.
      }],
      "::mlir::Value", "getShapeSource", (ins "unsigned":$index), [{}],
      [{ return nullptr; }]>,
    InterfaceMethod<[{
        Returns the operands that must be neither negative nor NaN, by name.
      }],
      "::llvm::SmallVector<::mlir::act::NamedOperand>",
      "getNonNegativeOperands", (ins), [{}], [{ return {}; }]>,
  ];
}

def Act_VjpProviderOpInterface : OpInterface<"VjpProviderOpInterface"> {
  let cppNamespace = "::mlir::act";
  let description = "An op whose vector-Jacobian product is another op.";
  let methods = [
    InterfaceMethod<[{
        Builds the gradients of the operands `wrt` from one cotangent for each
        result.
      }],
      "::llvm::SmallVector<::mlir::Value>", "buildVjp",
      (ins "::mlir::OpBuilder &":$builder, "::mlir::ValueRange":$cotangents,
           "::llvm::ArrayRef<int64_t>":$wrt)>,
  ];
}

def Act_PrimitiveOpInterface : OpInterface<"PrimitiveOpInterface"> {
  let cppNamespace = "::mlir::act";
  let description = "A scalar function with an exponentially small tail.";
  let methods = [
    InterfaceMethod<"Returns whether accuracy for a 16-bit result is enough.",
      "bool", "getCoarse">,
    InterfaceMethod<"Sets whether accuracy for a 16-bit result is enough.",
      "void", "setCoarse", (ins "bool":$coarse)>,
  ];
}

#endif // ACT_DIALECT_ACT_IR_ACTINTERFACES_TD
