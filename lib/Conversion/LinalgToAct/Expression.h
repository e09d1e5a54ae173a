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
    // These are read only by rows.
    RowSum,
    RowMax,
    FirstHalf,
    SecondHalf,
    Join,
  };

  /// A tensor, a scalar in the body of a linalg op, or a scalar outside any.
  Value value;
  /// Takes the root's loops to the tensor's indices, or to that op's loops. It
  /// keeps their order. By rows, it is a `rows::Spread`. Null for a scalar
  /// outside.
  AffineMap map;

  Kind kind = Input;
  SmallVector<Node *, 2> operands = {};
  double constant = 0;
  /// Of the row that it reduces, halves or joins.
  int64_t width = 0;
  unsigned numUses = 0;
  /// The nearest way from the root leads through a reshape.
  bool isReshaped = false;

  /// Returns the shape of the tensor, or of the results of the op with the
  /// body.
  ArrayRef<int64_t> getShape() const;
};

const Node *skipRounding(const Node *node);

/// Returns the operands of `node` in both orders, if it is of `kind`.
SmallVector<std::pair<const Node *, const Node *>, 2>
getBothOrders(const Node *node, Node::Kind kind);

/// If `node` is a `kind` of something and a constant, moves it to the former
/// and returns the latter.
std::optional<double> peel(const Node *&node, Node::Kind kind);

class Expression {
public:
  /// How the elements of two tensors are matched. By loops, any broadcast is
  /// followed. By rows, reshapes and reductions are.
  enum class By : uint8_t { Loops, Rows };

  /// Reads `roots`, each in the body of an elementwise op or, by rows, a
  /// tensor. What lies beyond a fixed number of nodes is an input, so this
  /// takes constant time.
  Expression(ArrayRef<Value> roots, By by);

  const Node *getRoot(unsigned index = 0) const { return roots[index]; }

  /// Returns the nodes, those nearest to the root first.
  const std::deque<Node> &getNodes() const { return nodes; }

private:
  bool stepBack(Node &node) const;
  Node *getNode(Node place);
  Node *getOperand(const Node &node, unsigned index);
  void read(Node &node);
  void readSelect(Node &node);
  void readRows(Node &node);

  By by;
  SmallVector<Node *, 2> roots;
  std::deque<Node> nodes;
  DenseMap<std::pair<Value, AffineMap>, Node *> known;
};

} // namespace mlir::act

#endif // ACT_LIB_CONVERSION_LINALGTOACT_EXPRESSION_H
