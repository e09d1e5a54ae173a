//===- ManifestReader.h ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads the manifest off the host functions of a lowered module, so that what
// the runtime does cannot differ from what the IR says.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_MANIFESTREADER_H
#define ACT_LIB_COMPILER_MANIFESTREADER_H

#include "act/Artifact/Manifest.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::act {

/// Takes the output of the GPU, NVVM or CPU kernels pipeline. Fails with a
/// diagnostic at an op that the runtime could not carry out.
FailureOr<actrt::Manifest> readManifest(ModuleOp module);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_MANIFESTREADER_H
