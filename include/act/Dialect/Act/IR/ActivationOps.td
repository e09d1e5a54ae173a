//===- ActivationOps.td ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The activations. Each one's formula is in
// lib/Dialect/Act/Scalar/Formulas.cpp.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_ACTIVATIONOPS_TD
#define ACT_DIALECT_ACT_IR_ACTIVATIONOPS_TD

include "act/Dialect/Act/IR/Activation.td"

defm Golu : Act_Activation<"golu", "Gompertz linear unit", [{
    Computes `alpha * x * exp(-beta * exp(-gamma * x))`.

    Operands: `x [, alpha, beta, gamma]`, which default to 1, 1 and 1.

    ```mlir
    %y = act.golu %x, %alpha, %beta, %gamma
        : (tensor<?xf16>, f32, f32, f32) -> tensor<?xf16>
    ```
  }], [Act_Input<"x">, Act_Input<"alpha", "1.0">, Act_Input<"beta", "1.0">,
       Act_Input<"gamma", "1.0">]>;

def Act_ApproximateClause : Act_EnumClause<"approximate", "getApproximate",
                                           Act_ApproximationAttr, "None">;

defm Gelu : Act_Activation<"gelu", "Gaussian error linear unit", [{
    Computes `x * Phi(x)`, where `Phi` is the standard normal distribution
    function. With `approximate(tanh)` it computes
    `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`.

    Operands: `x`.

    ```mlir
    %y = act.gelu %x approximate(tanh) : tensor<?x?xbf16>
    ```
  }], [Act_Input<"x">], [Act_ApproximateClause]>;

defm GeluMul : Act_Activation<"gelu_mul", "GELU gate (GEGLU)", [{
    Computes `gelu(gate) * up` and rounds once. `approximate` is that of
    `act.gelu`.

    Operands: `gate, up`.

    ```mlir
    %y = act.gelu_mul %gate, %up approximate(tanh) : tensor<?x?xbf16>
    ```
  }], [Act_Input<"gate">, Act_Input<"up">], [Act_ApproximateClause]>;

defm Silu : Act_Activation<"silu", "Sigmoid linear unit", [{
    Computes `x * sigmoid(alpha * x)`.

    Operands: `x [, alpha]`, which defaults to 1.

    ```mlir
    %y = act.silu %x : tensor<?x?xbf16>
    ```
  }], [Act_Input<"x">, Act_Input<"alpha", "1.0">]>;

defm SiluMul : Act_Activation<"silu_mul", "SiLU gate (SwiGLU)", [{
    Computes `silu(gate) * up` and rounds once. For the two roundings of eager
    PyTorch, write `act.silu` and `arith.mulf`, which become one kernel too.

    Operands: `gate, up`.

    ```mlir
    %y = act.silu_mul %gate, %up : tensor<?x?xbf16>
    ```
  }], [Act_Input<"gate">, Act_Input<"up">]>;

defm SiluMulClamp : Act_Activation<"silu_mul_clamp", "Clamped SiLU gate", [{
    Computes `g * sigmoid(alpha * g) * (clamp(up, -limit, limit) + offset)`,
    where `g = min(gate, limit)`. A clamp passes the gradient at its bound, and
    beyond it gives exactly 0.

    Operands: `gate, up, limit [, alpha, offset]`, which default to 1 and 0.

    An infinite `limit` clamps nothing. A negative or NaN one is an error: at
    compile time for a constant, and at launch for a scalar argument. Any other
    `limit` exists only on the device, and is not checked.

    ```mlir
    %y = act.silu_mul_clamp %gate, %up, %limit
        : (tensor<?x?xbf16>, tensor<?x?xbf16>, f32) -> tensor<?x?xbf16>
    ```
  }], [Act_Input<"gate">, Act_Input<"up">,
       Act_Input<"limit", mustBeNonNegative = true>,
       Act_Input<"alpha", "1.0">, Act_Input<"offset", "0.0">]>;

defm Modulate : Act_Activation<"modulate", "Scale and shift", [{
    Computes `x * (1 + scale) + shift`.

    Operands: `x, scale [, shift]`, which defaults to 0.

    ```mlir
    %y = act.modulate %x, %scale, %shift
        : (tensor<?x?x1152xbf16>, tensor<?x1x1152xbf16>, tensor<?x1x1152xbf16>)
        -> tensor<?x?x1152xbf16>
    ```
  }], [Act_Input<"x">, Act_Input<"scale">, Act_Input<"shift", "0.0">]>;

#endif // ACT_DIALECT_ACT_IR_ACTIVATIONOPS_TD
