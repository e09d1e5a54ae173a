// RUN: act-opt %s --act-insert-launch-checks --verify-diagnostics

// Upstream's verifier checks the indices of static shapes only.
func.func @negative_index(%x: tensor<?x?xf32>, %init: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @+1 {{needs 0 to be at most its index in dimension 1 of argument 0}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i, -1)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<?x?xf32>) outs(%init : tensor<?xf32>) {
  ^bb0(%element: f32, %out: f32):
    linalg.yield %element : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}
