// RUN: act-opt %s --convert-act-to-linalg --cse \
// RUN:   | FileCheck %s --implicit-check-not=reduction --implicit-check-not=act.

// A norm ends with the statistics of the rescaled row: its largest magnitude,
// and its mean and squares again.
!x = tensor<?x?xbf16>

// CHECK-LABEL: @divides_by_the_width
// CHECK:       ["parallel", "reduction"]
// CHECK:       %[[WIDTH:.*]] = arith.uitofp {{.*}} to f32
// CHECK:       arith.divf %{{.*}}, %[[WIDTH]]
func.func @divides_by_the_width(%x: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %y = act.rms_norm %x : tensor<?x?xf16>
  return %y : tensor<?x?xf16>
}

// CHECK-LABEL:   @bf16_mean_is_not_corrected
// CHECK-COUNT-5: "reduction"
func.func @bf16_mean_is_not_corrected(%x: !x) -> !x {
  %y = act.layer_norm %x : !x
  return %y : !x
}

// The squares wait for the first sum alone, not for its correction.
// CHECK-LABEL: @f32_mean_is_corrected
// CHECK:       %[[SUM:.*]] = linalg.generic {{.*}}"reduction"
// CHECK:       "reduction"
// CHECK:       ins(%arg0, %[[SUM]] :
// CHECK-COUNT-5: "reduction"
func.func @f32_mean_is_corrected(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = act.layer_norm %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// The second sum does not wait for the first.
// CHECK-LABEL: @factors_leave_the_sums
// CHECK:       "reduction"
// CHECK:       ins(%arg0, %arg1 :
// CHECK:       "reduction"
func.func @factors_leave_the_sums(%dy: tensor<?xf16>, %x: tensor<?xf16>)
    -> tensor<?xf16> {
  %dx = act.rms_norm_vjp %dy, %x : tensor<?xf16>
  return %dx : tensor<?xf16>
}

// CHECK-LABEL:   @vjp_shares_the_statistics
// CHECK-COUNT-8: "reduction"
func.func @vjp_shares_the_statistics(%dy: !x, %x: !x) -> (!x, !x) {
  %y = act.layer_norm %x : !x
  %dx = act.layer_norm_vjp %dy, %x : !x
  return %y, %dx : !x, !x
}

// CHECK-LABEL: @bias_gradient_needs_no_statistics
// CHECK:       ["reduction", "parallel"]
func.func @bias_gradient_needs_no_statistics(%dy: !x, %x: !x, %bias: tensor<?xf32>)
    -> tensor<?xf32> {
  %one = arith.constant 1.0 : f32
  %d = act.layer_norm_vjp %dy, %x, %one, %bias wrt [2]
      : (!x, !x, f32, tensor<?xf32>) -> tensor<?xf32>
  return %d : tensor<?xf32>
}
