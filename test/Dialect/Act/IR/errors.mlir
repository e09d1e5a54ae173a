// RUN: act-opt %s --split-input-file --verify-diagnostics

func.func @integers(%x: tensor<4xi32>) {
  // expected-error @+1 {{ranked tensor or scalar of f16, bf16, f32 or f64, but got 'tensor<4xi32>'}}
  %y = act.gelu %x : tensor<4xi32>
  return
}

// -----

func.func @unranked(%x: tensor<*xf32>) {
  // expected-error @+1 {{ranked tensor or scalar of f16, bf16, f32 or f64, but got 'tensor<*xf32>'}}
  %y = act.gelu %x : tensor<*xf32>
  return
}

// -----

func.func @operand_types(%x: tensor<4xf32>) {
  // expected-error @+1 {{has 2 operands but 1 operand types}}
  %y = act.silu_mul %x, %x : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @result_types(%x: tensor<4xf32>) {
  // expected-error @+1 {{has 1 results but 2 result types}}
  %y = act.gelu %x : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

func.func @too_many_operands(%x: tensor<4xf32>) {
  // expected-error @+1 {{expects the operands (x), but has 2}}
  %y = act.gelu %x, %x : tensor<4xf32>
  return
}

// -----

func.func @some_optional_operands(%x: tensor<4xf32>) {
  // expected-error @+1 {{expects the operands (x) or (x, alpha, beta, gamma), but has 2}}
  %y = act.golu %x, %x : tensor<4xf32>
  return
}

// -----

func.func @ranks(%x: tensor<2x4xf32>, %scale: tensor<4xf32>) {
  // expected-error @+1 {{scale has rank 1 but x has rank 2; give both the same rank}}
  %y = act.modulate %x, %scale : (tensor<2x4xf32>, tensor<4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @extents(%gate: tensor<4xf32>, %up: tensor<5xf32>) {
  // expected-error @+1 {{up has extent 5 in dimension 0 but gate has extent 4}}
  %y = act.silu_mul %gate, %up : (tensor<4xf32>, tensor<5xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @result_shape(%x: tensor<4xf32>) {
  // expected-error @+1 {{result has type 'tensor<5xf32>' but the operands broadcast to 'tensor<4xf32>'}}
  %y = act.gelu %x : (tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @scalar_result(%x: tensor<4xf32>) {
  // expected-error @+1 {{result has type 'f32' but the operands broadcast to 'tensor<4xf32>'}}
  %y = act.gelu %x : (tensor<4xf32>) -> f32
  return
}

// -----

func.func @vjp_operands(%x: tensor<4xf32>) {
  // expected-error @+1 {{expects the operands (gate, up) after the cotangent, but has 1}}
  %d = act.silu_mul_vjp %x, %x : tensor<4xf32>
  return
}

// -----

func.func @cotangent_shape(%dy: tensor<1xf32>, %x: tensor<4xf32>) {
  // expected-error @+1 {{cotangent has type 'tensor<1xf32>' but the operands broadcast to 'tensor<4xf32>'}}
  %d = act.gelu_vjp %dy, %x : (tensor<1xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @no_gradient(%x: f32) {
  // expected-error @+1 {{has no gradient to compute; name an operand in 'wrt'}}
  act.gelu_vjp %x, %x : (f32, f32) -> ()
  return
}

// -----

func.func @wrt_too_large(%x: tensor<4xf32>) {
  // expected-error @+1 {{'wrt' names operand 1, but the forward operands are numbered 0 to 0}}
  %d = act.gelu_vjp %x, %x wrt [1] : tensor<4xf32>
  return
}

// -----

func.func @wrt_negative(%x: tensor<4xf32>) {
  // expected-error @+1 {{'wrt' names operand -1}}
  %d = act.gelu_vjp %x, %x wrt [-1] : tensor<4xf32>
  return
}

// -----

func.func @wrt_twice(%x: tensor<4xf32>) {
  // expected-error @+1 {{'wrt' names operand 0 twice}}
  %d:2 = act.gelu_vjp %x, %x wrt [0, 0] : tensor<4xf32>
  return
}

// -----

func.func @number_of_gradients(%x: tensor<4xf32>) {
  // expected-error @+1 {{has 1 results but computes 2 gradients}}
  %d = act.silu_mul_vjp %x, %x, %x : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @gradient_type(%x: tensor<4xf32>) {
  // expected-error @+1 {{gradient of x has type 'tensor<4xf16>' but must have its operand's type, 'tensor<4xf32>'}}
  %d = act.gelu_vjp %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf16>
  return
}

// -----

func.func @split_rank_0(%x: tensor<f32>) {
  // expected-error @+1 {{cannot split a tensor of rank 0}}
  %a, %b = act.split %x layout(halves) : tensor<f32>
  return
}

// -----

func.func @split_odd(%x: tensor<7xf32>) {
  // expected-error @+1 {{cannot split the odd width 7}}
  %a, %b = act.split %x layout(halves) : (tensor<7xf32>) -> (tensor<4xf32>, tensor<3xf32>)
  return
}

// -----

func.func @split_part_shape(%x: tensor<4xf32>) {
  // expected-error @+1 {{has a part of type 'tensor<4xf32>', but 'tensor<4xf32>' splits into 'tensor<2xf32>'}}
  %a, %b = act.split %x layout(halves) : tensor<4xf32>
  return
}

// -----

func.func @split_part_elements(%x: tensor<4xf32>) {
  // expected-error @+1 {{has a part of type 'tensor<2xf16>'}}
  %a, %b = act.split %x layout(halves) : (tensor<4xf32>) -> (tensor<2xf32>, tensor<2xf16>)
  return
}

// -----

func.func @split_vjp_wrt(%x: tensor<?xf32>) {
  // expected-error @+1 {{'wrt' can only be [0]}}
  %d = act.split_vjp %x, %x, %x layout(halves) wrt [1] : tensor<?xf32>
  return
}

// -----

func.func @split_vjp_type(%x: tensor<?xf32>) {
  // expected-error @+1 {{gradient has type 'tensor<4xf32>' but must have its operand's type}}
  %d = act.split_vjp %x, %x, %x layout(halves)
      : (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @map_like_count(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs at least one result, and an entry in 'like' for each}}
  %y = act.map %x like [0, 0] : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%e: f32):
    act.yield %e : f32
  }
  return
}

// -----

func.func @map_like_range(%x: tensor<4xf32>) {
  // expected-error @+1 {{'like' names operand 1 of 1}}
  %y = act.map %x like [1] : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%e: f32):
    act.yield %e : f32
  }
  return
}

// -----

func.func @map_shape(%x: tensor<4xf32>) {
  // expected-error @+1 {{result type 'tensor<5xf32>' does not have the shape of 'tensor<4xf32>'}}
  %y = act.map %x like [0] : (tensor<4xf32>) -> tensor<5xf32> {
  ^bb0(%e: f32):
    act.yield %e : f32
  }
  return
}

// -----

func.func @map_arguments(%x: tensor<4xf32>) {
  // expected-error @+1 {{region must take ('f32')}}
  %y = act.map %x like [0] : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%e: f64):
    act.yield %e : f64
  }
  return
}

// -----

func.func @map_yield(%x: tensor<4xf32>) {
  // expected-error @+1 {{region must end in an 'act.yield' of ('f32')}}
  %y = act.map %x like [0] : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%e: f32):
    act.yield %e, %e : f32, f32
  }
  return
}

// -----

func.func @map_side_effect(%x: tensor<4xf32>) {
  %y = act.map %x like [0] : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%e: f32):
    // expected-error @+1 {{cannot be part of a formula}}
    %m = memref.alloc() : memref<f32>
    act.yield %e : f32
  }
  return
}

// -----

func.func @unknown_clause(%x: f32) {
  // expected-error @+2 {{to be one of: none, tanh}}
  // expected-error @+1 {{failed to parse}}
  %y = act.gelu %x approximate(sigmoid) : f32
  return
}

// -----

func.func @live_rows_rank(%y: tensor<4xf32>, %counts: tensor<4xi32>) {
  // expected-error @+1 {{needs an input of shape [experts, tokens, ...], but has one of rank 1}}
  %z = act.live_rows %y, %counts : tensor<4xf32>, tensor<4xi32>
  return
}

// -----

func.func @live_rows_experts(%y: tensor<4x2xf32>, %counts: tensor<3xi32>) {
  // expected-error @+1 {{has 3 counts for 4 experts}}
  %z = act.live_rows %y, %counts : tensor<4x2xf32>, tensor<3xi32>
  return
}

// -----

func.func @live_rows_counts(%y: tensor<4x2xf32>, %counts: tensor<4xi64>) {
  // expected-error @+1 {{must be 1D tensor of 32-bit signless integer values}}
  %z = act.live_rows %y, %counts : tensor<4x2xf32>, tensor<4xi64>
  return
}
