//===- Npy.h --------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads and writes NumPy's `.npy` format.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_NPY_H
#define ACT_TOOLS_ACT_RUN_NPY_H

#include "Array.h"
#include "Common/InputFile.h"

namespace mlir::act::tool {

/// Parses a file's contents and rounds each element once, to `type`. An array
/// in Fortran order keeps it, as its strides.
Result<Array> parseNpy(llvm::StringRef bytes, ElementType type);

/// The same, but reads only as much of `file` as its header accounts for.
Result<Array> readNpy(InputFile &file, ElementType type);

/// Writes in C order. NumPy has no bf16, fp8 or fp4, which become float32.
void writeNpy(const Array &array, llvm::raw_ostream &os);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_NPY_H
