//===- ScalarOps.td -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The scalar functions that formulas are made of, beside arithmetic.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_SCALAROPS_TD
#define ACT_DIALECT_ACT_IR_SCALAROPS_TD

include "act/Dialect/Act/IR/ActBase.td"
include "act/Dialect/Act/IR/ActInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

// A primitive stays one op until it is known how accurate it must be.
class Act_PrimitiveOp<string mnemonic, string opSummary>
    : Act_Op<"scalar." # mnemonic,
             [Act_PrimitiveOpInterface, SameOperandsAndResultType]> {
  let summary = opSummary;
  let description = [{
    Keeps its relative accuracy where it tends to 0. With `coarse`, it need only
    be accurate enough for a 16-bit result.
  }];
  let arguments = (ins Act_ComputeType:$operand, UnitAttr:$coarse);
  let results = (outs Act_ComputeType:$result);
  let assemblyFormat = "$operand (`coarse` $coarse^)? attr-dict `:` type($result)";
  let hasFolder = 1;
}

def ExpOp : Act_PrimitiveOp<"exp", "Exponential">;
def SigmoidOp : Act_PrimitiveOp<"sigmoid", "Logistic function">;
def NormalCdfOp
    : Act_PrimitiveOp<"normal_cdf", "Standard normal distribution function">;
def NormalPdfOp : Act_PrimitiveOp<"normal_pdf", "Standard normal density">;

def DampOp : Act_Op<"scalar.damp", [SameOperandsAndResultType]> {
  let summary = "Product with an exponentially small factor";
  let description = [{
    Multiplies as `arith.mulf` does, except that the result is zero if `factor`
    is, even if `value` is infinite or NaN. The primitives vanish faster than
    any polynomial grows, so this is the limit of a product with one of them:
    `x * sigmoid(x)` is 0 at minus infinity. No NaN input is hidden as long as
    `factor` depends on every input that `value` depends on.
  }];
  let arguments = (ins Act_ComputeType:$value, Act_ComputeType:$factor);
  let results = (outs Act_ComputeType:$result);
  let assemblyFormat = "$value `,` $factor attr-dict `:` type($result)";
  let hasFolder = 1;
}

def SurrogateOp : Act_Op<"scalar.surrogate", [SameOperandsAndResultType]> {
  let summary = "One value with the derivative of another";
  let description = [{
    The result is `value`, but `--act-generate-vjp` differentiates `surrogate`
    in its place. No kernel computes or loads what only `surrogate` needs. The
    op is gone after `--act-expand-primitives`, so derive gradients first.

    This rounds, and passes the gradient straight through:

    ```mlir
    %rounded = math.roundeven %x : f32
    %y = act.scalar.surrogate %rounded, %x : f32
    ```
  }];
  let arguments = (ins Act_ComputeType:$value, Act_ComputeType:$surrogate);
  let results = (outs Act_ComputeType:$result);
  let assemblyFormat = "$value `,` $surrogate attr-dict `:` type($result)";
}

#endif // ACT_DIALECT_ACT_IR_SCALAROPS_TD
