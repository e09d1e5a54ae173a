//===- ActBase.td ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The dialect, and the types and attributes that its ops share.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_ACTBASE_TD
#define ACT_DIALECT_ACT_IR_ACTBASE_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Act_Dialect : Dialect {
  let name = "act";
  let cppNamespace = "::mlir::act";
  let summary = "Activation functions and their vector-Jacobian products";
  let description = [{
    **Types.** Elements are `f16`, `bf16`, `f32` or `f64`. An operand is a
    ranked tensor or a scalar. Element types may differ: an op computes in `f32`
    (`f64` if a tensor operand or the result is `f64`) and rounds once, to its
    result type.

    **Shapes.** The tensor operands of an op have the same rank, or rank 0. A
    static extent of 1 broadcasts. A dynamic extent never does, and is checked
    at launch. In an op on rows, the operands after the first may also have
    rank 1.

    **Gradients.** Each activation and norm has a `_vjp` op, which takes the
    cotangents, then the forward op's operands and clauses. `wrt [i, ...]`
    counts forward operands and defaults to every float tensor. Each gradient
    has the type of its operand, and is summed over whatever was broadcast.

    **Syntax.** The functional type always parses. When operands and results all
    have one type, that type alone does too.

    ```mlir
    %y = act.gelu %x approximate(tanh) : tensor<?x?xbf16>
    %dx = act.gelu_vjp %dy, %x approximate(tanh) : tensor<?x?xbf16>
    %z = act.silu %x, %alpha : (tensor<?x?xbf16>, f32) -> tensor<?x?xbf16>
    ```
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect",
  ];
  // What the passes leave on upstream's ops: on a `gpu.module`, a launch, and a
  // function's argument or result.
  let discardableAttrs = (ins
    "::mlir::act::TargetAttr":$target,
    "::mlir::act::LaunchAttr":$launch,
    "::mlir::UnitAttr":$result,
    "::mlir::TypeAttr":$element,
    "::mlir::IntegerAttr":$live_rows);
  let hasConstantMaterializer = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Act_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = Act_Dialect.cppNamespace;
}

class Act_Op<string mnemonic, list<Trait> traits = []>
    : Op<Act_Dialect, mnemonic, !listconcat([Pure], traits)>;

defvar Act_FloatTypes = [F16, BF16, F32, F64];

def Act_Tensor : Type<RankedTensorOf<Act_FloatTypes>.predicate,
    "ranked tensor of f16, bf16, f32 or f64", "::mlir::RankedTensorType">;

def Act_Value : AnyTypeOf<!listconcat([Act_Tensor], Act_FloatTypes),
    "ranked tensor or scalar of f16, bf16, f32 or f64">;

def Act_ComputeType : AnyTypeOf<[F32, F64], "f32 or f64">;

class Act_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = Act_Dialect.cppNamespace;
  let genSpecializedAttr = 0;
}

def Act_Approximation : Act_Enum<"Approximation", "form of GELU", [
  I32EnumAttrCase<"None", 0, "none">,
  I32EnumAttrCase<"Tanh", 1, "tanh">,
]>;

def Act_SplitLayout : Act_Enum<"SplitLayout", "layout of a packed tensor", [
  I32EnumAttrCase<"Halves", 0, "halves">,
  I32EnumAttrCase<"Interleaved", 1, "interleaved">,
]>;

def Act_ApproximationAttr
    : EnumAttr<Act_Dialect, Act_Approximation, "approximate"> {
  let assemblyFormat = "`(` $value `)`";
}

def Act_SplitLayoutAttr : EnumAttr<Act_Dialect, Act_SplitLayout, "layout"> {
  let assemblyFormat = "`(` $value `)`";
}

#endif // ACT_DIALECT_ACT_IR_ACTBASE_TD
