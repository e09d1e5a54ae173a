//===- Passes.td ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The pass that finds act's work in another compiler's module.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_OUTLINE_PASSES_TD
#define ACT_OUTLINE_PASSES_TD

include "mlir/Pass/PassBase.td"

def OutlineRegionsPass : Pass<"act-outline-regions", "::mlir::ModuleOp"> {
  let summary = "Move each stretch that act can compile into a function";
  let description = [{
    Finds the largest stretches of act ops, elementwise ops, reductions and views
    in each block, also inside control flow. Each becomes a private function with
    the unit attribute `act.region`, and a call. Equal stretches share a function.
    A remark says what each took, and a note why it stopped.

    All else stays, in its order unless it must wait for a call. So do views
    alone, and what follows from constants alone. [regions.md](regions.md) has
    the rules.

    ```mlir
    %h = linalg.matmul ...
    %y = act.gelu %h : !t
    // becomes
    %h = linalg.matmul ...
    %y = call @region_0(%h) : (!t) -> !t
    ```
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::func::FuncDialect",
    "::mlir::tensor::TensorDialect",
  ];
}

#endif // ACT_OUTLINE_PASSES_TD
