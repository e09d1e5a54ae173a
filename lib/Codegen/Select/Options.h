//===- Options.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The options of --act-select-tiling, checked.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_SELECT_OPTIONS_H
#define ACT_LIB_CODEGEN_SELECT_OPTIONS_H

#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"

namespace mlir::act {

/// What is absent is the compiler's to choose.
struct TilingOptions {
  /// Fails with a diagnostic that names an option that is impossible.
  static FailureOr<TilingOptions> parse(const SelectTilingPassOptions &text,
                                        MLIRContext *context);

  /// Returns those that are given, by name, each as "name=value".
  SmallVector<std::pair<StringRef, std::string>> list() const;

  /// Returns whether a small launch may give each thread less to do.
  bool maySpread() const { return !blockSize && !vectorBytes && !unroll; }
  bool asksForTiles() const { return tileRows || tileCols; }

  std::optional<int64_t> blockSize;
  std::optional<int64_t> vectorBytes;
  std::optional<int64_t> unroll;
  std::optional<int64_t> tileRows;
  std::optional<int64_t> tileCols;
  std::string variant;
  ScheduleAttr schedule;
  WaveAttr wave;
  TargetAttr target;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_SELECT_OPTIONS_H
