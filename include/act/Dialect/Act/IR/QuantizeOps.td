//===- QuantizeOps.td -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Quantisation to 8-bit floats, of a tensor and of one element.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_QUANTIZEOPS_TD
#define ACT_DIALECT_ACT_IR_QUANTIZEOPS_TD

include "act/Dialect/Act/IR/ActBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

defvar Act_Fp8Types = [F8E4M3FN, F8E5M2];

def QuantizeOp : Act_Op<"quantize", [
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "Quantisation to `f8E4M3FN` or `f8E5M2`";
  let description = [{
    Converts `x` to `f32`, divides it by a scale, clamps the quotient to the
    finite range of the result's type, and rounds it to nearest, ties to even.
    NaN stays NaN. Multiplying by the scale dequantises. The op has no gradient.

    | Mode | The scale is | Second result, in `f32` |
    |---|---|---|
    | `%x, %scale` | given: a scalar, or a tensor that broadcasts to `x` | none |
    | `%x per_token` | computed for each row | `[..., 1]` |
    | `%x group(n)` | computed for each 32, 64 or 128 elements of a row | `[..., width / n]` |

    A computed scale is `max(amax, floor) / m`, where `amax` is the largest
    magnitude and `m` is 448 for `f8E4M3FN` and 57344 for `f8E5M2`. `floor`
    defaults to 1e-10, and must be at least `m * 2^-126`, so that no scale is
    subnormal. `power_of_two` rounds the scale up to one. A NaN makes its scale,
    and all values that share it, NaN. An infinity makes its scale infinite,
    itself NaN and the finite values 0.

    A width that the group does not divide is an error, at launch if it is
    dynamic.

    ```mlir
    %q, %scales = act.quantize %x group(128) floor(1.0e-4) power_of_two
        : (tensor<?x4096xbf16>) -> (tensor<?x4096xf8E4M3FN>, tensor<?x32xf32>)
    %r = act.quantize %x, %scale
        : (tensor<?x4096xbf16>, f32) -> tensor<?x4096xf8E5M2>
    ```
  }];
  let arguments = (ins
      Act_Tensor:$input, Optional<Act_Value>:$given_scale,
      UnitAttr:$per_token, OptionalAttr<I64Attr>:$group,
      OptionalAttr<F32Attr>:$floor, UnitAttr:$power_of_two);
  let results = (outs RankedTensorOf<Act_Fp8Types>:$values,
                      Optional<RankedTensorOf<[F32]>>:$scales);
  let assemblyFormat = [{
    $input (`,` $given_scale^)?
    oilist(`per_token` $per_token | `group` `(` $group `)` |
           `floor` `(` $floor `)` | `power_of_two` $power_of_two)
    attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr float kDefaultFloor = 1e-10F;

    /// Returns the extents of the computed scales.
    SmallVector<OpFoldResult> reifyScalesShape(OpBuilder &builder);
  }];
}

def ScalarQuantizeOp : Act_Op<"scalar.quantize"> {
  let summary = "One element of `act.quantize`";
  let description = [{
    Divides `value` by `scale` in `f32`, clamps the quotient to the finite range
    of the result's type, and rounds it to nearest, ties to even. NaN stays NaN.

    `bounded` promises that the scale was computed from magnitudes that include
    that of `value`. It is from 2^-80 to 2^126, infinite or NaN, and the quotient
    is NaN or at most one rounding beyond the result's range.

    ```mlir
    %q = act.scalar.quantize %x, %scale bounded : f32 to f8E4M3FN
    ```
  }];
  let arguments = (ins F32:$value, F32:$scale, UnitAttr:$bounded);
  let results = (outs AnyTypeOf<Act_Fp8Types>:$result);
  let assemblyFormat = [{
    $value `,` $scale (`bounded` $bounded^)? attr-dict
    `:` type($value) `to` type($result)
  }];
}

#endif // ACT_DIALECT_ACT_IR_QUANTIZEOPS_TD
