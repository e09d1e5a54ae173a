//===- Trial.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Asks the compiler itself whether it takes a function, so that outlining has
// no list of its own that could disagree.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_OUTLINE_TRIAL_H
#define ACT_LIB_OUTLINE_TRIAL_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::act {

struct Verdict {
  /// Why act does not compile the function, or empty.
  std::string refusal;
  size_t numKernels = 0;
};

class Trials {
public:
  explicit Trials(const DialectRegistry &registry);

  /// Functions that are equal but for their locations get the same object, and
  /// are tried once.
  const Verdict &judge(func::FuncOp function);

private:
  Verdict compile(StringRef text);

  /// A context of their own keeps their errors and remarks from the user.
  MLIRContext context;
  PassManager pipeline;
  llvm::StringMap<Verdict> verdicts;
};

} // namespace mlir::act

#endif // ACT_LIB_OUTLINE_TRIAL_H
