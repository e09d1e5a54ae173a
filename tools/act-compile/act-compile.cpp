//===- act-compile.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Compiles a module ahead of time, to an artifact or to PTX.
//
//===----------------------------------------------------------------------===//

#include "Common/Mains.h"
#include "Common/Module.h"
#include "Common/OutputFiles.h"
#include "Common/Tool.h"

using namespace mlir::act;
using namespace mlir::act::tool;
namespace cl = llvm::cl;

namespace {
enum class Emit : uint8_t { Artifact, Ptx };

/// Not globals, because the Python package holds all tools in one binary.
struct Flags {
  cl::OptionCategory category{"act-compile options"};

  cl::opt<std::string> modulePath{cl::Positional, cl::Required,
                                  cl::desc("<FILE.mlir | FILE.act | ->"),
                                  cl::cat(category)};

  cl::opt<std::string> outputPath{
      "o", cl::Required, cl::value_desc("file"),
      cl::desc("Where to write; - is standard output"), cl::cat(category)};

  cl::opt<std::string> options{
      "options", cl::value_desc("options"),
      cl::desc("Pipeline options, such as \"unroll=2 chip=sm_90\""),
      cl::cat(category)};

  cl::opt<Emit> emit{
      "emit", cl::desc("What to write"), cl::init(Emit::Artifact),
      cl::values(clEnumValN(Emit::Artifact, "artifact",
                            "PTX and its manifest, for act-run (default)"),
                 clEnumValN(Emit::Ptx, "ptx", "PTX alone")),
      cl::cat(category)};

  cl::opt<bool> remarks{"remarks",
                        cl::desc("Say what the compiler chose, and why"),
                        cl::cat(category)};
};
} // namespace

static Result<actrt::Artifact> compile(const Flags &flags, Module module) {
  if (flags.remarks)
    module.request.onRemark = printRemark;
  else if (module.artifact)
    return std::move(*module.artifact);
  return compileToArtifact(module.request);
}

static Status run(const Flags &flags) {
  Result<Module> module = readModule(flags.modulePath, flags.options);
  if (!module.ok())
    return module.error();
  OutputFiles output;
  if (Status status = output.add(flags.outputPath); !status.ok())
    return status;

  Result<actrt::Artifact> artifact = compile(flags, std::move(*module));
  if (!artifact.ok())
    return artifact.error();
  return output.write([&](size_t, llvm::raw_ostream &os) {
    os << (flags.emit == Emit::Ptx ? artifact->ptx
                                   : actrt::serialize(*artifact));
  });
}

int tool::compileMain(int argc, char **argv) {
  Flags flags;
  return toolMain(argc, argv, flags.category,
                  "Compiles activation functions for NVIDIA GPUs\n",
                  [&] { return run(flags); });
}
