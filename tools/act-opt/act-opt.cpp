//===- act-opt.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The optimizer driver: `mlir-opt` with the act dialect, its passes, and the
// upstream passes that its pipelines use or lead to.
//
//===----------------------------------------------------------------------===//

#include "Common/Mains.h"
#include "Common/OutputFiles.h"
#include "Upstream.h"
#include "act/Codegen/Passes.h"
#include "act/Registration.h"
#include "act/Support/Source.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"

using namespace mlir;

/// Reads a module as the other tools do, but of any size: it may be a model
/// with its weights.
static actrt::Result<std::unique_ptr<llvm::MemoryBuffer>>
readSource(StringRef path, const DialectRegistry &registry) {
  if (path == "-" && llvm::sys::Process::StandardInIsUserInput())
    llvm::errs() << "reading standard input; Ctrl-D ends it\n";
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return act::tool::makeError("cannot read '" + path +
                                "': " + file.getError().message());
  StringRef name = (*file)->getBufferIdentifier();
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  actrt::Result<StringRef> source =
      act::screenSource((*file)->getBuffer(), context);
  if (!source.ok())
    return act::tool::makeError(name + ": " + source.error().message);
  if (source->size() == (*file)->getBufferSize())
    return std::move(*file);
  return llvm::MemoryBuffer::getMemBufferCopy(*source, name);
}

static int optimize(StringRef toolPath, StringRef inputPath,
                    StringRef outputPath, DialectRegistry &registry) {
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  actrt::Result<std::unique_ptr<llvm::MemoryBuffer>> source =
      config.shouldShowDialects() || config.shouldListPasses()
          ? llvm::MemoryBuffer::getMemBuffer("")
          : readSource(inputPath, registry);
  if (!source.ok())
    return act::tool::finish(source.error(), toolPath);
  auto run = [&](llvm::raw_ostream &os) {
    return asMainReturnCode(
        MlirOptMain(os, std::move(*source), registry, config));
  };
  if (outputPath == "-")
    return run(llvm::outs());

  // MLIR would empty the file first, and remove it after an error, even if it
  // is the input.
  act::tool::OutputFiles output;
  if (actrt::Status status = output.add(outputPath); !status.ok())
    return act::tool::finish(status, toolPath);
  std::string contents;
  llvm::raw_string_ostream stream(contents);
  if (int code = run(stream))
    return code;
  return act::tool::finish(
      output.write([&](size_t, llvm::raw_ostream &os) { os << contents; }),
      toolPath);
}

int act::tool::optMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  exitOnFatalErrors();
  act::registerPasses();

  DialectRegistry registry;
  act::registerDialects(registry);
  act::registerHostDialects(registry);
  registerUpstream(registry);

  llvm::cl::opt<bool> remarks(
      "remarks", llvm::cl::desc("Say what was fused and how it was tiled"),
      llvm::cl::callback([](const bool &isSet) {
        if (isSet)
          llvm::cl::getRegisteredOptions()["remarks-filter"]->addOccurrence(
              0, "remarks-filter", act::kRemarkCategory);
      }));
  auto [inputPath, outputPath] = registerAndParseCLIOptions(
      argc, argv, "act optimizer driver\n", registry);
  return optimize(argv[0], inputPath, outputPath, registry);
}
