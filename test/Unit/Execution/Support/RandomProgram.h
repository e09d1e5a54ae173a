//===- RandomProgram.h ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Draws a function of act, arith and math ops, and bounds its results and its
// gradients by carrying each op's allowed error through the ops after it.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_RANDOMPROGRAM_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_RANDOMPROGRAM_H

#include "Script.h"

namespace actrt::test {

/// An exact number, and how far from it a computed one may be.
struct Ball {
  Real center = 0;
  Real radius = 0;
};

/// A ball for each element, in row-major order.
using Balls = std::vector<Ball>;

class RandomProgram {
public:
  /// The arguments are tensors of `shape`, which has rank 2, a row and a
  /// scalar. The results are the values that no op uses.
  RandomProgram(Random &random, ElementType type, const Shape &shape,
                bool isStatic, size_t numOps);

  std::string getSource() const;
  const Arrays &getArguments() const { return arguments; }
  std::vector<Balls> getResults() const;
  std::vector<Balls> getGradients(const Arrays &cotangents) const;

private:
  /// An argument or the result of an op, at each point of the shape.
  struct Node {
    std::string name;
    Balls values = {};
    std::vector<size_t> operands = {};
    /// The derivative by each operand.
    std::vector<Balls> partials = {};
    bool isUsed = false;
  };

  void addArgument(Random &random, const Parameter &parameter, double low,
                   double high);
  /// Adds nothing if the draw leaves an op's domain, or grows too large.
  void tryToAddOp(Random &random);
  void evaluate(const ReferenceOp &op, Node &node) const;
  Real getAllowance(Exact exact) const;
  std::vector<size_t> findResults() const;

  ElementType type;
  Shape shape;
  Script script;
  Arrays arguments;
  std::vector<Node> nodes;
};

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_RANDOMPROGRAM_H
