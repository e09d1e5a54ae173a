// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python -c "import numpy as np; np.save('x', [[[896.0, -3], [1, 2]]]); \
// RUN:   np.save('i64', [1]); np.save('u16', np.array([1], '>u2')); \
// RUN:   np.save('float', [1.0]); np.save('large', [-2**31 - 1])"
// DEFINE: %{run} = act-run %s --device=cpu --input x.npy

// Values are written as float32, and dead rows as zeros.
// RUN: %{run} --input i64.npy -o q.npy -o scales.npy
// RUN: %python -c "import numpy as np; q = np.load('q.npy'); print(q.dtype, *q.ravel(), *np.load('scales.npy').ravel())" \
// RUN:   | FileCheck %s --check-prefix=FILES
// FILES: float32 448.0 -1.5 0.0 0.0 2.0 0.0

// RUN: %{run} --input u16.npy --check | FileCheck %s --check-prefix=ERROR
// ERROR: result 0: largest error 0.000 ULP of f8E4M3FN
// ERROR: result 1: largest error 0.000 ULP of f32

// RUN: not %{run} --input float.npy 2>&1 | FileCheck %s --check-prefix=FLOAT
// FLOAT: the array has the type '<f8'; an integer argument needs integers or booleans

// RUN: not %{run} --input large.npy 2>&1 | FileCheck %s --check-prefix=LARGE
// LARGE: the array holds -2147483649, which does not fit in i32

// RUN: not %{run} --input 1.5 2>&1 | FileCheck %s --check-prefix=NUMBER
// NUMBER: expected an integer that fits in i32

// RUN: not %{run} --input random:1 2>&1 | FileCheck %s --check-prefix=RANDOM
// RANDOM: random: gives floats

!x = tensor<?x?x?xbf16>
!q = tensor<?x?x?xf8E4M3FN>
!scales = tensor<?x?x1xf32>

func.func @f(%x: !x, %counts: tensor<?xi32>) -> (!q, !scales) {
  %q, %scales = act.quantize %x per_token floor(1.0e-4) : (!x) -> (!q, !scales)
  %0 = act.live_rows %q, %counts : !q, tensor<?xi32>
  %1 = act.live_rows %scales, %counts : !scales, tensor<?xi32>
  return %0, %1 : !q, !scales
}
