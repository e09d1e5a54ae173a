module {
  func.func @primitives(%arg0: f32, %arg1: f64) {
    %0 = act.scalar.exp %arg0 coarse : f32
    %1 = act.scalar.sigmoid %arg1 : f64
    %2 = act.scalar.normal_cdf %arg0 : f32
    %3 = act.scalar.normal_pdf %arg0 : f32
    %4 = act.scalar.damp %arg0, %arg0 : f32
    %5 = act.scalar.surrogate %arg0, %4 : f32
    return
  }
}

