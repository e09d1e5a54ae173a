//===- Inputs.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns the values of `--input` and `--in-place` into the data of a call.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_INPUTS_H
#define ACT_TOOLS_ACT_RUN_INPUTS_H

#include "Array.h"

#include <map>

namespace mlir::act::tool {

/// A tensor, or a scalar that is already rounded to its type.
using Input = std::variant<Array, double>;

/// The data of a call, on the host. No kernel ever writes to it.
struct Inputs {
  std::vector<Input> arguments;
  /// Maps a result to the tensor argument that it is written over.
  std::map<unsigned, unsigned> inPlace;
};

/// Each of `values` is a .npy file, a number or "random:2x3". Each of `inPlace`
/// is "RESULT:ARGUMENT".
Result<Inputs> readInputs(const actrt::Function &function,
                          llvm::ArrayRef<std::string> values,
                          llvm::ArrayRef<std::string> inPlace);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_INPUTS_H
