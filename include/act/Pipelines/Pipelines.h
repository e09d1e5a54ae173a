//===- Pipelines.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The pass pipelines. No other place in the project lists passes.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PIPELINES_PIPELINES_H
#define ACT_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::act {

/// `--act-select-tiling` describes these.
struct GpuPipelineOptions : PassPipelineOptions<GpuPipelineOptions> {
  Option<std::string> blockSize{*this, "block-size",
                                llvm::cl::desc("Threads in a block"),
                                llvm::cl::init("auto")};
  Option<std::string> vectorBytes{*this, "vector-bytes",
                                  llvm::cl::desc("The widest access"),
                                  llvm::cl::init("auto")};
  Option<std::string> unroll{*this, "unroll",
                             llvm::cl::desc("What a thread has in flight"),
                             llvm::cl::init("auto")};
  Option<std::string> tileRows{*this, "tile-rows",
                               llvm::cl::desc("Rows of a block's tile"),
                               llvm::cl::init("auto")};
  Option<std::string> tileCols{*this, "tile-cols",
                               llvm::cl::desc("Columns of a block's tile"),
                               llvm::cl::init("auto")};
  Option<std::string> variant{*this, "variant",
                              llvm::cl::desc("The name of a variant to take"),
                              llvm::cl::init("auto")};
  Option<std::string> schedule{*this, "schedule",
                               llvm::cl::desc("A schedule to take"),
                               llvm::cl::init("auto")};
  Option<std::string> wave{*this, "wave",
                           llvm::cl::desc("How many teams take rows in turns"),
                           llvm::cl::init("auto")};
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The oldest chip to run on"),
                           llvm::cl::init("sm_80")};
};

struct NvvmPipelineOptions : GpuPipelineOptions {};

/// How math functions are computed on the CPU.
enum class CpuMath : uint8_t {
  /// As on the GPU.
  Approximate,
  /// By the C library, to have something independent to compare with.
  Library,
};

/// Lowers act ops to upstream dialects on tensors.
void buildToLinalgPipeline(OpPassManager &pm);

/// Lowers to one act.kernel on memrefs for each launch.
void buildToKernelsPipeline(OpPassManager &pm, CpuMath math);

/// Lowers to host functions with `gpu.launch_func`, and a `gpu.module`.
void buildToGpuPipeline(OpPassManager &pm, const GpuPipelineOptions &options);

/// Goes on to NVVM inside the `gpu.module`.
void buildToNvvmPipeline(OpPassManager &pm, const NvvmPipelineOptions &options);

/// The two halves of `buildToNvvmPipeline`. The second takes most of the time,
/// and can be run on one kernel at a time.
void buildToGpuHostCodePipeline(OpPassManager &pm,
                                const GpuPipelineOptions &options);
void buildKernelsToNvvmPipeline(OpPassManager &pm,
                                const NvvmPipelineOptions &options);

/// Lowers to host functions that call loops over vectors, which suit registers
/// of `registerBytes`.
void buildToCpuKernelsPipeline(OpPassManager &pm, CpuMath math,
                               int64_t registerBytes = 32);

/// Turns the kernels that `buildToGpuHostCodePipeline` left into functions for
/// the emulator.
void buildEmulationPipeline(OpPassManager &pm);

/// Lowers the output of either of the last two to the LLVM dialect.
void buildHostToLLVMPipeline(OpPassManager &pm, CpuMath math);

/// Checks `options` when run on an empty module.
void buildOptionCheckPipeline(OpPassManager &pm,
                              const NvvmPipelineOptions &options);

/// Sets the options that `text` names, as in "unroll=2 chip=sm_90", and checks
/// them all. An error is a diagnostic in `context`.
LogicalResult parseOptions(StringRef text, NvvmPipelineOptions &options,
                           MLIRContext *context);

/// Registers the `--act-to-*-pipeline` flags.
void registerPipelines();

} // namespace mlir::act

#endif // ACT_PIPELINES_PIPELINES_H
