//===- Options.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Combines lists of pipeline options.
//
//===----------------------------------------------------------------------===//

#include "Common/Options.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir::act;
using llvm::StringRef;

static llvm::SmallVector<StringRef> splitOptions(StringRef options) {
  llvm::SmallVector<StringRef> settings;
  llvm::SplitString(options, settings);
  return settings;
}

static StringRef getName(StringRef setting) { return setting.split('=').first; }

bool tool::hasOption(StringRef options, StringRef name) {
  return llvm::any_of(splitOptions(options), [&](StringRef setting) {
    return getName(setting) == name;
  });
}

std::string tool::mergeOptions(StringRef base, StringRef overrides) {
  llvm::SmallVector<StringRef> settings = splitOptions(base);
  llvm::erase_if(settings, [&](StringRef setting) {
    return hasOption(overrides, getName(setting));
  });
  llvm::append_range(settings, splitOptions(overrides));
  return llvm::join(settings, " ");
}
