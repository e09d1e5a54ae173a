//===- Compiler.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The C interface to the compiler, in the library ActCAPICompiler. The rules of
// Runtime.h hold here too.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_C_COMPILER_H
#define ACT_C_COMPILER_H

#include "act-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// What to compile. The strings but `data` end in a zero byte, and may be null.
typedef struct ActSource {
  /// MLIR text or bytecode.
  const char *data;
  size_t size;
  /// The file name that diagnostics show.
  const char *name;
  /// If this names a public function, the others are not compiled.
  const char *entry;
  /// The options of `--act-to-nvvm-pipeline`, such as "unroll=2 chip=sm_90".
  const char *options;
} ActSource;

/// Compiles for `device`, through the disk cache. Machine code is left to each
/// function's first launch. On a GPU, that launch compiles only what it needs,
/// and a background thread compiles the other variants.
ActError *actCompile(const ActSource *source, const ActDevice *device,
                     ActProgram **program);

/// Each compiles every kernel, and needs no GPU.
ActError *actCompileToArtifact(const ActSource *source, ActBuffer **artifact);
ActError *actCompileToPtx(const ActSource *source, ActBuffer **ptx);

/// Gives the module as text, with `@<entry>_vjp` added. `wrt` lists the
/// arguments to differentiate; if `numWrt` is 0, they are the tensors.
ActError *actGenerateVjp(const ActSource *source, const int64_t *wrt,
                         size_t numWrt, ActBuffer **module);

/// Why a result and an argument need not both have memory of their own.
typedef enum ActSharing {
  /// The result has the argument's type, shape and elements.
  ActSharingIsCopy = 1,
  /// It may be written over the argument in any call that gives both one shape.
  ActSharingMayOverwrite = 2,
  /// The function and its derivatives use nothing of the argument, a tensor,
  /// but its shape.
  ActSharingIsUnread = 4,
} ActSharing;

/// Gives, for each result of the entry in turn, a byte of `ActSharing` flags
/// for each argument. A flag that is in doubt is clear.
ActError *actFindSharing(const ActSource *source, ActBuffer **table);

/// Gives the number of kernels that the entry of `source` is fused to. Each is
/// a pass over memory, and some may share a launch.
ActError *actCountKernels(const ActSource *source, size_t *count);

/// Returns once the background thread has nothing left to compile.
void actWaitForBackgroundWork(void);

/// Ends background compilation for good. Call it before `exit` if programs on a
/// GPU will still exist then.
void actStopBackgroundWork(void);

/// Counts manifests and kernels, over the life of the process.
typedef struct ActCacheStatistics {
  /// Those that were read from the disk.
  uint64_t hits;
  /// Those that were compiled.
  uint64_t misses;
} ActCacheStatistics;

ActCacheStatistics actGetCacheStatistics(void);

#ifdef __cplusplus
}
#endif

#endif // ACT_C_COMPILER_H
