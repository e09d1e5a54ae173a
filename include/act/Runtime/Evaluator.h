//===- Evaluator.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs a manifest's instructions.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_RUNTIME_EVALUATOR_H
#define ACT_RUNTIME_EVALUATOR_H

#include "act/Runtime/Program.h"

namespace actrt {

/// The value of each instruction of a function, indexed by `ValueId`.
using Values = std::vector<int64_t>;

/// `arguments` must have the function's kinds and ranks. Extents, strides and
/// results that are absent read as 0, for callers that do not know them yet.
Values evaluate(const Function &function,
                const std::vector<Argument> &arguments,
                const std::vector<Tensor> &results);

/// Evaluates one function for call after call. Most instructions depend on
/// extents, strides and alignments alone, and are skipped while those stay the
/// same.
class IncrementalEvaluator {
public:
  explicit IncrementalEvaluator(const Function &function);

  /// Makes `values` what `evaluate` would return. They must be empty, or as the
  /// last update left them.
  void update(const std::vector<Argument> &arguments,
              const std::vector<Tensor> &results, Values &values) const;

private:
  const Function &function;
  /// The instructions that read an extent or a stride, or that mask or compare
  /// a varying value.
  std::vector<ValueId> layout;
  /// Those that follow an address or a scalar more closely.
  std::vector<ValueId> varying;
};

/// Returns the error of the first of the function's checks that fails.
Status runChecks(const Function &function, const Values &values);

} // namespace actrt

#endif // ACT_RUNTIME_EVALUATOR_H
