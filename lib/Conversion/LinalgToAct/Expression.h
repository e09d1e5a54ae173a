//===- Expression.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads how one scalar of a linalg op is computed, through the elementwise ops
// that produce its inputs, as if they had all been fused.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CONVERSION_LINALGTOACT_EXPRESSION_H
#define ACT_LIB_CONVERSION_LINALGTOACT_EXPRESSION_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <deque>
#include <optional>

namespace mlir::act {

/// Returns whether `op` computes each element of its result tensors at the
/// point with the same indices, from its inputs alone.
bool isElementwiseOnTensors(linalg::LinalgOp op);

/// One step of an expression. Copies, broadcasts and widening are no steps, so
/// a value has one node by whichever way it is reached.
struct Node {
  enum Kind {
    Input,
    Constant,
    Round,
    Neg,
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Pow,
    Min,
    Max,
    Sqrt,
    Rsqrt,
    Exp,
    Tanh,
    Erf,
    Erfc,
  };

  /// A tensor, a scalar in the body of a linalg op, or a scalar outside any.
  Value value;
  /// Takes the root's loops to the tensor's indices, or to that op's loops. It
  /// keeps their order. Null for a scalar outside.
  AffineMap map;

  Kind kind = Input;
  SmallVector<Node *, 2> operands = {};
  double constant = 0;
  unsigned numUses = 0;
};

class Expression {
public:
  /// Reads `root`, which is in the body of an elementwise op. What lies beyond
  /// a fixed number of nodes is an input, so this takes constant time.
  explicit Expression(Value root);

  const Node *getRoot() const { return &nodes.front(); }

  /// Returns the nodes, those nearest to the root first.
  const std::deque<Node> &getNodes() const { return nodes; }

private:
  Node *getNode(Value value, AffineMap map);
  Node *getOperand(const Node &node, unsigned index);
  void read(Node &node);
  void readSelect(Node &node);

  std::deque<Node> nodes;
  DenseMap<std::pair<Value, AffineMap>, Node *> known;
};

} // namespace mlir::act

#endif // ACT_LIB_CONVERSION_LINALGTOACT_EXPRESSION_H
