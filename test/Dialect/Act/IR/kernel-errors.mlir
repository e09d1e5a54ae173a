// RUN: act-opt %s --split-input-file --verify-diagnostics

func.func @rank(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  // expected-error @+1 {{operand 0 needs a map from 2 loops to 2 indices}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    act.yield %in : f32
  }
  return
}

// -----

func.func @sum_of_loops(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  // expected-error @+1 {{operand 0 has an index that is no loop, group or 0}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, i + j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    act.yield %in : f32
  }
  return
}

// -----

func.func @transposed_groups(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  // expected-error @+1 {{may divide only the last loop into groups}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (j, i floordiv 32)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    act.yield %in : f32
  }
  return
}

// -----

func.func @no_extent(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  // expected-error @+1 {{has no operand that gives the extent of loop 1}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (i, 0)>] {
  ^bb0(%in: f32):
    act.yield %in : f32
  }
  return
}

// -----

func.func @float_counts(%x: memref<4x64xf32>, %y: memref<4x64xf32>, %counts: memref<4xf32>) {
  // expected-error @+1 {{counts must have rank 1 and hold i32}}
  act.kernel ins(%x : memref<4x64xf32>) counts(%counts : memref<4xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    act.yield %in : f32
  }
  return
}

// -----

func.func @counts_of_a_matrix(%x: memref<4x64xf32>, %y: memref<4x64xf32>, %counts: memref<4xi32>) {
  // expected-error @+1 {{needs loops over experts, tokens and columns}}
  act.kernel ins(%x : memref<4x64xf32>) counts(%counts : memref<4xi32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    act.yield %in : f32
  }
  return
}

// -----

func.func @reads_its_output(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  // expected-error @+1 {{region must take ('f32')}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32, %out: f32):
    act.yield %in : f32
  }
  return
}

// -----

func.func @race(%x: memref<4x64xf32>, %y: memref<64xf32>) {
  // expected-error @+1 {{operand 1 has elements that several points would write}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>] {
  ^bb0(%in: f32):
    act.yield %in : f32
  }
  return
}

// -----

func.func @side_effect(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    // expected-error @+1 {{cannot be part of a kernel}}
    vector.print %in : f32
    act.yield %in : f32
  }
  return
}

// -----

func.func @varying_summary(%x: memref<4x64xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{gets a value that varies within one}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>] {
  ^bb0(%in: f32):
    %r = act.reduce row %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    act.yield %in : f32
  }
  return
}

// -----

func.func @large_groups(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    // expected-error @+1 {{a group is a power of two from 16 to 256}}
    %r = act.reduce group(512) %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    act.yield %in : f32
  }
  return
}

// -----

func.func @two_groups(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    %r = act.reduce group(16) %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    // expected-error @+1 {{must have the groups of 16}}
    %s = act.reduce group(32) %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    act.yield %in : f32
  }
  return
}

// -----

func.func @row_after_group(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    %r = act.reduce group(16) %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    // expected-error @+1 {{cannot depend on one over a group}}
    %s = act.reduce row %r from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    act.yield %in : f32
  }
  return
}

// -----

func.func @used_sum(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    // expected-error @+1 {{over an output can only be yielded}}
    %r = act.reduce output %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    %n = arith.negf %r : f32
    act.yield %n : f32
  }
  return
}

// -----

func.func @no_target(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  // expected-error @+1 {{needs a target, and at least one variant}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    act.yield %in : f32
  } variants [
    <"any" use <team = threads, access = strided, block_size = 32, wide_indices = true>>
  ]
  return
}

// -----

func.func @no_last_resort(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  // expected-error @+1 {{the last variant must take any operands}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    act.yield %in : f32
  } target #act.target<chip = "sm_80", ptx = 70, multiprocessors = 1, threads = 1, shared_bytes = 1>
  variants [
    <"a" use <team = threads, access = aligned, width = 2, block_size = 32>>
  ]
  return
}

// -----

func.func @split_rows(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  // expected-error @+1 {{the kernel needs whole rows}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    %r = act.reduce row %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    act.yield %r : f32
  } target #act.target<chip = "sm_80", ptx = 70, multiprocessors = 1, threads = 1, shared_bytes = 1>
  variants [
    <"any" use <team = threads, access = strided, block_size = 32, wide_indices = true>>
  ]
  return
}

// -----

func.func @missing_clusters(%x: memref<4x64xf32>, %y: memref<4x64xf32>) {
  // expected-error @+1 {{sm_80 lacks its clusters}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<4x64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
  ^bb0(%in: f32):
    %r = act.reduce row %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    act.yield %r : f32
  } target #act.target<chip = "sm_80", ptx = 70, multiprocessors = 1, threads = 1, shared_bytes = 1>
  variants [
    <"a" use <team = block, access = aligned, width = 8, vectors = 2, block_size = 32,
              cluster_size = 2>>
  ]
  return
}

// -----

func.func @sums_in_two_orders(%x: memref<4x64xf32>, %y: memref<64xf32>) {
  // expected-error @+1 {{its tiles must cut the sums where the last variant's do}}
  act.kernel ins(%x : memref<4x64xf32>) outs(%y : memref<64xf32>)
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>] {
  ^bb0(%in: f32):
    %r = act.reduce output %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      act.yield %a : f32
    }
    act.yield %r : f32
  } target #act.target<chip = "sm_80", ptx = 70, multiprocessors = 1, threads = 1, shared_bytes = 1>
  variants [
    <"a" use <team = tile, access = strided, lanes = 32, block_size = 512, tile_rows = 8,
              tile_cols = 32>>,
    <"b" use <team = tile, access = strided, lanes = 32, block_size = 512, tile_cols = 32,
              wide_indices = true>>
  ]
  return
}

// -----

// expected-error @+1 {{as a multiple of 32}}
#schedule = #act.schedule<team = threads, access = strided, block_size = 33>

// -----

// expected-error @+1 {{width must be a power of two}}
#schedule = #act.schedule<team = threads, access = aligned, width = 3, block_size = 32>

// -----

// expected-error @+1 {{a block has at most 65536 registers}}
#schedule = #act.schedule<team = threads, access = strided, block_size = 1024, registers = 128>

// -----

// expected-error @+1 {{access = shifted needs async_copy}}
#schedule = #act.schedule<team = threads, access = shifted, width = 8, block_size = 32>

// -----

// expected-error @+1 {{takes whole rows has width = 8}}
#schedule = #act.schedule<team = block, access = aligned, width = 4, vectors = 2, block_size = 32>
