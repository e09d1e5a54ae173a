// What only resembles an activation is left alone.

// RUN: act-opt %s --convert-elementwise-to-linalg -o %t
// RUN: act-opt %t --convert-linalg-to-act --verify-diagnostics | diff %t -

!t = tensor<8xf32>

// 0.5 * x * (1 + erf(x * 0.7072))
func.func @erf_slope(%x: !t) -> !t {
  %0 = arith.constant dense<0.5> : !t
  %1 = arith.mulf %0, %x : !t
  %2 = arith.constant dense<1.0> : !t
  %3 = arith.constant dense<0.7072> : !t
  %4 = arith.mulf %x, %3 : !t
  %5 = math.erf %4 : !t
  %6 = arith.addf %2, %5 : !t
  %7 = arith.mulf %1, %6 : !t
  return %7 : !t
}

// 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.0447 * x ^ 3)))
func.func @cubic(%x: !t) -> !t {
  %0 = arith.constant dense<0.5> : !t
  %1 = arith.mulf %0, %x : !t
  %2 = arith.constant dense<1.0> : !t
  %3 = arith.constant dense<0.7978845608> : !t
  %4 = arith.constant dense<0.0447> : !t
  %5 = arith.constant dense<3.0> : !t
  %6 = math.powf %x, %5 : !t
  %7 = arith.mulf %4, %6 : !t
  %8 = arith.addf %x, %7 : !t
  %9 = arith.mulf %3, %8 : !t
  %10 = math.tanh %9 : !t
  %11 = arith.addf %2, %10 : !t
  %12 = arith.mulf %1, %11 : !t
  return %12 : !t
}

// 0.5 * x * (1 + tanh(0.7978 * (x + 0.044715 * x ^ 3)))
func.func @tanh_slope(%x: !t) -> !t {
  %0 = arith.constant dense<0.5> : !t
  %1 = arith.mulf %0, %x : !t
  %2 = arith.constant dense<1.0> : !t
  %3 = arith.constant dense<0.7978> : !t
  %4 = arith.constant dense<0.044715> : !t
  %5 = arith.constant dense<3.0> : !t
  %6 = math.powf %x, %5 : !t
  %7 = arith.mulf %4, %6 : !t
  %8 = arith.addf %x, %7 : !t
  %9 = arith.mulf %3, %8 : !t
  %10 = math.tanh %9 : !t
  %11 = arith.addf %2, %10 : !t
  %12 = arith.mulf %1, %11 : !t
  return %12 : !t
}

// 0.501 * x * erfc(x * -0.70710678)
func.func @factor(%x: !t) -> !t {
  %0 = arith.constant dense<0.501> : !t
  %1 = arith.mulf %0, %x : !t
  %2 = arith.constant dense<-0.70710678> : !t
  %3 = arith.mulf %x, %2 : !t
  %4 = math.erfc %3 : !t
  %5 = arith.mulf %1, %4 : !t
  return %5 : !t
}

// 0.5 * x * (1 + erf(y * 0.70710678))
func.func @another_x(%x: !t, %y: !t) -> !t {
  %0 = arith.constant dense<0.5> : !t
  %1 = arith.mulf %0, %x : !t
  %2 = arith.constant dense<1.0> : !t
  %3 = arith.constant dense<0.70710678> : !t
  %4 = arith.mulf %y, %3 : !t
  %5 = math.erf %4 : !t
  %6 = arith.addf %2, %5 : !t
  %7 = arith.mulf %1, %6 : !t
  return %7 : !t
}

// x / (1 + exp(-y))
func.func @glu(%x: !t, %y: !t) -> !t {
  %0 = arith.constant dense<1.0> : !t
  %1 = arith.negf %y : !t
  %2 = math.exp %1 : !t
  %3 = arith.addf %0, %2 : !t
  %4 = arith.divf %x, %3 : !t
  return %4 : !t
}

// x / (2 + exp(-x))
func.func @denominator(%x: !t) -> !t {
  %0 = arith.constant dense<2.0> : !t
  %1 = arith.negf %x : !t
  %2 = math.exp %1 : !t
  %3 = arith.addf %0, %2 : !t
  %4 = arith.divf %x, %3 : !t
  return %4 : !t
}

// x / (1 + exp(x))
func.func @sign(%x: !t) -> !t {
  %0 = arith.constant dense<1.0> : !t
  %1 = math.exp %x : !t
  %2 = arith.addf %0, %1 : !t
  %3 = arith.divf %x, %2 : !t
  return %3 : !t
}

// x * exp(-x)
func.func @one_exponential(%x: !t) -> !t {
  %0 = arith.negf %x : !t
  %1 = math.exp %0 : !t
  %2 = arith.mulf %x, %1 : !t
  return %2 : !t
}

// x * (2 + y)
func.func @not_one(%x: !t, %y: !t) -> !t {
  %0 = arith.constant dense<2.0> : !t
  %1 = arith.addf %0, %y : !t
  %2 = arith.mulf %x, %1 : !t
  return %2 : !t
}

// x / (1 + exp(-x)), with an exponential that is rounded upwards
func.func @directed_rounding(%x: !t) -> !t {
  %one = arith.constant dense<1.0> : !t
  %0 = arith.negf %x : !t
  %1 = math.exp %0 : !t
  %2 = arith.truncf %1 upward : !t to tensor<8xbf16>
  %3 = arith.extf %2 : tensor<8xbf16> to !t
  %4 = arith.addf %one, %3 : !t
  %5 = arith.divf %x, %4 : !t
  return %5 : !t
}
