//===- Compiler.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// MLIR in, something that the runtime can launch out.
//
// Nothing here prints. Diagnostics come back as the error's message, with their
// source locations. Every public function of the module is compiled, or, if it
// has functions with `act.region`, those and no others.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_COMPILER_COMPILER_H
#define ACT_COMPILER_COMPILER_H

#include "act/Artifact/Artifact.h"
#include "act/Artifact/Result.h"
#include "act/Runtime/Program.h"

#include <functional>
#include <string>

namespace mlir::act {

struct CompileRequest {
  /// The file name that diagnostics show.
  std::string name = "<input>";
  /// MLIR text or bytecode.
  std::string source;
  /// If this names a public function, the others are not compiled.
  std::string entry;
  /// The options of `--act-to-nvvm-pipeline`, such as "unroll=2 chip=sm_90".
  /// They are checked for every device, also where they have no effect.
  std::string options;
  /// The chip to compile for when `options` name none. Empty means sm_80. A
  /// chip newer than LLVM knows gives the newest that it does.
  std::string defaultChip;
  /// If set, receives each remark as a line of text.
  std::function<void(const std::string &)> onRemark;
};

/// Compiles to PTX and a manifest.
actrt::Result<actrt::Artifact> compileToArtifact(const CompileRequest &request);

/// Compiles vectorised loops for this machine. `device` is host memory.
actrt::Result<actrt::Program> compileForCpu(const CompileRequest &request,
                                            actrt::Device &device);

/// Compiles the GPU kernels for this machine, to run thread by thread. `device`
/// is host memory.
actrt::Result<actrt::Program> compileForEmulator(const CompileRequest &request,
                                                 actrt::Device &device);

/// Compiles a program to measure errors against: every argument, intermediate
/// and result is f64, and the C library computes what the other devices
/// approximate. `device` is host memory.
actrt::Result<actrt::Program> compileReference(const CompileRequest &request,
                                               actrt::Device &device);

/// Returns the request's module as text, with `@<entry>_vjp` added. `wrt` lists
/// the arguments to differentiate; if it is empty, they are the tensors.
actrt::Result<std::string> generateVjp(const CompileRequest &request,
                                       const std::vector<int64_t> &wrt);

/// Why a result and an argument need not both have memory of their own.
struct Sharing {
  /// The result has the argument's type, shape and elements.
  bool isCopy;
  /// It may be written over the argument in any call that gives both one shape.
  bool mayOverwrite;
  /// The function uses nothing of the argument, a tensor, but its shape.
  bool isUnread;
};

/// Returns, for each result of the request's entry in turn, its relation to
/// each argument. What is in doubt is false.
actrt::Result<std::vector<Sharing>> findSharing(const CompileRequest &request);

/// Returns the number of kernels that the request's entry is fused to.
actrt::Result<size_t> countKernels(const CompileRequest &request);

/// Returns the names of the ops whose elements depend on the rest of their row.
std::vector<std::string> listRowOps();

/// Returns the source of a function that only moves memory, to measure speed
/// against. It takes `reads` and returns `writes` tensors of type
/// `tensor<?xtype>`, all of one length. Both counts are at least 1.
std::string getCopySource(unsigned reads, unsigned writes,
                          actrt::ElementType type);

} // namespace mlir::act

#endif // ACT_COMPILER_COMPILER_H
