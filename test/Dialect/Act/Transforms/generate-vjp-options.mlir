// RUN: act-opt %s --act-generate-vjp="func=f wrt=1,0" | FileCheck %s
// CHECK:     @f_vjp({{.*}}) -> (f32, tensor<4xf16>)
// CHECK-NOT: @g_vjp

// RUN: not act-opt %s --act-generate-vjp 2>&1 | FileCheck %s --check-prefix=WHICH
// WHICH: error: the module has 2 functions; name one with func=

// RUN: not act-opt %s --act-generate-vjp=func=h 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: func=h names no function of the module

// RUN: not act-opt %s --act-generate-vjp="func=f wrt=3" 2>&1 | FileCheck %s --check-prefix=RANGE
// RANGE: error: wrt names argument 3, but @f has 3 arguments

// RUN: not act-opt %s --act-generate-vjp="func=f wrt=2" 2>&1 | FileCheck %s --check-prefix=TYPE
// TYPE: error: wrt names argument 2, whose type 'index' has no gradient

// RUN: not act-opt %s --act-generate-vjp="func=f wrt=0,0" 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: error: wrt names argument 0 twice

// RUN: not act-opt %s --act-generate-vjp=func=f --act-generate-vjp=func=f 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EXISTS
// EXISTS: error: @f_vjp already exists

func.func @f(%x: tensor<4xf16>, %alpha: f32, %n: index) -> tensor<4xf16> {
  %y = act.silu %x, %alpha : (tensor<4xf16>, f32) -> tensor<4xf16>
  return %y : tensor<4xf16>
}

func.func @g(%x: tensor<4xf16>) -> tensor<4xf16> {
  return %x : tensor<4xf16>
}
