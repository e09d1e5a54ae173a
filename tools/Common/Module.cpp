//===- Module.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads the module that a tool is given: MLIR text, bytecode or an artifact.
//
//===----------------------------------------------------------------------===//

#include "Common/Module.h"

#include "Common/InputFile.h"
#include "Common/Options.h"
#include "act/Support/Limits.h"
#include "act/Support/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "llvm/Support/WithColor.h"

using namespace mlir::act;
using namespace mlir::act::tool;
using llvm::StringRef;

static Result<StringRef> readBytes(InputFile &file, StringRef path) {
  // Enough to tell an artifact from source, which has a lower limit.
  constexpr uint64_t kStartBytes = 4096;
  if (Status status = file.open(path); !status.ok())
    return status.error();
  Result<StringRef> start = file.readFirst(kStartBytes);
  if (!start.ok())
    return start;
  if (actrt::isArtifact(*start))
    return file.readAll(actrt::kMaxArtifactBytes);
  // Text has its regions before its weights, and bytecode its names after them.
  start = file.readFirst(kMaxSourceBytes);
  if (!start.ok())
    return start;
  bool isBytecode = mlir::isBytecode(llvm::MemoryBufferRef(*start, ""));
  return file.readAll(isBytecode || mayBeModel(*start) ? kMaxModelBytes
                                                       : kMaxSourceBytes);
}

Result<Module> tool::readModule(StringRef path, StringRef options) {
  Module module;
  CompileRequest &request = module.request;
  request.name = path == "-" ? "<stdin>" : path;

  InputFile file;
  Result<StringRef> bytes = readBytes(file, path);
  if (!bytes.ok())
    return makeError("cannot read '" + request.name +
                     "': " + bytes.error().message);

  if (!actrt::isArtifact(*bytes)) {
    request.source = *bytes;
    request.options = options;
    return module;
  }

  Result<actrt::Artifact> artifact = actrt::deserialize(*bytes);
  if (!artifact.ok())
    return makeError(request.name + ": " + artifact.error().message);
  request.source = artifact->source;
  request.options = mergeOptions(artifact->options, options);
  request.defaultChip = artifact->chip;
  if (options.trim().empty())
    module.artifact = std::move(*artifact);
  return module;
}

void tool::printRemark(const std::string &remark) {
  if (!StringRef(remark).contains("remark: "))
    llvm::WithColor::remark();
  llvm::errs() << StringRef(remark).rtrim() << '\n';
}
