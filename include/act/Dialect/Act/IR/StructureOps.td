//===- StructureOps.td ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The tensor ops that are not activations.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_STRUCTUREOPS_TD
#define ACT_DIALECT_ACT_IR_STRUCTUREOPS_TD

include "act/Dialect/Act/IR/Activation.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

class Act_PackingOp<string mnemonic> : Act_Op<mnemonic, [
    DeclareOpInterfaceMethods<Act_VjpProviderOpInterface>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let hasVerifier = 1;
}

def SplitOp : Act_PackingOp<"split"> {
  let summary = "Two views of the last dimension";
  let description = [{
    Gives the first and second half of the last dimension (`halves`), or its
    even and odd elements (`interleaved`). Nothing is copied. An odd width is an
    error, at launch if it is dynamic.

    ```mlir
    %gate, %up = act.split %packed layout(halves)
        : (tensor<?x8192xbf16>) -> (tensor<?x4096xbf16>, tensor<?x4096xbf16>)
    ```
  }];
  let arguments = (ins Act_Tensor:$packed, Act_SplitLayoutAttr:$layout);
  let results = (outs Act_Tensor:$first, Act_Tensor:$second);
  let assemblyFormat = [{
    $packed `layout` `` $layout attr-dict `:`
    custom<SplitTypes>(type($packed), type($first), type($second))
  }];
  let hasFolder = 1;
}

def SplitVjpOp : Act_PackingOp<"split_vjp"> {
  let summary = "Vector-Jacobian product of `act.split`";
  let description = [{
    Packs the cotangents of the two parts. Only the shape of `packed` is used.

    ```mlir
    %dpacked = act.split_vjp %dgate, %dup, %packed layout(halves)
        : (tensor<?x4096xbf16>, tensor<?x4096xbf16>, tensor<?x8192xbf16>)
        -> tensor<?x8192xbf16>
    ```
  }];
  let arguments = (ins Act_Tensor:$first, Act_Tensor:$second,
                       Act_Tensor:$packed, Act_SplitLayoutAttr:$layout,
                       OptionalAttr<DenseI64ArrayAttr>:$wrt);
  let results = (outs Act_Tensor:$gradient);
  let assemblyFormat = [{
    $first `,` $second `,` $packed `layout` `` $layout (`wrt` $wrt^)? attr-dict
    `:` custom<SplitVjpTypes>(type($first), type($second), type($packed),
                              type($gradient))
  }];
}

def LiveRowsOp : Act_Op<"live_rows", [
    AllTypesMatch<["input", "result"]>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "Marks the rows that each expert has in use";
  let description = [{
    `input` is `[experts, tokens, ...]`, and `counts` has an element for each
    expert. The result is `input` in the rows below the expert's count, and is
    unspecified in the others. A negative count leaves no row live, and one
    beyond `tokens` all of them. The op has no gradient.

    When a compiled function returns the result, it neither reads nor writes the
    dead rows. `--convert-act-to-linalg` replaces the op by `input`.

    ```mlir
    %live = act.live_rows %q, %counts : tensor<8x?x2048xf8E4M3FN>, tensor<8xi32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$input,
                       RankedTensorOf<[I32], [HasAnyRankOfPred<[1]>],
                                      "1D tensor">:$counts);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $input `,` $counts attr-dict `:` type($input) `,` type($counts)
  }];
  let hasVerifier = 1;
}

def MapOp : Act_FormulaOp<"map", ["getShapeSource"],
                          [IsolatedFromAbove, SingleBlock]> {
  let summary = "An op whose formula is its region";
  let description = [{
    Broadcasts and rounds as the activations do, and an operand of rank 1 lies
    along the last dimension. Each result has the shape of the operand that
    `like` names for it, and is summed over whatever that operand broadcasts.
    The region's float arguments and its results all have the type that the op
    computes in, `f32` or `f64`.

    `--act-generate-vjp` uses this op for gradients that have no op of their
    own. Its own VJP is again an `act.map`, so derivatives of any order exist.

    ```mlir
    %dx = act.map %dy, %x like [1]
        : (tensor<?xbf16>, tensor<?xbf16>) -> tensor<?xbf16> {
    ^bb0(%cotangent: f32, %element: f32):
      %cos = math.cos %element : f32
      %gradient = arith.mulf %cos, %cotangent : f32
      act.yield %gradient : f32
    }
    ```
  }];
  let arguments = (ins
      Variadic<AnyTypeOf<[Act_Value, AnySignlessInteger,
                          RankedTensorOf<[AnySignlessInteger]>]>>:$inputs,
      DenseI64ArrayAttr:$like);
  let results = (outs Variadic<Act_Value>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $inputs `like` $like attr-dict `:` functional-type($inputs, $outputs) $region
  }];
  let hasRegionVerifier = 1;
  let extraClassDefinition = formulaOpDefinitions;
}

def YieldOp : Act_Op<"yield", [
    ParentOneOf<["MapOp", "KernelOp", "ReduceOp"]>, ReturnLike, Terminator]> {
  let summary = "The results of a region";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

#endif // ACT_DIALECT_ACT_IR_STRUCTUREOPS_TD
