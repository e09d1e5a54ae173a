//===- NormOps.td ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The norms. Each one's formula is in lib/Dialect/Act/Scalar/Formulas.cpp.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_NORMOPS_TD
#define ACT_DIALECT_ACT_IR_NORMOPS_TD

include "act/Dialect/Act/IR/Activation.td"

def Act_EpsilonAttr : ConfinedAttr<F64Attr, [AttrConstraint<
    CPred<"::mlir::act::detail::isFiniteAndNonNegative($_self)">,
    "that is finite and not negative">]>;

def Act_EpsilonClause : Act_Clause<"epsilon", "double",
    "getEpsilon().convertToDouble()",
    DefaultValuedAttr<Act_EpsilonAttr, "::llvm::APFloat(1.0e-6)">,
    "`(` $epsilon `)`">;

multiclass Act_Norm<string mnemonic, string summary, code description> {
  defm NAME : Act_Activation<mnemonic, summary, description,
      [Act_Input<"x">, Act_Input<"weight", "1.0">, Act_Input<"bias", "0.0">],
      [Act_EpsilonClause], [Act_OnRows]>;
}

defm LayerNorm : Act_Norm<"layer_norm", "Layer normalisation", [{
    Computes `d / sqrt(mean(d^2) + epsilon) * weight + bias`, where
    `d = x - mean(x)` and means are over the last dimension.

    Operands: `x [, weight [, bias]]`, which default to 1 and 0. Both broadcast
    as any operand does, and may also have rank 1, with an element for each
    column. For a bias alone, give a constant scalar 1 as the weight.
    `epsilon` defaults to 1e-6.

    The mean is subtracted before anything is squared, so it may be far larger
    than the deviation. A constant row gives exactly the bias (in `bf16`, up to
    a width of 65536). Statistics are in the type that the op computes in. A row
    whose squares leave that type's range is rescaled, and read once more.

    ```mlir
    %y = act.layer_norm %x, %weight, %bias epsilon(1.0e-5)
        : (tensor<?x1152xbf16>, tensor<1152xbf16>, tensor<1152xbf16>)
        -> tensor<?x1152xbf16>
    ```
  }]>;

defm RmsNorm : Act_Norm<"rms_norm", "Root mean square normalisation", [{
    Computes `x / sqrt(mean(x^2) + epsilon) * weight + bias`, where the mean is
    over the last dimension.

    Operands and `epsilon` are those of `act.layer_norm`.

    ```mlir
    %y = act.rms_norm %x epsilon(1.0e-5) : tensor<?x?xbf16>
    ```
  }]>;

#endif // ACT_DIALECT_ACT_IR_NORMOPS_TD
