//===- RowScalarOps.td ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The scalar ops through which a formula sees the rest of its row: the points of
// the enclosing act.map that differ only in the last dimension.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_ROWSCALAROPS_TD
#define ACT_DIALECT_ACT_IR_ROWSCALAROPS_TD

include "act/Dialect/Act/IR/ActBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

// These are described in ActOps.h.
def Act_SeesRow : Act_Trait<"SeesRow">;
def Act_UniformInRow : Act_Trait<"UniformInRow">;

class Act_RowOp<string mnemonic, list<Trait> traits = []>
    : Act_Op<"scalar." # mnemonic, traits # [Act_SeesRow, HasParent<"MapOp">]>;

class Act_StatisticOp<string mnemonic, string opSummary, code opDescription>
    : Act_RowOp<mnemonic, [Act_UniformInRow, SameOperandsAndResultType]> {
  let summary = opSummary;
  let description = opDescription;
  let arguments = (ins Act_ComputeType:$operand);
  let results = (outs Act_ComputeType:$result);
  let assemblyFormat = "$operand attr-dict `:` type($result)";
}

def MeanOp : Act_StatisticOp<"mean", "Mean along the row", [{
    Gives the mean of its operand over the row: all the points of the enclosing
    `act.map` that differ from this one only in the last dimension.
  }]>;

def SumOp : Act_StatisticOp<"sum", "Sum along the row", [{
    As `act.scalar.mean`, without the division.
  }]>;

def PeakOp : Act_StatisticOp<"peak", "Maximum along the row, held constant", [{
    Gives the largest value of its operand in the row, or NaN if one is. It has
    no derivative, and so is for shifts and scales that cancel from the result.
  }]>;

def SumExpOp : Act_StatisticOp<"sum_exp", "Sum of shifted exponentials", [{
    Gives `sum(exp(x - peak(x)))`. Unless the peak is extreme, the sum need not
    wait for it, and the row is read once for both.
  }]>;

def LogSumExpOp : Act_StatisticOp<"log_sum_exp", "Its logarithm", [{
    Gives `log(sum_exp(x))`, and keeps its relative accuracy where the peak is
    nearly all of the sum.
  }]>;

def RescaleOp : Act_RowOp<"rescale",
                          [Act_UniformInRow, SameOperandsAndResultType]> {
  let summary = "A factor that keeps a row's squares in range";
  let description = [{
    Gives 1 if `square`, a mean of squares of the row, is far from overflow and
    underflow. Otherwise it gives the power of two that brings the row's largest
    `operand` near 1. It has no derivative. Statistics are first computed as if
    it were 1, so an ordinary row pays for none twice.
  }];
  let arguments = (ins Act_ComputeType:$operand, Act_ComputeType:$square);
  let results = (outs Act_ComputeType:$result);
  let assemblyFormat = "$operand `,` $square attr-dict `:` type($result)";
}

def TurnOp : Act_RowOp<"turn", [SameOperandsAndResultType]> {
  let summary = "A quarter turn of each pair in the row";
  let description = [{
    Where its operand is `a` and `b` at the two points of a pair, gives `-b` and
    `a`. Pairs are those of `act.split`.
  }];
  let arguments = (ins Act_ComputeType:$operand, Act_SplitLayoutAttr:$layout);
  let results = (outs Act_ComputeType:$result);
  let assemblyFormat = "$operand `layout` `` $layout attr-dict `:` type($result)";
}

def ColumnOp : Act_RowOp<"column"> {
  let summary = "The place of this point in its row";
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def WidthOp : Act_RowOp<"width", [Act_UniformInRow]> {
  let summary = "The number of points in a row";
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

#endif // ACT_DIALECT_ACT_IR_ROWSCALAROPS_TD
