//===- Extraction.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Copies the ops of a region into a function, and replaces them by a call.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_OUTLINE_EXTRACTION_H
#define ACT_LIB_OUTLINE_EXTRACTION_H

#include "Roles.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::act {

class Extraction {
public:
  /// Builds the function, and changes nothing else.
  Extraction(const Members &members, const Roles &roles);

  /// Returns the function, which is in no module.
  OwningOpRef<func::FuncOp> &getFunction() { return function; }

  ArrayRef<Value> getInputs() const { return inputs; }
  ArrayRef<Value> getOutputs() const { return outputs; }

  /// Calls `callee`, which equals the function, where the last member is.
  /// Erases the members, and the shared ops that only they used.
  func::CallOp replaceByCall(func::FuncOp callee,
                             function_ref<void(Operation *)> beforeErasing);

private:
  void copy(OpBuilder &builder, Operation *op);

  const Members &members;
  OwningOpRef<func::FuncOp> function;
  SmallVector<Value> inputs, outputs;
  IRMapping mapping;
  /// The members and shared ops, each after those that it uses.
  SmallVector<Operation *> copied;
};

} // namespace mlir::act

#endif // ACT_LIB_OUTLINE_EXTRACTION_H
