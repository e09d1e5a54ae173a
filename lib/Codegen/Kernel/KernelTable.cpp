//===- KernelTable.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Keeps one of each kernel in a module.
//
//===----------------------------------------------------------------------===//

#include "KernelTable.h"

using namespace mlir;
using namespace mlir::act;

static llvm::hash_code hashBody(FunctionOpInterface kernel) {
  llvm::hash_code hash(0);
  kernel.getFunctionBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

static bool areIdentical(FunctionOpInterface lhs, FunctionOpInterface rhs) {
  auto getAttributes = [](Operation *op) {
    NamedAttrList attributes = op->getAttrDictionary();
    attributes.erase(SymbolTable::getSymbolAttrName());
    return attributes;
  };
  return getAttributes(lhs) == getAttributes(rhs) &&
         OperationEquivalence::isRegionEquivalentTo(
             &lhs.getFunctionBody(), &rhs.getFunctionBody(),
             OperationEquivalence::IgnoreLocations);
}

Operation *KernelTable::insert(FunctionOpInterface kernel) {
  auto &candidates = kernels[hashBody(kernel)];
  for (FunctionOpInterface earlier : candidates) {
    if (areIdentical(earlier, kernel)) {
      kernel.erase();
      return earlier;
    }
  }
  symbols.insert(kernel);
  candidates.push_back(kernel);
  return kernel;
}
