//===- OpCase.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A function that applies one op, its VJP or both.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_OPCASE_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_OPCASE_H

#include "Array.h"
#include "Reference.h"

namespace actrt::test {

inline constexpr int64_t kAny = Parameter::kDynamic;

inline Parameter tensor(ElementType type, Shape shape) {
  return {type, false, std::move(shape)};
}

inline Parameter scalar(ElementType type) { return {type, true, {}}; }

/// Returns a type as MLIR text.
std::string toString(const Parameter &type);

/// Returns `@f`, whose arguments are `%a0`, `%a1` and so on.
std::string makeFunction(const std::vector<std::string> &argumentTypes,
                         const std::string &body,
                         const std::vector<std::string> &results,
                         const std::vector<std::string> &resultTypes);

/// Returns `text` with every `from` replaced.
std::string replaceAll(std::string text, const std::string &from,
                       const std::string &to);

std::string join(const std::vector<std::string> &parts,
                 const std::string &separator = ", ");

/// The function takes the cotangent if there are gradients, then the operands.
/// It returns the op's value if asked to, then the gradients.
struct OpCase {
  const ReferenceOp *op;
  std::vector<Parameter> operands;
  /// The element type of the value and of the cotangent.
  ElementType resultType;
  bool hasValue = true;
  std::vector<size_t> wrt = {};

  /// Returns a form as it is ordinarily used: tensors of one type and dynamic
  /// shape, then scalars.
  static OpCase get(Form form, ElementType type, size_t rank = 2);

  /// Returns the value and every gradient of a form whose operands are all
  /// vectors, so that no gradient is a sum.
  static OpCase getPointwise(Form form, ElementType type);

  /// Return this case with only the gradients, or with the value as well. An
  /// empty list stands for every tensor operand.
  OpCase gradients(std::vector<size_t> positions = {}) const;
  OpCase valueAndGradients(std::vector<size_t> positions = {}) const;

  std::string getSource() const;
  std::vector<Parameter> getArgumentTypes() const;
  std::vector<Parameter> getResultTypes() const;

  /// Draws arguments that broadcast to `shape`. `getLayout` places each one.
  Arrays drawArguments(
      Random &random, const Shape &shape,
      const std::function<Layout(const Shape &)> &getLayout = nullptr) const;
};

/// Returns the shape that `type` has in a call that broadcasts to `shape`.
Shape resolveShape(const Parameter &type, const Shape &shape);

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_OPCASE_H
