//===- QuantizeOps.td -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Quantisation of a tensor and of one element, and the layouts of scales.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_QUANTIZEOPS_TD
#define ACT_DIALECT_ACT_IR_QUANTIZEOPS_TD

include "act/Dialect/Act/IR/ActBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Act_QuantizedType : Type<CPred<"::mlir::act::isQuantizedType($_self)">,
                             "f8E4M3FN, f8E5M2, f4E2M1FN or i8">;
def Act_ScaleType : Type<CPred<"::mlir::act::isScaleType($_self)">,
                         "f32, f8E8M0FNU or f8E4M3FN">;

def Act_ScaleRounding : Act_Enum<"ScaleRounding", "direction of rounding", [
  I32EnumAttrCase<"Up", 0, "up">,
  I32EnumAttrCase<"Down", 1, "down">,
]>;

def Act_ScaleRoundingAttr
    : EnumAttr<Act_Dialect, Act_ScaleRounding, "scale_rounding"> {
  let assemblyFormat = "`(` $value `)`";
}

def Act_ScaleLayout : Act_Enum<"ScaleLayout", "layout of scales", [
  I32EnumAttrCase<"Swizzled", 0, "swizzled">,
  I32EnumAttrCase<"Packed", 1, "packed">,
]>;

def Act_ScaleLayoutAttr
    : EnumAttr<Act_Dialect, Act_ScaleLayout, "scale_layout"> {
  let assemblyFormat = "`(` $value `)`";
}

def QuantizeOp : Act_Op<"quantize", [
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "Quantisation to fp8, fp4 or int8";
  let description = [{
    Converts `x` to `f32`, divides it by a scale, clamps the quotient to the
    finite range of the result's type, and rounds it to nearest, ties to even.
    NaN stays NaN, or in a type without one gives 0. Multiplying by the scale
    dequantises. The op has no gradient.

    | Mode | The scale is | Second result |
    |---|---|---|
    | `%x, %scale` | given: a scalar, or a tensor that broadcasts to `x` | none |
    | `%x per_token` | computed for each row | `[..., 1]` |
    | `%x group(n)` | computed for each `n` elements of a row, a power of two from 16 up | `[..., width / n]` |

    A computed scale comes from `a = max(amax, floor)`, where `amax` is the
    largest magnitude, and from `m`, the largest value: 448 for `f8E4M3FN`, 57344
    for `f8E5M2`, 6 for `f4E2M1FN` and 127 for `i8`.

    | Scales | Are | As in |
    |---|---|---|
    | `f32` | `a / m`. `power_of_two` rounds that up to one. | |
    | `f8E8M0FNU` | `a / m` rounded up to a power of two. With `power_of_two(down)`, `a` and `m` are each rounded down instead, as the OCP specification has it. At least 2^-127. | MXFP8, MXFP4 |
    | `f8E4M3FN` | `a / m / %scale`, saturated and rounded. `%scale` has one element for each row, or fewer. `x` is divided by the product of both scales, and gives 0 where that is 0. | NVFP4 |

    `floor` defaults to 1e-10. Unless the scales are `f8E8M0FNU` it must be at
    least `m * 2^-126`, so that `a / m` is not subnormal. A NaN or an infinity
    makes its scale NaN. Only fp8 with `f32` scales differs: there an infinity
    makes its scale infinite, itself NaN and the finite values 0.

    A width that the group does not divide is an error, at launch if it is
    dynamic. A compiled function returns `f4E2M1FN` two to a byte, the even
    element in the low bits.

    ```mlir
    %q, %scales = act.quantize %x group(128) floor(1.0e-4) power_of_two
        : (tensor<?x4096xbf16>) -> (tensor<?x4096xf8E4M3FN>, tensor<?x32xf32>)
    %r = act.quantize %x, %scale
        : (tensor<?x4096xbf16>, f32) -> tensor<?x4096xf8E5M2>
    %mxfp8:2 = act.quantize %x group(32) : (tensor<?x4096xbf16>)
        -> (tensor<?x4096xf8E4M3FN>, tensor<?x128xf8E8M0FNU>)
    %nvfp4:2 = act.quantize %x, %scale group(16) : (tensor<?x4096xbf16>, f32)
        -> (tensor<?x4096xf4E2M1FN>, tensor<?x256xf8E4M3FN>)
    ```
  }];
  let arguments = (ins
      Act_Tensor:$input, Optional<Act_Value>:$given_scale,
      UnitAttr:$per_token, OptionalAttr<I64Attr>:$group,
      OptionalAttr<F32Attr>:$floor,
      OptionalAttr<AnyAttrOf<[UnitAttr, Act_ScaleRoundingAttr]>>:$power_of_two);
  let results = (outs RankedTensorOf<[Act_QuantizedType]>:$values,
                      Optional<RankedTensorOf<[Act_ScaleType]>>:$scales);
  let assemblyFormat = [{
    $input (`,` $given_scale^)?
    oilist(`per_token` $per_token | `group` `(` $group `)` |
           `floor` `(` $floor `)` |
           `power_of_two` `` custom<ScaleRounding>($power_of_two))
    attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr float kDefaultFloor = 1e-10F;

    bool roundsScalesDown();

    /// Returns the extents of the computed scales.
    SmallVector<OpFoldResult> reifyScalesShape(OpBuilder &builder);
  }];
}

def TileScalesOp : Act_Op<"tile_scales", [
    AllElementTypesMatch<["scales", "result"]>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "Scales in the layout that a matrix product reads";
  let description = [{
    The last two dimensions of `scales` are a matrix of `R` rows and `C` columns.
    Each such matrix is padded with zero bytes to whole tiles.

    | `layout` | Takes | A tile | The matrix becomes | Scale `[r, c]` is at |
    |---|---|---|---|---|
    | `swizzled`, for cuBLAS | `f8E8M0FNU`, `f8E4M3FN` | 128 x 4 | One dimension: the tiles, row by row | `r % 32 * 16 + r % 128 / 32 * 4 + c % 4` in its tile |
    | `packed`, for DeepGEMM | `f8E8M0FNU` | 1 x 4 | `[R, ceil(C / 4), 4]` | `[r, c / 4, c % 4]` |

    When a compiled function returns the result, the launch that computes the
    scales stores them in their places, and clears the padding.

    ```mlir
    %tiles = act.tile_scales %scales layout(swizzled)
        : tensor<200x6xf8E8M0FNU> -> tensor<2048xf8E8M0FNU>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$scales, Act_ScaleLayoutAttr:$layout);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $scales `layout` `` $layout attr-dict `:` type($scales) `->` type($result)
  }];
  let hasVerifier = 1;
}

def ScalarQuantizeOp : Act_Op<"scalar.quantize"> {
  let summary = "One element of `act.quantize`";
  let description = [{
    Divides `value` by `scale`, if there is one, in `f32`. Clamps the quotient to
    the finite range of the result's type, and rounds it to nearest, ties to
    even. NaN stays NaN, or in a type without one gives 0.

    `bounded` promises that the scale was computed from magnitudes that include
    that of `value`. It is from 2^-80 to 2^126, infinite or NaN, and the quotient
    is at most one rounding beyond the result's range, or NaN if the type has it.

    ```mlir
    %q = act.scalar.quantize %x, %scale bounded : f32 to f8E4M3FN
    ```
  }];
  let arguments = (ins F32:$value, Optional<F32>:$scale, UnitAttr:$bounded);
  let results = (outs Act_QuantizedType:$result);
  let assemblyFormat = [{
    $value (`,` $scale^)? (`bounded` $bounded^)? attr-dict
    `:` type($value) `to` type($result)
  }];
}

#endif // ACT_DIALECT_ACT_IR_QUANTIZEOPS_TD
