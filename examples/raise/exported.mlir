// x * sigmoid(x) * up, one step at a time, as a front end spells it.

!t = tensor<16x256xf32>
#id = affine_map<(i, j) -> (i, j)>
#unary = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}

func.func @mlp(%x: !t, %up: !t) -> !t {
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : !t
  %sigmoid = linalg.generic #unary ins(%x : !t) outs(%empty : !t) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.negf %in : f32
    %1 = math.exp %0 : f32
    %2 = arith.addf %1, %one : f32
    %3 = arith.divf %one, %2 : f32
    linalg.yield %3 : f32
  } -> !t
  %silu = linalg.mul ins(%sigmoid, %x : !t, !t) outs(%empty : !t) -> !t
  %y = linalg.mul ins(%silu, %up : !t, !t) outs(%empty : !t) -> !t
  return %y : !t
}
