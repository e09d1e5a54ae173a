//===- Chains.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Functions of several ops, as models write them.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_CHAINS_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_CHAINS_H

#include "OpCase.h"

namespace actrt::test {

/// Every value of a chain has one type, written `$T`. Its arguments are `%a0`,
/// `%a1` and so on, and its result is `%y`.
struct Chain {
  const char *name;
  size_t numArguments;
  /// A constant needs a static shape.
  bool isStatic;
  std::vector<std::string> ops;
  /// The result at one point. Null if the chain is not elementwise.
  Real (*evaluate)(const std::vector<Real> &);

  std::string getType(ElementType type) const;
  std::string getSource(ElementType type) const;
  Arrays drawArguments(Random &random, ElementType type) const;
};

std::vector<Chain> getChains();

/// Returns, for each element in row-major order, its value in each array.
std::vector<std::vector<Real>> getPoints(const Arrays &arrays);

/// Returns the slope of `function` along one coordinate, to about 1e-11.
Real differentiate(
    const std::function<Real(const std::vector<Real> &)> &function,
    std::vector<Real> point, size_t coordinate);

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_CHAINS_H
