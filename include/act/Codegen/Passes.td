//===- Passes.td ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Passes that turn linalg.generic into kernels. None of them knows an
// activation.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_CODEGEN_PASSES_TD
#define ACT_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

def MarkLiveRowsPass : Pass<"act-mark-live-rows", "::mlir::func::FuncOp"> {
  let summary = "Record on a function's results which of their rows are live";
  let description = [{
    `act.live_rows` does not outlast the conversion to `linalg`. This pass keeps
    what it says, so that the kernels can skip the dead rows. The op's result
    must be returned, as it is or through `act.tile_scales`, and its counts must be
    an argument.

    ```mlir
    %live = act.live_rows %y, %arg1 : tensor<?x?x?xbf16>, tensor<?xi32>
    return %live
    // gives the function
    -> (tensor<?x?x?xbf16> {act.live_rows = 1})
    ```
  }];
}

def ApproximatePrimitivesPass : Pass<"act-approximate-primitives"> {
  let summary = "Evaluate formulas with plain float arithmetic";
  let description = [{
    Replaces the `act.scalar` primitives with polynomials, as accurate as each
    one asks for. Arithmetic marked `fastmath<contract>` counts as part of a
    formula: it is fused into `math.fma`, and where it feeds an exponential it
    is carried in two floats. No such mark is left, so from here on every op
    rounds as written, and neither fusion nor tiling can change a bit.

    ```mlir
    %e = act.scalar.exp %x coarse : f32
    // becomes, in effect:
    %root = math.exp2 %half_of_x_log2e fastmath<afn> : f32
    %e = arith.mulf %root, %root : f32
    ```
  }];
  let dependentDialects = ["::mlir::math::MathDialect"];
}

def LegalizeMathPass : Pass<"act-legalize-math"> {
  let summary = "Rewrite scalar float ops so that none needs a library";
  let description = [{
    8-bit and 16-bit ops compute in `f32` and round once. `exp`, `exp2`, `expm1`, `log`,
    `log1p`, `log2`, `log10`, `tanh`, `erf`, `erfc`, `powf` and `fpowi` become
    arithmetic in `f32` and `f64`, and `sin`, `cos` and `atan` in `f32`, all within
    [the bounds](numerics.md#math-ops). Any other op that would become a library call is an error.

    ```mlir
    %y = math.tanh %x : bf16    // extf, expm1 by a polynomial, divf, truncf
    %z = math.tan %x : f32      // error
    ```
  }];
  let options = [
    Option<"hasFastExp2", "fast-exp2", "bool", "true",
           "Leave `math.exp2` and `math.rsqrt` with `fastmath<afn>` to the target">,
  ];
  let dependentDialects = [
    "::mlir::math::MathDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def BranchOnRareCasesPass : Pass<"act-branch-on-rare-cases"> {
  let summary = "Put the work for rare inputs behind a branch";
  let description = [{
    `--act-legalize-math` computes both the common and the rare way, such as the
    range reduction of a huge angle, and selects by a comparison marked
    `act.rare`. This pass moves the rare way into an `scf.if`, which a vector
    enters if any of its elements needs it. No result changes.

    ```mlir
    %rare = arith.cmpf ogt, %a, %limit : f32
    %full = scf.if %rare -> f32 { ... } else { scf.yield %poison : f32 }
    %rest = arith.select %rare, %full, %plain : f32
    ```
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::ub::UBDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def FuseKernelsPass : Pass<"act-fuse-kernels", "::mlir::func::FuncOp"> {
  let summary = "Rebuild a function with one `act.kernel` for each launch";
  let description = [{
    Only results and sums are stored. Everything else is recomputed where it is
    used, and all that share an iteration space are computed by one kernel.
    Views become indices: a kernel reads views of the arguments and writes views
    of the results. Whatever uses a sum goes to a later kernel.

    A reduction along the last dimensions, such as a norm's mean, stays inside
    its kernel as an `act.reduce`. A kernel that may skip dead rows gets the
    counts of the results that it serves. Where a tensor must be stored after
    all, a remark says why.

    A result of `f4E2M1FN` becomes one of half as many bytes, marked
    `act.element`. An `act.tile_scales` that is returned stays, if kernels can
    store its scales as they find them. Any other is spelled out.

    ```mlir
    %a = linalg.generic ins(%x, %bias) ...    // add
    %b = linalg.generic ins(%a) ...           // gelu
    // becomes
    %b = act.kernel ins(%x, %bias) ...        // add, round, gelu, round
    ```
  }];
  let dependentDialects = [
    "::mlir::act::ActDialect",
    "::mlir::linalg::LinalgDialect",
  ];
}

def BufferizeResultsPass : Pass<"act-bufferize-results", "::mlir::ModuleOp"> {
  let summary = "Bufferize fused functions into memory that the caller owns";
  let description = [{
    Takes the output of `--act-fuse-kernels`. Tensors become memrefs with any
    strides, and each result becomes a trailing argument marked `act.result`. A
    slice becomes a view. The pass never inserts a copy. Where bytes stand for
    `i1` or for pairs of `f4E2M1FN`, `act.element` names that type.

    ```mlir
    func.func @f(%x: tensor<?xf16>) -> tensor<?xf16>
    // becomes
    func.func @f(%x: memref<?xf16, strided<[?], offset: ?>>,
                 %y: memref<?xf16, strided<[?], offset: ?>> {act.result})
    ```
  }];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect",
  ];
}

def SelectTilingPass : Pass<"act-select-tiling", "::mlir::ModuleOp"> {
  let summary = "Choose how each kernel is spread over GPU threads";
  let description = [{
    Gives each `act.kernel` its target and its variants, each a guard and a
    [schedule](ops.md#scheduleattr), for `--act-tile-to-gpu` to apply. A kernel
    that has variants keeps them.

    An option overrides the compiler's choice in every kernel that can obey it.
    `--remarks` lists the variants, and says why a kernel could not. If none
    could, that is an error.

    | Option | In a map | With sums over rows | With statistics of rows |
    |---|---|---|---|
    | `unroll` | Vectors of a thread | Rows in flight | Rows in flight; vectors where a row is read again |
    | `tile-rows` | Rows of a block | Rows of one part | Rows of a team, and of one part |
    | `tile-cols` | Columns of a block | The same | Columns of a step, in whole warps, if the statistics are only stored |

    Only `tile-rows`, `tile-cols` and `wave` can change a bit, and only of a sum
    over rows. Besides, an option that rules out the vectors of a channels-last
    tensor changes the order of its sums. Unless `block-size`, `vector-bytes` or
    `unroll` is given, small launches get variants that give each thread less to
    do.

    `variant` and `schedule` leave a kernel just that one, without a guard, and
    its last one for the operands that the first does not suit. `schedule` and
    `wave` take the parameters of their attributes, as in
    `schedule=team=block,access=aligned,width=8,vectors=4,block_size=256,tile_rows=1`.

    ```mlir
    act.kernel ... target #target variants [
      <"flat" use <team = flat, access = aligned, width = 8, vectors = 2, ...>>,
      <"rows_v1" use <team = threads, access = strided, ...>>
    ]
    ```
  }];
  let options = [
    Option<"blockSize", "block-size", "std::string", [{"auto"}],
           "Threads in a block: a multiple of 32, up to 1024">,
    Option<"vectorBytes", "vector-bytes", "std::string", [{"auto"}],
           "The widest access: 2, 4, 8 or 16 bytes">,
    Option<"unroll", "unroll", "std::string", [{"auto"}],
           "What a thread has in flight: 1 to 16">,
    Option<"tileRows", "tile-rows", "std::string", [{"auto"}],
           "Rows of a tile: 1 to 65536">,
    Option<"tileCols", "tile-cols", "std::string", [{"auto"}],
           "Columns of a tile: 1 to 65536">,
    Option<"variant", "variant", "std::string", [{"auto"}],
           "The name of a variant to take wherever it is possible">,
    Option<"schedule", "schedule", "std::string", [{"auto"}],
           "A schedule to take wherever it is possible">,
    Option<"wave", "wave", "std::string", [{"auto"}],
           "How many teams take whole rows in turns">,
    Option<"chip", "chip", "std::string", [{"sm_80"}],
           "The oldest chip that the kernels are to run on">,
  ];
  let dependentDialects = ["::mlir::act::ActDialect"];
}

def TileToGpuPass : Pass<"act-tile-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Turn each kernel's variants into GPU functions and launches";
  let description = [{
    Builds what the schedules say, and chooses nothing. The host function orders
    and merges a map's loops by the operands' strides, and then launches the
    first variant whose guard holds and whose schedule suits the operands. A sum
    is written in parts, which the kernel that uses it combines in a fixed
    order.

    ```mlir
    scf.if %contiguous_and_aligned {
      gpu.launch_func @kernels::@f_flat blocks in (%blocks, %c1, %c1) ...
    } else {
      ...
    }
    ```
  }];
  let dependentDialects = [
    "::mlir::gpu::GPUDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::nvgpu::NVGPUDialect",
    "::mlir::NVVM::NVVMDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::ub::UBDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def UploadConstantsPass : Pass<"act-upload-constants", "::mlir::func::FuncOp"> {
  let summary = "Copy constant tensors to the GPU";
  let description = [{
    A constant tensor is a `memref.global` of the host, which a kernel cannot
    read. This pass gives the launches a copy in the GPU's memory. Act's own
    runtime makes that copy once, when it loads the program.

    ```mlir
    %host = memref.get_global @f_constant : memref<2xf32>
    %copy = gpu.alloc () : memref<2xf32>
    gpu.memcpy %copy, %host : memref<2xf32>, memref<2xf32>
    ...
    gpu.dealloc %copy : memref<2xf32>
    ```
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

def PrepareForNvvmPass : Pass<"act-prepare-for-nvvm", "::mlir::ModuleOp"> {
  let summary = "Choose an NVIDIA chip, and its instructions for math ops";
  let description = [{
    Attaches the target to each `gpu.module`, and lowers the ops that
    `--convert-gpu-to-nvvm` would turn into libdevice calls. Conversions to fp8
    take one instruction from `sm_89` on, and those to fp4 on chips from `sm_100a`
    on whose names end in a letter. Other chips get exact arithmetic.

    ```mlir
    %y = math.exp2 %x fastmath<afn> : f32
    // becomes
    %y = llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz"(%x) : (f32) -> f32
    ```
  }];
  let options = [
    Option<"chip", "chip", "std::string", "",
           "The oldest chip to run on, if not that of the schedules">,
  ];
  let dependentDialects = [
    "::mlir::act::ActDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::NVVM::NVVMDialect",
  ];
}

def DropAnnotationsPass : Pass<"act-drop-annotations"> {
  let summary = "Leave nothing that upstream's tools cannot parse";
  let description = [{
    Removes `act.launch` and `act.target`, which only act's runtime and
    `--act-prepare-for-nvvm` read. Each pipeline that makes launches
    ends with this pass.

    ```mlir
    gpu.module @kernels attributes {act.target = #target}
    // becomes
    gpu.module @kernels
    ```
  }];
}

def TileToCpuPass : Pass<"act-tile-to-cpu", "::mlir::ModuleOp"> {
  let summary = "Turn each kernel into loops over vectors";
  let description = [{
    Each kernel becomes two functions: one loads whole vectors, for rows without
    gaps, and one gathers their elements, for any strides. The host function
    chooses between them as it does between GPU kernels.

    The last two operands of a call are a range of tasks: all of them. A runtime
    may split that range among threads. Sums accumulate in `f64`, in parts that
    the extents alone decide, so no result depends on the split.

    ```mlir
    scf.if %rows_are_dense {
      func.call @f_vector(%x, %y, ..., %c0, %tasks)
    } else {
      func.call @f_strided(%x, %y, ..., %c0, %tasks)
    }
    ```
  }];
  let options = [
    Option<"registerBytes", "register-bytes", "int64_t", "32",
           "Bytes in a vector register of the CPU: 16, 32 or 64">,
  ];
  let dependentDialects = [
    "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def EmulateGpuPass : Pass<"act-emulate-gpu", "::mlir::ModuleOp"> {
  let summary = "Turn GPU kernels into host functions that run one thread";
  let description = [{
    Replaces the module's contents with its kernels. Each takes its block and
    thread number as two more arguments. Barriers, shuffles, shared memory,
    asynchronous copies and the alignment that a vector access claims become
    calls to the emulator.

    ```mlir
    gpu.barrier
    // becomes
    func.call @"act.emulator.barrier"() : () -> ()
    ```
  }];
  let dependentDialects = [
    "::mlir::func::FuncDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect",
  ];
}

def ExpandNarrowingPass : Pass<"act-expand-narrowing"> {
  let summary = "Expand the float conversions that CPUs lack";
  let description = [{
    `f64` goes to a narrower type by way of `f32`, which is harmless if that step
    rounds to odd. This, rounding to `bf16`, and conversions to and from fp8 and
    fp4 become integer arithmetic.

    ```mlir
    %y = arith.truncf %x : f64 to f16
    // becomes a round to odd, then
    %y = arith.truncf %odd : f32 to f16
    ```
  }];
  let dependentDialects = [
    "::mlir::math::MathDialect",
    "::mlir::vector::VectorDialect",
  ];
}

#endif // ACT_CODEGEN_PASSES_TD
