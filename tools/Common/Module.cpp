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

#include "Common/Options.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/WithColor.h"

using namespace mlir::act;
using namespace mlir::act::tool;
using llvm::StringRef;

Result<Module> tool::readModule(StringRef path, StringRef options) {
  Module module;
  CompileRequest &request = module.request;
  request.name = path == "-" ? "<stdin>" : path;

  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return makeError("cannot read '" + request.name +
                     "': " + file.getError().message());
  StringRef bytes = (*file)->getBuffer();

  if (!actrt::isArtifact(bytes)) {
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
      return makeError(request.name + ": the text is UTF-16; save it as UTF-8");
    // MLIR's lexer takes CRLF, but no byte-order mark.
    bytes.consume_front("\xEF\xBB\xBF");
    request.source = bytes;
    request.options = options;
    return module;
  }

  Result<actrt::Artifact> artifact = actrt::deserialize(bytes);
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
