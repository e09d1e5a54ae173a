//===- Expression.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Follows values from op to op, and folds the constants among them.
//
//===----------------------------------------------------------------------===//

#include "Expression.h"

#include "Rows.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::act;
using linalg::LinalgOp;

/// The longest spelling has some 30 nodes. The search is breadth first, and
/// spends the rest on whatever computes the activation's operands.
static constexpr size_t kMaxNodes = 256;

bool act::isElementwiseOnTensors(LinalgOp op) {
  auto hasEncoding = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && tensor.getEncoding();
  };
  auto isOnlyWritten = [&](OpOperand &init) {
    return op.getMatchingIndexingMap(&init).isIdentity() &&
           !op.payloadUsesValueFromOperand(&init);
  };
  return op.hasPureTensorSemantics() && op.isAllParallelLoops() &&
         llvm::none_of(op->getOperandTypes(), hasEncoding) &&
         llvm::all_of(op.getDpsInitsMutable(), isOnlyWritten) &&
         isMemoryEffectFree(op);
}

ArrayRef<int64_t> Node::getShape() const {
  Value tensor = value;
  if (!isa<TensorType>(tensor.getType()))
    tensor = tensor.getParentBlock()->getParentOp()->getResult(0);
  return act::getShape(tensor.getType());
}

const Node *act::skipRounding(const Node *node) {
  while (node->kind == Node::Round)
    node = node->operands[0];
  return node;
}

SmallVector<std::pair<const Node *, const Node *>, 2>
act::getBothOrders(const Node *node, Node::Kind kind) {
  node = skipRounding(node);
  if (node->kind != kind)
    return {};
  return {{node->operands[0], node->operands[1]},
          {node->operands[1], node->operands[0]}};
}

std::optional<double> act::peel(const Node *&node, Node::Kind kind) {
  for (auto [other, constant] : getBothOrders(node, kind)) {
    if (constant->kind == Node::Constant) {
      node = other;
      return constant->constant;
    }
  }
  return std::nullopt;
}

/// Returns the map by which `op` reads `input`, with 0 for each extent of 1, or
/// null if the map does more than broadcast.
static AffineMap getBroadcastingMap(LinalgOp op, OpOperand *input) {
  AffineMap map = op.getMatchingIndexingMap(input);
  SmallVector<AffineExpr> indices(map.getResults());
  unsigned nextLoop = 0;
  for (auto [index, extent] : llvm::zip(indices, op.getShape(input))) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (extent == 1)
      index = getAffineConstantExpr(0, op.getContext());
    else if (loop && loop.getPosition() >= nextLoop)
      nextLoop = loop.getPosition() + 1;
    else
      return {};
  }
  return AffineMap::get(map.getNumDims(), 0, indices, op.getContext());
}

/// Returns the map of `operand`, given that of its user.
static AffineMap getOperandMap(Operation *user, Value operand, AffineMap map) {
  bool isPointwise = isa<TensorType>(operand.getType()) ||
                     (isa<LinalgOp>(user->getParentOp()) &&
                      operand.getParentBlock() == user->getBlock());
  return isPointwise ? map : AffineMap();
}

/// Moves to where `value` was copied, reshaped or widened from, if it was.
bool Expression::stepBack(Node &node) const {
  Value &value = node.value;
  AffineMap &map = node.map;
  if (by == By::Rows) {
    if (Value source = rows::getReshaped(value, rows::toSpread(map))) {
      value = source;
      return node.isReshaped = true;
    }
  } else if (Value source = rows::getReshaped(value, rows::Spread::Other);
             source && llvm::all_of(getShape(source.getType()),
                                    [](int64_t n) { return n == 1; })) {
    // StableHLO's constants come so.
    value = source;
    SmallVector<AffineExpr> zeros(getShape(source.getType()).size(),
                                  getAffineConstantExpr(0, map.getContext()));
    map = AffineMap::get(map.getNumDims(), 0, zeros, map.getContext());
    return true;
  }
  if (isa<TensorType>(value.getType())) {
    auto producer = value.getDefiningOp<LinalgOp>();
    if (!producer || !isElementwiseOnTensors(producer))
      return false;
    Operation *yield = producer.getBlock()->getTerminator();
    value = yield->getOperand(cast<OpResult>(value).getResultNumber());
    map = getOperandMap(yield, value, map);
    return true;
  }
  if (auto widen = value.getDefiningOp<arith::ExtFOp>()) {
    if (!isActFloat(widen.getIn().getType()))
      return false;
    value = widen.getIn();
    map = getOperandMap(widen, value, map);
    return true;
  }
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !map)
    return false;
  auto op = cast<LinalgOp>(argument.getOwner()->getParentOp());
  OpOperand *input = op.getMatchingOpOperand(argument);
  if (op.isDpsInit(input))
    return false;
  if (by == By::Rows)
    map = rows::toMap(rows::getInputSpread(*input, rows::toSpread(map)),
                      op.getContext());
  else if (AffineMap inputMap = getBroadcastingMap(op, input))
    map = inputMap.compose(map);
  else
    return false;
  value = input->get();
  if (!isa<TensorType>(value.getType()))
    map = {};
  return true;
}

static Node::Kind getKind(Operation *op) {
  // StableHLO's conversion to linalg leaves this op of JAX's GELU as it is.
  if (op->getName().getStringRef() == "chlo.erfc" &&
      op->getNumOperands() == 1 &&
      op->getResultTypes() == op->getOperandTypes())
    return Node::Erfc;
  return TypeSwitch<Operation *, Node::Kind>(op)
      .Case([](arith::TruncFOp round) {
        constexpr auto kNearest = arith::RoundingMode::to_nearest_even;
        return isActFloat(round.getIn().getType()) &&
                       isActFloat(round.getType()) &&
                       round.getRoundingmode().value_or(kNearest) == kNearest
                   ? Node::Round
                   : Node::Input;
      })
      .Case([](arith::NegFOp) { return Node::Neg; })
      .Case([](arith::AddFOp) { return Node::Add; })
      .Case([](arith::SubFOp) { return Node::Sub; })
      .Case([](arith::MulFOp) { return Node::Mul; })
      .Case([](arith::DivFOp) { return Node::Div; })
      .Case([](math::FmaOp) { return Node::Fma; })
      .Case<math::PowFOp, math::FPowIOp>([](auto) { return Node::Pow; })
      .Case<arith::MinimumFOp, arith::MinNumFOp>([](auto) { return Node::Min; })
      .Case<arith::MaximumFOp, arith::MaxNumFOp>([](auto) { return Node::Max; })
      .Case([](math::SqrtOp) { return Node::Sqrt; })
      .Case([](math::RsqrtOp) { return Node::Rsqrt; })
      .Case([](math::ExpOp) { return Node::Exp; })
      .Case([](math::TanhOp) { return Node::Tanh; })
      .Case([](math::ErfOp) { return Node::Erf; })
      .Case([](math::ErfcOp) { return Node::Erfc; })
      .Default(Node::Input);
}

/// Returns the number that every element of `value` is, if there is one.
static std::optional<double> getConstant(Value value) {
  APFloat real(0.0);
  if (matchPattern(value, m_ConstantFloat(&real)))
    return FloatAttr::getValueAsDouble(real);
  APInt integer;
  if (matchPattern(value, m_ConstantInt(&integer)))
    return integer.signedRoundToDouble();
  if (auto conversion = value.getDefiningOp<arith::SIToFPOp>())
    return getConstant(conversion.getIn());
  return std::nullopt;
}

/// Returns the value of `node`, whose operands are constants. Upstream's
/// folders leave a truncation that is inexact, and a root in 16 bits.
static std::optional<double> evaluate(const Node &node) {
  auto operand = [&](unsigned i) { return node.operands[i]->constant; };
  switch (node.kind) {
  case Node::Round:
    return operand(0);
  case Node::Neg:
    return -operand(0);
  case Node::Add:
    return operand(0) + operand(1);
  case Node::Sub:
    return operand(0) - operand(1);
  case Node::Mul:
    return operand(0) * operand(1);
  case Node::Div:
    return operand(0) / operand(1);
  case Node::Pow:
    return std::pow(operand(0), operand(1));
  case Node::Sqrt:
    return std::sqrt(operand(0));
  case Node::Rsqrt:
    return 1 / std::sqrt(operand(0));
  default:
    return std::nullopt;
  }
}

static void foldConstants(Node &node, SmallPtrSetImpl<Node *> &visited) {
  if (!visited.insert(&node).second)
    return;
  for (Node *operand : node.operands)
    foldConstants(*operand, visited);
  auto isConstant = [](Node *node) { return node->kind == Node::Constant; };
  if (!llvm::all_of(node.operands, isConstant))
    return;
  if (std::optional<double> exact = evaluate(node)) {
    node.kind = Node::Constant;
    node.constant = FloatAttr::get(getElementTypeOrSelf(node.value), *exact)
                        .getValueAsDouble();
  }
}

Expression::Expression(ArrayRef<Value> values, By by) : by(by) {
  for (Value root : values) {
    MLIRContext *context = root.getContext();
    AffineMap map = by == By::Rows
                        ? rows::toMap(rows::Spread::Whole, context)
                        : AffineMap::getMultiDimIdentityMap(
                              Node{root, {}}.getShape().size(), context);
    roots.push_back(getNode({root, map}));
  }
  for (size_t i = 0; i < nodes.size() && i < kMaxNodes; ++i)
    read(nodes[i]);
  SmallPtrSet<Node *, 32> visited;
  for (Node *root : roots)
    foldConstants(*root, visited);
}

Node *Expression::getNode(Node place) {
  while (stepBack(place))
    continue;
  Node *&node = known[{place.value, place.map}];
  if (!node)
    node = &nodes.emplace_back(std::move(place));
  return node;
}

Node *Expression::getOperand(const Node &node, unsigned index) {
  Operation *op = node.value.getDefiningOp();
  Value operand = op->getOperand(index);
  Node place{operand, getOperandMap(op, operand, node.map)};
  place.isReshaped = node.isReshaped;
  return getNode(std::move(place));
}

void Expression::read(Node &node) {
  if (std::optional<double> constant = getConstant(node.value)) {
    node.kind = Node::Constant;
    node.constant = *constant;
    return;
  }
  Operation *op = node.value.getDefiningOp();
  if (!op || !isa<FloatType>(getElementTypeOrSelf(node.value)))
    return;
  node.kind = getKind(op);
  if (node.kind != Node::Input)
    for (unsigned index : llvm::seq(op->getNumOperands()))
      node.operands.push_back(getOperand(node, index));
  else if (isa<arith::SelectOp>(op))
    readSelect(node);
  else if (by == By::Rows)
    readRows(node);
  for (Node *operand : node.operands)
    ++operand->numUses;
}

/// Reads a choice between the two sides of a comparison as Min or Max.
void Expression::readSelect(Node &node) {
  using Predicate = arith::CmpFPredicate;
  const Node *condition = getOperand(node, 0);
  auto compare = condition->value.getDefiningOp<arith::CmpFOp>();
  if (!compare)
    return;
  Node *less = getOperand(*condition, 0);
  Node *greater = getOperand(*condition, 1);
  if (llvm::is_contained(
          {Predicate::OGT, Predicate::OGE, Predicate::UGT, Predicate::UGE},
          compare.getPredicate()))
    std::swap(less, greater);
  else if (!llvm::is_contained(
               {Predicate::OLT, Predicate::OLE, Predicate::ULT, Predicate::ULE},
               compare.getPredicate()))
    return;

  std::pair choices(getOperand(node, 1), getOperand(node, 2));
  if (choices == std::pair(less, greater))
    node.kind = Node::Min;
  else if (choices == std::pair(greater, less))
    node.kind = Node::Max;
  else
    return;
  node.operands = {less, greater};
}

void Expression::readRows(Node &node) {
  auto set = [&](Node::Kind kind, int64_t width, ArrayRef<Value> operands) {
    node.kind = kind;
    node.width = width;
    for (Value operand : operands) {
      Node place{operand,
                 rows::toMap(rows::Spread::Whole, operand.getContext())};
      place.isReshaped = true;
      node.operands.push_back(getNode(std::move(place)));
    }
  };
  rows::Spread spread = rows::toSpread(node.map);
  if (spread == rows::Spread::PerRow) {
    if (auto reduction = rows::matchReduction(node.value))
      set(reduction->isMaximum ? Node::RowMax : Node::RowSum, reduction->width,
          reduction->term);
  } else if (spread == rows::Spread::Whole) {
    if (auto half = rows::matchHalf(node.value))
      set(half->isSecond ? Node::SecondHalf : Node::FirstHalf, half->width,
          half->whole);
    else if (auto join = rows::matchJoin(node.value))
      set(Node::Join, join->width, {join->first, join->second});
  }
}
