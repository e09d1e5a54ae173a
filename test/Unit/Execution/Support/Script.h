//===- Script.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Writes a function op by op, and gives the source of the whole or of each op
// alone.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_SCRIPT_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_SCRIPT_H

#include "OpCase.h"

#include <map>

namespace actrt::test {

using Names = std::vector<std::string>;

class Script {
public:
  struct Step {
    Names operands;
    Names results;
    std::string text;
  };

  /// These return the names of the values that they add.
  std::string addArgument(Parameter type);
  std::string addConstant(const std::string &literal);
  /// Adds an op that is written with a functional type.
  Names apply(const std::string &op, const Names &operands,
              const std::string &clauses, const std::vector<Parameter> &types);
  /// The same, for one result of the first operand's type.
  std::string map(const std::string &op, const Names &operands,
                  const std::string &clauses = "");
  /// Adds an arith or math op, whose operands and result have one type.
  std::string compute(const std::string &op, const Names &operands);
  /// Adds `lhs + rhs`, or `lhs * rhs` where `rhs` may broadcast.
  std::string add(const std::string &lhs, const std::string &rhs);
  std::string multiply(const std::string &lhs, const std::string &rhs);
  std::string keepLiveRows(const std::string &y, const std::string &counts);

  const Parameter &getType(const std::string &name) const {
    return types.at(name);
  }

  /// Returns `@f`, which does all the steps and returns `results`, or one step.
  std::string getSource(const Names &results) const;
  std::string getSource(const Step &step) const;

  Names arguments;
  std::vector<Step> steps;

private:
  Names addStep(const Names &operands, const std::string &text,
                const std::vector<Parameter> &resultTypes);
  std::string listTypes(const Names &names) const;

  std::map<std::string, Parameter> types;
};

/// Adds a SiLU gate of the halves of `packed`, or with `isClamped` the gate of
/// gpt-oss, which is interleaved.
std::string addPackedGate(Script &script, const std::string &packed,
                          bool isClamped = false);

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_SCRIPT_H
