//===- RowOps.td ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The ops on whole rows, other than norms. Each one's formula is in
// lib/Dialect/Act/Scalar/Formulas.cpp.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_ROWOPS_TD
#define ACT_DIALECT_ACT_IR_ROWOPS_TD

include "act/Dialect/Act/IR/Activation.td"

defm Softmax : Act_Activation<"softmax", "Softmax", [{
    Computes `exp(x) / sum(exp(x))` over the last dimension. No finite `x`
    overflows, and `-inf` counts as absent. A row with a NaN or `inf`, or with
    nothing but `-inf`, gives NaN throughout.

    ```mlir
    %p = act.softmax %x : tensor<?x?xbf16>
    ```
  }], [Act_Input<"x">], [], [Act_OnRows]>;

defm LogSoftmax : Act_Activation<"log_softmax", "Logarithm of softmax", [{
    Computes `x - log(sum(exp(x)))` over the last dimension, with the special
    values of `act.softmax`. A result near 0 keeps its relative accuracy.

    ```mlir
    %logp = act.log_softmax %x : tensor<?x?xbf16>
    ```
  }], [Act_Input<"x">], [], [Act_OnRows]>;

defm Logsumexp : Act_Activation<"logsumexp", "Logarithm of a sum of exponentials", [{
    Computes `log(sum(exp(x)))` over the last dimension, which has extent 1 in
    the result. No finite `x` overflows, and an empty row gives `-inf`.

    ```mlir
    %z = act.logsumexp %x : (tensor<?x?xbf16>) -> tensor<?x1xf32>
    ```
  }], [Act_Input<"x">], [], [Act_OnRows, Act_OnePerRow]>;

def Act_FractionAttr : ConfinedAttr<F64Attr, [AttrConstraint<
    CPred<"::mlir::act::detail::isFraction($_self)">, "from 0 to 1">]>;

defm CrossEntropy : Act_Activation<"cross_entropy", "Cross-entropy of logits", [{
    Computes `-log_softmax(x)[label]` for each row. The labels and the result
    have the shape of `x`, with extent 1 in the last dimension.

    A row whose label is `ignore_index`, by default -100, gives 0. Any other
    label outside the row gives NaN, in the gradient too. `smoothing` takes that
    share of the weight from the label, and spreads it over the row.

    ```mlir
    %loss = act.cross_entropy %x, %labels smoothing(0.1)
        : (tensor<?x?xbf16>, tensor<?x1xi64>) -> tensor<?x1xf32>
    ```
  }], [Act_Input<"x">, Act_Label<"label">],
  [Act_Clause<"ignore_index", "int64_t", "getIgnoreIndex()",
              DefaultValuedAttr<I64Attr, "-100">, "`(` $ignore_index `)`">,
   Act_Clause<"smoothing", "double", "getSmoothing().convertToDouble()",
              DefaultValuedAttr<Act_FractionAttr, "::llvm::APFloat(0.0)">,
              "`(` $smoothing `)`">],
  [Act_OnRows, Act_OnePerRow]>;

defm Rope : Act_Activation<"rope", "Rotary embedding", [{
    Computes `x * cos + turn(x) * sin`, where `turn` takes each pair `(a, b)` of
    the last dimension to `(-b, a)`. A pair is an element of each half
    (`halves`, the default), or two neighbours (`interleaved`). An odd width is
    an error, at launch if it is dynamic.

    `cos` and `sin` have an element for each column. Views cost nothing, so
    concatenate a table that has one for each pair with itself, and slice `x` to
    rotate a part of it.

    ```mlir
    %y = act.rope %x, %cos, %sin layout(interleaved)
        : (tensor<?x32x128xbf16>, tensor<?x1x128xf32>, tensor<?x1x128xf32>)
        -> tensor<?x32x128xbf16>
    ```
  }], [Act_Input<"x">, Act_Input<"cos">, Act_Input<"sin">],
  [Act_EnumClause<"layout", "getLayout", Act_SplitLayoutAttr, "Halves">],
  [Act_OnRows, Act_OnPairs]>;

#endif // ACT_DIALECT_ACT_IR_ROWOPS_TD
