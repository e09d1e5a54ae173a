//===- act-compile.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Compiles a module ahead of time, and writes it in the form asked for.
//
//===----------------------------------------------------------------------===//

#include "Common/Mains.h"
#include "Common/Module.h"
#include "Common/OutputFiles.h"
#include "Common/Tool.h"
#include "Header.h"
#include "Toolkit.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace mlir::act;
using namespace mlir::act::tool;
namespace cl = llvm::cl;

namespace {
enum class Emit : uint8_t { Artifact, Header, Ptx, Cubin, Fatbin };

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
                 clEnumValN(Emit::Header, "header",
                            "The artifact and its functions, for C and C++"),
                 clEnumValN(Emit::Ptx, "ptx", "PTX alone"),
                 clEnumValN(Emit::Cubin, "cubin", "Machine code for one chip"),
                 clEnumValN(Emit::Fatbin, "fatbin",
                            "Machine code for several chips, and PTX")),
      cl::cat(category)};

  cl::list<std::string> machineCode{
      "machine-code", cl::CommaSeparated, cl::value_desc("chips"),
      cl::desc("Chips to assemble the PTX for, such as sm_80,sm_90"),
      cl::cat(category)};

  cl::opt<std::string> prefix{
      "prefix", cl::value_desc("identifier"),
      cl::desc("What a header's names start with (default: its file's name)"),
      cl::cat(category)};

  cl::opt<bool> remarks{"remarks",
                        cl::desc("Say what the compiler chose, and why"),
                        cl::cat(category)};
};
} // namespace

static Status check(const Flags &flags) {
  if (flags.emit == Emit::Ptx && !flags.machineCode.empty())
    return makeError("--emit=ptx has no room for --machine-code");
  if (flags.emit == Emit::Cubin && flags.machineCode.size() > 1)
    return makeError("a cubin is for one chip; use --emit=fatbin for several");
  if (flags.prefix.getNumOccurrences() == 0)
    return {};
  if (flags.emit != Emit::Header)
    return makeError("--prefix needs --emit=header");
  if (toIdentifier(flags.prefix) != flags.prefix)
    return makeError("--prefix '" + flags.prefix + "' is not a C identifier");
  return {};
}

static std::string getPrefix(const Flags &flags) {
  if (!flags.prefix.empty())
    return flags.prefix;
  if (flags.outputPath == "-")
    return "kernels";
  return toIdentifier(llvm::sys::path::stem(flags.outputPath));
}

static Result<actrt::Artifact> compile(const Flags &flags, Module module) {
  if (flags.remarks)
    module.request.onRemark = printRemark;
  else if (module.artifact)
    return std::move(*module.artifact);
  return compileToArtifact(module.request);
}

/// Returns the contents of the output.
static Result<std::string> emit(const Flags &flags, actrt::Artifact artifact) {
  llvm::ArrayRef<std::string> chips = flags.machineCode;
  if (chips.empty())
    chips = artifact.chip;
  if (flags.emit == Emit::Ptx)
    return artifact.ptx;
  if (flags.emit == Emit::Cubin)
    return assembleCubin(artifact, chips.front());
  if (flags.emit == Emit::Fatbin)
    return assembleFatbin(artifact, chips, /*withPtx=*/true);

  for (const actrt::Function &function : artifact.manifest.functions)
    if (!llvm::json::isUTF8(function.name))
      return makeError("an artifact cannot hold the name '" +
                       llvm::json::fixUTF8(function.name) +
                       "', which is not UTF-8");
  if (!flags.machineCode.empty()) {
    Result<std::string> fatbin =
        assembleFatbin(artifact, chips, /*withPtx=*/false);
    if (!fatbin.ok())
      return fatbin.error();
    artifact.fatbin = std::move(*fatbin);
  }
  std::string bytes = actrt::serialize(artifact);
  if (bytes.size() > actrt::kMaxArtifactBytes)
    return makeError("the artifact would be larger than the limit of " +
                     llvm::Twine(actrt::kMaxArtifactBytes >> 20) +
                     " MiB; compile fewer functions at a time");
  if (flags.emit == Emit::Header)
    return printHeader(artifact, getPrefix(flags));
  return bytes;
}

static Status run(const Flags &flags) {
  if (Status status = check(flags); !status.ok())
    return status;
  Result<Module> module = readModule(flags.modulePath, flags.options);
  if (!module.ok())
    return module.error();
  OutputFiles output;
  if (Status status = output.add(flags.outputPath); !status.ok())
    return status;

  Result<actrt::Artifact> artifact = compile(flags, std::move(*module));
  if (!artifact.ok())
    return artifact.error();
  Result<std::string> contents = emit(flags, std::move(*artifact));
  if (!contents.ok())
    return contents.error();
  return output.write([&](size_t, llvm::raw_ostream &os) { os << *contents; });
}

int tool::compileMain(int argc, char **argv) {
  Flags flags;
  return toolMain(argc, argv, flags.category,
                  "Compiles activation functions for NVIDIA GPUs\n",
                  [&] { return run(flags); });
}
