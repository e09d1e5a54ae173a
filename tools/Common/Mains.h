//===- Mains.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The `main` of each tool that the Python package also holds. A process may
// call one of them, once.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_COMMON_MAINS_H
#define ACT_TOOLS_COMMON_MAINS_H

namespace mlir::act::tool {

int compileMain(int argc, char **argv);
int optMain(int argc, char **argv);
int runMain(int argc, char **argv);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_COMMON_MAINS_H
