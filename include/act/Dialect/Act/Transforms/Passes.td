//===- Passes.td ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Passes on act ops.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_TRANSFORMS_PASSES_TD
#define ACT_DIALECT_ACT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def GenerateVjpPass : Pass<"act-generate-vjp", "::mlir::ModuleOp"> {
  let summary = "Differentiate a function in reverse mode";
  let description = [{
    Adds `@f_vjp(cotangents..., arguments...) -> gradients` beside `@f`, with a
    cotangent for each result. It recomputes what it needs from the arguments,
    so the forward function saves nothing. Run the pass on `@f_vjp` for second
    derivatives.

    Act ops, elementwise `arith` and `math` ops, views, and the `linalg` ops that
    `--act-normalize-tensor-ops` takes are differentiated. A reduction's maximum
    or minimum shares its gradient evenly among ties. Calls are not
    differentiated: run `--inline` first. An op without a rule is an error, but
    only if a gradient passes through it.

    ```mlir
    func.func @f(%x: tensor<?xbf16>) -> tensor<?xbf16> {
      %y = act.gelu %x : tensor<?xbf16>
      return %y : tensor<?xbf16>
    }
    // --act-generate-vjp="func=f" adds:
    func.func @f_vjp(%dy: tensor<?xbf16>, %x: tensor<?xbf16>) -> tensor<?xbf16> {
      %dx = act.gelu_vjp %dy, %x : tensor<?xbf16>
      return %dx : tensor<?xbf16>
    }
    ```
  }];
  let options = [
    Option<"funcName", "func", "std::string", "",
           "The function; may be left out if there is only one">,
    ListOption<"wrt", "wrt", "int64_t",
               "The arguments to differentiate; by default, the float tensors">,
  ];
  let dependentDialects = [
    "::mlir::act::ActDialect",
    "::mlir::linalg::LinalgDialect",
  ];
}

def NormalizeTensorOpsPass
    : Pass<"act-normalize-tensor-ops", "::mlir::func::FuncOp"> {
  let summary = "Leave maps, reductions, slices and reshapes";
  let description = [{
    A `linalg` op that computes terms, reduces them and lays out the result
    becomes one generic for each of those steps. Its unused results go. Any
    associative `arith` op may reduce, from any initial tensor; terms of under 32
    bits are combined in 32, and rounded once. A product of matrices is left
    alone.

    `tensor.concat` and `tensor.pad` become insertions, `tensor.reshape` a
    collapse and an expansion, and `linalg.softmax` becomes `act.softmax`.

    ```mlir
    %s = linalg.generic ins(%x) outs(%zeros : tensor<?x1xbf16>) ...  // out + x * x
    // becomes a map (x * x, to f32), a sum, and a map (to bf16, with the unit dimension)
    ```
  }];
  let dependentDialects = [
    "::mlir::act::ActDialect",
    "::mlir::linalg::LinalgDialect",
  ];
}

def KeepRegionsPass : Pass<"act-keep-regions", "::mlir::ModuleOp"> {
  let summary = "Leave act's part of a module that has regions";
  let description = [{
    Makes each function with `act.region` an ordinary public one, and erases all
    that none of them calls. A module without regions stays as it is. The
    pipelines that make kernels start with this pass.

    ```mlir
    func.func private @region_0(%x: !t) -> !t attributes {act.region} { ... }
    func.func @main(%x: !t) -> !t { ... }
    // becomes
    func.func @region_0(%x: !t) -> !t { ... }
    ```
  }];
}

def DeclareRegionsPass : Pass<"act-declare-regions", "::mlir::ModuleOp"> {
  let summary = "Leave the host's part of a module that has regions";
  let description = [{
    Makes each function with `act.region` a declaration, for the host to bind to
    the function that act compiles.

    ```mlir
    // With prefix=act. a region becomes what IREE imports from a module `act`:
    func.func private @act.region_0(!t) -> !t
    ```
  }];
  let options = [
    Option<"prefix", "prefix", "std::string", "", "What to put before each name">,
  ];
}

def CheckLimitsPass : Pass<"act-check-limits", "::mlir::ModuleOp"> {
  let summary = "Refuse functions that are too large to compile";
  let description = [{
    Checks each function against the [limits](limits.md) on ranks, static shapes,
    operands, ops and calls, and refuses recursion and tensor encodings. It counts
    the ops that inlining would give without inlining, so it takes linear time.

    ```mlir
    // error: @f has 32768 ops with its calls inlined; the limit is 16384, ...
    ```
  }];
}

def InsertLaunchChecksPass
    : Pass<"act-insert-launch-checks", "::mlir::func::FuncOp"> {
  let summary = "Assert what the types leave open";
  let description = [{
    Adds a `cf.assert` for each pair of extents that must be equal, for each
    dynamic width that `act.split` halves or `act.quantize` groups, and for each
    scalar argument that must not be negative. So it does for each op that sizes
    or indexes a tensor: slices, elements, reshapes, `tensor.empty`,
    `tensor.splat`, and indexing maps with constants or groups. What constants
    already rule out is an error here. The pass runs before anything is
    simplified, so that an operand is checked even if no result depends on it.

    ```mlir
    %same = arith.cmpi eq, %gate_rows, %up_rows : index
    cf.assert %same, "'act.silu_mul' needs equal extents in dimension 0 of argument 0 and dimension 0 of argument 1"
    ```
  }];
  let dependentDialects = [
    "::mlir::act::ActDialect",
    "::mlir::cf::ControlFlowDialect",
  ];
}

def ExpandPrimitivesPass : Pass<"act-expand-primitives"> {
  let summary = "Rewrite the scalar primitives as `arith` and `math` ops";
  let description = [{
    The result is as accurate as the `math.exp` and `math.erfc` that it is later
    given. The forms are chosen so that nothing cancels or overflows. In `f32`,
    `erfc` is upstream's polynomial, since not every compiler lowers the op.

    ```mlir
    %p = act.scalar.normal_cdf %x : f64
    // becomes 0.5 * erfc(-x / sqrt(2))
    ```
  }];
  let dependentDialects = ["::mlir::math::MathDialect"];
}

#endif // ACT_DIALECT_ACT_TRANSFORMS_PASSES_TD
