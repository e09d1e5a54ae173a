//===- KernelTable.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Keeps one of each kernel in a module, so that identical ones are compiled
// once.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_KERNELTABLE_H
#define ACT_LIB_CODEGEN_KERNEL_KERNELTABLE_H

#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::act {

class KernelTable {
public:
  explicit KernelTable(Operation *module) : symbols(module) {}

  /// Takes a function that is in no module. Returns an earlier one that differs
  /// only in name and locations, or else adds it under a unique name.
  Operation *insert(FunctionOpInterface kernel);

private:
  SymbolTable symbols;
  DenseMap<llvm::hash_code, SmallVector<FunctionOpInterface, 1>> kernels;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_KERNELTABLE_H
