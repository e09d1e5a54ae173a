//===- Passes.td ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Conversions between the act dialect and upstream dialects.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_CONVERSION_PASSES_TD
#define ACT_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertActToLinalgPass : Pass<"convert-act-to-linalg"> {
  let summary = "Convert act ops on tensors to `linalg.generic`";
  let description = [{
    The body of the generic is the op's formula, or the derivative of it, and
    broadcasts become indexing maps. A gradient that is summed becomes a
    reduction in the compute type and a generic that rounds it. `act.split`
    becomes two `tensor.extract_slice` ops, and `act.live_rows` its input.
    `act.tile_scales` becomes a padding, reshapes and a transpose. Everything else
    is left alone.

    Each statistic of a row (a norm's means, the largest magnitude in
    `act.quantize`) becomes a generic that computes its terms and a reduction of
    the last dimension. Groups are rows of a `tensor.expand_shape`.

    The bodies keep the `act.scalar` primitives. `--act-expand-primitives` and
    `--act-approximate-primitives` each remove them.

    ```mlir
    %y = act.silu %x : tensor<?xbf16>
    // becomes a linalg.generic with this body:
    ^bb0(%in: bf16, %out: bf16):
      %0 = arith.extf %in : bf16 to f32
      %1 = act.scalar.sigmoid %0 coarse : f32
      %2 = act.scalar.damp %0, %1 : f32
      %3 = arith.truncf %2 : f32 to bf16
      linalg.yield %3 : bf16
    ```
  }];
  let options = [
    Option<"keepsTiles", "keep-tiles", "bool", "false",
           "Leave `act.tile_scales` to `--act-fuse-kernels`">,
  ];
  let dependentDialects = ["::mlir::linalg::LinalgDialect"];
}

def ConvertLinalgToActPass : Pass<"convert-linalg-to-act"> {
  let summary = "Recognise activations in `linalg` ops, and raise them to act ops";
  let description = [{
    Finds GELU in both forms, SiLU, GoLU, the gated forms, modulation, both
    norms, softmax and rotary embedding in `linalg` ops on tensors, however they
    are spread over ops and their operands ordered, and makes a remark for each.
    A value that something else uses is still computed.
    [raising.md](raising.md) lists the spellings.

    Raising drops the intermediate roundings and takes exact constants for
    rounded ones, so results change. No pipeline runs this pass.

    ```mlir
    %s = linalg.generic ... ins(%gate)  // 1 / (1 + exp(-gate))
    %t = linalg.mul ins(%s, %up : ...) outs(...)
    %y = linalg.mul ins(%gate, %t : ...) outs(...)
    // becomes
    %y = act.silu_mul %gate, %up : tensor<?xbf16>
    ```
  }];
  let dependentDialects = ["::mlir::act::ActDialect"];
}

#endif // ACT_CONVERSION_PASSES_TD
