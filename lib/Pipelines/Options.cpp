//===- Options.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads the pipelines' options from a user's text.
//
//===----------------------------------------------------------------------===//

#include "act/Pipelines/Pipelines.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::act;

LogicalResult act::parseOptions(StringRef text, NvvmPipelineOptions &options,
                                MLIRContext *context) {
  Location loc = UnknownLoc::get(context);
  auto refuse = [&] {
    return emitError(loc) << "invalid options '" << text << "': ";
  };
  SmallVector<StringRef> settings;
  llvm::SplitString(text, settings);
  for (StringRef setting : settings) {
    // MLIR would report the first on standard error, and ignore the second.
    if (!setting.contains('=') || setting.starts_with("="))
      return refuse() << "expected name=value, but found '" << setting << "'";
    std::string message;
    llvm::raw_string_ostream stream(message);
    if (succeeded(options.parseFromString(setting, stream)))
      continue;
    StringRef reason = StringRef(message).rtrim();
    reason.consume_front("<Pass-Options-Parser>: ");
    return refuse() << reason;
  }

  PassManager pm(context);
  buildOptionCheckPipeline(pm, options);
  OwningOpRef<ModuleOp> empty = ModuleOp::create(loc);
  return pm.run(*empty);
}
