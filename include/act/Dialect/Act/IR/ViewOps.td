//===- ViewOps.td ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The ops through which a kernel reads or writes a part of a tensor.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_VIEWOPS_TD
#define ACT_DIALECT_ACT_IR_VIEWOPS_TD

include "act/Dialect/Act/IR/KernelOps.td"
include "act/Dialect/Act/IR/QuantizeOps.td"

class Act_ViewOp<string mnemonic, list<Trait> traits>
    : Act_Op<mnemonic, traits # [AttrSizedOperandSegments]> {
  dag window = (ins
      Variadic<Index>:$offsets, Variadic<Index>:$sizes, Variadic<Index>:$strides,
      DenseI64ArrayAttr:$static_offsets, DenseI64ArrayAttr:$dims,
      DenseI64ArrayAttr:$static_sizes, DenseI64ArrayAttr:$static_strides);
  code windowFormat = [{
    `from` custom<DynamicIndexList>($offsets, $static_offsets) `along` $dims
    custom<DynamicIndexList>($sizes, $static_sizes)
    custom<DynamicIndexList>($strides, $static_strides) attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = "Window getWindow();";
}

def ExtractViewOp : Act_ViewOp<"extract_view", []> {
  let summary = "Any slices, reshapes and transposes of a tensor, as one";
  let description = [{
    `--act-fuse-kernels` leaves these before a kernel's operands. The view
    starts at the element `from`. Each of its dimensions runs along one of the
    source's, with a size and a stride. Several may run along the same.

    This is the second half of each of 8 heads of 128, from column 4096 on:

    ```mlir
    %k = act.extract_view %qkv from [0, 4160] along [0, 1, 1] [16, 8, 64] [1, 128, 1]
        : tensor<16x6144xbf16> to tensor<16x8x64xbf16>
    ```
  }];
  let arguments = !con((ins Act_KernelOperand:$source), window);
  let results = (outs Act_KernelOperand:$result);
  let assemblyFormat =
      "$source " # windowFormat # " `:` type($source) `to` type($result)";
  let builders = [OpBuilder<(ins "Value":$source, "const Window &":$window)>];
}

def InsertViewOp : Act_ViewOp<"insert_view", [
    AllTypesMatch<["dest", "result"]>]> {
  let summary = "The converse of `act.extract_view`";
  let description = [{
    Gives `dest` with `source` in place of the view.

    ```mlir
    %packed = act.insert_view %odd into %rest from [1] along [0] [4] [2]
        : tensor<4xf32> into tensor<8xf32>
    ```
  }];
  let arguments = !con((ins AnyRankedTensor:$source, AnyRankedTensor:$dest),
                       window);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source `into` $dest " # windowFormat #
                       " `:` type($source) `into` type($dest)";
  let builders = [
    OpBuilder<(ins "Value":$source, "Value":$dest, "const Window &":$window)>
  ];
}

def TiledViewOp : Act_Op<"tiled_view"> {
  let summary = "A buffer of tiled scales, by row and column";
  let description = [{
    `--act-bufferize-results` makes this of an `act.tile_scales`. `tiles` is the
    buffer for that op's result, and the view has the `sizes` of its operand. No
    strides describe the view, so it serves only as a kernel's output for each
    row or group, whole or through `act.extract_view`. Such a kernel also clears
    the padding.

    ```mlir
    %scales = act.tiled_view %tiles layout(swizzled) [200, 6]
        : memref<2048xf8E8M0FNU> to memref<200x6xf8E8M0FNU>
    ```
  }];
  let arguments = (ins AnyStridedMemRef:$tiles, Act_ScaleLayoutAttr:$layout,
                       Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes);
  let results = (outs AnyStridedMemRef:$result);
  let assemblyFormat = [{
    $tiles `layout` `` $layout custom<DynamicIndexList>($sizes, $static_sizes)
    attr-dict `:` type($tiles) `to` type($result)
  }];
  let builders = [
    OpBuilder<(ins "Value":$tiles, "ScaleLayout":$layout,
                   "ArrayRef<OpFoldResult>":$sizes)>
  ];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    SmallVector<OpFoldResult> getMixedSizes();

    /// Returns the view that `memref` is, or is a part of, or null.
    static TiledViewOp find(Value memref);
  }];
}

#endif // ACT_DIALECT_ACT_IR_VIEWOPS_TD
