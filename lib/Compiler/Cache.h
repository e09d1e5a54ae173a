//===- Cache.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The disk cache of compiled code, which many processes may share.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_CACHE_H
#define ACT_LIB_COMPILER_CACHE_H

#include "act/Artifact/Result.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::act {

/// An entry is a file that is named by its key's hash, appears whole or not at
/// all, and carries a checksum. So there are no locks, and a folder that is
/// damaged, full or read-only costs only time.
class Cache {
public:
  /// Reads ACT_CACHE_DIR and ACT_CACHE_SIZE.
  static actrt::Result<Cache> open();

  /// Returns what this build of the compiler has stored for `key`, or else what
  /// `create` returns, which is then stored.
  actrt::Result<std::string>
  getOrCreate(llvm::ArrayRef<llvm::StringRef> key,
              llvm::function_ref<actrt::Result<std::string>()> create) const;

private:
  void evict() const;

  std::string folder;
  /// 0 if the cache is off.
  uint64_t maxBytes = 0;
};

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_CACHE_H
