// RUN: act-opt %s --act-outline-regions --verify-diagnostics -o /dev/null

!t = tensor<4x4xf32>
func.func private @other(!t) -> !t

func.func @f(%x: !t, %cache: tensor<64x4xf32>) -> (!t, !t, !t, tensor<64x4xf32>) {
  // expected-note @+1 {{it starts after 'linalg.matmul': products of matrices and convolutions stay with the host}}
  %h = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  // expected-remark @+1 {{outlined 2 'arith.addf', 1 'act.softmax' into @region_0, which is 1 kernel}}
  %a = arith.addf %h, %x : !t
  %b = arith.addf %a, %x : !t
  %p = act.softmax %b : !t
  // expected-note @+1 {{it stops at 'func.call': a region ends at a call, unless --inline has run}}
  %c = call @other(%p) : (!t) -> !t
  // expected-note @+1 {{it stops at 'tosa.tanh': a region holds only act, arith, linalg, math and tensor ops}}
  %t = tosa.tanh %p : (!t) -> !t
  // expected-note @+1 {{it stops at 'linalg.map': a gather cannot be compiled}}
  %g = linalg.map outs(%x : !t) (%out: f32) {
    %i = linalg.index 0 : index
    %e = tensor.extract %p[%i, %i] : !t
    linalg.yield %e : f32
  }
  // expected-note @+1 {{it stops at 'tensor.insert_slice': the host can update this tensor in place}}
  %u = tensor.insert_slice %p into %cache[8, 0] [4, 4] [1, 1] : !t into tensor<64x4xf32>
  return %c, %t, %g, %u : !t, !t, !t, tensor<64x4xf32>
}

func.func @whole_message(%x: !t) -> tensor<4x4xf8E8M0FNU> {
  // expected-remark @+1 {{outlined 1 'math.absf'}}
  %a = math.absf %x : !t
  // expected-note @+1 {{it stops at 'arith.truncf': a kernel cannot round to 'f8E8M0FNU'; act.quantize computes such scales}}
  %s = arith.truncf %a : !t to tensor<4x4xf8E8M0FNU>
  return %s : tensor<4x4xf8E8M0FNU>
}
