//===- Compilation.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One module on its way through the compiler, with the context that it lives in
// and the diagnostics that it has caused.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_COMPILATION_H
#define ACT_LIB_COMPILER_COMPILATION_H

#include "act/Compiler/Compiler.h"
#include "act/Pipelines/Pipelines.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/SourceMgr.h"

#include <mutex>

namespace mlir::act {

class Compilation {
public:
  /// Parses the request's options and source.
  static actrt::Result<std::unique_ptr<Compilation>>
  open(const CompileRequest &request);

  /// Also leaves public only the functions that are to be compiled.
  static actrt::Result<std::unique_ptr<Compilation>>
  create(const CompileRequest &request);

  /// Threads that share a compilation hold this while they use its context.
  std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex); }

  ModuleOp getModule() { return *module; }
  const NvvmPipelineOptions &getOptions() const { return options; }

  /// Runs on `target` the pipeline that `build` fills.
  LogicalResult run(ModuleOp target, function_ref<void(OpPassManager &)> build,
                    bool verifyEachPass = true);

  /// Runs it on the module, and reads the manifest off the result.
  actrt::Result<actrt::Manifest>
  lower(function_ref<void(OpPassManager &)> build);

  /// Returns a module with nothing but one function of the gpu.module.
  OwningOpRef<ModuleOp> extractGpuKernel(StringRef name);

  /// Returns the diagnostics since the last call, as an error.
  actrt::Error takeError();

private:
  Compilation();
  actrt::Status parse(const CompileRequest &request);

  std::mutex mutex;
  std::string diagnostics;
  llvm::raw_string_ostream stream{diagnostics};
  llvm::SourceMgr sources;
  MLIRContext context;
  SourceMgrDiagnosticHandler handler{sources, &context, stream};
  NvvmPipelineOptions options;
  OwningOpRef<ModuleOp> module;
};

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_COMPILATION_H
